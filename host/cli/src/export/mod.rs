//! A session as one web page, which has no script and loads nothing.

mod html;
mod page;

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use mortise::Session;
use tempfile::NamedTempFile;

use self::page::OPENING;
pub use self::page::page;

/// Writes the page, for the user alone to read, and gives its whole path. It replaces only an
/// earlier page, or an empty file.
pub fn save(session: &Session, path: Option<&Path>) -> Result<PathBuf> {
    // Anybody may have written the session's file, and its id.
    let id: String = session.header().id.chars().filter(char::is_ascii_alphanumeric).collect();
    let default = PathBuf::from(format!("mortise-session-{id:.64}.html"));
    let path = path.unwrap_or(&default);
    let write = || {
        let path = std::path::absolute(path)?;
        // Tools can write where the page goes, and may have left a link in its place.
        let is_plain = path.symlink_metadata().map_or(true, |found| found.is_file());
        ensure!(is_plain, "it is not a regular file; name another");
        ensure!(Session::peek(&path).is_err(), "it is a session; name another file");
        if path.exists() {
            let mut start = Vec::new();
            File::open(&path)?.take(OPENING.len() as u64).read_to_end(&mut start)?;
            ensure!(
                start.is_empty() || start == OPENING.as_bytes(),
                "it exists, and is not an earlier export; remove it, or name another file"
            );
        }
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all(page(session).as_bytes())?;
        file.persist(&path)?;
        Ok(path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
