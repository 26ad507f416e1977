//! The MCP client.

mod description;

pub use description::{
    McpEndpoint, McpOAuth, McpOffer, McpProgram, McpServer, McpTransport, PREFIX,
};
