//! Streamable HTTP, with no state between requests.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, Request, StatusCode};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, BodyStream, Full, LengthLimitError, Limited, StreamBody};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use mortise_log::OrLog;
use rmcp::transport::common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_SESSION_ID};
use rmcp::transport::common::server_side_http::session_id;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::cancel::{Entry, InFlight};
use crate::message::{self, MAX_MESSAGE_BYTES, Outline};
use crate::{Access, Server};

pub const PATH: &str = "/mcp";

/// A connection holds this much before it has shown a token.
const MAX_HEAD_BYTES: usize = 64 << 10;
/// Longer than the minute for which load balancers keep a connection, so that they close it first.
const IDLE_TIME: Duration = Duration::from_secs(75);
/// Shorter than the half minute that orchestrators allow between SIGTERM and SIGKILL.
const DRAIN_TIME: Duration = Duration::from_secs(25);
/// `accept` fails while the process is out of files, which passes as connections close.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

type Response = http::Response<BoxBody<Bytes, Infallible>>;

/// Serves until `stop`, and then lets the requests in progress finish.
pub async fn serve_http(
    server: Server,
    listener: TcpListener,
    access: Access,
    stop: impl Future<Output = ()>,
) {
    // A proxy sends its own name as Host. A page that rebinds a name to this address has no token.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(MAX_MESSAGE_BYTES);
    let protocol = StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config);
    let endpoint = Arc::new(Endpoint { protocol, access, in_flight: InFlight::default() });

    let (connections, closing) = (TaskTracker::new(), CancellationToken::new());
    let mut stop = pin!(stop);
    loop {
        tokio::select! {
            () = &mut stop => break,
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => _ = connections.spawn(endpoint.clone().serve(socket, closing.clone())),
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }
    drop(listener);
    closing.cancel();
    connections.close();
    tokio::time::timeout(DRAIN_TIME, connections.wait()).await.or_warn("finish the open requests");
}

struct Endpoint {
    protocol: StreamableHttpService<Server, NeverSessionManager>,
    access: Access,
    in_flight: InFlight,
}

impl Endpoint {
    async fn serve(self: Arc<Self>, socket: TcpStream, closing: CancellationToken) {
        _ = socket.set_nodelay(true);
        let service =
            service_fn(|request| async { Ok::<_, Infallible>(self.answer(request).await) });
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIME)
            .max_header_size(MAX_HEAD_BYTES);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(socket), service));
        if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            connection.await.or_debug("close a connection");
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        if !self.access.allows_origin(&head.headers) {
            return plain(StatusCode::FORBIDDEN, "This origin is refused; --origin allows one.");
        }
        match head.uri.path().trim_end_matches('/') {
            PATH => {}
            "/health" => return plain(StatusCode::OK, "ok"),
            _ => return plain(StatusCode::NOT_FOUND, &format!("MCP is served at {PATH}.")),
        }
        if !self.access.has_token(&head.headers) {
            let advice = "Send the server's token, as `Authorization: Bearer TOKEN`.";
            let mut response = plain(StatusCode::UNAUTHORIZED, advice);
            response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
            return response;
        }
        match Limited::new(body, MAX_MESSAGE_BYTES).collect().await {
            Ok(body) => self.dispatch(Request::from_parts(head, body.to_bytes())).await,
            Err(error) if error.is::<LengthLimitError>() => {
                plain(StatusCode::PAYLOAD_TOO_LARGE, &message::too_long())
            }
            Err(error) => plain(StatusCode::BAD_REQUEST, &error.to_string()),
        }
    }

    /// What is wrong with a message is for rmcp to say.
    async fn dispatch(&self, request: Request<Bytes>) -> Response {
        if let Err(advice) = message::check_size(request.body()) {
            return plain(StatusCode::PAYLOAD_TOO_LARGE, &advice);
        }
        let Outline { method, id, subject, .. } = Outline::of(request.body());
        let label = request.headers().get(HEADER_SESSION_ID).cloned();
        let answer = self.protocol.handle(request.map(Full::new));
        match (method.as_str(), label, id.or(subject)) {
            ("initialize", ..) => {
                let label = HeaderValue::from_str(&session_id()).expect("a UUID is ASCII");
                let mut response = answer.await;
                response.headers_mut().insert(HEADER_SESSION_ID, label);
                response
            }
            ("tools/call", Some(label), Some(id)) => {
                until_cancelled(answer, self.in_flight.enter((label, id))).await
            }
            ("notifications/cancelled", Some(label), Some(id)) => {
                self.in_flight.cancel(&(label, id));
                answer.await
            }
            _ => answer.await,
        }
    }
}

/// A cancelled call's stream ends with no result. Dropping rmcp's side of it stops the tool.
async fn until_cancelled(answer: impl Future<Output = Response>, entry: Entry) -> Response {
    let stream_type = HeaderValue::from_static(EVENT_STREAM_MIME_TYPE);
    let response = tokio::select! {
        response = answer => response,
        () = entry.cancelled() => {
            let mut empty = Response::default();
            empty.headers_mut().insert(CONTENT_TYPE, stream_type);
            return empty;
        }
    };
    if response.headers().get(CONTENT_TYPE) != Some(&stream_type) {
        return response;
    }
    let cancelled = async move { entry.cancelled().await };
    response.map(|body| BoxBody::new(StreamBody::new(BodyStream::new(body).take_until(cancelled))))
}

fn plain(status: StatusCode, text: &str) -> Response {
    let mut response = Response::new(BoxBody::new(Full::from(format!("{text}\n"))));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response
}
