//! The CNCF Wasm OCI artifact layout: one `application/wasm` layer, and a config that lists the
//! component's imports and exports.

use anyhow::{Context, Result, bail};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use reqwest::Url;
use serde_json::json;
use wasmparser::{Parser, Payload};

use crate::{PATIENCE, Progress, USER_AGENT, check_size, collect, is_trustworthy};

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";

pub(crate) fn parse(text: &str) -> Result<Reference> {
    text.parse().with_context(|| {
        format!("`{text}` is not a reference such as registry.example.com/team/plugin:1.0")
    })
}

pub(crate) async fn pull(
    reference: &Reference,
    max_bytes: u64,
    progress: Progress<'_>,
) -> Result<Vec<u8>> {
    let client = client(reference)?;
    let (manifest, _) = client
        .pull_image_manifest(reference, &login(reference)?)
        .await
        .map_err(|error| explain(error, reference))?;
    let layer = match &manifest.layers[..] {
        [layer] if layer.media_type == LAYER_TYPE => layer,
        _ => bail!("it is not a Wasm artifact, which has one layer of type {LAYER_TYPE}"),
    };
    check_size(layer.size.unsigned_abs(), max_bytes)?;
    // The stream fails at its end unless the bytes have the manifest's digest.
    let blob = client
        .pull_blob_stream(reference, layer)
        .await
        .map_err(|error| explain(error, reference))?;
    collect(Some(layer.size.unsigned_abs()), blob.stream, max_bytes, progress).await
}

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
    let is_local = Url::parse(&format!("http://{}", reference.registry()))
        .is_ok_and(|url| is_trustworthy(&url));
    Ok(Client::try_from(ClientConfig {
        protocol: if is_local { ClientProtocol::Http } else { ClientProtocol::Https },
        connect_timeout: Some(PATIENCE),
        read_timeout: Some(PATIENCE),
        user_agent: USER_AGENT,
        ..ClientConfig::default()
    })?)
}

/// Docker's stored login, from its config or its credential helper.
fn login(reference: &Reference) -> Result<RegistryAuth> {
    match docker_credential::get_credential(reference.resolve_registry()) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        Ok(DockerCredential::IdentityToken(token)) => {
            Ok(RegistryAuth::Basic("<token>".into(), token))
        }
        Err(CredentialRetrievalError::CredentialDecodingError) => {
            bail!("Docker's login for {0} is damaged; run `docker login {0}`", reference.registry())
        }
        // A helper fails when it simply has no login, and a public plugin needs none.
        Err(_) => Ok(RegistryAuth::Anonymous),
    }
}

fn explain(error: OciDistributionError, reference: &Reference) -> anyhow::Error {
    use OciDistributionError::{AuthenticationFailure, ServerError, UnauthorizedError};
    match error {
        UnauthorizedError { .. }
        | AuthenticationFailure(_)
        | ServerError { code: 401 | 403, .. } => {
            anyhow::anyhow!(
                "the registry refused access; run `docker login {}`",
                reference.registry()
            )
        }
        other => other.into(),
    }
}
