//! The models that the catalogue and the config know.

use std::collections::BTreeMap;
use std::num::NonZero;

use mortise_core::ModelInfo;
use mortise_providers::{ModelSettings, Price, Provider};

use super::{Models, catalogue, providers};

pub struct KnownModel {
    pub info: ModelInfo,
    pub price: Option<Price>,
    /// The variable that must be set before it can be used.
    pub missing_key: Option<String>,
    /// Its provider's default, or one that the config describes.
    pub is_featured: bool,
}

impl Models {
    /// By provider, in the order in which one is picked when no model is named.
    pub fn list(&self) -> Vec<KnownModel> {
        let mut list = Vec::new();
        let rows: Vec<_> = catalogue::listed().collect();
        for (name, provider) in self.providers.by_preference() {
            let known = rows.iter().filter(|row| row.provider == name);
            let mut models: BTreeMap<&str, ModelSettings> = known
                .map(|row| (row.id, self.providers.with_own(name, row.id, row.facts())))
                .collect();
            for id in provider.models.keys() {
                models.insert(id, self.providers.facts(name, provider, id));
            }
            let missing_key = self.missing(provider).map(String::from);
            list.extend(models.into_iter().map(|(id, facts)| {
                let context_window = facts.context_window.map(NonZero::get);
                KnownModel {
                    info: ModelInfo { provider: name.clone(), id: id.into(), context_window },
                    price: facts.price,
                    missing_key: missing_key.clone(),
                    is_featured: provider.default_model.as_deref() == Some(id)
                        || provider.models.contains_key(id),
                }
            }));
        }
        list
    }

    /// Those of the list that lack no key.
    pub fn usable(&self) -> Vec<ModelInfo> {
        self.list().into_iter().filter(|it| it.missing_key.is_none()).map(|it| it.info).collect()
    }

    fn missing<'a>(&self, provider: &'a Provider) -> Option<&'a str> {
        let has_key =
            provider.key_command.is_some() || matches!(self.keys.of(provider), Ok(Some(_)));
        provider.key_env.as_deref().filter(|_| !has_key).or(providers::missing_part(provider))
    }
}
