//! From files to tools: discovery, the compile cache, and the dispatcher that every call goes through.

mod cache;
mod catalog;
mod choices;
mod definition;
mod discovery;
mod dispatch;
mod entry;
mod installed;
mod resources;
mod servers;
mod source;

pub use cache::{Cache, sha256};
pub use catalog::{Catalog, PluginCommand, Problem, Selection, Tool, Withheld};
pub use choices::ToolChoices;
pub use definition::{CommandDefinition, HookDefinition, HookEvent, Offer, ToolDefinition};
pub use discovery::Discovery;
pub use dispatch::{AfterCall, CommandReply, Completion, Dispatcher};
pub use entry::Entry;
pub use installed::{Arrival, Hold, Installed, Pin};
pub use mortise_sandbox::compile_if_asked;
pub use resources::{BUNDLED_SCRATCH, Resources, ScratchPlace};
pub use servers::{Server, ServerPrompt, Standing};
pub use source::{MAX_PLUGIN_BYTES, Origin, Source};
