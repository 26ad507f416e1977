//! What a call let the model know of a file's contents.

use serde::{Deserialize, Serialize};

/// Kept with the call's result, so that what the model has seen follows its context through a
/// restart, a branch or a compaction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sighting {
    /// Free of links, and relative to the workspace if it lies there.
    pub path: String,
    /// Stands for the contents, or for their absence. Versions are only ever compared.
    pub version: String,
    #[serde(flatten)]
    pub evidence: Evidence,
}

/// How the model comes to know a version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "evidence", rename_all = "camelCase")]
pub enum Evidence {
    /// The result shows these lines, counted from 1. No `last` is the end of the file.
    Shown { first: u64, last: Option<u64> },
    /// The call made the file what it is, or removed it.
    Made,
    /// The call changed the version `from`, so the model knows as much as it did of that.
    Changed { from: String },
}
