//! Keeps `write` from erasing what the model has not seen.

use mortise_sdk::seen::{self, Sight};
use mortise_sdk::{Output, Result, bail};

use crate::document::Document;
use crate::target::Target;

/// For a file that is missing. Once told, the model may create it again.
pub fn check_creation(target: &Target) -> Result<()> {
    if seen::status(&target.path)? == Sight::Stale && !target.path.exists() {
        seen::mark(&target.path)?;
        bail!(
            "{target} was deleted or moved after you last saw it, so nothing was written. Look for it and read it again, or repeat this call to create it anew."
        );
    }
    Ok(())
}

/// A refusal over unread text shows it, which saves a turn and works where `read` is not on offer.
pub fn check_replacement(target: &Target, old: &Document) -> Result<()> {
    let what = match seen::status(&target.path)? {
        Sight::Whole | Sight::Unknown => return Ok(()),
        Sight::Stale => bail!(
            "{target} has changed since you last saw it, so nothing was written. Read it again, and keep those changes."
        ),
        _ if old.text.trim_ascii().is_empty() => return Ok(()),
        Sight::Unseen => "already exists, and you have not read it",
        Sight::Part => "holds more than you have read",
    };
    seen::mark(&target.path)?;
    if old.text.len() > Output::PAGE_BYTES || old.text.contains(&0) {
        bail!(
            "{target} {what}, so nothing was written. Read all of it first, or use edit. To discard its {} bytes unread, repeat this call.",
            old.text.len()
        );
    }
    bail!(
        "{target} {what}, so nothing was written. Write it again with whatever should stay, or use edit. It holds:\n\n{}",
        String::from_utf8_lossy(&old.text).replace("\r\n", "\n")
    )
}
