//! Runs plugins on wasmtime. Each capability has one module, and each of those asks the call's
//! gate, which holds the policy, before it acts.

mod bindings;
mod engine;
mod env;
mod files;
mod gate;
mod guest;
mod limits;
mod net;
mod plugin;
mod registry;
mod sql;
mod state;
mod stdio;
mod supervisor;
mod world;

pub use bindings::{Block, Failure, Image, Output, Registration};
pub use engine::{Code, Sandbox};
pub use files::Scratch;
pub use gate::Authority;
pub use limits::Limits;
pub use net::SecretSource;
pub use plugin::{Call, Fault, Finished, Plugin};
pub use sql::Database;
pub use world::{Tenant, World};
