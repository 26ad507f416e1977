//! A text file that is being changed, and how it was saved.

use std::fs;
use std::time::Duration;

use mortise_sdk::files::Draft;
use mortise_sdk::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use similar::TextDiff;

use crate::encoding::Saved;
use crate::target::Target;

/// A change holds a few copies of the file in memory.
pub const MAX_BYTES: u64 = 64 << 20;
const MAX_DIFF_BYTES: usize = 256 << 10;
pub const MAX_DIFF_LINES: usize = 500_000;
/// After this the diff is still right, but no longer the shortest.
pub const DIFF_TIME: Duration = Duration::from_millis(200);

/// Each failed attempt means that somebody else's change has landed.
const MAX_ATTEMPTS: usize = 100;

#[derive(Default)]
pub struct Document {
    /// Without its byte-order mark. UTF-8 and binary data are as they were, and the rest is decoded.
    pub text: Vec<u8>,
    pub saved: Saved,
}

/// Runs `attempt` with a fresh draft until it gives a result, which it does unless the file changed
/// under it.
pub fn change<T>(target: &Target, attempt: impl Fn(Draft) -> Result<Option<T>>) -> Result<T> {
    for _ in 0..MAX_ATTEMPTS {
        let draft = Draft::start(&target.path).map_err(|error| {
            if target.path.is_dir() {
                return target.explain(std::io::ErrorKind::IsADirectory.into());
            }
            error.context(target.to_string()).context("nothing was changed")
        })?;
        if let Some(result) = attempt(draft)? {
            return Ok(result);
        }
    }
    bail!("another program keeps changing {target}, so nothing was changed. Read it again.")
}

impl Document {
    pub fn open(target: &Target) -> Result<Self> {
        let size = target.metadata()?.len();
        ensure!(
            size <= MAX_BYTES,
            "{target} has {size} bytes, and the limit for changing a file is {} MiB.",
            MAX_BYTES >> 20
        );
        let (saved, text) =
            Saved::of(fs::read(&target.path).map_err(|error| target.explain(error))?);
        Ok(Self { text, saved })
    }

    /// Whether it has bytes that a model is shown as U+FFFD.
    pub fn has_stray_bytes(&self) -> bool {
        matches!(self.saved, Saved::Foreign { is_lossy: true, .. })
            || str::from_utf8(&self.text).is_err()
    }

    /// Replaces the file with `bytes`, which read as `text`, and returns the result's details.
    /// `None` if the file has changed since the draft was started.
    pub fn save(
        &self,
        target: &Target,
        draft: Draft,
        text: &[u8],
        bytes: &[u8],
    ) -> Result<Option<Value>> {
        let committed = draft.write(bytes).and_then(|()| draft.commit());
        let has_landed = committed.context(target.to_string()).context("nothing was changed")?;
        Ok(has_landed.then(|| self.details(target, text)))
    }

    fn details(&self, target: &Target, text: &[u8]) -> Value {
        let same = self.text.iter().zip(text).take_while(|(old, new)| old == new).count();
        let first_changed_line = 1 + memchr::memchr_iter(b'\n', &text[..same]).count();
        // The file is saved by now, so a diff must not be what runs the call out of time or memory.
        let lines = |text: &[u8]| memchr::memchr_iter(b'\n', text).count();
        let diff = if lines(&self.text) + lines(text) > MAX_DIFF_LINES {
            "[The file has too many lines for a diff.]\n".to_owned()
        } else {
            let (old, new, name) = (
                String::from_utf8_lossy(&self.text),
                String::from_utf8_lossy(text),
                target.to_string(),
            );
            let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&*old, &*new);
            let mut diff = diff.unified_diff().header(&name, &name).to_string();
            if diff.len() > MAX_DIFF_BYTES {
                diff.truncate(diff.floor_char_boundary(MAX_DIFF_BYTES));
                diff.push_str("\n[The diff is cut here.]\n");
            }
            diff
        };
        json!({ "diff": diff, "firstChangedLine": first_changed_line })
    }
}
