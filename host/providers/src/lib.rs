//! Models: one module for each wire protocol, and a scripted model that needs no server.

mod bill;
mod body;
mod chat;
mod draft;
mod endpoint;
mod failure;
mod gemini;
mod history;
mod key;
mod limits;
mod messages;
mod optional;
mod outgoing;
mod provider;
mod rate;
mod remote;
mod responses;
mod schema;
mod script;
mod stream;
mod window;
mod wire;

pub use body::BodyWriter;
pub use key::{KeyCommand, KeySource};
pub use provider::{Api, ForcedTools, ModelSettings, Price, Provider, Server};
pub use remote::RemoteModel;
pub use script::ScriptedModel;
pub use stream::{Deadlines, read_reply};
