//! Finds a provider's key, in its variable or among those that the user stored.

use anyhow::Result;
use mortise_providers::Provider;

use super::{Models, variable};
use crate::{Home, Secrets, UsageError};

/// What the key for a base URL is stored under.
pub(super) const FOR_BASE_URL: &str = "MORTISE_API_KEY";

/// What people call a provider, by its models or its maker.
const ALIASES: [(&str, &str); 5] = [
    ("chatgpt", "openai"),
    ("claude", "anthropic"),
    ("gemini", "google"),
    ("grok", "xai"),
    ("moonshot", "kimi"),
];

#[derive(Clone)]
pub(super) struct Keys {
    home: Option<Home>,
}

impl Keys {
    pub(super) fn new(home: Option<Home>) -> Self {
        Self { home }
    }

    pub(super) fn of(&self, provider: &Provider) -> Result<Option<String>> {
        match provider.key_env.as_deref().and_then(variable) {
            Some(key) => Ok(Some(key)),
            None => self.stored(provider.key_name()),
        }
    }

    /// Read anew each time, since the user may store one while Mortise runs.
    pub(super) fn stored(&self, name: Option<&str>) -> Result<Option<String>> {
        let (Some(name), Some(home)) = (name, &self.home) else { return Ok(None) };
        Secrets::keys(home).get(name)
    }
}

impl Models {
    /// What to store a key under, if `name` is a provider's or that of its variable.
    ///
    /// # Errors
    /// It is the variable of a preset that the config has made do without it.
    pub fn key_name(&self, name: &str) -> Result<Option<&str>, UsageError> {
        let all = self.providers.all();
        let mut variables =
            all.values().filter_map(|it| it.key_env.as_deref()).chain([FOR_BASE_URL]);
        if let Some(variable) = variables.find(|&known| known == name) {
            return Ok(Some(variable));
        }
        let mut presets = all.iter();
        if let Some((owner, _)) = presets.find(|(_, it)| it.preset_key_env.as_deref() == Some(name))
        {
            return Err(UsageError(format!(
                "config.toml gives `{owner}` another base_url, key_env or key_command, so it does not \
                 use {name}. Run `mortise secret set {owner}` for its key, or add --for-plugins"
            )));
        }
        let named = |name: &str| all.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let alias = ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name));
        let provider = named(name).or_else(|| named(alias?.1));
        Ok(provider.and_then(|(_, provider)| provider.key_name()))
    }
}
