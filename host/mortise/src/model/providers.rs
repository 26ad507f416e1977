//! The presets together with the user's own providers, and what each one needs.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use anyhow::{Result, ensure};
use mortise_providers::{ModelSettings, Provider};

use super::{catalogue, variable};

/// With no model named, the first of these that has a key is used, then the user's own providers,
/// and then the other presets.
pub(super) const PREFERENCE: [&str; 7] =
    ["anthropic", "openai", "google", "openrouter", "deepseek", "groq", "mistral"];

pub(super) struct Providers {
    pub(super) own: BTreeMap<String, Provider>,
    /// With the presets, which a run with a base URL never has to parse.
    all: OnceLock<BTreeMap<String, Provider>>,
}

impl Providers {
    pub(super) fn new(own: BTreeMap<String, Provider>) -> Self {
        Self { own, all: OnceLock::new() }
    }

    pub(super) fn all(&self) -> &BTreeMap<String, Provider> {
        self.all.get_or_init(|| {
            let mut all: BTreeMap<String, Provider> =
                toml::from_str(include_str!("presets.toml")).expect("the presets are tested");
            all.values_mut().for_each(|preset| preset.preset_key_env.clone_from(&preset.key_env));
            for (name, own) in self.own.clone() {
                let preset = all.remove(&name).filter(|preset| extends(&name, &own, preset));
                all.insert(name, own.over(preset.unwrap_or_default()));
            }
            // A preset that was pointed elsewhere has only this name, so its key does not follow it.
            all.iter_mut().for_each(|(name, provider)| provider.secret_name = Some(name.clone()));
            all
        })
    }

    pub(super) fn by_preference(&self) -> impl Iterator<Item = (&String, &Provider)> {
        let rank = |name: &String| match PREFERENCE.iter().position(|known| known == name) {
            Some(place) => place,
            None => PREFERENCE.len() + usize::from(!self.own.contains_key(name)),
        };
        let mut all: Vec<_> = self.all().iter().collect();
        all.sort_by_key(|(name, _)| rank(name));
        all.into_iter()
    }

    /// What the user's config says of a model, over what the catalogue does.
    pub(super) fn facts(&self, name: &str, provider: &Provider, id: &str) -> ModelSettings {
        let is_preset = provider.preset_key_env.is_some();
        let known = is_preset.then(|| catalogue::at(name, id)).flatten().or_else(|| {
            let (facts, api) = catalogue::at_maker(id)?;
            Some(facts.moved(api, provider))
        });
        self.with_own(name, id, known.unwrap_or_default())
    }

    pub(super) fn with_own(&self, name: &str, id: &str, known: ModelSettings) -> ModelSettings {
        match self.own.get(name) {
            Some(own) => own.describe(id, known),
            None => known,
        }
    }
}

/// A table with an address and an API of its own may be older than the preset of its name, which
/// must not change how it speaks.
fn extends(name: &str, own: &Provider, preset: &Provider) -> bool {
    PREFERENCE.contains(&name)
        || preset.server.is_some()
        || own.base_url.is_none()
        || own.api.unwrap_or_default() == preset.api.unwrap_or_default()
}

/// The variable that a base URL names as `${NAME}`.
fn placeholder(base_url: &str) -> Option<&str> {
    Some(base_url.split_once("${")?.1.split_once('}')?.0)
}

/// The variable that must be set before the address is whole.
pub(super) fn missing_part(provider: &Provider) -> Option<&str> {
    placeholder(provider.base_url.as_deref()?).filter(|name| variable(name).is_none())
}

/// Fills in the variable that its address names, if any.
pub(super) fn complete_address(provider: &mut Provider) -> Result<()> {
    if let Some(url) = &mut provider.base_url {
        let part = placeholder(url).and_then(variable).unwrap_or_default();
        *url = fill_address(url, &part)?;
    }
    Ok(())
}

/// The value is one label of a host's name, so it cannot lead the key to another domain.
pub(super) fn fill_address(base_url: &str, value: &str) -> Result<String> {
    let Some(name) = placeholder(base_url) else { return Ok(base_url.into()) };
    ensure!(
        !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'),
        "set {name} to a name of letters, digits and -"
    );
    Ok(base_url.replace(&format!("${{{name}}}"), value))
}
