//! `read:` and `write:`: `wasi:filesystem`, with a decision on every path.
//!
//! A plugin has one preopen, `/`. Each operation resolves its path, asks the gate about the
//! result, and then reaches the file by a route that refuses links. A link that appears between the
//! decision and the act therefore fails the act, and cannot redirect it.

mod attributes;
mod batch;
mod draft;
mod extras;
mod folder;
mod hard_links;
mod listing;
mod locate;
mod metadata;
pub(crate) mod names;
mod operations;
mod permissions;
mod replace;
mod rivals;
mod scratch;
mod seen;
mod start;
mod streams;
mod version;
mod wasi;

use std::cell::Cell;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use wasmtime_wasi::p2::bindings::filesystem::types::MetadataHashValue;

pub use batch::Batch;
pub use draft::Draft;
pub use folder::Folder;
pub(crate) use hard_links::HardLinks;
pub use scratch::Scratch;
pub use seen::Seen;
pub(crate) use seen::Sightings;
pub(crate) use start::Start;
pub(crate) use wasi::replace_in_linker;

use crate::gate::Gate;

pub(crate) const TMP: &str = Scratch::GUEST_PATH;

pub(crate) struct Files {
    gate: Arc<Gate>,
    /// The directory last seen to have no links in its path. A walk visits neighbours, so this
    /// saves most lookups. If it goes stale, an operation fails but nothing is let through.
    link_free: PathBuf,
    /// The entry that a listing just gave: its directory's handle, its name and its identity.
    /// `readdir` asks for each entry's identity next, and a lookup would cost more than the listing.
    just_listed: Option<(u32, String, MetadataHashValue)>,
    scanned_links: Cell<bool>,
    accounts: metadata::Accounts,
    /// Present for an installed command or a plain component.
    pub(crate) start: Option<Start>,
    /// The guest has no means to ask for a path, so the host asks when it uses one.
    pub(crate) asks: bool,
}

impl Files {
    pub(crate) fn new(gate: Arc<Gate>) -> Self {
        Self {
            link_free: gate.run.workspace.clone(),
            just_listed: None,
            scanned_links: Cell::new(false),
            accounts: metadata::Accounts::default(),
            start: None,
            asks: false,
            gate,
        }
    }

    /// For when the tree may have changed.
    pub(crate) fn forget_lookups(&mut self) {
        (self.link_free, self.just_listed) = (PathBuf::new(), None);
    }
}

/// The system's own words, as a shell would print them.
pub(crate) fn describe(error: io::Error) -> String {
    let text = error.to_string();
    text.split(" (os error").next().unwrap_or_default().to_owned()
}
