//! Secrets, in files that only the user can read.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use mortise_policy::is_name;
use mortise_store::StoredFile;
use serde::{Deserialize, Serialize};

use crate::Home;

const FORMAT: u32 = 1;

/// Stored values, by name.
///
/// ```no_run
/// let secrets = mortise::Secrets::of(&mortise::Home::locate()?);
/// secrets.set("GITHUB_TOKEN", &std::fs::read_to_string("token.txt")?)?;
/// assert!(secrets.names()?.contains(&"GITHUB_TOKEN".to_owned()));
/// # anyhow::Ok(())
/// ```
pub struct Secrets(StoredFile<Stored>);

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    secrets: BTreeMap<String, String>,
}

impl Secrets {
    /// Servers refuse longer headers.
    pub const MAX_BYTES: usize = 16 << 10;

    /// Those that `secret:` capabilities name.
    pub fn of(home: &Home) -> Self {
        Self(StoredFile::new(home.secrets(), FORMAT))
    }

    /// The model providers' keys. They are kept apart, so that no grant can reach them.
    pub fn keys(home: &Home) -> Self {
        Self(StoredFile::new(home.keys(), FORMAT))
    }

    /// Stores `value` without the line ending or byte-order mark that a file or `echo` adds.
    pub fn set(&self, name: &str, value: &str) -> Result<()> {
        ensure!(
            name.is_ascii() && is_name(name),
            "a secret's name is made of ASCII letters, digits, _, - and ."
        );
        ensure!(
            value.len() <= Self::MAX_BYTES,
            "a secret has at most {} KiB",
            Self::MAX_BYTES >> 10
        );
        let value = value.trim_start_matches('\u{feff}').trim();
        ensure!(!value.is_empty(), "the secret is empty; type it, or pipe it to standard input");
        ensure!(
            !value.contains(char::is_control),
            "a secret goes into an HTTP header, so it must be one line of text"
        );
        self.0.update(|stored| _ = stored.secrets.insert(name.to_owned(), value.to_owned()))
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let was_stored = self.0.update(|stored| stored.secrets.remove(name).is_some())?;
        ensure!(was_stored, "there is no secret named `{name}`; `mortise secret list` shows them");
        Ok(())
    }

    pub fn names(&self) -> Result<Vec<String>> {
        Ok(self.all()?.into_keys().collect())
    }

    pub(crate) fn all(&self) -> Result<BTreeMap<String, String>> {
        let secrets = self.0.read()?.secrets;
        secrets.values().for_each(|secret| mortise_log::conceal(secret));
        Ok(secrets)
    }

    pub(crate) fn get(&self, name: &str) -> Result<Option<String>> {
        Ok(self.all()?.remove(name))
    }
}
