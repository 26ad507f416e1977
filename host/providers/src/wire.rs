//! What a wire protocol consists of, and the terms that several of them share.

use mortise_core::{ModelError, ThinkingLevel};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::body::List;
use crate::draft::Draft;
use crate::history::Step;
use crate::outgoing::Outgoing;
use crate::{Api, chat, gemini, limits, messages, responses};

pub(crate) struct Protocol {
    /// Beneath the base URL, given the model's id.
    pub(crate) path: fn(&str) -> String,
    pub(crate) key_header: &'static str,
    pub(crate) headers: &'static [(&'static str, &'static str)],
    /// A body with no history. It ends in the list that the history goes into.
    pub(crate) head: fn(&Outgoing<'_>) -> Vec<u8>,
    /// Adds a stretch of the history to that list.
    pub(crate) history: for<'a> fn(&Outgoing<'a>, Vec<Step<'a>>, List<'_>),
    pub(crate) reader: fn() -> Box<dyn Reader>,
}

pub(crate) fn protocol(api: Api) -> &'static Protocol {
    match api {
        Api::Chat => &chat::PROTOCOL,
        Api::Responses => &responses::PROTOCOL,
        Api::Messages => &messages::PROTOCOL,
        Api::Gemini => &gemini::PROTOCOL,
    }
}

/// Assembles one reply from its events.
pub(crate) trait Reader: Send {
    fn read(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<(), ModelError>;
}

pub(crate) fn parse<T: DeserializeOwned>(data: &str) -> Result<T, ModelError> {
    limits::check_values(&[data])?;
    serde_json::from_str(data).map_err(|error| {
        ModelError::transient(format!(
            "the model's server sent an event that cannot be read ({error}): {data:.200}"
        ))
    })
}

/// Servers send an empty string for "nothing here".
pub(crate) fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

pub(crate) fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

pub(crate) fn data_url(mime_type: &str, data: &str) -> String {
    format!("data:{mime_type};base64,{data}")
}

/// OpenAI's name for a level.
pub(crate) fn effort(level: ThinkingLevel) -> &'static str {
    if level == ThinkingLevel::Off { "none" } else { level.name() }
}

/// Tokens to think with. 1,024 is the least that Anthropic takes, and 24,576 the most that every
/// Gemini 2.5 model does.
pub(crate) fn budget(level: ThinkingLevel) -> u32 {
    [0, 1024, 2048, 8192, 16_384, 24_576, 24_576][level as usize]
}

/// Small settings are a `Value`. Tools are large, so `borrowed` holds them in place.
pub(crate) fn head(settings: Value, borrowed: impl Serialize) -> Vec<u8> {
    #[derive(Serialize)]
    struct Body<T> {
        #[serde(flatten)]
        settings: Value,
        #[serde(flatten)]
        borrowed: T,
    }
    serde_json::to_vec(&Body { settings, borrowed }).expect("a body has only string keys")
}
