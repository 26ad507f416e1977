//! One request and its response, over `wasi:http`.

use std::io::{self, Read};

use anyhow::{Context, Result, anyhow};
use url::{Position, Url};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingBody, Method, OutgoingBody, OutgoingRequest, Scheme, http_error_code,
};
use wasip2::io::streams::{InputStream, StreamError};

use super::{Request, Response};

/// The most that WASI takes in one blocking write.
const WRITE_BYTES: usize = 4096;

pub(crate) struct Body {
    // The stream is a child of the body, and so must be dropped first.
    stream: InputStream,
    _body: IncomingBody,
}

pub(super) fn exchange(request: &Request, url: &Url) -> Result<Response> {
    let scheme = if url.scheme() == "https" { Scheme::Https } else { Scheme::Http };
    let fields = Fields::new();
    let length =
        request.body.as_ref().map(|body| ("content-length".to_owned(), body.len().to_string()));
    for (name, value) in request.headers.iter().chain(&length) {
        fields
            .append(name, value.as_bytes())
            .with_context(|| format!("cannot send the header `{name}`"))?;
    }
    let outgoing_request = OutgoingRequest::new(fields);
    (outgoing_request.set_method(&Method::Other(request.method.clone())))
        .and(outgoing_request.set_scheme(Some(&scheme)))
        .and(outgoing_request.set_authority(Some(&url[Position::BeforeHost..Position::AfterPort])))
        .and(
            outgoing_request
                .set_path_with_query(Some(&url[Position::BeforePath..Position::AfterQuery])),
        )
        .map_err(|()| anyhow!("cannot send a {} request to {url:.200}", request.method))?;

    let failed = |code| anyhow!("cannot get {url:.200}: {}", describe(&code));
    let outgoing = request
        .body
        .as_ref()
        .map(|bytes| (bytes, outgoing_request.body().expect("the body is taken once")));
    let pending = outgoing_handler::handle(outgoing_request, None).map_err(failed)?;
    if let Some((bytes, body)) = outgoing {
        let stream = body.write().expect("the stream is taken once");
        // A failed write means a failed request or an early answer, and the response says which.
        _ = bytes.chunks(WRITE_BYTES).try_for_each(|chunk| stream.blocking_write_and_flush(chunk));
        drop(stream);
        _ = OutgoingBody::finish(body, None);
    }
    pending.subscribe().block();
    let incoming =
        pending.get().expect("it is ready").expect("the response is taken once").map_err(failed)?;
    let headers = incoming.headers().entries();
    let body = incoming.consume().expect("the body is taken once");
    let body = Body { stream: body.stream().expect("the stream is taken once"), _body: body };
    Ok(Response::new(incoming.status(), url, headers, body))
}

impl Read for Body {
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
