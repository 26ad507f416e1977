//! Models: one module for each wire protocol, and a scripted model that needs no server.

mod chat;
mod endpoint;
mod script;

pub use chat::ChatModel;
pub use endpoint::Endpoint;
pub use script::ScriptedModel;
