//! Reads prompt text under the user's rules, so that a link in a workspace cannot send a secret to
//! the model.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use mortise_core::{Event, Observer};

/// About 64,000 tokens, which would be sent with every request.
pub const MAX_TEXT_BYTES: usize = 256 << 10;

/// Gives the real path of a file that may be read.
pub type Access = Box<dyn Fn(&Path) -> Result<PathBuf, Withheld> + Send + Sync>;

pub struct Withheld {
    pub reason: String,
    /// No rule or protection speaks against it; there is just no grant.
    pub is_only_ungranted: bool,
}

pub struct Files {
    pub workspace: PathBuf,
    pub access: Access,
    /// Is warned of files that are left out.
    pub observer: Observer,
}

impl Files {
    pub(super) fn granted(&self, path: &Path) -> Result<PathBuf> {
        (self.access)(path).or_else(|withheld| bail!("{}", withheld.reason))
    }

    /// The user's naming a file stands in for a grant, unless a link in the workspace redirects it.
    pub(super) fn named(&self, path: &Path) -> Result<PathBuf> {
        let real = fs::canonicalize(path)?;
        let mut steps = path.ancestors().filter(|step| step.is_symlink());
        let is_redirected = steps.any(|link| {
            let directory = link.parent().and_then(|parent| parent.canonicalize().ok());
            directory.is_some_and(|directory| directory.starts_with(&self.workspace))
        });
        match (self.access)(path) {
            Err(Withheld { is_only_ungranted: true, .. }) if !is_redirected => Ok(real),
            _ => self.granted(path),
        }
    }

    pub(super) fn text(&self, path: &Path) -> Result<String> {
        read_text(&self.granted(path)?, MAX_TEXT_BYTES)
    }

    pub(super) fn or_warn<T>(&self, path: &Path, result: Result<T>) -> Option<T> {
        let warn = |error: &anyhow::Error| {
            (self.observer)(Event::Warning(&format!("{} is left out: {error:#}", path.display())));
        };
        result.inspect_err(warn).ok()
    }
}

/// A regular file of up to `limit` bytes, however its editor marks the encoding and ends lines.
pub fn read_text(path: &Path, limit: usize) -> Result<String> {
    Ok(decode(read_bytes(path, limit)?)?.replace("\r\n", "\n"))
}

pub(super) fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    ensure!(fs::metadata(path)?.is_file(), "it is not a regular file");
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= limit, "it is over {}; shorten or split it", size(limit));
    Ok(bytes)
}

pub(super) fn size(bytes: usize) -> String {
    if bytes < 1 << 20 { format!("{} KiB", bytes >> 10) } else { format!("{} MiB", bytes >> 20) }
}

pub(super) fn decode(bytes: Vec<u8>) -> Result<String> {
    match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        _ => bail!("it is not UTF-8 text; save it as UTF-8"),
    }
}

/// A directory's entries by name, or none if it cannot be listed.
pub(super) fn entries(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
