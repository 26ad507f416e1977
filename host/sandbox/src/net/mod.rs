//! `net:`: `wasi:http` through reqwest.
//!
//! The host follows no redirects. A guest that does sends a new request, so each hop is decided.

mod body;
mod client;
mod placeholder;
mod places;
mod redact;
mod secrets;

use std::error::Error as StdError;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{TryStreamExt, stream};
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, StreamBody};
use mortise_policy::{Capability, HostPattern, NoPublicAddress, Refusal};
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use self::client::Clients;
pub use self::client::PublicAddresses;
use self::redact::Redactor;
pub use self::secrets::SecretSource;
use self::secrets::{Outgoing, Secrets, refuse_unfilled};
use crate::gate::Gate;

pub(crate) struct Network {
    clients: Clients,
    secrets: Secrets,
}

impl Network {
    pub(crate) fn new(secrets: SecretSource) -> Self {
        Self { clients: Clients::default(), secrets: Secrets::new(secrets) }
    }
}

pub(crate) struct Hooks(pub(crate) Arc<Gate>);

type Transfer = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Hooks {
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Transfer,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Transfer), Error>> + Send> {
        let gate = Arc::clone(&self.0);
        Box::new(async move {
            let response = send(&gate, request, options.unwrap_or_default()).await?;
            Ok((response, Box::new(async { Ok(()) }) as Transfer))
        })
    }
}

async fn send(
    gate: &Gate,
    request: Request<WasiBody>,
    options: RequestOptions,
) -> Result<Response<WasiBody>, Error> {
    let (mut head, body) = request.into_parts();
    if head.method == Method::CONNECT {
        return Err(Error::HttpRequestMethodInvalid);
    }
    // The decision and the request use this one parse, so they cannot disagree about the host.
    let mut url =
        url::Url::parse(&head.uri.to_string()).map_err(|_| Error::HttpRequestUriInvalid)?;
    let host = HostPattern::of(&url).ok_or(Error::HttpRequestUriInvalid)?;
    let wanted = Capability::Net(host.clone());
    let permit = gate.require(&wanted).await.map_err(|_| Error::HttpRequestDenied)?;

    let network = &gate.run.network;
    let Outgoing { body, redactor, late } =
        network.secrets.fill(gate, &host, &mut url, &mut head.headers, body).await?;
    if redactor.is_active() {
        // An echo that is compressed or cut into ranges would get past the redactor.
        head.headers.insert(header::ACCEPT_ENCODING, header::HeaderValue::from_static("identity"));
        head.headers.remove(header::RANGE);
    }

    let mut request = reqwest::Request::new(head.method, url);
    *request.headers_mut() = head.headers;
    *request.body_mut() = body;
    let client =
        network.clients.get(permit.public_only).map_err(|error| failure(error, &redactor))?;
    let time_limit = options
        .first_byte_timeout
        .map(|first| first.saturating_add(options.connect_timeout.unwrap_or_default()));
    // Before the reply, which a call that is stopped never gets.
    gate.record(|receipt| &mut receipt.hosts, &host.to_string());
    let response = within(time_limit, client.execute(request)).await?;
    if let Some(unfilled) = late.get() {
        return Err(refuse_unfilled(gate, &host, unfilled));
    }
    if response
        .as_ref()
        .is_err_and(|error| causes(error).any(|cause| cause.is::<NoPublicAddress>()))
    {
        gate.refuse(&wanted, &Refusal::PrivateAddress);
        return Err(Error::DestinationIpProhibited);
    }
    let response = response.map_err(|error| failure(error, &redactor));
    match &response {
        Ok(response) => tracing::debug!(%host, "a tool's request got HTTP {}", response.status()),
        Err(error) => tracing::info!(%host, "a tool's request failed: {error:?}"),
    }
    receive(response?, redactor, options.between_bytes_timeout)
}

fn receive(
    mut response: reqwest::Response,
    redactor: Redactor,
    time_limit: Option<Duration>,
) -> Result<Response<WasiBody>, Error> {
    let (status, mut headers) = (response.status(), std::mem::take(response.headers_mut()));
    if redactor.is_active() {
        if headers.get_all(header::CONTENT_ENCODING).iter().any(|coding| coding != "identity") {
            let cause = "the server compressed its response, so secrets cannot be redacted from it";
            return Err(Error::InternalError(Some(cause.into())));
        }
        headers = redactor.headers(&headers);
    }
    let chunks = stream::try_unfold(Some((response, redactor)), move |open| async move {
        let Some((mut response, mut redactor)) = open else { return Ok(None) };
        let chunk = within(time_limit, response.chunk()).await?;
        Ok(Some(match chunk.map_err(|error| failure(error, &redactor))? {
            Some(chunk) => {
                (http_body::Frame::data(redactor.push(chunk)), Some((response, redactor)))
            }
            None => (http_body::Frame::data(redactor.finish()), None),
        }))
    });
    // A guest that is given several empty chunks in a row is trapped.
    let chunks =
        chunks.try_filter(|frame| ready(frame.data_ref().is_some_and(|data| !data.is_empty())));
    let mut response = Response::new(StreamBody::new(chunks).boxed_unsync());
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

async fn within<T>(
    time_limit: Option<Duration>,
    wait: impl Future<Output = T>,
) -> Result<T, Error> {
    tokio::time::timeout(time_limit.unwrap_or(Duration::MAX), wait)
        .await
        .map_err(|_| Error::ConnectionReadTimeout)
}

fn causes(error: &reqwest::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    std::iter::successors(Some(error as &dyn StdError), |&error| error.source())
}

/// The URL may have a secret in its query, and a cause may quote the server.
fn failure(error: reqwest::Error, redactor: &Redactor) -> Error {
    let error = error.without_url();
    let root = causes(&error).last().unwrap_or(&error);
    match root.downcast_ref::<std::io::Error>().map(std::io::Error::kind) {
        Some(std::io::ErrorKind::ConnectionRefused) => Error::ConnectionRefused,
        _ => Error::InternalError(Some(redactor.text(&root.to_string()))),
    }
}
