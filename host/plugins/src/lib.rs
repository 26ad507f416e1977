//! From files to tools: discovery, the compile cache, and the dispatcher that every call goes through.

mod cache;
mod catalog;
mod definition;
mod discovery;
mod dispatch;
mod entry;
mod installed;
mod resources;
mod servers;
mod source;

pub use cache::{Cache, sha256};
pub use catalog::{Catalog, Problem, Selection, Tool, Withheld};
pub use definition::{HookDefinition, HookEvent, Offer, ToolDefinition};
pub use discovery::Discovery;
pub use dispatch::{AfterCall, Dispatcher};
pub use entry::Entry;
pub use installed::{Hold, Installed, Pin};
pub use resources::{BUNDLED_SCRATCH, Resources, ScratchPlace};
pub use servers::{Server, ServerPrompt, Standing};
pub use source::{MAX_PLUGIN_BYTES, Origin, Source};
