//! The grants that outlast a run.

use std::path::PathBuf;

use anyhow::Result;
use mortise_policy::Capability;
use mortise_store::StoredFile;
use serde::{Deserialize, Serialize};

use crate::PluginId;

const FORMAT: u32 = 1;

/// Stands for all the bundled plugins. No plugin can have this name.
const BUNDLED: &str = "*";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    /// `*` is all the bundled plugins.
    pub plugin: String,
    /// Absent for a bundled plugin, which keeps its grants across upgrades.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    /// A path is the real one, so a grant in one workspace means nothing in another.
    pub capability: Capability,
    /// The user agreed to what the plugin declared, without naming this themselves.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wholesale: bool,
}

impl Grant {
    pub fn new(plugin: &PluginId, capability: Capability) -> Self {
        let PluginId { name, sha256 } = plugin.clone();
        Self { plugin: name, sha256, capability, wholesale: false }
    }

    /// What an answer gives. One to a bundled plugin serves them all.
    pub(crate) fn answered(plugin: &PluginId, capability: Capability) -> Self {
        let grant = Self::new(plugin, capability);
        if plugin.is_bundled() { Self { plugin: BUNDLED.into(), ..grant } } else { grant }
    }

    pub fn is_shared(&self) -> bool {
        self.plugin == BUNDLED
    }

    pub fn is_for(&self, plugin: &PluginId) -> bool {
        (self.plugin == plugin.name || self.is_shared()) && self.sha256 == plugin.sha256
    }
}

pub struct StoredGrants(StoredFile<Contents>);

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    grants: Vec<Grant>,
}

impl StoredGrants {
    pub fn at(file: PathBuf) -> Self {
        Self(StoredFile::new(file, FORMAT))
    }

    pub fn all(&self) -> Result<Vec<Grant>> {
        Ok(self.0.read()?.grants)
    }

    pub fn add(&self, new: &[Grant]) -> Result<()> {
        self.0.update(|Contents { grants }| {
            for grant in new {
                if !grants.contains(grant) {
                    grants.push(grant.clone());
                }
            }
        })
    }

    /// Returns the grants that `is_unwanted` picked.
    pub fn remove(&self, is_unwanted: impl Fn(&Grant) -> bool) -> Result<Vec<Grant>> {
        self.0.update(|Contents { grants }| {
            grants.extract_if(.., |grant| is_unwanted(grant)).collect()
        })
    }
}
