//! From files to tools: discovery, the compile cache, grants, and the one path that a call takes.

mod arguments;
mod cache;
mod catalog;
mod consent;
mod definition;
mod discovery;
mod effort;
mod entry;
mod grants;
mod hooks;
mod images;
mod installed;
mod output;
mod permission;
mod places;
mod rights;
mod rules;
mod source;
mod stored;
mod tenants;
mod toolbox;

pub use cache::{Cache, sha256};
pub use catalog::{Catalog, Problem, Selection, Tool, Withheld};
pub use consent::Consent;
pub use definition::{HookDefinition, HookEvent, Offer, ToolDefinition};
pub use discovery::Discovery;
pub use entry::Entry;
pub use grants::{Grant, StoredGrants};
pub use installed::{Hold, Installed, Pin};
pub use permission::{Basis, Permission};
pub use places::Places;
pub use rules::Rules;
pub use source::{MAX_PLUGIN_BYTES, Origin, Source};
pub use stored::{StoredFile, create_private_directory};
pub use tenants::{ScratchPlace, Tenants};
pub use toolbox::PluginToolbox;
