//! What is asked of an MCP server outside any call. It has a gate, and a recording, all the same.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use mortise_core::Content;
use mortise_sandbox::{CallContext, Gate};
use mortise_servers::{Download, Error};
use mortise_undo::Recording;
use url::Url;

use super::Dispatcher;
use super::output::{self, Reader};
use crate::{Server, ServerPrompt};

impl Dispatcher {
    /// Starts `server` and has it list its tools, which the next refresh takes in.
    pub async fn start_server(&self, server: &Arc<Server>, download: Download) -> Result<()> {
        let errand = self.errand(server);
        let started = server.client.connect(&errand.gate, download).await;
        if let Err(Error::Time { .. }) = started {
            server.note_silence();
        }
        errand.close(started.map_err(Into::into)).await
    }

    /// For when the rules have changed. A server could use its old mounts while it waits for a call.
    pub fn end_outdated_servers(&self) {
        self.catalog().servers().for_each(|server| server.client.end_if_outdated());
    }

    /// Has the user log in to `server`, at the page that `open` is given.
    pub async fn log_in(&self, server: &Arc<Server>, open: &(dyn Fn(&Url) + Sync)) -> Result<()> {
        let errand = self.errand(server);
        let outcome = server.client.login(&errand.gate, open).await;
        errand.close(outcome).await
    }

    /// What `prompt` comes to, with these words for its arguments.
    pub async fn expand(&self, prompt: &ServerPrompt, words: Vec<String>) -> Result<Vec<Content>> {
        let errand = self.errand(&prompt.server);
        let blocks = prompt.get(&errand.gate, words).await;
        let blocks = errand.close(blocks).await?;
        output::bound_blocks(blocks, Reader::Model).await.map_err(|cause| anyhow!(cause))
    }

    fn errand(&self, server: &Arc<Server>) -> Errand {
        let name = format!("{}*", server.description().prefix());
        let recording = self.record(&name, None);
        let needs = server.needs();
        let context =
            self.loaded().context(&server.listed(), name, None, &needs, server.start_time());
        Errand {
            gate: Gate::new(CallContext { recording: recording.clone(), ..context }),
            recording,
        }
    }
}

struct Errand {
    gate: Arc<Gate>,
    recording: Option<Arc<Recording>>,
}

impl Errand {
    /// A failure says what the server was denied.
    async fn close<T>(self, outcome: Result<T>) -> Result<T> {
        let Self { gate, recording } = self;
        let denials = gate.close(outcome.is_err()).await.unexplained;
        if let Some(recording) = recording {
            super::changes::finish(&recording).await;
        }
        outcome.map_err(|error| {
            let said = format!("{error:#}");
            let denials = denials.iter().map(ToString::to_string).filter(|it| !said.contains(it));
            match denials.collect::<Vec<_>>().join("\n") {
                denials if denials.is_empty() => error,
                denials => anyhow!("{said}\n{denials}"),
            }
        })
    }
}
