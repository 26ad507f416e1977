//! What a wire protocol consists of, and the view of a request that all four are written from.

use std::borrow::Cow;

use mortise_core::{
    AssistantMessage, Content, Message, ModelError, Request, ThinkingLevel, ToolCall, ToolResult,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::RemoteModel;
use crate::draft::Draft;
use crate::provider::ThinkingStyle;

/// Several APIs refuse blank text.
const NO_OUTPUT: &str = "(no output)";
const NO_IMAGE: &str = "(An image is left out here: this model cannot see images.)";
const RESULT_IMAGES: &str = "The images from the tool results above:";

pub(crate) struct Protocol {
    /// Beneath the base URL, given the model's id.
    pub(crate) path: fn(&str) -> String,
    pub(crate) key_header: &'static str,
    pub(crate) headers: &'static [(&'static str, &'static str)],
    pub(crate) body: fn(&Outgoing<'_>) -> Vec<u8>,
    pub(crate) reader: fn() -> Box<dyn Reader>,
}

/// Assembles one reply from its events.
pub(crate) trait Reader: Send {
    fn read(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<(), ModelError>;
}

pub(crate) fn parse<T: DeserializeOwned>(data: &str) -> Result<T, ModelError> {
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

pub(crate) struct Outgoing<'a> {
    pub(crate) model: &'a RemoteModel,
    pub(crate) request: Request<'a>,
}

pub(crate) enum Step<'a> {
    /// Never empty. Messages in a row are joined, since some servers demand that roles alternate.
    User(Vec<Piece<'a>>),
    Round(Round<'a>),
}

/// A reply that says or calls something, and the results of its calls.
pub(crate) struct Round<'a> {
    pub(crate) reply: &'a AssistantMessage,
    pub(crate) calls: Vec<Exchange<'a>>,
    /// The model being asked made this reply, so it can read the signatures.
    pub(crate) is_own: bool,
    /// And nothing that came before the reply has changed since.
    pub(crate) is_intact: bool,
}

pub(crate) struct Exchange<'a> {
    pub(crate) id: Cow<'a, str>,
    pub(crate) call: &'a ToolCall,
    /// Never blank.
    pub(crate) output: Cow<'a, str>,
    pub(crate) images: Vec<Piece<'a>>,
    pub(crate) is_error: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Piece<'a> {
    Text(&'a str),
    Image { mime_type: &'a str, data: &'a str },
}

impl<'a> Outgoing<'a> {
    pub(crate) fn steps(&self) -> Vec<Step<'a>> {
        let (messages, mut steps, mut calls_before) = (self.request.messages, Vec::new(), 0);
        for (at, message) in messages.iter().enumerate() {
            match message {
                Message::User(user) => {
                    let pieces = self.pieces(&user.content);
                    match steps.last_mut() {
                        Some(Step::User(earlier)) => earlier.extend(pieces),
                        _ if pieces.is_empty() => {}
                        _ => steps.push(Step::User(pieces)),
                    }
                }
                Message::Assistant(reply) => {
                    let round = self.round(reply, &messages[at + 1..], calls_before);
                    calls_before += round.calls.len();
                    if !round.calls.is_empty() || !is_blank(&reply.text()) {
                        steps.push(Step::Round(round));
                    }
                }
                Message::ToolResult(_) => {}
            }
        }
        steps
    }

    fn round(&self, reply: &'a AssistantMessage, rest: &'a [Message], before: usize) -> Round<'a> {
        let RemoteModel { info, api, .. } = self.model;
        let is_own =
            reply.model == info.id && reply.provider == info.provider && reply.api == api.name();
        let results = rest.iter().map_while(|message| match message {
            Message::ToolResult(message) => Some(&message.result),
            _ => None,
        });
        let calls =
            reply.tool_calls().zip(results).zip(before..).map(|((call, result), number)| {
                // Another model's ids may be too long or repeat. Every API takes nine alphanumerics.
                let id = if is_own { Cow::from(&call.id) } else { format!("c{number:08}").into() };
                self.exchange(id, call, result)
            });
        let is_intact = is_own && reply.prefix == self.request.prefix;
        Round { reply, calls: calls.collect(), is_own, is_intact }
    }

    fn exchange(
        &self,
        id: Cow<'a, str>,
        call: &'a ToolCall,
        result: &'a ToolResult,
    ) -> Exchange<'a> {
        let mut images = self.pieces(&result.content);
        let output = join_text(&images).unwrap_or(NO_OUTPUT.into());
        images.retain(Piece::is_image);
        Exchange { id, call, output, images, is_error: result.is_error }
    }

    fn pieces(&self, content: &'a [Content]) -> Vec<Piece<'a>> {
        let pieces = content.iter().filter_map(|block| match block {
            Content::Text { text } => (!is_blank(text)).then_some(Piece::Text(text)),
            _ if self.model.settings.images == Some(false) => Some(Piece::Text(NO_IMAGE)),
            Content::Image { data, mime_type } => Some(Piece::Image { mime_type, data }),
        });
        pieces.collect()
    }

    pub(crate) fn thinking(&self) -> Option<ThinkingLevel> {
        self.model.settings.nearest(self.request.thinking?)
    }

    pub(crate) fn thinking_style(&self) -> Option<ThinkingStyle> {
        self.model.settings.thinking_style.or(self.model.provider.thinking_style)
    }

    pub(crate) fn max_output(&self) -> Option<u32> {
        self.model.settings.max_output.map(Into::into)
    }

    /// Adds the user's own fields to `settings`, going into the objects that both have.
    pub(crate) fn with_extras(&self, mut settings: Value) -> Value {
        fn merge(into: &mut Value, extra: &Value) {
            match extra.as_object().filter(|_| into.is_object()) {
                Some(fields) => fields.iter().for_each(|(key, value)| merge(&mut into[key], value)),
                None => *into = extra.clone(),
            }
        }
        for (key, value) in &self.model.provider.extra_body {
            merge(&mut settings[key], value);
        }
        settings
    }
}

impl<'a> Round<'a> {
    /// For APIs whose results are text only: what to send after them as the user's, if anything.
    pub(crate) fn images(&self) -> Option<Vec<Piece<'a>>> {
        let mut images = self.calls.iter().flat_map(|call| call.images.iter().copied()).peekable();
        images.peek()?;
        Some([Piece::Text(RESULT_IMAGES)].into_iter().chain(images).collect())
    }
}

impl<'a> Exchange<'a> {
    /// For APIs whose results have no error flag.
    pub(crate) fn flagged_output(&self) -> Cow<'a, str> {
        if self.is_error { format!("Error: {}", self.output).into() } else { self.output.clone() }
    }

    pub(crate) fn arguments(&self) -> String {
        serde_json::to_string(&self.call.arguments).expect("JSON stays JSON")
    }
}

impl Piece<'_> {
    fn is_image(&self) -> bool {
        matches!(self, Self::Image { .. })
    }
}

/// `None` if there is an image among them.
pub(crate) fn only_text<'a>(pieces: &[Piece<'a>]) -> Option<Cow<'a, str>> {
    if pieces.iter().any(Piece::is_image) { None } else { join_text(pieces) }
}

fn join_text<'a>(pieces: &[Piece<'a>]) -> Option<Cow<'a, str>> {
    let texts = pieces.iter().filter_map(|piece| match *piece {
        Piece::Text(text) => Some(Cow::from(text)),
        Piece::Image { .. } => None,
    });
    texts.reduce(|all, next| all + "\n" + next)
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

/// Small settings are a `Value`. Tools and history are large, so `borrowed` holds them in place.
pub(crate) fn body(settings: Value, borrowed: impl Serialize) -> Vec<u8> {
    #[derive(Serialize)]
    struct Body<T> {
        #[serde(flatten)]
        settings: Value,
        #[serde(flatten)]
        borrowed: T,
    }
    serde_json::to_vec(&Body { settings, borrowed }).expect("a body has only string keys")
}
