//! Serves the sandboxed tools to MCP clients, over standard input and output or over HTTP.

mod access;
mod cancel;
mod http;
mod server;
mod stdio;

pub use crate::access::Access;
pub use crate::http::{PATH, serve_http};
pub use crate::server::Server;
pub use crate::stdio::serve_stdio;

/// For one message from a client, over either transport.
const MAX_MESSAGE_BYTES: usize = 16 << 20;
