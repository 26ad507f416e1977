//! Requests that stay on HTTPS, and whose answers are bounded.

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::{Client, RequestBuilder, Response, Url, redirect};

use crate::{Limit, Progress};

pub(crate) const TIME_LIMIT: Duration = Duration::from_secs(30);
const USER_AGENT: &str = concat!("mortise/", env!("CARGO_PKG_VERSION"));
const MAX_REDIRECTS: usize = 10;

/// For requests that begin at `first`. A redirect to another host drops the `Authorization` header.
/// `time_limit` is for a server's silence.
pub(crate) fn client(first: &Url, time_limit: Duration) -> Result<Client> {
    let redirects = redirect::Policy::custom(|hop| match hop.previous() {
        earlier if earlier.len() > MAX_REDIRECTS => {
            hop.error(format!("it redirects more than {MAX_REDIRECTS} times; check the source"))
        }
        [.., last] if may_lead(last, hop.url()) => hop.follow(),
        _ => hop.error("it redirects to an address that is not https"),
    });
    // An address can hold a token, which is not for the next host.
    let mut client = Client::builder().user_agent(USER_AGENT).redirect(redirects).referer(false);
    if first.scheme() == "http" {
        // A proxy would take the request, and any login, off this machine.
        client = client.no_proxy();
    }
    Ok(client.connect_timeout(TIME_LIMIT).read_timeout(time_limit).build()?)
}

pub(crate) async fn send(request: RequestBuilder) -> Result<Response> {
    Ok(request.send().await.map_err(reqwest::Error::without_url)?)
}

pub(crate) async fn body(
    mut response: Response,
    limit: Limit,
    progress: Progress<'_>,
) -> Result<Vec<u8>> {
    let (total, mut bytes) = (response.content_length(), Vec::new());
    limit.check(total.unwrap_or(0))?;
    let broken = |length| format!("the download broke off after {length} bytes; try again");
    while let Some(chunk) = response.chunk().await.with_context(|| broken(bytes.len()))? {
        limit.check((bytes.len() + chunk.len()) as u64)?;
        bytes.extend_from_slice(&chunk);
        progress(bytes.len() as u64, total);
    }
    Ok(bytes)
}

/// Whether a request to `last` may go on to `next`.
pub(crate) fn may_lead(last: &Url, next: &Url) -> bool {
    next.scheme() == "https" || (last.scheme() == "http" && is_trustworthy(next))
}

/// Plain HTTP can be tampered with, except on this machine.
pub(crate) fn is_trustworthy(url: &Url) -> bool {
    url.scheme() == "https"
        || (url.scheme() == "http"
            && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")))
}
