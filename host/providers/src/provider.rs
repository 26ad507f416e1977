//! A provider, as data. Presets and the user's config have this one shape.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::str::FromStr;

use mortise_core::{Cost, ThinkingLevel, Usage};
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    #[default]
    Chat,
    Responses,
    Messages,
    Gemini,
}

impl Api {
    pub const ALL: [Self; 4] = [Self::Chat, Self::Responses, Self::Messages, Self::Gemini];

    pub fn name(self) -> &'static str {
        ["chat", "responses", "messages", "gemini"][self as usize]
    }
}

impl FromStr for Api {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let api = Self::ALL.into_iter().find(|api| api.name().eq_ignore_ascii_case(text));
        api.ok_or_else(|| format!("the APIs are {}", Self::ALL.map(Self::name).join(", ")))
    }
}

/// `docs/models.md` describes each field.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Provider {
    pub base_url: Option<String>,
    pub api: Option<Api>,
    /// The name of the variable that holds the key.
    pub key_env: Option<String>,
    /// A shell command that prints the key.
    pub key_command: Option<String>,
    /// What its key is stored under, if it has no `key_env`.
    #[serde(skip)]
    pub secret_name: Option<String>,
    /// The variable that its preset has the key in, even if the user's table has put that aside.
    #[serde(skip)]
    pub preset_key_env: Option<String>,
    /// Set for a server that the user runs, whose window is as they started it.
    pub server: Option<Server>,
    pub default_model: Option<String>,
    pub models: BTreeMap<String, ModelSettings>,
    pub(crate) key_header: Option<String>,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) extra_body: Map<String, Value>,
    pub(crate) thinking_style: Option<ThinkingStyle>,
    pub(crate) max_tokens_field: Option<String>,
    pub(crate) resend_reasoning: Option<Resend>,
    pub(crate) stream_usage: Option<bool>,
    pub(crate) reply_after_tools: Option<bool>,
    pub(crate) cache_marks: Option<bool>,
    pub(crate) named_tool_choice: Option<bool>,
    /// Takes `prompt_cache_key`.
    pub cache_key: Option<bool>,
    /// Takes `eager_input_streaming` on a tool.
    pub eager_input: Option<bool>,
    /// Reports what it billed for each reply.
    pub reports_cost: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Server {
    Ollama,
    #[serde(rename = "llama.cpp")]
    LlamaCpp,
    LmStudio,
    Vllm,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    pub context_window: Option<NonZero<u64>>,
    pub price: Option<Price>,
    pub(crate) long_price: Option<Price>,
    pub(crate) max_output: Option<NonZero<u32>>,
    pub(crate) images: Option<bool>,
    pub(crate) thinking_levels: Option<Vec<ThinkingLevel>>,
    pub(crate) thinking_style: Option<ThinkingStyle>,
    /// It thinks when it is given no level.
    pub thinks_by_default: Option<bool>,
    pub forced_tools: Option<ForcedTools>,
    /// The API can hold its answer to a schema, in a request that also offers tools.
    pub structured_output: Option<bool>,
    /// Outranks the provider's.
    pub cache_marks: Option<bool>,
    /// Outranks the provider's.
    pub(crate) resend_reasoning: Option<Resend>,
}

/// When a request may oblige the model to call a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ForcedTools {
    Always,
    WithoutThinking,
    Never,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    cache_read: Option<f64>,
    cache_write: Option<f64>,
    /// The price holds for prompts of more tokens than this.
    #[serde(default)]
    above: u64,
}

/// How a thinking level is put to the server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ThinkingStyle {
    Effort,
    Budget,
    Openrouter,
    Deepseek,
    /// `thinking.type` alone: on or off, with no effort.
    Switch,
    /// `reasoning.enabled` alone.
    Together,
}

/// When a chat server gets its reasoning text back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Resend {
    Never,
    /// On the replies that had some, in the field that it came in.
    #[default]
    Own,
    /// As `reasoning_content` on every reply, even if empty.
    Always,
}

impl Provider {
    /// A server of which nothing is known but its address.
    pub fn at(base_url: &str) -> Self {
        Self { base_url: Some(base_url.into()), ..Self::default() }
    }

    /// What its key is stored under.
    pub fn key_name(&self) -> Option<&str> {
        self.key_env.as_deref().or(self.secret_name.as_deref())
    }

    /// What this table says of the model `id`, or of all its models, over what is `known` of it.
    pub fn describe(&self, id: &str, known: ModelSettings) -> ModelSettings {
        let general = ModelSettings {
            thinking_style: self.thinking_style,
            cache_marks: self.cache_marks,
            resend_reasoning: self.resend_reasoning,
            ..ModelSettings::default()
        };
        self.models.get(id).cloned().unwrap_or_default().over(general).over(known)
    }

    /// Fills in from `preset` what the user left out.
    pub fn over(self, mut preset: Self) -> Self {
        // A provider's key does not follow its name to another address.
        let is_moved = self.base_url.is_some() && self.base_url != preset.base_url;
        let keeps_variable = !is_moved && self.key_command.is_none();
        for (id, model) in self.models {
            let known = preset.models.remove(&id).unwrap_or_default();
            preset.models.insert(id, model.over(known));
        }
        preset.headers.extend(self.headers);
        preset.extra_body.extend(self.extra_body);
        Self {
            base_url: self.base_url.or(preset.base_url),
            api: self.api.or(preset.api),
            key_env: self.key_env.or(preset.key_env.filter(|_| keeps_variable)),
            key_command: self.key_command,
            server: self.server.or(preset.server),
            default_model: self.default_model.or(preset.default_model),
            key_header: self.key_header.or(preset.key_header),
            thinking_style: self.thinking_style.or(preset.thinking_style),
            max_tokens_field: self.max_tokens_field.or(preset.max_tokens_field),
            resend_reasoning: self.resend_reasoning.or(preset.resend_reasoning),
            stream_usage: self.stream_usage.or(preset.stream_usage),
            reply_after_tools: self.reply_after_tools.or(preset.reply_after_tools),
            cache_marks: self.cache_marks.or(preset.cache_marks),
            named_tool_choice: self.named_tool_choice.or(preset.named_tool_choice),
            cache_key: self.cache_key.or(preset.cache_key),
            eager_input: self.eager_input.or(preset.eager_input),
            reports_cost: self.reports_cost.or(preset.reports_cost),
            ..preset
        }
    }
}

impl ModelSettings {
    /// What still holds of a model that its maker serves on `api`, once `provider` serves it.
    pub fn moved(mut self, api: Api, provider: &Provider) -> Self {
        let is_same_api = api == provider.api.unwrap_or_default();
        if !is_same_api
            || provider.server.is_some()
            || (api == Api::Chat && provider.thinking_style.is_some())
        {
            self.thinking_style = None;
            self.resend_reasoning = None;
            self.structured_output = None;
        }
        // The other APIs need no limit, and their gateways differ in how they take one.
        if provider.api != Some(Api::Messages) {
            self.max_output = None;
        }
        if provider.server.is_some() {
            self.context_window = None;
            self.price = None;
            self.long_price = None;
        }
        self
    }

    /// Fills in from `preset` what the user left out.
    fn over(self, preset: Self) -> Self {
        Self {
            context_window: self.context_window.or(preset.context_window),
            long_price: self.long_price.or(preset.long_price.filter(|_| self.price.is_none())),
            price: self.price.or(preset.price),
            max_output: self.max_output.or(preset.max_output),
            images: self.images.or(preset.images),
            thinking_levels: self.thinking_levels.or(preset.thinking_levels),
            thinking_style: self.thinking_style.or(preset.thinking_style),
            thinks_by_default: self.thinks_by_default.or(preset.thinks_by_default),
            forced_tools: self.forced_tools.or(preset.forced_tools),
            structured_output: self.structured_output.or(preset.structured_output),
            cache_marks: self.cache_marks.or(preset.cache_marks),
            resend_reasoning: self.resend_reasoning.or(preset.resend_reasoning),
        }
    }

    /// The model's next level up from `wanted`, or else its highest.
    pub(crate) fn nearest(&self, wanted: ThinkingLevel) -> Option<ThinkingLevel> {
        let Some(levels) = &self.thinking_levels else { return Some(wanted) };
        levels.iter().filter(|&&level| level >= wanted).min().or(levels.iter().max()).copied()
    }

    pub(crate) fn cost(&self, usage: &Usage) -> Option<Cost> {
        let price = self.long_price.filter(|long| usage.prompt() > long.above).or(self.price)?;
        let parts = [
            (usage.input, price.input),
            (usage.output, price.output),
            (usage.cache_read, price.cache_read.unwrap_or(price.input)),
            (usage.cache_write, price.cache_write.unwrap_or(price.input)),
        ];
        let total = parts.iter().map(|&(tokens, rate)| tokens as f64 * rate).sum::<f64>() / 1e6;
        total.is_finite().then_some(Cost { total })
    }
}
