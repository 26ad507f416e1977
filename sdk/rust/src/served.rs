//! Commands that a tool answers itself, for the native programs that it starts. Needs `exec:`.
//!
//! This is the contract's own interface, to use with [`process`](crate::process).

pub use crate::bindings::served::{Invocation, Service, StandardStream};
