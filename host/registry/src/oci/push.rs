//! Publishing a plugin in the CNCF Wasm layout: one `application/wasm` layer, and a config that
//! lists the component's imports and exports.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use oci_spec::distribution::Reference;
use reqwest::header::{CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, LOCATION};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use serde_json::{Value, json};
use wasmparser::{Parser, Payload};

use super::manifest::{LAYER_TYPE, MANIFEST_TYPE};
use super::session::Session;
use super::{digest_of, parse, version};
use crate::Limit;
use crate::http::{self, TIME_LIMIT};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";

/// The server is silent while an upload goes, so the time limit allows for one this slow.
const SLOWEST_BYTES_A_SECOND: u64 = 64 << 10;
const CHUNK_BYTES: usize = 1 << 20;

/// Publishes a plugin, and returns the reference that it can be installed from.
pub async fn push(wasm: Vec<u8>, reference: &str) -> Result<String> {
    let reference = parse(reference.strip_prefix("oci://").unwrap_or(reference))?;
    let published = publish(wasm.into(), &reference).await;
    published.with_context(|| format!("cannot push to {reference}"))?;
    Ok(format!("oci://{reference}"))
}

/// The manifest goes last, so that the tag never names a blob that was not read back whole.
async fn publish(wasm: Bytes, reference: &Reference) -> Result<()> {
    let (imports, exports) = interfaces(&wasm)?;
    let mut config = json!({
        "created": jiff::Timestamp::now().to_string(),
        "architecture": "wasm",
        "os": "wasip1",
        "layerDigests": [digest_of(&wasm)],
    });
    if Parser::is_component(&wasm) {
        config["os"] = "wasip2".into();
        config["component"] = json!({ "exports": exports, "imports": imports });
    }
    let upload_time = Duration::from_secs(wasm.len() as u64 / SLOWEST_BYTES_A_SECOND);
    let mut session = Session::new(reference, "pull,push", TIME_LIMIT + upload_time)?;
    let layer = store(&mut session, wasm, LAYER_TYPE).await?;
    let config = store(&mut session, config.to_string().into(), CONFIG_TYPE).await?;

    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": config,
        "layers": [layer],
    });
    let url = session.url(&format!("manifests/{}", version(reference)))?;
    let complete = |request: RequestBuilder| {
        request.header(CONTENT_TYPE, MANIFEST_TYPE).body(manifest.to_string())
    };
    let response = session.send(Method::PUT, &url, complete).await?;
    session.accepted(response).await.map(drop)
}

/// Uploads a blob, reads it back, and gives its descriptor.
async fn store(session: &mut Session<'_>, blob: Bytes, media_type: &str) -> Result<Value> {
    let digest = digest_of(&blob);
    // Many registries refuse chunks or keep only one of them, so chunks are the last resort.
    let place = begin(session).await?;
    let mut response = finish(session, place, &digest, blob.clone()).await?;
    if response.status() == StatusCode::PAYLOAD_TOO_LARGE {
        let place = send_in_chunks(session, &blob).await?;
        response = finish(session, place, &digest, Bytes::new()).await?;
    }
    session.accepted(response).await?;

    let limit = Limit::plugin((blob.len() as u64).next_multiple_of(1 << 20));
    let kept = session.blob(&digest, limit, &|_, _| {}).await;
    let failure =
        "the registry took the upload but does not give it back, so the tag was not moved";
    ensure!(kept.context(failure)?.is_some(), failure);
    Ok(json!({ "mediaType": media_type, "digest": digest, "size": blob.len() }))
}

async fn begin(session: &mut Session<'_>) -> Result<Url> {
    let url = session.url("blobs/uploads/")?;
    let response = session.send(Method::POST, &url, |it| carrying(it, Bytes::new())).await?;
    next_place(&session.accepted(response).await?)
}

async fn send_in_chunks(session: &mut Session<'_>, blob: &Bytes) -> Result<Url> {
    let mut place = begin(session).await?;
    for start in (0..blob.len()).step_by(CHUNK_BYTES) {
        let end = blob.len().min(start + CHUNK_BYTES);
        let complete = |request: RequestBuilder| {
            let range = format!("{start}-{}", end - 1);
            carrying(request, blob.slice(start..end)).header(CONTENT_RANGE, range)
        };
        let response = session.send(Method::PATCH, &place, complete).await?;
        place = next_place(&session.accepted(response).await?)?;
    }
    Ok(place)
}

async fn finish(
    session: &mut Session<'_>,
    mut place: Url,
    digest: &str,
    rest: Bytes,
) -> Result<Response> {
    place.query_pairs_mut().append_pair("digest", digest);
    session.send(Method::PUT, &place, |request| carrying(request, rest.clone())).await
}

/// The length is given even when it is 0, since some servers insist on it.
fn carrying(request: RequestBuilder, bytes: Bytes) -> RequestBuilder {
    let request = request.header(CONTENT_TYPE, "application/octet-stream");
    request.header(CONTENT_LENGTH, bytes.len()).body(bytes)
}

fn next_place(response: &Response) -> Result<Url> {
    let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
    let place = location.and_then(|location| response.url().join(location).ok());
    place
        .filter(|place| http::may_lead(response.url(), place))
        .context("the registry names no https address to upload to")
}

fn interfaces(wasm: &[u8]) -> Result<(Vec<String>, Vec<String>)> {
    let (mut imports, mut exports, mut depth) = (Vec::new(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => {
                imports.extend(
                    section.into_iter().flatten().map(|import| import.name.name.to_owned()),
                );
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                exports.extend(
                    section.into_iter().flatten().map(|export| export.name.name.to_owned()),
                );
            }
            _ => {}
        }
    }
    Ok((imports, exports))
}
