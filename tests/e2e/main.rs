//! Tests through the binary, with real components, databases, servers and terminals.

mod agent;
mod asking;
mod capabilities;
mod data;
mod interfaces;
mod jail;
mod plugins;
mod released;
mod servers;
mod shell;
mod steering;
mod support;
mod terminal;
mod tools;
mod undo;
