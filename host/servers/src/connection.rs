//! The protocol, over any transport: requests, with their progress, questions and cancellation.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, bail};
use mortise_sandbox::Gate;
use parking_lot::{Mutex, MutexGuard};
use rmcp::model::{
    CancelledNotification, ClientConfig, ClientNotification, ElicitRequestParams, ElicitResult,
    ProgressNotificationParam, ProgressToken, ProtocolVersion, RequestId,
};
use rmcp::service::{
    ClientLifecycleMode, NotificationContext, PeerRequestOptions, RequestContext, RunningService,
    serve_client_with_lifecycle,
};
use rmcp::transport::Transport;
use rmcp::{ClientHandler, ErrorData, Peer, RoleClient};
use serde_json::{Map, Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::form;
use crate::redact::Keys;

/// How often a server may answer one request by asking for more.
const MAX_ROUNDS: usize = 16;

/// Of one request. Past this, progress is dropped and questions are cancelled.
const MAX_WAITING_EVENTS: usize = 64;

/// How a connection starts.
#[derive(Clone, Copy)]
pub(crate) enum Greeting {
    /// As the revisions up to 2025-11-25 do.
    Initialize,
    /// As 2026-07-28 does, or in the older way if the server does not know this one.
    Discover,
}

pub(crate) struct Connection {
    service: RunningService<RoleClient, Listener>,
    server: String,
    keys: Keys,
}

/// Hears what the server sends of its own accord.
#[derive(Default)]
struct Listener {
    /// The requests that a call is waiting for, the latest last.
    open: Mutex<Vec<(ProgressToken, mpsc::Sender<Event>)>>,
    has_changed: AtomicBool,
}

enum Event {
    Progress(String),
    Question(Value, oneshot::Sender<Value>),
}

impl Connection {
    pub(crate) async fn open(
        server: &str,
        transport: impl Transport<RoleClient> + 'static,
        greeting: Greeting,
        keys: Keys,
    ) -> Result<Self> {
        let lifecycle = match greeting {
            Greeting::Initialize => ClientLifecycleMode::Initialize,
            Greeting::Discover => ClientLifecycleMode::Auto {
                preferred_versions: vec![ProtocolVersion::LATEST],
                legacy_version: None,
            },
        };
        let service =
            serve_client_with_lifecycle(Listener::default(), transport, lifecycle).await?;
        Ok(Self { service, server: server.into(), keys })
    }

    /// What the server said of itself at the start.
    pub(crate) fn about(&self) -> Value {
        let mut about = json!(self.service.peer_info());
        self.keys.redact_json(&mut about);
        about
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.service.is_closed() || self.service.is_transport_closed()
    }

    /// Whether the server has said that its lists have changed, since this was last asked.
    pub(crate) fn take_has_changed(&self) -> bool {
        self.service.service().has_changed.swap(false, Relaxed)
    }

    /// Progress and questions go to `gate`. Dropping the future cancels the request.
    pub(crate) async fn request(
        &self,
        method: &str,
        mut params: Value,
        gate: Option<&Gate>,
    ) -> Result<Value> {
        for _ in 0..MAX_ROUNDS {
            let mut result = self.send(method, &params, gate).await?;
            let Some(gate) = gate.filter(|_| result["resultType"] == "input_required") else {
                self.keys.redact_json(&mut result);
                return Ok(result);
            };
            let mut answers = Map::new();
            for (key, asked) in result["inputRequests"].as_object().into_iter().flatten() {
                if asked["method"] != "elicitation/create" {
                    bail!(
                        "it wants {:.100}, which Mortise does not give",
                        asked["method"].to_string()
                    );
                }
                answers
                    .insert(key.clone(), form::answer(gate, &self.server, &asked["params"]).await);
            }
            let answers = if answers.is_empty() { Value::Null } else { answers.into() };
            params["inputResponses"] = answers;
            params["requestState"] = result["requestState"].take();
            if let Some(params) = params.as_object_mut() {
                params.retain(|_, value| !value.is_null());
            }
        }
        bail!("it still wanted more after {MAX_ROUNDS} rounds")
    }

    async fn send(&self, method: &str, params: &Value, gate: Option<&Gate>) -> Result<Value> {
        let request = serde_json::from_value(json!({ "method": method, "params": params }))?;
        let options = PeerRequestOptions::no_options();
        let handle = self.service.send_cancellable_request(request, options).await?;
        let (sender, mut events) = mpsc::channel(MAX_WAITING_EVENTS);
        let listener = self.service.service();
        listener.open().extend(gate.map(|_| (handle.progress_token.clone(), sender)));
        let mut pending = Pending {
            peer: self.service.peer(),
            listener,
            token: handle.progress_token.clone(),
            unanswered: Some(handle.id.clone()),
        };
        let attend = async {
            while let Some((event, gate)) = events.recv().await.zip(gate) {
                match event {
                    Event::Progress(mut text) => {
                        self.keys.redact(&mut text);
                        gate.report(&text);
                    }
                    Event::Question(params, reply) => {
                        _ = reply.send(form::answer(gate, &self.server, &params).await);
                    }
                }
            }
            std::future::pending().await
        };
        let response = tokio::select! {
            biased;
            never = attend => never,
            response = handle.await_response() => response,
        };
        pending.unanswered = None;
        Ok(serde_json::to_value(response?)?)
    }
}

/// Tells the server when nobody waits for a request any more.
struct Pending<'a> {
    peer: &'a Peer<RoleClient>,
    listener: &'a Listener,
    token: ProgressToken,
    unanswered: Option<RequestId>,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.listener.open().retain(|(token, _)| *token != self.token);
        let Some(id) = self.unanswered.take() else { return };
        let params = serde_json::from_value(json!({ "requestId": id }));
        if let (Ok(params), Ok(runtime)) = (params, tokio::runtime::Handle::try_current()) {
            let cancelled = ClientNotification::from(CancelledNotification::new(params));
            let peer = self.peer.clone();
            runtime.spawn(async move { peer.send_notification(cancelled).await });
        }
    }
}

impl Listener {
    fn open(&self) -> MutexGuard<'_, Vec<(ProgressToken, mpsc::Sender<Event>)>> {
        self.open.lock()
    }
}

impl ClientHandler for Listener {
    /// No roots, which would replace the directories that the user named, and no use of the model.
    fn get_info(&self) -> ClientConfig {
        let config = json!({
            "protocolVersion": ProtocolVersion::LATEST_WITH_INITIALIZE,
            "capabilities": { "elicitation": { "form": {}, "url": {} } },
            "clientInfo": { "name": "mortise", "version": env!("CARGO_PKG_VERSION") },
        });
        serde_json::from_value(config).unwrap_or_default()
    }

    /// The older revisions do not say which request a question is for, so the latest takes it.
    async fn create_elicitation(
        &self,
        params: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let (reply, answer) = oneshot::channel();
        let latest = self.open().last().map(|(_, events)| events.clone());
        let question = Event::Question(json!(params), reply);
        drop(latest.map(move |events| events.try_send(question)));
        let answer = answer.await.unwrap_or_else(|_| json!({ "action": "cancel" }));
        serde_json::from_value(answer)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    async fn on_progress(&self, it: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        let text = match (it.message, it.total) {
            (Some(message), _) => format!("{:.1000}\n", message.trim_end()),
            (None, Some(total)) => format!("{} of {total}\n", it.progress),
            (None, None) => format!("{}\n", it.progress),
        };
        if let Some((_, events)) = self.open().iter().find(|(token, _)| *token == it.progress_token)
        {
            _ = events.try_send(Event::Progress(text));
        }
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.has_changed.store(true, Relaxed);
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.has_changed.store(true, Relaxed);
    }
}
