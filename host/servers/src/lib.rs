//! The MCP client. A [`Client`] starts or reaches one server when a call first needs it, and does
//! nothing that the call's gate refuses.

mod client;
mod connection;
mod content;
mod description;
mod fill;
mod form;
mod keys;
mod listing;
mod local;
mod redact;
mod remote;
mod written;

pub use client::{Client, Download, Error};
pub use content::blocks;
pub use description::{
    McpEndpoint, McpOAuth, McpOffer, McpProgram, McpServer, McpTransport, PREFIX,
};
pub use fill::{Secrets, borrowed};
pub use keys::take_keys;
pub use listing::{Listing, Prompt, PromptArgument, Tool};
pub use local::{Implied, Wants, download_terms, launcher_of};
pub use remote::LoginNeeded;
pub use written::Written;
