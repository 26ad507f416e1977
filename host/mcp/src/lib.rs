//! Serves the sandboxed tools to MCP clients, over standard input and output or over HTTP.

mod access;
mod cancel;
mod http;
mod message;
mod server;
mod stdio;

pub use crate::access::Access;
pub use crate::http::{PATH, serve_http};
pub use crate::server::Server;
pub use crate::stdio::serve_stdio;
