//! The path that a model gave a tool.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf, absolute};
use std::{fmt, io};

use mortise_sdk::{Error, Result, anyhow, ensure};

pub struct Target {
    pub path: PathBuf,
}

impl Target {
    pub fn to_read(path: &str) -> Result<Self> {
        Self::request("read", path)
    }

    pub fn to_write(path: &str) -> Result<Self> {
        Self::request("write", path)
    }

    /// The workspace, unless a path is given.
    pub fn to_search(path: Option<&str>) -> Result<Self> {
        Self::to_read(path.filter(|path| !path.is_empty()).unwrap_or("."))
    }

    fn request(access: &str, path: &str) -> Result<Self> {
        ensure!(!path.is_empty(), "the path is empty");
        let path = match (Path::new(path).strip_prefix("~"), std::env::var_os("HOME")) {
            (Ok(rest), Some(home)) => Path::new(&home).join(rest),
            _ => path.into(),
        };
        mortise_sdk::request(&format!("{access}:{}", absolute(&path)?.display()))?;
        Ok(Self { path })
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

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.display().fmt(f)
    }
}
