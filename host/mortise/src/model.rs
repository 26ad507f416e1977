//! Choosing the model, and giving each key to its own provider alone.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use mortise_core::{Model, ModelInfo};
use mortise_providers::{Api, Deadlines, Price, Provider, RemoteModel, ScriptedModel};
use mortise_session::prompt::{Accept, read_text};
use tokio::task::spawn_blocking;

use crate::{Config, UsageError};

/// The name of the provider at the base URL.
const CUSTOM: &str = "custom";

/// Twice the longest reply.
const MAX_SCRIPT_BYTES: usize = 32 << 20;

/// With no model named, the first of these whose key is set is used, and then the user's own.
const PREFERENCE: [&str; 7] =
    ["anthropic", "openai", "google", "openrouter", "deepseek", "groq", "mistral"];

/// Each field that is set overrides the config file.
#[derive(Clone, Default)]
pub struct ModelOptions {
    /// `PROVIDER/ID`, an id that one provider lists, `script:FILE`, or with a base URL whatever
    /// that server calls its model.
    pub model: Option<String>,
    pub base_url: Option<String>,
    /// For the base URL, or without one for the provider of `model` if its own variable is unset.
    pub api_key: Option<String>,
    pub api: Option<Api>,
    pub context_window: Option<NonZero<u64>>,
}

/// A model that a preset or the config lists.
pub struct KnownModel {
    pub info: ModelInfo,
    pub price: Option<Price>,
    /// The variable that must be set before it can be used.
    pub missing_key: Option<String>,
}

/// The providers that the user can reach.
pub struct Models {
    options: ModelOptions,
    /// The model was named for this run, and so outranks a session's.
    is_explicit: bool,
    own: BTreeMap<String, Provider>,
    /// With the presets, which a run with a base URL never has to parse.
    all: OnceLock<BTreeMap<String, Provider>>,
    deadlines: Deadlines,
}

impl Models {
    pub fn new(config: &Config, options: ModelOptions) -> Self {
        let (model, base_url) = (filled(options.model), filled(options.base_url));
        let mut models = Self {
            is_explicit: model.is_some() || base_url.is_some(),
            options: ModelOptions { model, base_url, api_key: filled(options.api_key), ..options },
            own: config.providers.clone(),
            all: OnceLock::new(),
            deadlines: config.requests.deadlines(),
        };
        // The config's address and API go with its model, and so does the key that was set for it.
        let other = models.options.model.as_ref().filter(|&it| Some(it) != config.model.as_ref());
        let is_elsewhere = models.options.base_url.is_none()
            && other.is_some_and(|model| match config.base_url {
                Some(_) => models.split(model).is_some(),
                None => config.model.is_some(),
            });
        let options = &mut models.options;
        if is_elsewhere {
            options.api_key = None;
        } else {
            options.model = options.model.take().or(filled(config.model.clone()));
            options.base_url = options.base_url.take().or(filled(config.base_url.clone()));
            options.api = options.api.or(config.api);
            options.context_window = options.context_window.or(config.context_window);
        }
        models
    }

    /// The model to start with: the one named for this run, or a session's `previous` provider and
    /// id, or the config's, or that of a provider whose key is set. `None` if there is none.
    pub async fn first(
        &self,
        previous: Option<&(String, String)>,
    ) -> Result<Option<Arc<dyn Model>>> {
        if let Some(previous) = previous.filter(|_| !self.is_explicit) {
            return self.restore(previous).map(Some);
        }
        match (&self.options.model, &self.options.base_url) {
            (Some(name), _) if let Some(path) = name.strip_prefix("script:").map(String::from) => {
                spawn_blocking(move || script(&path, Accept::Any)).await?.map(Some)
            }
            (Some(name), Some(_)) => self.open(CUSTOM, name).map(Some),
            (Some(name), None) => self.connect(name).map(Some),
            (None, Some(_)) => Err(usage("a base URL needs a model too: pass --model ID")),
            (None, None) => {
                let names = PREFERENCE.into_iter().chain(self.own.keys().map(String::as_str));
                let mut usable = names.filter_map(|name| {
                    let provider = self.providers().get(name)?;
                    variable(provider.key_env.as_ref()?)?;
                    Some(self.open(name, provider.default_model.as_ref()?))
                });
                usable.next().transpose()
            }
        }
    }

    /// A session can only pick among the user's providers: it holds no address, key or script. If
    /// its model is out of reach, none stands in, since the history may be meant for that one alone.
    pub(crate) fn restore(&self, (provider, id): &(String, String)) -> Result<Arc<dyn Model>> {
        let name = format!("{provider}/{id}");
        let is_known = match provider.as_str() {
            CUSTOM => self.options.base_url.is_some(),
            "script" if self.options.model == Some(format!("script:{id}")) => {
                return self.connect(&format!("script:{id}"));
            }
            _ => self.providers().contains_key(provider),
        };
        if !is_known {
            return Err(usage(format!(
                "this session was held with `{name}`; say how to go on with --model, and --base-url if it needs one"
            )));
        }
        self.open(provider, id)
    }

    /// For a change of model. A name that starts with no provider's is looked for at the base URL.
    pub fn connect(&self, name: &str) -> Result<Arc<dyn Model>> {
        if let Some(path) = name.strip_prefix("script:") {
            return script(path, Accept::Regular);
        }
        let (provider, id) = self.resolve(name)?;
        self.open(provider, id)
    }

    pub fn list(&self) -> Vec<KnownModel> {
        let of_provider = |(name, provider): (&String, &Provider)| {
            let missing_key = provider.key_env.clone().filter(|key| variable(key).is_none());
            let models = provider.models.iter().map(|(id, model)| {
                let context_window = model.context_window.map(NonZero::get);
                let info = ModelInfo { provider: name.clone(), id: id.clone(), context_window };
                KnownModel { info, price: model.price, missing_key: missing_key.clone() }
            });
            models.collect::<Vec<_>>()
        };
        self.providers().iter().flat_map(of_provider).collect()
    }

    /// What to tell a user who has no model.
    pub fn advice(&self) -> UsageError {
        let keys = PREFERENCE.iter().filter_map(|&name| self.providers()[name].key_env.as_deref());
        UsageError(format!(
            "no model is set. Set one of {}; or for a local server pass --model ollama/ID, or \
             --base-url URL --model ID. `mortise demo` needs none of these",
            keys.collect::<Vec<_>>().join(", ")
        ))
    }

    fn providers(&self) -> &BTreeMap<String, Provider> {
        self.all.get_or_init(|| {
            let mut all: BTreeMap<String, Provider> =
                toml::from_str(include_str!("presets.toml")).expect("the presets are tested");
            for (name, own) in self.own.clone() {
                let preset = all.remove(&name).unwrap_or_default();
                all.insert(name, own.over(preset));
            }
            all
        })
    }

    /// `PROVIDER/ID`, or a provider's name alone for its default model.
    fn split<'a>(&'a self, name: &'a str) -> Option<(&'a str, &'a str)> {
        let (prefix, id) =
            name.split_once('/').map_or((name, None), |(prefix, id)| (prefix, Some(id)));
        let (name, provider) =
            self.providers().iter().find(|(known, _)| known.eq_ignore_ascii_case(prefix))?;
        Some((name, id.or(provider.default_model.as_deref()).filter(|id| !id.is_empty())?))
    }

    fn resolve<'a>(&'a self, name: &'a str) -> Result<(&'a str, &'a str)> {
        if let Some(found) = self.split(name) {
            return Ok(found);
        }
        if self.options.base_url.is_some() {
            return Ok((CUSTOM, name.strip_prefix("custom/").unwrap_or(name)));
        }
        let owners =
            self.providers().iter().filter(|(_, provider)| provider.models.contains_key(name));
        match owners.collect::<Vec<_>>()[..] {
            [(provider, _)] => Ok((provider, name)),
            _ => Err(usage(format!(
                "the provider of `{name}` is not known. Write PROVIDER/ID with one of {}, or give its address with --base-url",
                self.providers().keys().cloned().collect::<Vec<_>>().join(", ")
            ))),
        }
    }

    fn open(&self, name: &str, id: &str) -> Result<Arc<dyn Model>> {
        let options = &self.options;
        // The provider and model that the options speak of.
        let subject = match (&options.base_url, &options.model) {
            (Some(_), model) => Some((CUSTOM, model.as_deref().unwrap_or_default())),
            (None, model) => model.as_deref().and_then(|model| self.resolve(model).ok()),
        };
        let mut provider = match &options.base_url {
            Some(url) if name == CUSTOM => Provider::at(url),
            _ => self.providers()[name].clone(),
        };
        let mut key = provider.key_env.as_deref().and_then(variable);
        if subject.is_some_and(|(subject, _)| subject == name) {
            key = key.or(options.api_key.clone());
            provider.api = options.api.or(provider.api);
        }
        if subject.is_none_or(|subject| subject == (name, id)) {
            let window = &mut provider.models.entry(id.into()).or_default().context_window;
            *window = options.context_window.or(*window);
        }
        if let (None, Some(variable)) = (&key, &provider.key_env) {
            return Err(usage(format!("`{name}/{id}` needs a key: set {variable}")));
        }
        let model = RemoteModel::new(name, provider, id, key.as_deref(), self.deadlines);
        Ok(Arc::new(model.map_err(|error| usage(format!("cannot use `{name}/{id}`: {error:#}")))?))
    }
}

fn script(path: &str, accept: Accept) -> Result<Arc<dyn Model>> {
    let text = read_text(path.as_ref(), MAX_SCRIPT_BYTES, accept);
    let script = text.and_then(|text| ScriptedModel::parse(path, &text));
    Ok(Arc::new(script.with_context(|| format!("cannot use the script {path}"))?))
}

fn variable(name: &str) -> Option<String> {
    filled(std::env::var(name).ok())
}

fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}

fn usage(message: impl Into<String>) -> anyhow::Error {
    UsageError(message.into()).into()
}
