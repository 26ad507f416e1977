//! The HTTP proxy that carries `net:` grants to native programs.
//!
//! The programs of a jail share a network but not their rights, so each has a password of its own.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{HOST, HeaderValue, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION};
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use mortise_log::OrLog;
use mortise_policy::{Capability, HostPattern, NoPublicAddress, Refusal};
use tokio::net::{TcpListener, TcpStream};
use url::{Position, Url};

use super::listener::{MAX_CONNECTIONS, Place, serve};
use super::owner::Owner;
use super::{ProxyUser, Shared, connect_outside};

type Response = hyper::Response<Either<Incoming, Full<Bytes>>>;

/// An answer of the proxy's own.
struct Reply(StatusCode, String);

pub(super) async fn run(listener: TcpListener, shared: Arc<Shared>) {
    let text =
        format!("mortise: the proxy takes {MAX_CONNECTIONS} connections at once; use fewer\n");
    let head = "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length";
    let refusal = format!("{head}: {}\r\n\r\n{text}", text.len());
    serve(listener, refusal, |client, place| converse(client, Arc::clone(&shared), place)).await;
}

async fn converse(client: TcpStream, shared: Arc<Shared>, place: Place) -> io::Result<()> {
    client.set_nodelay(true)?;
    let owner = Owner::of(&client)?;
    let service = hyper::service::service_fn(|mut request| async {
        owner.sign(&mut request, &shared.link).await;
        Ok::<_, Infallible>(
            answer(request, &shared, &place).await.unwrap_or_else(Reply::into_response),
        )
    });
    let mut server = hyper::server::conn::http1::Builder::new();
    server.preserve_header_case(true).auto_date_header(false);
    let connection = server.serve_connection(TokioIo::new(client), service);
    connection.with_upgrades().await.map_err(io::Error::other)
}

async fn answer(
    request: Request<Incoming>,
    shared: &Shared,
    place: &Place,
) -> Result<Response, Reply> {
    let user = identify(&request, shared).ok_or(Reply(
        StatusCode::PROXY_AUTHENTICATION_REQUIRED,
        "use the name and password in $HTTP_PROXY".into(),
    ))?;
    let is_tunnel = request.method() == Method::CONNECT;
    // The decision and the request use this one parse, so they cannot disagree about the host.
    let url = Url::parse(&format!("{}{}", if is_tunnel { "https://" } else { "" }, request.uri()));
    let url = url.ok().filter(|url| is_tunnel || url.scheme() == "http");
    let (host, url) = url.and_then(|url| Some((HostPattern::of(&url)?, url))).ok_or(Reply(
        StatusCode::BAD_REQUEST,
        "ask for a whole http:// URL, or CONNECT to HOST:PORT".into(),
    ))?;
    let mut server = connect(&host, &user, shared).await?;
    _ = server.set_nodelay(true);
    if !is_tunnel {
        return forward(request, &url, server).await.map_err(|error| unreachable(&host, &*error));
    }
    let place = Arc::clone(place);
    tokio::spawn(async move {
        let _place = place;
        let client = hyper::upgrade::on(request).await.map_err(io::Error::other)?;
        tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut server).await
    });
    Ok(Response::new(Either::Right(Full::default())))
}

fn identify(request: &Request<Incoming>, shared: &Shared) -> Option<Arc<ProxyUser>> {
    let (_, login) = request.headers().get(PROXY_AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let login = String::from_utf8(STANDARD.decode(login).ok()?).ok()?;
    shared.users.lock().get(login.split_once(':')?.1).filter(|it| it.is_running()).cloned()
}

/// Holds the connection while the user is asked.
async fn connect(
    host: &HostPattern,
    user: &Arc<ProxyUser>,
    shared: &Shared,
) -> Result<TcpStream, Reply> {
    // To a program inside, `localhost` is first of all the jail's own.
    if let Some(port) = host.port.filter(|_| host.is_loopback())
        && let Ok(server) = shared.connect_inside(port).await
    {
        return Ok(server);
    }
    let wanted = Capability::Net(host.clone());
    let mut outcome = attempt(host, user).await;
    if outcome.is_err() {
        // A task of its own, so that the question stays while a client gives up and tries again.
        let asking = Arc::clone(user);
        let asked = wanted.clone();
        let question = async move { asking.while_running(asking.rights.ask(&asked)).await };
        tokio::spawn(question).await.or_warn("ask for a host");
        outcome = attempt(host, user).await;
    }
    let connected = outcome.map_err(|refusal| {
        let reason = user.rights.refuse(&wanted, &refusal);
        Reply(StatusCode::FORBIDDEN, format!("{wanted} was refused: {reason}"))
    })?;
    let server = connected.map_err(|error| unreachable(host, &error))?;
    user.rights.record(host);
    Ok(server)
}

async fn attempt(host: &HostPattern, user: &ProxyUser) -> Result<io::Result<TcpStream>, Refusal> {
    let permit = user.rights.decide(&Capability::Net(host.clone()))?;
    match connect_outside(host, permit.public_only).await {
        Err(error) if error.get_ref().is_some_and(|cause| cause.is::<NoPublicAddress>()) => {
            Err(Refusal::PrivateAddress)
        }
        connected => Ok(connected),
    }
}

async fn forward(
    mut request: Request<Incoming>,
    url: &Url,
    server: TcpStream,
) -> Result<Response, Box<dyn std::error::Error + Send + Sync>> {
    let target = request.uri().path_and_query().map_or("/", |target| target.as_str()).parse()?;
    *request.uri_mut() = target;
    let headers = request.headers_mut();
    headers.remove(PROXY_AUTHORIZATION);
    headers.remove("proxy-connection");
    headers.insert(HOST, url[Position::BeforeHost..Position::AfterPort].parse()?);
    let mut client = hyper::client::conn::http1::Builder::new();
    let (mut sender, connection) =
        client.preserve_header_case(true).handshake(TokioIo::new(server)).await?;
    tokio::spawn(connection);
    Ok(sender.send_request(request).await?.map(Either::Left))
}

fn unreachable(host: &HostPattern, error: &dyn std::error::Error) -> Reply {
    Reply(StatusCode::BAD_GATEWAY, format!("cannot reach {host}: {error}"))
}

impl Reply {
    fn into_response(self) -> Response {
        let Self(status, text) = self;
        tracing::info!("the proxy answered a program with {status}: {text}");
        let mut response = Response::new(Either::Right(format!("mortise: {text}\n").into()));
        *response.status_mut() = status;
        if status == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
            let challenge = HeaderValue::from_static("Basic realm=\"mortise\"");
            response.headers_mut().insert(PROXY_AUTHENTICATE, challenge);
        }
        response
    }
}
