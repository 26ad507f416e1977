//! The HTTP side that all wire protocols share.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use mortise_core::ModelError;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, Url};

use crate::wire::Protocol;
use crate::{Provider, failure};

const CONNECT_TIME: Duration = Duration::from_secs(20);
const MAX_ERROR_BYTES: usize = 64 << 10;
/// Anything shorter is a placeholder such as `none`, which may well be a word of a message.
const MIN_KEY_LENGTH: usize = 8;

pub(crate) struct Endpoint {
    client: Client,
    url: Url,
    key: Option<String>,
    has_answered: AtomicBool,
}

impl Endpoint {
    pub(crate) fn new(
        provider: &Provider,
        protocol: &Protocol,
        id: &str,
        key: Option<&str>,
    ) -> Result<Self> {
        let base_url = provider.base_url.as_deref().and_then(|url| Url::parse(url).ok());
        let base_url = (base_url.filter(|url| matches!(url.scheme(), "http" | "https")))
            .context("the base URL must look like https://HOST/v1 or http://localhost:8080/v1")?;
        let key = key.map(str::trim);

        let mut client = Client::builder()
            .user_agent(concat!("mortise/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers(provider, protocol, key)?)
            .connect_timeout(CONNECT_TIME)
            // The key and the conversation go to this address and no other.
            .redirect(reqwest::redirect::Policy::none());
        if base_url.scheme() == "http" {
            // Loading root certificates would take longer than all the rest of start-up.
            client = client.tls_certs_only([]);
        }
        if matches!(base_url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            client = client.no_proxy();
        }
        let key = key.filter(|key| key.len() >= MIN_KEY_LENGTH).map(String::from);
        let url = beneath(&base_url, &(protocol.path)(id));
        Ok(Self { client: client.build()?, url, key, has_answered: AtomicBool::new(false) })
    }

    /// Gives a response that is a stream of events.
    pub(crate) async fn post(&self, body: Bytes) -> Result<Response, ModelError> {
        let sent = self.client.post(self.url.clone()).body(body).send().await;
        let mut response = sent.map_err(|error| self.unreachable(&error))?;
        self.has_answered.store(true, Ordering::Relaxed);

        let kind = response.headers().get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
        let is_document = kind.starts_with(b"application/json") || kind.starts_with(b"text/html");
        if response.status().is_success() && !is_document {
            return Ok(response);
        }
        let mut body = Vec::new();
        while body.len() < MAX_ERROR_BYTES
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend(chunk);
        }
        Err(failure::of_response(response.status().as_u16(), response.headers(), &body))
    }

    /// An address that has never answered is more likely wrong than busy, so it is not retried.
    fn unreachable(&self, error: &reqwest::Error) -> ModelError {
        let message = format!(
            "cannot reach the model at {}: {}. Check the base URL and the network",
            self.url.origin().ascii_serialization(),
            failure::root_cause(error)
        );
        let is_wrong =
            error.is_connect() && !error.is_timeout() && !self.has_answered.load(Ordering::Relaxed);
        if is_wrong { ModelError::fatal(message) } else { ModelError::transient(message) }
    }

    /// Some servers quote the key that they refuse, and errors end up in logs.
    pub(crate) fn without_key(&self, mut error: ModelError) -> ModelError {
        if let Some(key) = &self.key {
            error.message = error.message.replace(key, "[the key]");
        }
        error
    }
}

/// `target` is a path, and perhaps a query.
fn beneath(base_url: &Url, target: &str) -> Url {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut url = base_url.clone();
    url.set_path(&format!("{}/{path}", base_url.path().trim_end_matches('/')));
    if let Some((name, value)) = query.split_once('=') {
        url.query_pairs_mut().append_pair(name, value);
    }
    url
}

fn headers(provider: &Provider, protocol: &Protocol, key: Option<&str>) -> Result<HeaderMap> {
    let name = |name: &str| {
        HeaderName::try_from(name).with_context(|| format!("`{name}` cannot name a header"))
    };
    let mut headers =
        HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    let own = provider.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    for (header, value) in protocol.headers.iter().copied().chain(own) {
        let value =
            value.parse().with_context(|| format!("the header `{header}` must be one line"));
        headers.insert(name(header)?, value?);
    }
    if let Some(key) = key {
        ensure!(
            key.bytes().all(|byte| byte.is_ascii_graphic()),
            "the API key has a character that no key has; copy it again"
        );
        let header = name(provider.key_header.as_deref().unwrap_or(protocol.key_header))?;
        let scheme = if header == AUTHORIZATION { "Bearer " } else { "" };
        let mut value = HeaderValue::try_from(format!("{scheme}{key}"))?;
        value.set_sensitive(true);
        headers.insert(header, value);
    }
    Ok(headers)
}
