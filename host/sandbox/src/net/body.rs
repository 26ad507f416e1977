//! The body of a request from a tool that declared a secret. Its start is held and searched for
//! placeholders, and the rest is watched as it streams.

use std::future::ready;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderMap, header};
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout_at};
use wasmtime_wasi_http::{Error, WasiBody};

use super::placeholder::{LONGEST_OPENING, Template, Unfilled, refuse_any};

const MAX_HELD_BYTES: usize = 1 << 20;
/// A guest may wait for the response before it ends the body, so no body is held for ever.
const FILLABLE_HOLD_TIME: Duration = Duration::from_secs(10);
const OTHER_HOLD_TIME: Duration = Duration::from_secs(1);

const TOO_LARGE: &str = "a placeholder is filled only in a body of up to 1 MiB that is written \
                         within 10 s; put the secret in a header or the query";
const OTHER_KIND: &str = "a placeholder is filled only in a body whose Content-Type is JSON or \
                          application/x-www-form-urlencoded";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Form,
    Json,
    Other,
}

pub(super) struct HeldBody {
    kind: Kind,
    start: Vec<u8>,
    /// `None` if the start is all of it.
    rest: Option<WasiBody>,
}

impl HeldBody {
    pub(super) async fn read(mut body: WasiBody, headers: &HeaderMap) -> Result<Self, Error> {
        let value = |name: header::HeaderName| headers.get(name)?.to_str().ok();
        let kind = Kind::of(value(header::CONTENT_TYPE).unwrap_or_default());
        let length = value(header::CONTENT_LENGTH).and_then(|text| text.parse::<usize>().ok());
        let began = Instant::now();
        let mut start = Vec::new();
        while start.len() <= MAX_HELD_BYTES {
            let is_whole = length == Some(start.len());
            let is_awaited = kind != Kind::Other && !is_whole;
            let time = if is_awaited { FILLABLE_HOLD_TIME } else { OTHER_HOLD_TIME };
            match timeout_at(began + time, body.frame()).await {
                Ok(Some(frame)) => start.extend_from_slice(&frame?.into_data().unwrap_or_default()),
                Err(_) if !is_whole => break,
                Ok(None) | Err(_) => return Ok(Self { kind, start, rest: None }),
            }
        }
        Ok(Self { kind, start, rest: Some(body) })
    }

    /// `None` if no placeholder has come so far.
    pub(super) fn template(&self) -> Result<Option<Template>, Unfilled> {
        match (self.kind, &self.rest) {
            (Kind::Form, None) => Template::form(&self.start),
            (Kind::Json, None) => Template::json(&self.start),
            _ => refuse_any(&self.start, self.kind.why_unfilled()).map(|()| None),
        }
    }

    /// The body as the guest writes it. It breaks off before a placeholder, and puts that in `late`.
    pub(super) fn into_stream(self, late: Arc<OnceLock<Unfilled>>) -> reqwest::Body {
        let Self { kind, start, rest } = self;
        let rest = stream::iter(rest).flat_map(BodyExt::into_data_stream);
        let mut window = Vec::new();
        let watch = move |chunk: Result<Bytes, Error>| -> Result<Bytes, Error> {
            let chunk = chunk?;
            window.drain(..window.len().saturating_sub(LONGEST_OPENING));
            window.extend_from_slice(&chunk);
            refuse_any(&window, kind.why_unfilled()).map_err(|unfilled| {
                late.get_or_init(|| unfilled);
                Error::HttpRequestDenied
            })?;
            Ok(chunk)
        };
        let start = stream::once(ready(Ok(Bytes::from(start))));
        reqwest::Body::wrap_stream(start.chain(rest).map(watch))
    }
}

impl Kind {
    fn of(content_type: &str) -> Self {
        let essence = content_type.split(';').next().unwrap_or_default();
        match essence.trim().to_ascii_lowercase().as_str() {
            "application/x-www-form-urlencoded" => Self::Form,
            other if other == "application/json" || other.ends_with("+json") => Self::Json,
            _ => Self::Other,
        }
    }

    fn why_unfilled(self) -> &'static str {
        if self == Self::Other { OTHER_KIND } else { TOO_LARGE }
    }
}
