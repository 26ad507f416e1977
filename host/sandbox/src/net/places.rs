//! The places in a request that name secrets, and the rules for them.
//!
//! A header is the plugin's own work. A query or a body is where it puts other people's text, and
//! what the server stores and shows. So a placeholder there is filled only where it cannot well be
//! such text: it is a whole value, its secret is named nowhere else in the request, and the call's
//! arguments have no placeholder.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use http::{HeaderMap, HeaderValue, header};
use mortise_core::ToolCall;
use url::Url;
use wasmtime_wasi_http::Error;

use super::placeholder::{MAX_PLACEHOLDERS, Template, Unfilled, refuse_any, too_many};

const IN_PATH: &str =
    "a placeholder is not filled in a URL's path; put it in a header or the query";
const REPEATED: &str = "a secret in a query or a body can be named only once in the request, so \
                        that text which is passed on cannot draw it in";
const IN_ARGUMENTS: &str = "the call's arguments have a placeholder, so none is filled in a query \
                            or a body; only the plugin itself may put a secret there";

#[derive(Default)]
pub(super) struct Places {
    /// By the position of the value among all the headers.
    headers: BTreeMap<usize, Header>,
    query: Option<Template>,
    body: Option<Template>,
}

enum Header {
    Plain(Template),
    /// What is inside the base64 of Basic authentication.
    Basic(Template),
}

/// What filling made, beside the changes to the URL and the headers.
#[derive(Default)]
pub(super) struct Filled {
    pub(super) body: Option<Vec<u8>>,
    /// The base64 of each Basic authentication, with the name of a secret in it.
    pub(super) logins: Vec<(String, String)>,
}

impl Places {
    pub(super) fn in_headers(headers: &HeaderMap) -> Result<Self, Unfilled> {
        let mut places = Self::default();
        for (position, (name, value)) in headers.iter().enumerate() {
            let login = (name == header::AUTHORIZATION).then(|| basic_login(value)).flatten();
            let found = match login {
                Some(login) => Template::header(&login)?.map(Header::Basic),
                None => Template::header(value.as_bytes())?.map(Header::Plain),
            };
            places.headers.extend(found.map(|found| (position, found)));
            places.check_count()?;
        }
        Ok(places)
    }

    /// Adds the query's placeholders and the body's. `call` is what the request is made for.
    pub(super) fn add_fields(
        &mut self,
        url: &Url,
        body: Option<Template>,
        call: Option<&ToolCall>,
    ) -> Result<(), Unfilled> {
        refuse_any(url.path().as_bytes(), IN_PATH)?;
        self.query = Template::form(url.query().unwrap_or_default().as_bytes())?;
        self.body = body;
        self.check_count()?;
        let in_fields: Vec<_> =
            self.query.iter().chain(&self.body).flat_map(Template::names).collect();
        let is_repeated = |name: &&&str| self.names().filter(|other| other == *name).count() > 1;
        if let Some(name) = in_fields.iter().find(is_repeated) {
            return Err(Unfilled { name: (*name).into(), cause: REPEATED.into() });
        }
        match call.filter(|_| !in_fields.is_empty()) {
            Some(call) => {
                refuse_any(&serde_json::to_vec(&call.arguments).unwrap_or_default(), IN_ARGUMENTS)
            }
            None => Ok(()),
        }
    }

    /// With a name as often as it stands in the request.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        let headers = self.headers.values().map(Header::template);
        headers.chain(&self.query).chain(&self.body).flat_map(Template::names)
    }

    /// `url` and `headers` are those that were searched, and `secrets` has each of [`Self::names`].
    pub(super) fn fill(
        &self,
        secrets: &BTreeMap<String, String>,
        url: &mut Url,
        headers: &mut HeaderMap,
    ) -> Result<Filled, Error> {
        let mut filled = Filled::default();
        for (position, (_, value)) in headers.iter_mut().enumerate() {
            let bytes = match self.headers.get(&position) {
                None => continue,
                Some(Header::Plain(template)) => template.fill(secrets),
                Some(Header::Basic(template)) => {
                    let login = STANDARD.encode(template.fill(secrets));
                    let name = template.names().last().unwrap_or_default();
                    filled.logins.push((login.clone(), name.into()));
                    format!("Basic {login}").into_bytes()
                }
            };
            *value = HeaderValue::try_from(bytes).map_err(|_| Error::HttpProtocolError)?;
            value.set_sensitive(true);
        }
        if let Some(query) = &self.query {
            url.set_query(Some(&*String::from_utf8_lossy(&query.fill(secrets))));
        }
        if let Some(body) = &self.body {
            let body = filled.body.insert(body.fill(secrets));
            headers.insert(header::CONTENT_LENGTH, body.len().into());
        }
        Ok(filled)
    }

    fn check_count(&self) -> Result<(), Unfilled> {
        self.names().nth(MAX_PLACEHOLDERS).map_or(Ok(()), |name| Err(too_many(name)))
    }
}

impl Header {
    fn template(&self) -> &Template {
        let (Self::Plain(template) | Self::Basic(template)) = self;
        template
    }
}

fn basic_login(value: &HeaderValue) -> Option<Vec<u8>> {
    let (scheme, login) = value.to_str().ok()?.trim().split_once(' ')?;
    let login = scheme.eq_ignore_ascii_case("basic").then_some(login)?;
    STANDARD_PAD_INDIFFERENT.decode(login.trim()).ok()
}
