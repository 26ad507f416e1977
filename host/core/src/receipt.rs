//! What a call touched, as the host saw it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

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
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Denial {
    pub capability: String,
    pub reason: String,
    /// The flag that would allow it, quoted for a shell, if any would.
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
