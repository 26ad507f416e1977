//! What a call touched, as the host saw it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

/// A search opens thousands of files, and a receipt is for people to read.
pub const MAX_RECEIPT_ENTRIES: usize = 100;

/// Each list is bounded; `omitted` counts what did not fit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    pub read: BTreeSet<String>,
    pub written: BTreeSet<String>,
    pub hosts: BTreeSet<String>,
    pub queries: BTreeSet<String>,
    pub programs: BTreeSet<String>,
    /// How often each tool was called beneath this call. The other lists include what those did.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub calls: BTreeMap<String, u64>,
    pub denials: BTreeSet<Denial>,
    pub omitted: u64,
    /// Only for a call that is not nested, and with undo on.
    #[serde(flatten)]
    pub changes: Box<FileChanges>,
}

/// What a call did to files, by whatever means. A directory ends in a slash, and one that came or
/// went stands for all in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FileChanges {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub created: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub changed: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub deleted: BTreeSet<String>,
    /// What an undo could not bring back, and why.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub not_kept: BTreeMap<String, String>,
    /// The paths that did not fit in the first three lists.
    #[serde(rename = "moreChanges", skip_serializing_if = "is_zero")]
    pub more: u64,
}

impl FileChanges {
    /// The `.git` that `path` lies beneath, if any.
    pub fn git_directory_of(path: &str) -> Option<&str> {
        let inner = || path.find("/.git/").map(|at| at + 1);
        let start = if path.starts_with(".git/") { 0 } else { inner()? };
        let (directory, rest) = path.split_at(start + ".git/".len());
        (!rest.is_empty()).then_some(directory)
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Denial {
    pub capability: String,
    pub reason: String,
    /// The flag that would allow it, quoted for a shell, if any would and nobody can be asked.
    pub flag: Option<String>,
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Denied {}: {}.", self.capability, self.reason)?;
        match &self.flag {
            Some(flag) => write!(f, " The user can allow it with {flag}"),
            None => Ok(()),
        }
    }
}
