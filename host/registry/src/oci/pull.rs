//! Fetching a plugin.

use anyhow::{Context, Result, bail};
use oci_spec::distribution::Reference;

use super::manifest::{self, Descriptor, Lead};
use super::session::Session;
use super::{check_form, version};
use crate::http::TIME_LIMIT;
use crate::{Limit, Progress};

const MAX_INDEXES: usize = 3;

/// `sha256` names the bytes that are wanted, wherever the tag has moved since.
pub(crate) async fn pull(
    reference: &Reference,
    sha256: Option<&str>,
    limit: Limit,
    progress: Progress<'_>,
) -> Result<Vec<u8>> {
    let mut session = Session::new(reference, "pull", TIME_LIMIT)?;
    // A layer is the plugin's file as it is, so the file's hash is the layer's digest.
    if let Some(sha256) = sha256
        && reference.digest().is_none()
        && let Some(wasm) = session.blob(&format!("sha256:{sha256}"), limit, progress).await?
    {
        return Ok(wasm);
    }
    let layer = find_layer(&mut session, version(reference).to_owned()).await?;
    limit.check(layer.size)?;
    let wasm = session.blob(&layer.digest, limit, progress).await?;
    wasm.context("the registry has its manifest, but has lost its layer; push it again")
}

async fn find_layer(session: &mut Session<'_>, mut version: String) -> Result<Descriptor> {
    for _ in 0..=MAX_INDEXES {
        match manifest::read(&session.manifest(&version).await?)? {
            Lead::Layer(layer) => return Ok(layer),
            Lead::Manifest(Descriptor { digest, .. }) => {
                check_form(&digest)?;
                version = digest;
            }
        }
    }
    bail!("it has indexes more than {MAX_INDEXES} deep; name the plugin's manifest by its digest")
}
