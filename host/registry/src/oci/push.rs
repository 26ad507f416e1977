//! Publishing a component.

use anyhow::{Context, Result};
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use oci_client::{Client, Reference};
use serde_json::json;
use wasmparser::{Parser, Payload};

use super::{LAYER_TYPE, is_local, login, parse, refused};
use crate::http::{TIME_LIMIT, USER_AGENT};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";

/// Publishes a component, and returns the reference that it can be installed from.
pub async fn push(wasm: Vec<u8>, reference: &str) -> Result<String> {
    let reference = parse(reference.strip_prefix("oci://").unwrap_or(reference))?;
    let (imports, exports) = interfaces(&wasm)?;
    let layers = [ImageLayer::new(wasm, LAYER_TYPE.into(), None)];
    let config = json!({
        "created": jiff::Timestamp::now().to_string(),
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [layers[0].sha256_digest()],
        "component": { "exports": exports, "imports": imports },
    });
    let config = Config::new(config.to_string().into_bytes(), CONFIG_TYPE.into(), None);
    let manifest = OciImageManifest {
        media_type: Some(OCI_IMAGE_MEDIA_TYPE.into()),
        ..OciImageManifest::build(&layers, &config, None)
    };
    let pushed = client(&reference)?
        .push(&reference, &layers, config, &login(&reference)?, Some(manifest))
        .await;
    pushed
        .map_err(|error| explain(error, &reference))
        .with_context(|| format!("cannot push to {reference}"))?;
    Ok(format!("oci://{reference}"))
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

fn client(reference: &Reference) -> Result<Client> {
    let is_local = is_local(reference);
    Ok(Client::try_from(ClientConfig {
        protocol: if is_local { ClientProtocol::Http } else { ClientProtocol::Https },
        // Only by naming a proxy can oci-client be kept from the environment's. No host uses this one.
        http_proxy: is_local.then(|| "http://localhost".into()),
        no_proxy: Some("localhost,127.0.0.1,::1".into()),
        connect_timeout: Some(TIME_LIMIT),
        read_timeout: Some(TIME_LIMIT),
        user_agent: USER_AGENT,
        ..ClientConfig::default()
    })?)
}

fn explain(error: OciDistributionError, reference: &Reference) -> anyhow::Error {
    use OciDistributionError::{AuthenticationFailure, ServerError, UnauthorizedError};
    match error {
        UnauthorizedError { .. }
        | AuthenticationFailure(_)
        | ServerError { code: 401 | 403, .. } => refused(reference),
        other => other.into(),
    }
}
