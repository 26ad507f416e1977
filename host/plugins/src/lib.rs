//! From files to tools: discovery, the compile cache, grants, and the one path that a call takes.

mod arguments;
mod cache;
mod catalog;
mod consent;
mod definition;
mod entry;
mod hooks;
mod output;
mod places;
mod rights;
mod rules;
mod source;
mod stored;
mod toolbox;

pub use cache::Cache;
pub use catalog::{Catalog, Problem, Selection, Tool, Withheld};
pub use consent::Consent;
pub use definition::{HookDefinition, HookEvent, Offer, ToolDefinition};
pub use entry::Entry;
pub use places::Places;
pub use rules::Rules;
pub use source::{Origin, Source};
pub use stored::{StoredFile, create_private_directory};
pub use toolbox::PluginToolbox;
