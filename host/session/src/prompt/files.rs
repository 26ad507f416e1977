//! Reads prompt text under the user's rules, so that a link in a workspace cannot send a secret to
//! the model.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use mortise_core::{Event, Observer};
use mortise_text::Decoded;

/// About 64,000 tokens, which would be sent with every request.
pub const MAX_TEXT_BYTES: usize = 256 << 10;

/// Gives the real path of a file that may be read.
pub type Access = Box<dyn Fn(&Path) -> Result<PathBuf, Withheld> + Send + Sync>;

/// Runs the command of this name on a document, in the sandbox, and gives up to so many bytes of
/// what it prints.
pub type Filter = Box<dyn Fn(&str, Vec<u8>, usize) -> Result<Vec<u8>> + Send + Sync>;

pub struct Withheld {
    pub reason: String,
    /// No rule or protection speaks against it; there is just no grant.
    pub is_only_ungranted: bool,
}

pub struct Files {
    pub workspace: PathBuf,
    pub access: Access,
    pub filter: Filter,
    /// Is warned of files that are left out.
    pub observer: Observer,
}

impl Files {
    pub(super) fn granted(&self, path: &Path) -> Result<PathBuf> {
        (self.access)(path).or_else(|withheld| bail!("{}", withheld.reason))
    }

    /// The user's naming a file stands in for a grant, unless a link in the workspace redirects it.
    pub(super) fn named(&self, path: &Path) -> Result<PathBuf> {
        fs::metadata(path)?;
        let is_redirected = self.is_redirected(path);
        match (fs::canonicalize(path), (self.access)(path)) {
            (Ok(real), Err(Withheld { is_only_ungranted: true, .. })) if !is_redirected => Ok(real),
            // A shell's pipe, such as `/dev/fd/63`, has no real path for a rule to speak of.
            (Err(error), _) if !is_redirected && error.kind() == ErrorKind::NotFound => {
                Ok(path.into())
            }
            _ => self.granted(path),
        }
    }

    /// Whether a link in the workspace decides where `path` leads.
    pub(super) fn is_redirected(&self, path: &Path) -> bool {
        path.ancestors().filter(|step| step.is_symlink()).any(|link| {
            let directory = link.parent().and_then(|parent| parent.canonicalize().ok());
            directory.is_some_and(|directory| directory.starts_with(&self.workspace))
        })
    }

    pub(super) fn text(&self, path: &Path) -> Result<String> {
        read_text(&self.granted(path)?, MAX_TEXT_BYTES, Accept::Regular)
    }

    pub(super) fn or_warn<T>(&self, path: &Path, result: Result<T>) -> Option<T> {
        let warn = |error: &anyhow::Error| {
            let warning = format!("{} is left out: {error:#}", path.display());
            tracing::warn!("{warning}");
            (self.observer)(Event::Warning(&warning));
        };
        result.inspect_err(warn).ok()
    }
}

/// What may stand at a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Accept {
    /// Or `/dev/null`. Where Mortise looks by itself, a pipe would make it wait for ever.
    Regular,
    /// Pipes and devices too, for a path on the command line. The read can block.
    Any,
}

/// A file of up to `limit` bytes, however its editor marks the encoding and ends lines.
pub fn read_text(path: &Path, limit: usize, accept: Accept) -> Result<String> {
    let mut bytes = Vec::new();
    open(path, accept)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    check_size(&bytes, limit)?;
    Ok(decode(&bytes).context("it is a binary file; save it as text")?.text.replace("\r\n", "\n"))
}

pub(super) fn open(path: &Path, accept: Accept) -> Result<File> {
    let is_null = || fs::canonicalize(path).is_ok_and(|real| real == Path::new("/dev/null"));
    ensure!(
        accept == Accept::Any || fs::metadata(path)?.is_file() || is_null(),
        "it is not a regular file"
    );
    Ok(File::open(path)?)
}

pub(super) fn check_size(bytes: &[u8], limit: usize) -> Result<()> {
    ensure!(bytes.len() <= limit, "it is over {}; shorten or split it", size(limit));
    Ok(())
}

pub(super) fn size(bytes: usize) -> String {
    if bytes < 1 << 20 { format!("{} KiB", bytes >> 10) } else { format!("{} MiB", bytes >> 20) }
}

/// `None` for binary data. A stray NUL, as in a log or from `find -print0`, is shown as `␀`.
pub(super) fn decode(bytes: &[u8]) -> Option<Decoded<'_>> {
    let mut decoded = mortise_text::decode(bytes);
    if decoded.text.contains('\0') {
        let is_odd = |byte: &u8| *byte < b' ' && !byte.is_ascii_whitespace() && *byte != 0x1b;
        // A ninth of random bytes are control codes, and no random data is UTF-8.
        let share = if str::from_utf8(bytes).is_ok() { 3 } else { 50 };
        if decoded.text.bytes().filter(is_odd).count() * share > bytes.len() {
            return None;
        }
        decoded.text = decoded.text.replace('\0', "␀").into();
    }
    Some(decoded)
}

/// A directory's entries by name, or none if it cannot be listed.
pub(super) fn entries(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory)
        .inspect_err(|error| tracing::debug!(?directory, "skipped: {error}"));
    let entries = entries.into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
