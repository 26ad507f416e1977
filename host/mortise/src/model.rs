//! Choosing the model.

use std::sync::Arc;

use anyhow::{Context, Result};
use mortise_core::Model;
use mortise_providers::{ChatModel, Endpoint, ScriptedModel};

use crate::{Config, UsageError};

const OPENAI_URL: &str = "https://api.openai.com/v1";

/// Each field that is set overrides the config file.
#[derive(Clone, Default)]
pub struct ModelOptions {
    /// `openai/ID`, `script:FILE`, or with a base URL whatever that server calls its model.
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub api_key: Option<String>,
}

impl ModelOptions {
    /// `None` where the user has configured no model.
    pub fn connect(&self, config: &Config) -> Result<Option<Arc<dyn Model>>> {
        let set = |value: &Option<String>| value.clone().filter(|value| !value.is_empty());
        let base_url = set(&self.base_url).or(set(&config.base_url));
        let Some(model) = set(&self.model).or(set(&config.model)) else {
            return match base_url {
                Some(_) => {
                    Err(UsageError("a base URL needs a model too: pass --model ID".into()).into())
                }
                None => Ok(None),
            };
        };
        if let Some(path) = model.strip_prefix("script:") {
            let script = std::fs::read_to_string(path)
                .map_err(Into::into)
                .and_then(|text| ScriptedModel::parse(&text));
            return Ok(Some(Arc::new(
                script.with_context(|| format!("cannot use the script {path}"))?,
            )));
        }
        let (id, base_url, key) = match base_url {
            Some(base_url) => (model.as_str(), base_url, set(&self.api_key)),
            None => {
                let id = model.strip_prefix("openai/").unwrap_or(&model);
                if id.contains('/') {
                    return Err(UsageError(format!(
                        "the provider of `{model}` is not known; give its address with --base-url"
                    ))
                    .into());
                }
                // OpenAI's key goes to OpenAI and nowhere else.
                let key = set(&self.api_key).or(set(&std::env::var("OPENAI_API_KEY").ok()));
                let key = key.ok_or_else(|| UsageError(format!("`{model}` needs a key: set OPENAI_API_KEY, or pass --base-url for another server")))?;
                (id, OPENAI_URL.to_owned(), Some(key))
            }
        };
        let endpoint = Endpoint::new(&base_url, key.as_deref())
            .map_err(|error| UsageError(format!("{error:#}")))?;
        Ok(Some(Arc::new(ChatModel { endpoint, id: id.to_owned() })))
    }
}
