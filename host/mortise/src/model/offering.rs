//! A provider as it is offered to a user who has no model yet, and as they fill it in.

use anyhow::Result;
use mortise_core::Model;
use mortise_providers::{Api, Deadlines, Provider, RemoteModel};

use super::{Models, providers};
use crate::config::quoted;
use crate::{Config, Home, Secrets};

/// The name under which the config gets a server that is no preset.
const OTHER: &str = "other";

pub struct Offering {
    pub name: String,
    provider: Provider,
    is_moved: bool,
}

impl Models {
    /// The hosted providers, then the local servers, then any other server.
    pub fn offerings(&self) -> Vec<Offering> {
        let offer =
            |name: &str, provider| Offering { name: name.into(), provider, is_moved: false };
        let usable = self.providers.by_preference().filter(|(_, it)| it.base_url.is_some());
        let mut all: Vec<_> = usable.map(|(name, it)| offer(name, it.clone())).collect();
        all.sort_by_key(Offering::is_local);
        if !self.providers.own.contains_key(OTHER) {
            let mut other = Provider::default();
            other.secret_name = Some(OTHER.into());
            all.push(offer(OTHER, other));
        }
        all
    }
}

impl Offering {
    pub fn is_local(&self) -> bool {
        self.provider.server.is_some()
    }

    pub fn needs_key(&self) -> bool {
        self.provider.key_env.is_some()
    }

    pub fn base_url(&self) -> Option<&str> {
        self.provider.base_url.as_deref()
    }

    pub fn default_model(&self) -> Option<&str> {
        self.provider.default_model.as_deref()
    }

    /// The variable that its address lacks, such as a region.
    pub fn missing_part(&self) -> Option<&str> {
        providers::missing_part(&self.provider)
    }

    pub fn set_missing_part(&mut self, value: &str) -> Result<()> {
        let url = providers::fill_address(self.base_url().unwrap_or_default(), value)?;
        self.set_base_url(&url);
        Ok(())
    }

    /// A bare host and port gets the usual scheme and path.
    pub fn set_base_url(&mut self, url: &str) {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let rest = rest.trim_end_matches('/');
        let url = format!("{scheme}://{rest}{}", if rest.contains('/') { "" } else { "/v1" });
        self.is_moved |= self.base_url() != Some(&url);
        self.provider.base_url = Some(url);
    }

    /// The ids of the models that its server says it has.
    pub async fn served(&self, key: Option<&str>) -> Result<Vec<String>> {
        Ok(self.remote("", key)?.served().await?)
    }

    /// The model `id`, for trying `key` before it is stored.
    pub fn model(&self, id: &str, key: Option<&str>) -> Result<impl Model + use<>> {
        self.remote(id, key)
    }

    fn remote(&self, id: &str, key: Option<&str>) -> Result<RemoteModel> {
        let mut provider = self.provider.clone();
        providers::complete_address(&mut provider)?;
        RemoteModel::new(&self.name, provider, id, key, Deadlines::default())
    }

    /// Stores the key, and makes the model `id` the config's. Gives its full name.
    pub fn remember(&self, home: &Home, id: &str, key: Option<&str>) -> Result<String> {
        if let Some((name, key)) = self.provider.key_name().zip(key) {
            Secrets::keys(home).set(name, key)?;
        }
        let model = format!("{}/{id}", self.name);
        // A stored key is enough to lead to its provider's default, which can then move on.
        if self.is_moved || key.is_none() || self.default_model() != Some(id) {
            Config::remember(home, &model, &self.table())?;
        }
        Ok(model)
    }

    fn table(&self) -> String {
        let Some(url) = self.base_url().filter(|_| self.is_moved) else { return String::new() };
        let api = self.provider.api.map(Api::name);
        let fields =
            [("base_url", Some(url)), ("api", api), ("key_env", self.provider.key_env.as_deref())];
        let lines = fields
            .iter()
            .filter_map(|(key, value)| Some(format!("{key} = {}\n", quoted((*value)?))));
        format!("[providers.{}]\n{}", quoted(&self.name), lines.collect::<String>())
    }
}
