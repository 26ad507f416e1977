//! A plugin's source directory, marked by `mortise.toml`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::{Language, kit, toolchain};

const MANIFEST: &str = "mortise.toml";
const FORMAT: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    version: u32,
    pub name: String,
    pub language: Language,
    /// Absolute.
    #[serde(skip)]
    pub directory: PathBuf,
}

impl Project {
    /// Makes `directory`, whose last part names the plugin.
    pub fn create(directory: &Path, language: Language) -> Result<Self> {
        let directory = std::path::absolute(directory)?;
        let name = directory.file_name().unwrap_or_default().to_string_lossy().into_owned();
        check_name(&name)?;
        let is_free = !directory.exists()
            || fs::read_dir(&directory).is_ok_and(|mut entries| entries.next().is_none());
        ensure!(is_free, "{} already exists; choose another name", directory.display());

        let manifest =
            format!("version = {FORMAT}\nname = \"{name}\"\nlanguage = \"{language}\"\n");
        kit::write(&directory.join(MANIFEST), manifest.as_bytes())?;
        let ignored =
            format!("/{}\n/dist\n/target\n/.venv\n__pycache__\nnode_modules\n", kit::DIRECTORY);
        kit::write(&directory.join(".gitignore"), ignored.as_bytes())?;
        kit::write_template(&directory, language, &name)?;
        kit::write_sdk(&directory, language)?;
        Ok(Self { version: FORMAT, name, language, directory })
    }

    /// The project at or above `start`.
    pub fn find(start: &Path) -> Result<Self> {
        let start =
            start.canonicalize().with_context(|| format!("cannot open {}", start.display()))?;
        let directory = start.ancestors().find(|directory| directory.join(MANIFEST).is_file());
        let directory = directory.with_context(|| {
            format!(
                "there is no {MANIFEST} in {} or above; `mortise plugin new NAME` starts a project",
                start.display()
            )
        })?;
        let path = directory.join(MANIFEST);
        let read = || -> Result<Self> {
            let project: Self = toml::from_str(&fs::read_to_string(&path)?)?;
            ensure!(project.version <= FORMAT, "it is from a newer Mortise; upgrade to use it");
            check_name(&project.name)?;
            Ok(Self { directory: directory.to_owned(), ..project })
        };
        read().with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn output(&self) -> PathBuf {
        self.directory.join("dist").join(format!("{}.wasm", self.name))
    }

    /// Runs the language's compiler, whose messages go straight to standard error.
    pub fn build(&self) -> Result<()> {
        kit::write_sdk(&self.directory, self.language)?;
        let draft = self.directory.join(kit::DIRECTORY).join("draft.wasm");
        toolchain::compile(self.language, &self.directory, &draft)?;
        // A running Mortise that watches the output never sees half of it.
        fs::create_dir_all(self.directory.join("dist"))?;
        fs::rename(draft, self.output())
            .with_context(|| format!("cannot write {}", self.output().display()))
    }
}

/// What Mortise and each language's package manager all accept.
fn check_name(name: &str) -> Result<()> {
    let is_legal = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    ensure!(
        is_legal,
        "`{name}` cannot name a plugin; use ASCII letters, digits, _ and -, starting with a letter"
    );
    Ok(())
}
