//! Choosing the model, and giving each key to its own provider alone.

mod catalogue;
mod fitted;
mod keys;
mod listing;
mod offering;
mod providers;

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use mortise_core::{Model, ModelInfo};
use mortise_providers::{
    Api, Deadlines, KeyCommand, KeySource, Provider, RemoteModel, ScriptedModel,
};
use mortise_session::prompt::{Accept, read_text};
use tokio::task::spawn_blocking;

use self::fitted::Fitted;
use self::keys::Keys;
pub use self::listing::KnownModel;
pub use self::offering::Offering;
use self::providers::{PREFERENCE, Providers, complete_address};
use crate::{Config, UsageError};

/// The name of the provider at the base URL.
const CUSTOM: &str = "custom";

const SAY_HOW: &str = "say how to go on with --model, and --base-url if it needs one";

/// Twice the longest reply.
const MAX_SCRIPT_BYTES: usize = 32 << 20;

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

/// The providers that the user can reach.
pub struct Models {
    options: ModelOptions,
    /// The model was named for this run, and so outranks a session's.
    is_explicit: bool,
    providers: Providers,
    keys: Keys,
    /// The config's, where a key's command runs.
    directory: PathBuf,
    deadlines: Deadlines,
}

impl Models {
    pub fn new(config: &Config, options: ModelOptions) -> Self {
        let (model, base_url) = (filled(options.model), filled(options.base_url));
        let mut models = Self {
            is_explicit: model.is_some() || base_url.is_some(),
            options: ModelOptions { model, base_url, api_key: filled(options.api_key), ..options },
            providers: Providers::new(config.providers.clone()),
            keys: Keys::new(config.home.clone()),
            directory: config.directory.clone(),
            deadlines: config.requests.deadlines(),
        };
        // The config's address and API go with its model, and so does the key that was set for it.
        let other = models.options.model.as_ref().filter(|&it| Some(it) != config.model.as_ref());
        let is_elsewhere = models.options.base_url.is_none()
            && other.is_some_and(|model| match config.base_url {
                Some(_) => models.split_beside_base_url(model).is_some(),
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

    /// As [`Self::new`], with the model that an agent file names. That outranks only the config's,
    /// and is given no key but its provider's own.
    pub(crate) fn for_agent(
        config: &Config,
        options: ModelOptions,
        named: Option<String>,
    ) -> Result<Self> {
        let model = filled(named).filter(|_| filled(options.model.clone()).is_none());
        let Some(name) = &model else { return Ok(Self::new(config, options)) };
        if name.starts_with("script:") {
            return Err(usage("an agent file cannot name a script; pass it with --model"));
        }
        let is_explicit = filled(options.base_url.clone()).is_some();
        let is_users_choice = model == config.model;
        let mut models =
            Self { is_explicit, ..Self::new(config, ModelOptions { model, ..options }) };
        if models.options.base_url.is_none() && !is_users_choice {
            models.options.api_key = None;
        }
        Ok(models)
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
            (None, None) => self.by_key()?.map(|(name, id)| self.open(name, id)).transpose(),
        }
    }

    /// Whether a new session would have a model to try.
    pub fn has_any(&self) -> Result<bool> {
        Ok(self.options.model.is_some()
            || self.options.base_url.is_some()
            || self.by_key()?.is_some())
    }

    /// The first provider that has a key, and its default model.
    fn by_key(&self) -> Result<Option<(&str, &str)>> {
        for (name, provider) in self.providers.by_preference() {
            if let Some(id) = &provider.default_model
                && providers::missing_part(provider).is_none()
                && (provider.key_command.is_some() || self.keys.of(provider)?.is_some())
            {
                return Ok(Some((name, id)));
            }
        }
        Ok(None)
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
            _ => self.providers.all().contains_key(provider),
        };
        if !is_known {
            return Err(usage(format!("this session was held with `{name}`; {SAY_HOW}")));
        }
        self.open(provider, id).map_err(|error| match error.downcast::<UsageError>() {
            Ok(error) => of_session(error).into(),
            Err(error) => error,
        })
    }

    pub(crate) fn is_explicit(&self) -> bool {
        self.is_explicit
    }

    /// The warning for going on with `next` where a session's latest model never answered.
    ///
    /// # Errors
    /// That one was at the user's own server, which the prompt may be meant never to leave.
    pub(crate) fn pass_over(
        &self,
        (provider, id): &(String, String),
        next: Option<&ModelInfo>,
    ) -> Result<Option<String>> {
        let fault = format!("`{provider}/{id}` never answered in this session");
        let is_private = provider == CUSTOM
            || self.providers.all().get(provider).is_some_and(|it| it.server.is_some());
        match next {
            Some(next) if next.provider == *provider && next.id == *id => Ok(None),
            Some(next) if next.provider == *provider || !is_private => {
                Ok(Some(format!("{fault}, so it goes on with `{next}`")))
            }
            _ => Err(usage(format!("{fault}; {SAY_HOW}"))),
        }
    }

    /// For a change of model. A name that starts with no provider's is looked for at the base URL.
    pub fn connect(&self, name: &str) -> Result<Arc<dyn Model>> {
        if let Some(path) = name.strip_prefix("script:") {
            return script(path, Accept::Regular);
        }
        let (provider, id) = self.resolve(name)?;
        self.open(provider, id)
    }

    /// What to tell a user who has no model.
    pub fn advice(&self) -> UsageError {
        let all = self.providers.all();
        let keys = PREFERENCE.iter().filter_map(|&name| all[name].key_env.as_deref());
        UsageError(format!(
            "no model is set. Run `mortise` at a terminal to choose one; or set one of {}; or for \
             a local server pass --model ollama/ID, or --base-url URL --model ID. `mortise demo` \
             needs none of these",
            keys.collect::<Vec<_>>().join(", ")
        ))
    }

    /// `PROVIDER/ID`, or a provider's name alone for its default model.
    fn split<'a>(&'a self, name: &'a str) -> Option<(&'a str, &'a str)> {
        let (prefix, id) =
            name.split_once('/').map_or((name, None), |(prefix, id)| (prefix, Some(id)));
        let (name, provider) =
            self.providers.all().iter().find(|(known, _)| known.eq_ignore_ascii_case(prefix))?;
        Some((name, id.or(provider.default_model.as_deref()).filter(|id| !id.is_empty())?))
    }

    /// Gateways give their models names such as `bedrock/ID`. Those stay with the base URL unless
    /// the config has a table for that provider.
    fn split_beside_base_url<'a>(&'a self, name: &'a str) -> Option<(&'a str, &'a str)> {
        self.split(name).filter(|&(provider, _)| {
            PREFERENCE.contains(&provider)
                || self.providers.own.contains_key(provider)
                || self.providers.all()[provider].server.is_some()
        })
    }

    fn resolve<'a>(&'a self, name: &'a str) -> Result<(&'a str, &'a str)> {
        if self.options.base_url.is_some() {
            let custom = (CUSTOM, name.strip_prefix("custom/").unwrap_or(name));
            return Ok(self.split_beside_base_url(name).unwrap_or(custom));
        }
        self.split(name).or_else(|| Some((self.owner(name)?, name))).ok_or_else(|| {
            usage(format!(
                "the provider of `{name}` is not known. Write PROVIDER/ID with one of {}, or give its address with --base-url",
                self.providers.all().keys().cloned().collect::<Vec<_>>().join(", ")
            ))
        })
    }

    /// The one provider whose table in the config has `id`, or else the first preset to list it.
    fn owner(&self, id: &str) -> Option<&str> {
        let mut own = self.providers.own.iter().filter(|(_, own)| own.models.contains_key(id));
        match (own.next(), own.next()) {
            (Some((name, _)), None) => Some(name),
            (Some(_), Some(_)) => None,
            (None, _) => {
                let rank =
                    |name| PREFERENCE.iter().position(|&it| it == name).unwrap_or(usize::MAX);
                let owners = catalogue::listed().filter(|row| row.id == id).map(|row| row.provider);
                owners.min_by_key(|&name| rank(name))
            }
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
            Some(url) if name == CUSTOM => {
                let mut provider = Provider::at(url);
                provider.secret_name = Some(keys::FOR_BASE_URL.into());
                provider
            }
            _ => self.providers.all()[name].clone(),
        };
        let mut key = provider.key_env.as_deref().and_then(variable);
        let mut key_variable = provider.key_env.clone().filter(|_| key.is_some());
        if subject.is_some_and(|(subject, _)| subject == name) {
            key = key.or(options.api_key.clone().filter(|_| provider.key_command.is_none()));
            provider.api = options.api.or(provider.api);
        }
        if key_variable.is_none() && key.is_some() && key == variable(keys::FOR_BASE_URL) {
            key_variable = Some(keys::FOR_BASE_URL.into());
        }
        let command = provider.key_command.clone().filter(|_| key.is_none());
        let uses_store = key.is_none() && command.is_none();
        let key_name = provider.key_name().map(String::from);
        if uses_store {
            key = self.keys.of(&provider)?;
            if let (None, Some(variable)) = (&key, &provider.key_env) {
                return Err(usage(format!(
                    "`{name}/{id}` needs a key: set {variable}, or run `mortise secret set {variable}`"
                )));
            }
        }

        let mut facts = self.providers.facts(name, &provider, id);
        if subject.is_none_or(|subject| subject == (name, id)) {
            facts.context_window = options.context_window.or(facts.context_window);
        }
        provider.models = [(id.into(), facts)].into();
        let cannot_use = |error| usage(format!("cannot use `{name}/{id}`: {error:#}"));
        complete_address(&mut provider).map_err(cannot_use)?;
        let mut model = RemoteModel::new(name, provider, id, key.as_deref(), self.deadlines)
            .map_err(cannot_use)?;
        model.set_key_source(match (key_variable, command) {
            (Some(name), _) => KeySource::Variable(name),
            (_, Some(command)) => {
                KeySource::Command(KeyCommand::new(&command, self.directory.clone()))
            }
            _ if uses_store => {
                let keys = self.keys.clone();
                KeySource::Store(Box::new(move || keys.stored(key_name.as_deref()).ok()?))
            }
            _ => KeySource::Given,
        });
        Ok(Arc::new(Fitted::new(model)))
    }
}

/// Adds to a fault of a model that the user did not name where it came from.
pub(crate) fn of_session(UsageError(fault): UsageError) -> UsageError {
    UsageError(format!("{fault}. That model is this session's; --model chooses another"))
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
