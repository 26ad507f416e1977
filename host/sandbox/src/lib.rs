//! Runs plugins on wasmtime. Each capability has one module, and each of those asks the call's
//! gate, which holds the policy, before it acts.

mod asking;
mod backtrace;
mod bindings;
mod calls;
mod clock;
mod compiler;
mod config_store;
mod conversation;
mod crew;
mod declaration;
mod engine;
mod env;
mod fault;
mod files;
mod gate;
mod guest;
mod limits;
mod model;
mod net;
mod plain;
mod plugin;
mod process;
mod registry;
mod resources;
mod sql;
mod state;
mod stdio;
mod supervisor;
mod user;

pub use backtrace::Original;
pub use bindings::{
    Block, CommandRegistration, Failure, HookRegistration, Image, Output, Queue, ToolRegistration,
};
pub use calls::{AgentTool, NestedCaller, Parent, Tools};
pub use compiler::{CompileLimits, CompileTimeout, compile_if_asked};
pub use conversation::{Conversation, Part, Steering};
pub use declaration::Declaration;
pub use engine::{Code, Linked, Sandbox};
pub use fault::Fault;
pub use files::{Scratch, Seen};
pub use gate::{CallContext, Closed, Gate};
pub use limits::Limits;
pub use model::{AgentOptions, AgentTools, SubAgent, Task};
pub use mortise_jail::Published;
pub use mortise_tables::Cache as ImportCache;
pub use net::{PublicAddresses, SecretSource};
pub use plain::{Described, PlainComponent};
pub use plugin::{Finished, Plugin};
pub use process::{
    CommandComponent, CommandOwner, Commands, Job, Phase, Pipes, Resident, Startup, mirrors,
};
pub use registry::Registration;
pub use resources::{JailOptions, PluginResources, RunResources};
pub use sql::Database;
