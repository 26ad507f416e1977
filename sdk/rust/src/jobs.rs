//! What native programs leave running, for later calls to watch or end. Needs `exec:`.
//!
//! This is the contract's own interface, to use with [`process`](crate::process).

pub use crate::bindings::jobs::{
    Job, Output, Phase, acknowledge, all, has_leftovers, keep, kill, read,
};
