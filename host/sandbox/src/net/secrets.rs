//! `secret:NAME@HOST`: the guest writes `{{secret:NAME}}` in a header, and the host fills it in.

use std::collections::{BTreeMap, HashMap};

use http::{HeaderMap, HeaderValue};
use mortise_policy::{Capability, HostPattern, Hosts, is_name};
use parking_lot::Mutex;
use wasmtime_wasi_http::Error;

use crate::gate::Gate;

/// Looks up a stored secret by name.
pub type SecretSource = Box<dyn Fn(&str) -> anyhow::Result<Option<String>> + Send + Sync>;

/// A placeholder is short and its secret may not be.
const MAX_PLACEHOLDERS: usize = 16;

pub(super) struct Secrets {
    source: SecretSource,
    /// What each host has been sent in this run, and so could repeat to any tool.
    sent: Mutex<HashMap<Hosts, BTreeMap<String, String>>>,
}

impl Secrets {
    pub(super) fn new(source: SecretSource) -> Self {
        Self { source, sent: Mutex::default() }
    }

    /// Replaces each placeholder in `headers`, or refuses the request.
    pub(super) async fn inject(
        &self,
        gate: &Gate,
        host: &HostPattern,
        is_private: bool,
        headers: &mut HeaderMap,
    ) -> Result<(), Error> {
        let mut placeholders = 0;
        for value in headers.values_mut() {
            let Ok(mut rest) = value.to_str() else { continue };
            let mut filled = String::new();
            while let Some((before, name, after)) = split_at_placeholder(rest) {
                placeholders += 1;
                if placeholders > MAX_PLACEHOLDERS {
                    let cause =
                        format!("a request can name secrets {MAX_PLACEHOLDERS} times at most");
                    return Err(Error::InternalError(Some(cause)));
                }
                filled.push_str(before);
                filled.push_str(&self.release(gate, name, host, is_private).await?);
                rest = after;
            }
            if !filled.is_empty() {
                *value =
                    HeaderValue::try_from(filled + rest).map_err(|_| Error::HttpProtocolError)?;
                value.set_sensitive(true);
            }
        }
        Ok(())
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
    pub(super) fn known_to(&self, gate: &Gate, host: &HostPattern) -> BTreeMap<String, String> {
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

fn split_at_placeholder(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("{{secret:")?;
    let (name, after) = rest.split_once("}}").filter(|(name, _)| is_name(name))?;
    Some((before, name, after))
}
