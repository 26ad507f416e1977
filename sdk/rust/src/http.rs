//! HTTP requests. Needs `net:HOST`.
//!
//! ```
//! let user: User = http::get("https://api.github.com/user")
//!     .header("authorization", format!("Bearer {}", http::secret("GITHUB_TOKEN")))
//!     .send()?
//!     .json()?;
//! ```

use std::collections::BTreeMap;
use std::io::{self, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::{Position, Url};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingBody, Method, OutgoingBody, OutgoingRequest, Scheme, http_error_code,
};
use wasip2::io::streams::{InputStream, StreamError};

const MAX_REDIRECTS: usize = 10;
/// The most that WASI takes in one blocking write.
const WRITE_BYTES: usize = 4096;
const SECRET_OPENING: &str = "{{secret:";

pub fn get(url: impl Into<String>) -> Request {
    Request::new("GET", url)
}

pub fn post(url: impl Into<String>) -> Request {
    Request::new("POST", url)
}

/// A placeholder for a header's value, which the host swaps for the secret on its way out.
/// Needs `secret:NAME@HOST`.
pub fn secret(name: &str) -> String {
    format!("{SECRET_OPENING}{name}}}}}")
}

#[must_use]
pub struct Request {
    method: String,
    url: String,
    headers: Vec<(String, String)>,
    body: Option<Vec<u8>>,
}

/// Any status is a response. Read the body through [`Read`], or whole.
pub struct Response {
    pub status: u16,
    /// Where the response came from, after redirects.
    pub url: String,
    /// By name, in lower case.
    headers: BTreeMap<String, Header>,
    // The stream is a child of the body, and so must be dropped first.
    stream: InputStream,
    _body: IncomingBody,
}

#[derive(Default)]
struct Header {
    values: Vec<String>,
    joined: String,
}

impl Request {
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self {
            method: method.to_ascii_uppercase(),
            url: url.into(),
            headers: Vec::new(),
            body: None,
        }
    }

    /// Adds a header. A name can repeat, but for `content-type`, where the last one holds.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        if name.eq_ignore_ascii_case("content-type") {
            self.headers.retain(|(earlier, _)| earlier != "content-type");
        }
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = Some(body.into());
        self
    }

    pub fn json(mut self, body: &impl Serialize) -> Result<Self> {
        if !self.headers.iter().any(|(name, _)| name == "content-type") {
            self = self.header("content-type", "application/json");
        }
        Ok(self.body(serde_json::to_vec(body)?))
    }

    /// Follows redirects, each of which needs its own grant. Credentials stay with their origin.
    pub fn send(mut self) -> Result<Response> {
        let mut url = Url::parse(&self.url).with_context(|| {
            format!("`{:.200}` is not a URL such as https://example.com/page", self.url)
        })?;
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send_once(&url)?;
            let Some(location) = response
                .header_values("location")
                .first()
                .filter(|_| matches!(response.status, 301..=303 | 307 | 308))
            else {
                return Ok(response);
            };
            let next = url
                .join(location)
                .with_context(|| format!("{url} redirects to something that is not a URL"))?;
            if next.origin() != url.origin() {
                self.headers.retain(|(name, value)| {
                    !matches!(name.as_str(), "authorization" | "cookie")
                        && !value.contains(SECRET_OPENING)
                });
            }
            if matches!((response.status, self.method.as_str()), (301 | 302, "POST") | (303, _))
                && self.method != "HEAD"
            {
                (self.method, self.body) = ("GET".into(), None);
            }
            url = next;
        }
        bail!("{} redirects more than {MAX_REDIRECTS} times", self.url)
    }

    fn send_once(&self, url: &Url) -> Result<Response> {
        let scheme = match url.scheme() {
            "http" => Scheme::Http,
            "https" => Scheme::Https,
            _ => bail!("{url:.200} is not an http or https URL"),
        };
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "a URL cannot carry a login; use an authorization header"
        );
        let fields = Fields::new();
        let length =
            self.body.as_ref().map(|body| ("content-length".to_owned(), body.len().to_string()));
        for (name, value) in self.headers.iter().chain(&length) {
            fields
                .append(name, value.as_bytes())
                .with_context(|| format!("cannot send the header `{name}`"))?;
        }
        let request = OutgoingRequest::new(fields);
        (request.set_method(&Method::Other(self.method.clone())))
            .and(request.set_scheme(Some(&scheme)))
            .and(request.set_authority(Some(&url[Position::BeforeHost..Position::AfterPort])))
            .and(
                request.set_path_with_query(Some(&url[Position::BeforePath..Position::AfterQuery])),
            )
            .map_err(|()| anyhow!("cannot send a {} request to {url:.200}", self.method))?;

        let failed = |code| anyhow!("cannot get {url:.200}: {}", describe(&code));
        let outgoing = self
            .body
            .as_ref()
            .map(|bytes| (bytes, request.body().expect("the body is taken once")));
        let pending = outgoing_handler::handle(request, None).map_err(failed)?;
        if let Some((bytes, body)) = outgoing {
            let stream = body.write().expect("the stream is taken once");
            // A failed write means a failed request or an early answer, and the response says which.
            _ = bytes
                .chunks(WRITE_BYTES)
                .try_for_each(|chunk| stream.blocking_write_and_flush(chunk));
            drop(stream);
            _ = OutgoingBody::finish(body, None);
        }
        pending.subscribe().block();
        let incoming = pending
            .get()
            .expect("it is ready")
            .expect("the response is taken once")
            .map_err(failed)?;
        let mut headers = BTreeMap::<_, Header>::new();
        for (name, value) in incoming.headers().entries() {
            let header = headers.entry(name.to_ascii_lowercase()).or_default();
            header.values.push(String::from_utf8_lossy(&value).into_owned());
            header.joined = header.values.join(", ");
        }
        let body = incoming.consume().expect("the body is taken once");
        Ok(Response {
            status: incoming.status(),
            url: url.to_string(),
            headers,
            stream: body.stream().expect("the stream is taken once"),
            _body: body,
        })
    }
}

impl Response {
    /// The values of a repeated header are joined by commas.
    pub fn header(&self, name: &str) -> Option<&str> {
        Some(&self.headers.get(&name.to_ascii_lowercase())?.joined)
    }

    /// Each value on its own, as `set-cookie` needs, since a cookie can hold a comma.
    pub fn header_values(&self, name: &str) -> &[String] {
        self.headers.get(&name.to_ascii_lowercase()).map_or(&[], |header| &header.values)
    }

    pub fn bytes(mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub fn text(self) -> Result<String> {
        Ok(io::read_to_string(self)?)
    }

    /// Fails unless the status is a success.
    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        let (status, url) = (self.status, self.url.clone());
        let bytes = self.bytes()?;
        ensure!(
            (200..300).contains(&status),
            "{url} answered HTTP {status}: {:.500}",
            String::from_utf8_lossy(&bytes)
        );
        serde_json::from_slice(&bytes)
            .with_context(|| format!("{url} did not answer with the JSON expected"))
    }
}

impl Read for Response {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.stream.blocking_read(buffer.len() as u64) {
                Ok(bytes) if bytes.is_empty() && !buffer.is_empty() => {}
                Ok(bytes) => return bytes.as_slice().read(buffer),
                Err(StreamError::Closed) => return Ok(0),
                Err(StreamError::LastOperationFailed(error)) => {
                    let cause = http_error_code(&error)
                        .map_or_else(|| error.to_debug_string(), |code| describe(&code));
                    return Err(io::Error::other(format!("the response broke off: {cause}")));
                }
            }
        }
    }
}

fn describe(code: &ErrorCode) -> String {
    match code {
        ErrorCode::HttpRequestDenied | ErrorCode::DestinationIpProhibited => {
            "the sandbox denied the request".into()
        }
        ErrorCode::ConnectionRefused => "the connection was refused".into(),
        ErrorCode::InternalError(Some(cause)) => cause.clone(),
        other => other.to_string(),
    }
}
