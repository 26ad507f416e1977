//! The HTTP side that all wire protocols share: post a request, read server-sent events.

use std::error::Error;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::{Stream, StreamExt};
use mortise_core::ModelError;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Response, Url};
use serde_json::Value;
use sse_stream::SseByteStream;

const CONNECT_TIME: Duration = Duration::from_secs(20);
/// Reasoning models and loaded local servers can be silent for minutes.
const IDLE_TIME: Duration = Duration::from_secs(600);
/// A token costs about 300 bytes on the wire, so this is several times the longest reply.
const MAX_REPLY_BYTES: usize = 256 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;

pub struct Endpoint {
    client: Client,
    base_url: Url,
}

impl Endpoint {
    pub fn new(base_url: &str, api_key: Option<&str>) -> Result<Self> {
        let base_url =
            Url::parse(base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base_url = base_url
            .context("the base URL must look like https://HOST/v1 or http://localhost:8080/v1")?;

        let mut headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        if let Some(key) = api_key.map(str::trim) {
            ensure!(
                key.bytes().all(|byte| byte.is_ascii_graphic()),
                "the API key has a character that no key has; copy it again"
            );
            let mut value = HeaderValue::try_from(format!("Bearer {key}"))?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }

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
        Ok(Self { client: client.build()?, base_url })
    }

    /// Posts `body` to `path` beneath the base URL, and yields the data of each event.
    pub(crate) async fn events(
        &self,
        path: &str,
        body: Vec<u8>,
    ) -> Result<impl Stream<Item = Result<String, ModelError>>, ModelError> {
        let mut url = self.base_url.clone();
        url.set_path(&format!("{}/{path}", self.base_url.path().trim_end_matches('/')));
        let response =
            patiently(self.client.post(url).body(body).send()).await?.map_err(|error| {
                ModelError::Unreachable {
                    url: self.base_url.origin().ascii_serialization(),
                    cause: root_cause(&error),
                }
            })?;
        let is_json = response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        if !response.status().is_success() || is_json {
            let status = response.status().as_u16();
            return Err(ModelError::Status {
                status,
                message: patiently(error_message(response)).await?,
            });
        }

        let mut received = 0;
        let bytes = response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(std::io::Error::other)?;
            received += chunk.len();
            if received > MAX_REPLY_BYTES {
                return Err(std::io::Error::other(format!(
                    "it is over {} MiB",
                    MAX_REPLY_BYTES >> 20
                )));
            }
            Ok(chunk)
        });
        let data = SseByteStream::new(bytes).filter_map(async |event| match event {
            Ok(event) => event.data.filter(|data| !data.trim().is_empty()).map(Ok),
            Err(error) => Some(Err(ModelError::Reply(root_cause(&error)))),
        });
        // Comments are gone by now, so keep-alive pings do not count as life.
        Ok(futures_util::stream::unfold(Box::pin(data), async |mut data| {
            let next = patiently(data.next()).await.unwrap_or_else(|error| Some(Err(error)));
            Some((next?, data))
        }))
    }
}

async fn patiently<T>(wait: impl Future<Output = T>) -> Result<T, ModelError> {
    let silent =
        |_| ModelError::Reply(format!("the server sent nothing for {} s", IDLE_TIME.as_secs()));
    tokio::time::timeout(IDLE_TIME, wait).await.map_err(silent)
}

async fn error_message(mut response: Response) -> String {
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    let said = match serde_json::from_slice::<Value>(&body) {
        Ok(json) => describe_error(json.get("error").unwrap_or(&json)),
        Err(_) => format!("{:.500}", String::from_utf8_lossy(&body).trim()),
    };
    let remedy = match response.status().as_u16() {
        200..=299 => " (a stream of events was expected)",
        300..=399 => " (redirects are not followed; give the final address as the base URL)",
        401 | 403 => " (check the API key)",
        404 => " (check the model's name, and the base URL, which usually ends in /v1)",
        _ => "",
    };
    said + remedy
}

pub(crate) fn describe_error(error: &Value) -> String {
    let message = error["message"].as_str().or(error.as_str());
    format!("{:.2000}", message.map_or_else(|| error.to_string(), String::from))
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
