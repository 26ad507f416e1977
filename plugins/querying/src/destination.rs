//! The file that `saveTo` names.

use std::fs;
use std::path::Path;

use mortise_sdk::files::Draft;
use mortise_sdk::seen::{self, Sight};
use mortise_sdk::{Context, Result, bail, ensure};

pub struct Destination<'a> {
    name: &'a str,
    pub draft: Draft,
}

impl<'a> Destination<'a> {
    /// Makes its directories. As `write` does, it fails once on a file that the model does not know.
    pub fn start(name: &'a str) -> Result<Self> {
        let path = crate::expand(name);
        crate::request("write", &path)?;
        if let Some(directory) = path.parent().filter(|it| *it != Path::new("") && !it.exists()) {
            fs::create_dir_all(directory)
                .with_context(|| format!("cannot create {}", directory.display()))?;
        }
        let draft = Draft::start(&path).with_context(|| format!("cannot write {name}"))?;
        if path.exists() && !matches!(seen::status(&path)?, Sight::Whole | Sight::Unknown) {
            // A mark is of the file as this call last opened it.
            fs::File::open(&path).with_context(|| format!("cannot read {name}"))?;
            seen::mark(&path)?;
            bail!(
                "{name} exists, and holds what you have not seen, so nothing was written. Choose another name, or repeat this call to replace it."
            );
        }
        Ok(Self { name, draft })
    }

    pub fn commit(self) -> Result<()> {
        let Self { name, draft } = self;
        let has_landed = draft.commit().with_context(|| format!("cannot write {name}"))?;
        ensure!(has_landed, "somebody else saved {name} meanwhile, so nothing was written.");
        Ok(())
    }
}
