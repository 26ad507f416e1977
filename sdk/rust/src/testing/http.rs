//! The fake of `wasi:http`.

use std::io::Cursor;

use anyhow::{Context, Result};
use serde_json::Value;
use url::Url;

use super::scene::scene;
use crate::http;

pub(crate) type Body = Cursor<Vec<u8>>;

/// What the plugin sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub method: String,
    pub url: String,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    /// The first of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(sent, _)| sent.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }
}

/// What a test answers.
#[derive(Clone, Debug)]
#[must_use]
pub struct Response {
    status: u16,
    headers: Vec<(String, Vec<u8>)>,
    body: Vec<u8>,
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    /// With the status 200.
    pub fn json(body: &Value) -> Self {
        Self::new(200, body.to_string()).header("content-type", "application/json")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

pub(crate) fn exchange(request: &http::Request, url: &Url) -> Result<http::Response> {
    let request = Request {
        method: request.method.clone(),
        url: url.to_string(),
        headers: request.headers.clone(),
        body: request.body.clone().unwrap_or_default(),
    };
    scene(|scene| scene.requests.push(request.clone()));
    let respond = scene(|scene| scene.http.clone());
    let respond =
        respond.with_context(|| format!("the test does not answer {url}; use Host::on_http"))?;
    let Response { status, headers, body } = respond(&request);
    Ok(http::Response::new(status, url, headers, Cursor::new(body)))
}
