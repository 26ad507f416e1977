//! Finding the plugin in a manifest, or in an index of manifests.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

pub(super) const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
pub(super) const ACCEPTED_TYPES: [&str; 4] = [
    MANIFEST_TYPE,
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
];

pub(super) const LAYER_TYPE: &str = "application/wasm";
/// `oras push` gives a file this type unless told another, though it makes no archive of it.
const ORAS_LAYER_TYPE: &str = "application/vnd.oci.image.layer.v1.tar";
const FILE_NAME: &str = "org.opencontainers.image.title";

/// The platforms of an index that are Mortise's, the best first.
const SYSTEMS: [&str; 3] = ["wasip2", "wasip1", "wasi"];

#[derive(Deserialize)]
struct Document {
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Descriptor {
    pub(super) digest: String,
    pub(super) size: u64,
    #[serde(default)]
    media_type: String,
    annotations: Option<BTreeMap<String, String>>,
    platform: Option<Platform>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Platform {
    architecture: String,
    os: String,
}

/// Where a document says that the plugin is.
pub(super) enum Lead {
    Layer(Descriptor),
    Manifest(Descriptor),
}

pub(super) fn read(bytes: &[u8]) -> Result<Lead> {
    let document: Document =
        serde_json::from_slice(bytes).ok().context("the registry's answer is not a manifest")?;
    match document.manifests {
        Some(manifests) => wasm_manifest(manifests).map(Lead::Manifest),
        None => wasm_layer(document.layers.unwrap_or_default()).map(Lead::Layer),
    }
}

fn wasm_manifest(manifests: Vec<Descriptor>) -> Result<Descriptor> {
    let rank = |manifest: &Descriptor| match &manifest.platform {
        Some(Platform { architecture, os }) => (SYSTEMS.iter().position(|system| system == os))
            .or(architecture.starts_with("wasm").then_some(SYSTEMS.len())),
        None => Some(SYSTEMS.len() + 1),
    };
    let ranked = manifests.into_iter().filter_map(|manifest| Some((rank(&manifest)?, manifest)));
    let best = ranked.min_by_key(|(rank, _)| *rank).map(|(_, manifest)| manifest);
    best.context("it is not a Wasm artifact: its index has only images for other platforms")
}

fn wasm_layer(mut layers: Vec<Descriptor>) -> Result<Descriptor> {
    let is_alone = layers.len() == 1;
    layers.retain(|Descriptor { media_type, annotations, .. }| {
        let file_name = annotations.as_ref().and_then(|all| all.get(FILE_NAME));
        media_type == LAYER_TYPE
            || media_type.ends_with("+wasm")
            || file_name.is_some_and(|name| {
                name.ends_with(".wasm") || (is_alone && media_type == ORAS_LAYER_TYPE)
            })
    });
    match layers.len() {
        0 => bail!("it is not a Wasm artifact: no layer is of type {LAYER_TYPE} or a .wasm file"),
        1 => Ok(layers.remove(0)),
        count => bail!("it holds {count} Wasm files, and a plugin is one; push that one alone"),
    }
}
