//! The page on loopback that the browser comes back to.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use url::Url;

const LOGIN_TIME: Duration = Duration::from_secs(600);
const MAX_HEAD_BYTES: u64 = 64 << 10;

pub(super) struct Callback {
    listener: TcpListener,
    pub(super) url: String,
}

impl Callback {
    pub(super) async fn listen(port: Option<u16>) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0))).await;
        let listener = listener.context("cannot listen for the browser on loopback")?;
        // A client that was registered by hand is usually known by this name.
        let host = if port.is_some() { "localhost" } else { "127.0.0.1" };
        let url = format!("http://{host}:{}/callback", listener.local_addr()?.port());
        Ok(Self { listener, url })
    }

    /// The URL of the visit that answers `page`. Any other is turned away, so that no web page can
    /// end the login.
    pub(super) async fn wait(&self, page: &Url) -> Result<Url> {
        let state = parameter(page, "state");
        // A browser opens connections that it never uses.
        let mut visits = FuturesUnordered::new();
        let answered = async {
            loop {
                tokio::select! {
                    accepted = self.listener.accept() => visits.push(self.visit(accepted?.0, &state)),
                    Some(Some(url)) = visits.next() => return anyhow::Ok(url),
                }
            }
        };
        let url = tokio::time::timeout(LOGIN_TIME, answered).await;
        let url = url.ok().context("the browser did not come back in ten minutes")??;
        if let Some(error) = parameter(&url, "error_description").or(parameter(&url, "error")) {
            bail!("the server refused: {error:.300}");
        }
        Ok(url)
    }

    async fn visit(&self, mut socket: TcpStream, state: &Option<String>) -> Option<Url> {
        let mut lines = BufReader::new((&mut socket).take(MAX_HEAD_BYTES)).lines();
        let first = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}
        let url = Url::parse(&self.url).ok()?.join(first.split(' ').nth(1)?).ok();
        let url = url.filter(|url| parameter(url, "state") == *state);
        let (status, text) = match url {
            Some(_) => ("200 OK", "You can close this page, and go back to Mortise."),
            None => ("404 Not Found", "This is not the login that Mortise is waiting for."),
        };
        let head = format!(
            "content-type: text/plain\r\ncontent-length: {}\r\nconnection: close",
            text.len()
        );
        _ = socket.write_all(format!("HTTP/1.1 {status}\r\n{head}\r\n\r\n{text}").as_bytes()).await;
        url
    }
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
