//! Plugins as OCI artifacts. The requests are made here, because client libraries read manifests,
//! tokens and errors of any size.

mod login;
mod manifest;
mod pull;
mod push;
mod session;

use anyhow::{Context, Result, ensure};
use oci_spec::distribution::Reference;
use sha2::{Digest, Sha256};

pub(crate) use self::pull::pull;
pub use self::push::push;

pub(crate) fn parse(text: &str) -> Result<Reference> {
    text.parse().with_context(|| {
        format!("`{text}` is not a reference such as registry.example.com/team/plugin:1.0")
    })
}

/// The digest or tag by which the registry knows the manifest.
fn version(reference: &Reference) -> &str {
    reference.digest().or(reference.tag()).unwrap_or("latest")
}

fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// A digest goes into a URL, so it is checked before it is used.
fn check_form(digest: &str) -> Result<()> {
    let bytes = digest.strip_prefix("sha256:").and_then(|digits| hex::decode(digits).ok());
    ensure!(bytes.is_some_and(|bytes| bytes.len() == 32), "only a sha256: digest can be checked");
    Ok(())
}

fn verify(bytes: &[u8], digest: &str) -> Result<()> {
    ensure!(
        digest == digest_of(bytes),
        "the download is damaged: it does not have the digest {digest}"
    );
    Ok(())
}
