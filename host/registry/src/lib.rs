//! Where plugins are published: files, https URLs and OCI registries.

mod http;
mod oci;

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use oci_spec::distribution::Reference;
use reqwest::Url;

use crate::http::{TIME_LIMIT, is_trustworthy};
pub use crate::oci::push;

/// The parameters of a URL that are known to choose a file. Any other may be a key or a signature.
const HARMLESS_PARAMETERS: [&str; 11] =
    ["at", "dl", "download", "inline", "job", "raw", "ref", "ref_type", "tag", "v", "version"];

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

    /// Whether it names its contents by a digest, which fetching verifies.
    pub fn is_immutable(&self) -> bool {
        matches!(self, Self::Oci(reference) if reference.digest().is_some())
    }

    /// The same, less whatever could be a credential.
    pub fn shareable(&self) -> Self {
        let Self::Url(url) = self else { return self.clone() };
        let is_harmless = |pair: &&str| {
            HARMLESS_PARAMETERS.contains(&pair.split_once('=').map_or(*pair, |(name, _)| name))
        };
        let kept: Vec<_> = url.query().unwrap_or_default().split('&').filter(is_harmless).collect();
        let query = kept.join("&");
        let mut url = url.clone();
        url.set_query((!query.is_empty()).then_some(query.as_str()));
        url.set_fragment(None);
        _ = url.set_username("").and(url.set_password(None));
        Self::Url(url)
    }

    /// Refuses more than `max_bytes`, before reading them where it can. A registry is asked for the
    /// bytes that have `sha256` before it is asked for the tag. The caller checks what it gets.
    pub async fn fetch(
        &self,
        sha256: Option<&str>,
        max_bytes: u64,
        progress: Progress<'_>,
    ) -> Result<Vec<u8>> {
        let limit = Limit::plugin(max_bytes);
        let fetched = match self {
            Self::File(path) => read(path, limit),
            Self::Url(url) => download(url, limit, progress).await,
            Self::Oci(reference) => oci::pull(reference, sha256, limit, progress).await,
        };
        fetched.with_context(|| format!("cannot get {}", self.shareable()))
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

fn read(path: &Path, limit: Limit) -> Result<Vec<u8>> {
    let found = path.metadata()?;
    ensure!(found.is_file(), "it is not a file");
    limit.check(found.len())?;
    Ok(std::fs::read(path)?)
}

async fn download(url: &Url, limit: Limit, progress: Progress<'_>) -> Result<Vec<u8>> {
    let response = http::send(http::client(url, TIME_LIMIT)?.get(url.clone())).await?;
    ensure!(response.status().is_success(), "the server answered {}", response.status());
    http::body(response, limit, progress).await
}

#[derive(Clone, Copy)]
struct Limit {
    bytes: u64,
    subject: &'static str,
}

impl Limit {
    fn plugin(bytes: u64) -> Self {
        Self { bytes, subject: "a plugin" }
    }

    fn check(self, length: u64) -> Result<()> {
        let Self { bytes, subject } = self;
        ensure!(
            length <= bytes,
            "it is over the limit of {} MiB for {subject}; check the source",
            bytes >> 20
        );
        Ok(())
    }
}
