//! The HTTP side that all wire protocols share.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use mortise_core::{ModelError, Recovery};
use parking_lot::{Mutex, MutexGuard};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, SERVER};
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url};
use serde_json::Value;

use crate::wire::Protocol;
use crate::{KeySource, Provider, Server, failure};

const CONNECT_TIME: Duration = Duration::from_secs(20);
const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_DOCUMENT_BYTES: usize = 4 << 20;
/// Anything shorter is a placeholder such as `none`, which may well be a word of a message.
const MIN_KEY_LENGTH: usize = 8;

pub(crate) struct Endpoint {
    provider_name: String,
    client: Client,
    base_url: Url,
    url: Url,
    key: Mutex<Option<String>>,
    key_header: HeaderName,
    /// The config's `headers` may hold a key.
    has_own_headers: bool,
    /// What `mortise secret set` calls the key.
    key_name: Option<String>,
    pub(crate) key_source: KeySource,
    is_llama_cpp: AtomicBool,
    has_answered: AtomicBool,
}

impl Endpoint {
    pub(crate) fn new(
        provider_name: &str,
        provider: &Provider,
        protocol: &Protocol,
        id: &str,
        key: Option<&str>,
    ) -> Result<Self> {
        let base_url = provider.base_url.as_deref().and_then(|url| Url::parse(url).ok());
        let base_url = (base_url.filter(|url| matches!(url.scheme(), "http" | "https")))
            .context("the base URL must look like https://HOST/v1 or http://localhost:8080/v1")?;
        mortise_log::conceal_url(base_url.as_str());
        provider.headers.values().for_each(|value| mortise_log::conceal(value));
        let key = key.map(str::trim);
        let key_header =
            header_name(provider.key_header.as_deref().unwrap_or(protocol.key_header))?;
        let headers = headers(provider, protocol)?;
        key.map(|key| key_value(&key_header, key)).transpose()?;

        let mut client = Client::builder()
            .user_agent(concat!("mortise/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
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
        let url = beneath(&base_url, &(protocol.path)(id));
        Ok(Self {
            provider_name: provider_name.into(),
            client: client.build()?,
            base_url,
            url,
            key: Mutex::new(key.map(String::from)),
            key_header,
            has_own_headers: !provider.headers.is_empty(),
            key_name: provider.key_name().map(String::from),
            key_source: KeySource::Given,
            is_llama_cpp: AtomicBool::new(false),
            has_answered: AtomicBool::new(false),
        })
    }

    /// Gives a response that is a stream of events.
    pub(crate) async fn post(&self, body: Bytes) -> Result<Response, ModelError> {
        match self.post_once(&body).await {
            Err(error) if error.recovery == Recovery::NewKey && self.take_new_key() => {
                self.post_once(&body).await
            }
            response => response,
        }
    }

    async fn post_once(&self, body: &Bytes) -> Result<Response, ModelError> {
        let mut response =
            self.send(|| self.client.post(self.url.clone()).body(body.clone())).await?;
        let kind = response.headers().get(CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
        let is_document = kind.starts_with(b"application/json") || kind.starts_with(b"text/html");
        if response.status().is_success() && !is_document {
            return Ok(response);
        }
        let body = read_body(&mut response, MAX_ERROR_BYTES).await;
        Err(self.refusal(&response, &body))
    }

    /// The JSON at `path` from the base URL. With a `body` it is a POST.
    pub(crate) async fn query(
        &self,
        path: &str,
        body: Option<Value>,
        time: Duration,
    ) -> Result<Value, ModelError> {
        let url = beneath(&self.base_url, path);
        let request = || match &body {
            Some(body) => self.client.post(url.clone()).body(body.to_string()).timeout(time),
            None => self.client.get(url.clone()).timeout(time),
        };
        let mut response = self.send(request).await?;
        let body = read_body(&mut response, MAX_DOCUMENT_BYTES).await;
        let document =
            serde_json::from_slice(&body).ok().filter(|_| response.status().is_success());
        document.ok_or_else(|| self.without_key(self.refusal(&response, &body)))
    }

    fn refusal(&self, response: &Response, body: &[u8]) -> ModelError {
        let advice = format!(" ({})", self.key_advice());
        failure::of_response(response.status().as_u16(), response.headers(), body, &advice)
    }

    fn key_advice(&self) -> String {
        let provider = &self.provider_name;
        let check = format!("check the API key for `{provider}`");
        let store = self.key_name.as_ref().map(|name| format!("`mortise secret set {name}`"));
        let has_key = self.key().is_some();
        match (&self.key_source, store) {
            (KeySource::Variable(name), _) => {
                format!("{check}: it came from the variable {name}, which outranks a stored key")
            }
            (KeySource::Command(_), _) => {
                format!("{check}: it came from the key_command in config.toml")
            }
            (KeySource::Store(_), Some(store)) if has_key => {
                format!("{check}: it is the stored one, and {store} replaces it at once")
            }
            _ if has_key => check,
            _ if self.has_own_headers => {
                format!("{check}: none was sent, unless it is among the `headers` in config.toml")
            }
            (_, Some(store)) => format!("for `{provider}`, no key was sent; run {store}"),
            (_, None) => format!("for `{provider}`, no key was sent"),
        }
    }

    /// Whether the user has stored another key since this one was read.
    fn take_new_key(&self) -> bool {
        let KeySource::Store(read) = &self.key_source else { return false };
        let Some(stored) = read() else { return false };
        self.key().replace(stored.clone()) != Some(stored)
    }

    fn key(&self) -> MutexGuard<'_, Option<String>> {
        self.key.lock()
    }

    /// The kind of server, if its responses have said.
    pub(crate) fn server(&self) -> Option<Server> {
        self.is_llama_cpp.load(Ordering::Relaxed).then_some(Server::LlamaCpp)
    }

    /// A command's key may expire, so one that is refused is fetched anew.
    async fn send(&self, request: impl Fn() -> RequestBuilder) -> Result<Response, ModelError> {
        let Some(command) = self.key_source.command() else {
            let key = self.key().as_ref().map(|key| key_value(&self.key_header, key)).transpose();
            let request = match key.map_err(|error| ModelError::fatal(error.to_string()))? {
                Some(value) => request().header(self.key_header.clone(), value),
                None => request(),
            };
            return self.exchange(request).await;
        };
        let failed = |error: anyhow::Error| {
            ModelError::fatal(format!("the key_command in config.toml gave no key: {error:#}"))
        };
        let with_key = |key: &str| {
            let value = key_value(&self.key_header, key).map_err(failed)?;
            Ok::<_, ModelError>(request().header(self.key_header.clone(), value))
        };
        if let Some(key) = command.latest() {
            let response = self.exchange(with_key(&key)?).await?;
            if !matches!(response.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
                return Ok(response);
            }
        }
        let key = command.run().await.map_err(failed)?;
        self.exchange(with_key(&key)?).await
    }

    async fn exchange(&self, request: RequestBuilder) -> Result<Response, ModelError> {
        let response = request.send().await.map_err(|error| self.unreachable(&error))?;
        let url = response.url();
        let origin = url.origin().ascii_serialization();
        tracing::debug!("{origin}{} answered HTTP {}", url.path(), response.status());
        self.has_answered.store(true, Ordering::Relaxed);
        if response.headers().get(SERVER).is_some_and(|name| name == "llama.cpp") {
            self.is_llama_cpp.store(true, Ordering::Relaxed);
        }
        Ok(response)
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
        let key = self.key().clone().or_else(|| self.key_source.command()?.latest());
        if let Some(key) = key.filter(|key| key.len() >= MIN_KEY_LENGTH) {
            error.message = error.message.replace(&key, "[the key]");
        }
        error
    }
}

/// Stops soon after `limit`.
async fn read_body(response: &mut Response, limit: usize) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < limit
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    body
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

fn headers(provider: &Provider, protocol: &Protocol) -> Result<HeaderMap> {
    let mut headers =
        HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    let own = provider.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    for (header, value) in protocol.headers.iter().copied().chain(own) {
        let value =
            value.parse().with_context(|| format!("the header `{header}` must be one line"));
        headers.insert(header_name(header)?, value?);
    }
    Ok(headers)
}

fn header_name(name: &str) -> Result<HeaderName> {
    HeaderName::try_from(name).with_context(|| format!("`{name}` cannot name a header"))
}

fn key_value(header: &HeaderName, key: &str) -> Result<HeaderValue> {
    mortise_log::conceal(key);
    ensure!(
        key.bytes().all(|byte| byte.is_ascii_graphic()),
        "the API key has a character that no key has; copy it again"
    );
    let scheme = if *header == AUTHORIZATION { "Bearer " } else { "" };
    let mut value = HeaderValue::try_from(format!("{scheme}{key}"))?;
    value.set_sensitive(true);
    Ok(value)
}
