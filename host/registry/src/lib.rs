//! Where plugins are published: files, https URLs and OCI registries.

mod oci;

use std::fmt;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use oci_client::Reference;
use reqwest::{Url, redirect};

pub use crate::oci::push;

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 10;
const USER_AGENT: &str = concat!("mortise/", env!("CARGO_PKG_VERSION"));

/// Told the bytes received so far, and the total if it is known.
pub type Progress<'a> = &'a (dyn Fn(u64, Option<u64>) + Sync);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// Absolute.
    File(PathBuf),
    Url(Url),
    Oci(Reference),
}

impl Location {
    /// Without a scheme, `text` is a registry's reference only if it starts with a host and is no
    /// file, so that a mistyped file name is never looked up online.
    pub fn parse(text: &str) -> Result<Self> {
        let starts_with_host = text.split_once('/').is_some_and(|(first, _)| {
            !first.starts_with('.') && (first.contains(['.', ':']) || first == "localhost")
        });
        match text.split_once("://") {
            Some(("oci", reference)) => oci::parse(reference).map(Self::Oci),
            Some(_) => {
                let url = Url::parse(text).context("that is not a valid URL")?;
                ensure!(
                    is_trustworthy(&url),
                    "a plugin comes from a file, an https:// URL or an oci:// reference"
                );
                Ok(Self::Url(url))
            }
            None if starts_with_host && !text.ends_with(".wasm") && !Path::new(text).exists() => {
                oci::parse(text).map(Self::Oci)
            }
            None => Ok(Self::File(std::path::absolute(text)?)),
        }
    }

    /// What the plugin is called unless the user says otherwise.
    pub fn name(&self) -> String {
        let last = match self {
            Self::File(path) => path.file_name().unwrap_or_default().to_string_lossy(),
            Self::Url(url) => url.path().rsplit('/').next().unwrap_or_default().into(),
            Self::Oci(reference) => {
                reference.repository().rsplit('/').next().unwrap_or_default().into()
            }
        };
        last.strip_suffix(".wasm").unwrap_or(&last).to_owned()
    }

    /// Refuses more than `max_bytes`, before reading them where it can.
    pub async fn fetch(&self, max_bytes: u64, progress: Progress<'_>) -> Result<Vec<u8>> {
        let fetched = match self {
            Self::File(path) => read(path, max_bytes),
            Self::Url(url) => download(url, max_bytes, progress).await,
            Self::Oci(reference) => oci::pull(reference, max_bytes, progress).await,
        };
        fetched.with_context(|| format!("cannot get {self}"))
    }
}

/// Parses back to the same location.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Url(url) => url.fmt(f),
            Self::Oci(reference) => write!(f, "oci://{reference}"),
        }
    }
}

fn read(path: &Path, max_bytes: u64) -> Result<Vec<u8>> {
    let found = path.metadata()?;
    ensure!(found.is_file(), "it is not a file");
    check_size(found.len(), max_bytes)?;
    Ok(std::fs::read(path)?)
}

async fn download(url: &Url, max_bytes: u64, progress: Progress<'_>) -> Result<Vec<u8>> {
    let redirects = redirect::Policy::custom(|hop| match hop.previous() {
        earlier if earlier.len() > MAX_REDIRECTS => hop.error("too many redirects"),
        [first, ..]
            if hop.url().scheme() == "https"
                || (first.scheme() == "http" && is_trustworthy(hop.url())) =>
        {
            hop.follow()
        }
        _ => hop.error("it redirects to an address that is not https"),
    });
    let client = reqwest::Client::builder()
        .user_agent(USER_AGENT)
        .redirect(redirects)
        .connect_timeout(PATIENCE)
        .read_timeout(PATIENCE);
    let response =
        client.build()?.get(url.clone()).send().await.map_err(reqwest::Error::without_url)?;
    ensure!(response.status().is_success(), "the server answered {}", response.status());
    collect(response.content_length(), response.bytes_stream(), max_bytes, progress).await
}

async fn collect<E>(
    total: Option<u64>,
    chunks: impl Stream<Item = Result<Bytes, E>>,
    max_bytes: u64,
    progress: Progress<'_>,
) -> Result<Vec<u8>>
where
    E: std::error::Error + Send + Sync + 'static,
{
    check_size(total.unwrap_or(0), max_bytes)?;
    let (mut chunks, mut bytes) = (pin!(chunks), Vec::new());
    while let Some(chunk) = chunks.next().await {
        bytes.extend_from_slice(&chunk.with_context(|| {
            format!("the download broke off or was damaged after {} bytes; try again", bytes.len())
        })?);
        check_size(bytes.len() as u64, max_bytes)?;
        progress(bytes.len() as u64, total);
    }
    Ok(bytes)
}

fn check_size(bytes: u64, max_bytes: u64) -> Result<()> {
    if bytes > max_bytes {
        bail!("it is over the limit of {} MiB for a plugin", max_bytes >> 20);
    }
    Ok(())
}

/// Plain HTTP can be tampered with, except on this machine.
fn is_trustworthy(url: &Url) -> bool {
    url.scheme() == "https"
        || (url.scheme() == "http"
            && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")))
}
