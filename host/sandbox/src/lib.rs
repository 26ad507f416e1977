//! Runs plugins on wasmtime. Each capability has one module, and each of those asks the call's
//! gate, which holds the policy, before it acts.

mod asking;
mod bindings;
mod calls;
mod clock;
mod engine;
mod env;
mod fault;
mod files;
mod gate;
mod guest;
mod limits;
mod net;
mod plugin;
mod process;
mod registry;
mod resources;
mod sql;
mod state;
mod stdio;
mod supervisor;

pub use bindings::{Block, Failure, HookRegistration, Image, Output, ToolRegistration};
pub use calls::{NestedCaller, Tools};
pub use engine::{Code, Linked, Sandbox};
pub use fault::Fault;
pub use files::{Scratch, Seen};
pub use gate::{CallContext, Closed, Gate};
pub use limits::Limits;
pub use mortise_jail::Published;
pub use mortise_tables::Cache as ImportCache;
pub use net::{PublicAddresses, SecretSource};
pub use plugin::{Finished, Plugin};
pub use process::{
    CommandComponent, CommandOwner, Commands, Job, Phase, Pipes, Resident, Startup, mirrors,
};
pub use registry::Registration;
pub use resources::{JailOptions, PluginResources, RunResources};
pub use sql::Database;
