//! The path that a model gave a tool.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf, absolute};
use std::{fmt, io};

use mortise_sdk::{Error, Result, anyhow, ensure};

use crate::look_alike::{self, spelt_out};

pub struct Target {
    pub path: PathBuf,
    /// Says that `path` only looks like the one that was given.
    pub note: Option<String>,
}

impl Target {
    /// A path that is missing stands for the one file whose name would be typed alike.
    pub fn to_read(path: &str) -> Result<Self> {
        let target = Self::request("read", expand(path)?)?;
        match &look_alike::find(&target.path)[..] {
            [] => Ok(target),
            [real] => {
                let note = format!("The name only looks like that. It is {}.", spelt_out(real));
                Ok(Self { note: Some(note), ..Self::request("read", real.clone())? })
            }
            several => Err(target.explain_look_alikes(several)),
        }
    }

    /// A file is changed under its exact name only, and gets no twin that looks the same.
    pub fn to_write(path: &str) -> Result<Self> {
        let target = Self::request("write", expand(path)?)?;
        target.check_for_twins()?;
        Ok(target)
    }

    pub fn check_for_twins(&self) -> Result<()> {
        match &look_alike::find(&self.path)[..] {
            [] => Ok(()),
            found => Err(self.explain_look_alikes(found)),
        }
    }

    /// The workspace, unless a path is given.
    pub fn to_search(path: Option<&str>) -> Result<Self> {
        Self::to_read(path.filter(|path| !path.is_empty()).unwrap_or("."))
    }

    fn request(access: &str, path: PathBuf) -> Result<Self> {
        mortise_sdk::request(&format!("{access}:{}", absolute(&path)?.display()))?;
        Ok(Self { path, note: None })
    }

    fn explain_look_alikes(&self, found: &[PathBuf]) -> Error {
        let names: Vec<_> = found.iter().take(10).map(|path| spelt_out(path)).collect();
        anyhow!(
            "{self} does not exist, but looks like {}. Give the exact name.",
            names.join(" and ")
        )
    }

    pub fn metadata(&self) -> Result<Metadata> {
        fs::metadata(&self.path).map_err(|error| self.explain(error))
    }

    /// Says which path failed, and what to try.
    pub fn explain(&self, error: io::Error) -> Error {
        let in_workspace =
            std::env::current_dir().is_ok_and(|workspace| self.path.starts_with(workspace));
        match error.kind() {
            io::ErrorKind::NotFound
                if self.path.starts_with("/tmp")
                    && !in_workspace
                    && !mortise_sdk::asking::is_attended() =>
            {
                anyhow!(
                    "{self} does not exist. /tmp is private scratch space; the user can show a real file there with --allow read:{self}"
                )
            }
            io::ErrorKind::NotFound => {
                anyhow!("{self} does not exist. Use find or ls to look for it.")
            }
            io::ErrorKind::IsADirectory => anyhow!("{self} is a directory. Use ls to list it."),
            _ => anyhow!("{self}: {error}"),
        }
    }
}

fn expand(path: &str) -> Result<PathBuf> {
    ensure!(!path.is_empty(), "the path is empty");
    Ok(match (Path::new(path).strip_prefix("~"), std::env::var_os("HOME")) {
        (Ok(rest), Some(home)) => Path::new(&home).join(rest),
        _ => path.into(),
    })
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}
