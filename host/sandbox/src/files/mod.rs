//! `read:` and `write:`: `wasi:filesystem`, with a decision on every path.
//!
//! The guest has one preopen, `/`. Each operation resolves its path, asks the gate about the
//! result, and then reaches the file by a route that refuses links. A link that appears between the
//! decision and the act therefore fails the act, and cannot redirect it.

mod hard_links;
mod locate;
pub(crate) mod names;
mod operations;
mod replace;
mod scratch;
mod streams;
mod wasi;

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use hard_links::HardLinks;
pub use scratch::Scratch;
pub(crate) use wasi::replace_in_linker;

use crate::gate::Gate;

pub(crate) const TMP: &str = Scratch::GUEST_PATH;

pub(crate) struct Files {
    gate: Arc<Gate>,
    /// The directory last seen to have no links in its path. A walk visits neighbours, so this
    /// saves most lookups. If it goes stale, an operation fails but nothing is let through.
    link_free: PathBuf,
    scanned_links: Cell<bool>,
}

impl Files {
    pub(crate) fn new(gate: Arc<Gate>) -> Self {
        Self { link_free: gate.world.workspace.clone(), scanned_links: Cell::new(false), gate }
    }
}
