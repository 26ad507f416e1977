//! libpq's password file, `~/.pgpass`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

#[derive(Clone)]
pub(super) struct PasswordFile {
    pub(super) path: PathBuf,
    /// The host, port, database and user that a line must be for.
    pub(super) key: [String; 4],
}

impl PasswordFile {
    /// The password of the first line that fits, or why there is none.
    pub(super) fn look_up(&self) -> Result<String> {
        let unreadable = "the password file cannot be read";
        let metadata = fs::metadata(&self.path).context(unreadable)?;
        ensure!(metadata.is_file(), "the password file is not a regular file");
        ensure!(
            metadata.permissions().mode() & 0o077 == 0,
            "the password file is ignored while others have access to it, which `chmod 600` ends"
        );
        let bytes = fs::read(&self.path).context(unreadable)?;
        let text = String::from_utf8_lossy(&bytes);
        let mut lines = text.lines().filter(|line| !line.starts_with('#'));
        let password = lines.find_map(|line| self.password_in(line));
        let password = password.context("no line of the password file is for this connection")?;
        mortise_log::conceal(&password);
        Ok(password)
    }

    fn password_in(&self, mut line: &str) -> Option<String> {
        for wanted in &self.key {
            line = match line.strip_prefix("*:") {
                Some(rest) => rest,
                None => Some(field(line)).filter(|(found, _)| found == wanted)?.1?,
            };
        }
        Some(field(line).0)
    }
}

/// The first field, in which a backslash quotes, and what follows its colon if it has one.
fn field(line: &str) -> (String, Option<&str>) {
    let mut field = String::new();
    let mut characters = line.chars();
    loop {
        match characters.next() {
            None => return (field, None),
            Some(':') => return (field, Some(characters.as_str())),
            Some('\\') => field.push(characters.next().unwrap_or('\\')),
            Some(other) => field.push(other),
        }
    }
}
