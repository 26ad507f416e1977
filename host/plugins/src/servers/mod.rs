//! MCP servers, as plugins.

mod backend;
mod known;
mod prompts;
mod tools;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use mortise_log::OrLog;
use mortise_policy::{Capability, HostPattern, Hosts, Name, Tree};
use mortise_servers::{Client, McpServer, McpTransport, Secrets, launcher_of};
use parking_lot::{Mutex, MutexGuard};
use serde_json::json;

pub(crate) use self::backend::Listed;
pub(crate) use self::known::Known;
pub use self::known::Standing;
pub use self::prompts::ServerPrompt;
use crate::{Origin, Source, sha256};

const CALL_SECONDS: u16 = 120;

/// For a start that Mortise's own waits for. A launcher may have to download the server first.
const START_SECONDS: u16 = 30;

pub struct Server {
    pub source: Source,
    pub client: Client,
    digest: String,
    /// Also changes with the choice of its tools, which leaves its grants alone.
    listing_digest: String,
    known: Mutex<Arc<Known>>,
    /// What the model has been told of the paths that it starts with.
    told: Mutex<BTreeSet<String>>,
}

impl Server {
    /// Reads what the server listed last time, and starts nothing. `name` is the one in rules, and
    /// `directory` holds one for each server.
    pub fn new(name: String, server: McpServer, directory: &Path, secrets: Secrets) -> Self {
        let server = Arc::new(server);
        let digest = server.digest();
        let choice = json!([digest, server.enabled_tools, server.disabled_tools]);
        let directory = directory.join(server.storage_name());
        Self {
            known: Arc::new(Known::read(&directory)).into(),
            source: Source { name, origin: Origin::Server(Arc::clone(&server)) },
            client: Client::new(server, directory, secrets),
            digest,
            listing_digest: sha256(choice.to_string().as_bytes()),
            told: Mutex::default(),
        }
    }

    pub fn description(&self) -> &McpServer {
        &self.client.server
    }

    pub fn standing(&self) -> Standing {
        self.known().standing(&self.listing_digest)
    }

    /// What it tells the model of its tools.
    pub fn instructions(&self) -> Option<String> {
        self.known().head.instructions.clone()
    }

    /// All that a server can be granted. It declares nothing, and so this is every kind that it can use.
    pub(crate) fn needs(&self) -> Vec<Capability> {
        let net = Capability::Net(HostPattern { hosts: Hosts::Any, port: None });
        match self.description().transport {
            McpTransport::Http(_) => vec![net],
            McpTransport::Stdio(_) => vec![
                Capability::Write(Tree::Any),
                net,
                Capability::Exec(Name::Any),
                Capability::Env(Name::Any),
            ],
        }
    }

    pub(crate) fn call_seconds(&self) -> u16 {
        self.description().seconds.unwrap_or(CALL_SECONDS)
    }

    pub(crate) fn start_time(&self) -> Duration {
        let seconds = match &self.description().transport {
            McpTransport::Stdio(program) if launcher_of(program).is_some() => CALL_SECONDS,
            _ => START_SECONDS,
        };
        Duration::from_secs(self.description().seconds.unwrap_or(seconds).into())
    }

    /// The server, with the tools that it has now.
    pub(crate) fn listed(self: &Arc<Self>) -> Listed {
        let is_listed = matches!(self.standing(), Standing::Listed { .. });
        let known = if is_listed { Arc::clone(&self.known()) } else { Arc::default() };
        Listed { server: Arc::clone(self), known }
    }

    /// Takes in what the server has listed since the last time, and gives what the user must be
    /// told. Only now is it stored, so no change goes untold.
    pub(crate) async fn update(&self) -> Vec<String> {
        // A grant for one call ends here.
        self.client.end_if_outdated();
        let Some(listing) = self.client.take_listing().await else { return Vec::new() };
        let mut known = self.known();
        let Some((next, news)) = known.after(listing, self.description(), &self.listing_digest)
        else {
            return Vec::new();
        };
        next.write(&self.client.directory).or_warn("keep a server's list of tools");
        *known = next.into();
        news
    }

    /// So that it does not hold up each later start as well.
    pub(crate) fn note_silence(&self) {
        let mut known = self.known();
        if let Standing::Unlisted = known.standing(&self.listing_digest) {
            *known = known.silent(&self.listing_digest).into();
            known.write(&self.client.directory).or_warn("note that a server is silent");
        }
    }

    fn known(&self) -> MutexGuard<'_, Arc<Known>> {
        self.known.lock()
    }
}
