//! Finds a provider's key, in its variable or among those that the user stored.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use mortise_providers::Provider;

use super::{Models, variable};
use crate::{Home, Secrets};

/// What the key for a base URL is stored under.
pub(super) const FOR_BASE_URL: &str = "MORTISE_API_KEY";

pub(super) struct Keys {
    home: Option<Home>,
    /// Read when a variable first turns out to be unset.
    stored: OnceLock<Result<BTreeMap<String, String>>>,
}

impl Keys {
    pub(super) fn new(home: Option<Home>) -> Self {
        Self { home, stored: OnceLock::new() }
    }

    pub(super) fn of(&self, provider: &Provider) -> Result<Option<String>> {
        if let Some(key) = provider.key_env.as_deref().and_then(variable) {
            return Ok(Some(key));
        }
        let (Some(name), Some(home)) = (stored_name(provider), &self.home) else { return Ok(None) };
        let stored = self.stored.get_or_init(|| Secrets::keys(home).all());
        Ok(stored.as_ref().map_err(|error| anyhow!("{error:#}"))?.get(name).cloned())
    }
}

/// A preset that was pointed elsewhere has neither name, so its key does not follow it.
pub(super) fn stored_name(provider: &Provider) -> Option<&str> {
    provider.key_env.as_deref().or(provider.secret_name.as_deref())
}

impl Models {
    /// What to store a key under, if `name` is a provider's or that of its variable.
    pub fn key_name(&self, name: &str) -> Option<&str> {
        let all = self.providers.all();
        let names = all.values().filter_map(stored_name);
        let by_variable = names.chain([FOR_BASE_URL]).find(|&known| known == name);
        by_variable.or_else(|| stored_name(all.get(name)?))
    }
}
