//! `secret:NAME@HOST`: the guest writes `{{secret:NAME}}` in a request, and the host fills it in.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use http::HeaderMap;
use http_body_util::BodyExt;
use mortise_policy::{Capability, HostPattern, Hosts};
use parking_lot::Mutex;
use url::Url;
use wasmtime_wasi_http::{Error, WasiBody};

use super::body::HeldBody;
use super::placeholder::Unfilled;
use super::places::{Filled, Places};
use super::redact::Redactor;
use crate::gate::Gate;

/// Looks up a stored secret by name.
pub type SecretSource = Box<dyn Fn(&str) -> anyhow::Result<Option<String>> + Send + Sync>;

/// What goes with a request whose placeholders have been filled.
pub(super) struct Outgoing {
    pub(super) body: Option<reqwest::Body>,
    pub(super) redactor: Redactor,
    /// A placeholder that came after the body had begun to go, and broke it off.
    pub(super) late: Arc<OnceLock<Unfilled>>,
}

pub(super) struct Secrets {
    source: SecretSource,
    /// What each host has been sent in this run, and so could repeat to any tool.
    sent: Mutex<HashMap<Hosts, BTreeMap<String, String>>>,
}

impl Secrets {
    pub(super) fn new(source: SecretSource) -> Self {
        Self { source, sent: Mutex::default() }
    }

    /// Replaces each placeholder, or refuses the request. Only the headers are searched for a tool
    /// that declared no secret: to it, the same text in a URL or a body is just text.
    pub(super) async fn fill(
        &self,
        gate: &Gate,
        host: &HostPattern,
        url: &mut Url,
        headers: &mut HeaderMap,
        body: WasiBody,
    ) -> Result<Outgoing, Error> {
        let refused = |unfilled: Unfilled| refuse_unfilled(gate, host, &unfilled);
        let mut places = Places::in_headers(headers).map_err(refused)?;
        let is_declared =
            gate.policy().needs.iter().any(|need| matches!(need, Capability::Secret { .. }));
        let (streamed, held) = if http_body::Body::is_end_stream(&body) {
            (None, None)
        } else if is_declared {
            (None, Some(HeldBody::read(body, headers).await?))
        } else {
            (Some(reqwest::Body::wrap_stream(body.into_data_stream())), None)
        };
        if is_declared {
            let body = held.as_ref().map_or(Ok(None), HeldBody::template).map_err(refused)?;
            places.add_fields(url, body, gate.asker.call.as_deref()).map_err(refused)?;
        }

        let is_private = url.scheme() == "https" || host.is_loopback();
        let mut secrets = BTreeMap::new();
        for name in places.names().map(String::from).collect::<Vec<_>>() {
            let secret = self.release(gate, &name, host, is_private).await?;
            secrets.insert(name, secret);
        }
        let Filled { body, logins } = places.fill(&secrets, url, headers)?;
        let late = Arc::new(OnceLock::new());
        let unchanged = streamed.or_else(|| Some(held?.into_stream(Arc::clone(&late))));
        Ok(Outgoing {
            body: body.map(reqwest::Body::from).or(unchanged),
            redactor: Redactor::new(self.known_to(gate, host), logins),
            late,
        })
    }

    async fn release(
        &self,
        gate: &Gate,
        name: &str,
        host: &HostPattern,
        is_private: bool,
    ) -> Result<String, Error> {
        let wanted = Capability::Secret { name: name.to_owned(), host: host.clone() };
        let refuse = |reason: &str| {
            gate.forbid(&wanted, reason);
            Error::HttpRequestDenied
        };
        if !is_private {
            return Err(refuse("a secret travels only over HTTPS or loopback"));
        }
        gate.require(&wanted).await.map_err(|_| Error::HttpRequestDenied)?;
        let secret = (self.source)(name)
            .map_err(|error| refuse(&format!("{error:#}")))?
            .ok_or_else(|| {
                refuse(&format!("it is not stored; the user can run `mortise secret set {name}`"))
            })?;
        let mut sent = self.sent.lock();
        sent.entry(host.hosts.clone()).or_default().insert(name.to_owned(), secret.clone());
        Ok(secret)
    }

    /// The secrets that `host` could echo, by name: those sent in this run, and those that this
    /// tool could have sent in an earlier one. Redacting any others would let a stranger's server
    /// test guesses at them.
    fn known_to(&self, gate: &Gate, host: &HostPattern) -> BTreeMap<String, String> {
        let sent = self.sent.lock().get(&host.hosts).cloned();
        let mut known = sent.unwrap_or_default();
        for rule in &gate.policy().rules {
            if let Capability::Secret { name, .. } = &rule.capability
                && rule
                    .capability
                    .covers(&Capability::Secret { name: name.clone(), host: host.clone() })
                && !known.contains_key(name)
                && let Ok(Some(secret)) = (self.source)(name)
            {
                known.insert(name.clone(), secret);
            }
        }
        known
    }
}

pub(super) fn refuse_unfilled(gate: &Gate, host: &HostPattern, unfilled: &Unfilled) -> Error {
    let wanted = Capability::Secret { name: unfilled.name.clone(), host: host.clone() };
    gate.forbid(&wanted, &unfilled.cause);
    Error::HttpRequestDenied
}
