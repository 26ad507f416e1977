//! HTTP requests. Needs `net:HOST`.
//!
//! ```
//! let user: User = http::get("https://api.github.com/user")
//!     .header("authorization", format!("Bearer {}", http::secret("GITHUB_TOKEN")))
//!     .send()?
//!     .json()?;
//! ```

#[cfg(target_family = "wasm")]
mod wasi;

use std::collections::BTreeMap;
use std::io::{self, Read};

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;

#[cfg(target_family = "wasm")]
use self::wasi::{Body, exchange};
#[cfg(not(target_family = "wasm"))]
use crate::testing::http::{Body, exchange};

const MAX_REDIRECTS: usize = 10;
const SECRET_OPENING: &str = "{{secret:";

pub fn get(url: impl Into<String>) -> Request {
    Request::new("GET", url)
}

pub fn post(url: impl Into<String>) -> Request {
    Request::new("POST", url)
}

/// A placeholder that the host swaps for the secret on its way out. It can go in a header's value,
/// a URL's query, a form or JSON body, or [`basic_auth`]. Needs `secret:NAME@HOST`.
pub fn secret(name: &str) -> String {
    format!("{SECRET_OPENING}{name}}}}}")
}

/// The value of an `authorization` header. Either part can be a [`secret`].
pub fn basic_auth(user: impl AsRef<str>, password: impl AsRef<str>) -> String {
    format!("Basic {}", STANDARD.encode(format!("{}:{}", user.as_ref(), password.as_ref())))
}

#[must_use]
pub struct Request {
    pub(crate) method: String,
    url: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Option<Vec<u8>>,
}

/// Any status is a response. Read the body through [`Read`], or whole.
pub struct Response {
    pub status: u16,
    /// Where the response came from, after redirects.
    pub url: String,
    /// By name, in lower case.
    headers: BTreeMap<String, Header>,
    body: Body,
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
        ensure!(matches!(url.scheme(), "http" | "https"), "{url:.200} is not an http or https URL");
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "a URL cannot carry a login; use an authorization header"
        );
        exchange(self, url)
    }
}

impl Response {
    pub(crate) fn new(status: u16, url: &Url, fields: Vec<(String, Vec<u8>)>, body: Body) -> Self {
        let mut headers = BTreeMap::<_, Header>::new();
        for (name, value) in fields {
            let header = headers.entry(name.to_ascii_lowercase()).or_default();
            header.values.push(String::from_utf8_lossy(&value).into_owned());
            header.joined = header.values.join(", ");
        }
        Self { status, url: url.to_string(), headers, body }
    }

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
        self.body.read(buffer)
    }
}
