//! The interfaces for programs, and the commands that describe Mortise itself.

mod clients;
mod commands;
mod disk;
mod doctor;
mod driver;
mod export;
mod limits;
mod load;
mod log;
mod mcp;
mod mcp_http;
mod reference;
mod rpc;
pub mod rpc_client;
mod served;
mod stalled;
