//! The view of a request that all four protocols are written from.

use std::borrow::Cow;

use mortise_core::{
    AssistantMessage, Content, Message, Request, ThinkingLevel, ToolCall, ToolChoice, ToolResult,
};
use serde_json::Value;

use crate::RemoteModel;
use crate::provider::ThinkingStyle;
use crate::wire::is_blank;

/// Several APIs refuse blank text.
const NO_OUTPUT: &str = "(no output)";
const NO_IMAGE: &str = "(An image is left out here: this model cannot see images.)";
const RESULT_IMAGES: &str = "The images from the tool results above:";

pub(crate) struct Outgoing<'a> {
    pub(crate) model: &'a RemoteModel,
    pub(crate) request: Request<'a>,
}

pub(crate) enum Step<'a> {
    /// Never empty. Messages in a row are joined, since some servers demand that roles alternate.
    User(Vec<Piece<'a>>),
    Round(Round<'a>),
}

/// A point in the history, by how much comes before it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    messages: usize,
    calls: usize,
}

/// A reply that says or calls something, and the results of its calls.
pub(crate) struct Round<'a> {
    pub(crate) place: Place,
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
    pub(crate) fn new(model: &'a RemoteModel, mut request: Request<'a>) -> Self {
        if let (Some(false), ToolChoice::Tool(name)) =
            (model.provider.named_tool_choice, request.tool_choice)
            && let Some(tool) = request.tools.iter().find(|tool| tool.name == *name)
        {
            (request.tools, request.tool_choice) =
                (std::slice::from_ref(tool), &ToolChoice::Required);
        }
        Self { model, request }
    }

    pub(crate) fn steps(&self, from: Place) -> Vec<Step<'a>> {
        let (mut steps, mut calls) = (Vec::new(), from.calls);
        for (at, message) in self.request.messages.iter().enumerate().skip(from.messages) {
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
                    let round = self.round(reply, Place { messages: at, calls });
                    calls += round.calls.len();
                    if !round.calls.is_empty() || !is_blank(&reply.text()) {
                        steps.push(Step::Round(round));
                    }
                }
                Message::ToolResult(_) => {}
            }
        }
        steps
    }

    fn round(&self, reply: &'a AssistantMessage, place: Place) -> Round<'a> {
        let RemoteModel { info, api, .. } = self.model;
        let is_own =
            reply.model == info.id && reply.provider == info.provider && reply.api == api.name();
        let results =
            self.request.messages[place.messages + 1..].iter().map_while(|message| match message {
                Message::ToolResult(message) => Some(&message.result),
                _ => None,
            });
        let calls =
            reply.tool_calls().zip(results).zip(place.calls..).map(|((call, result), number)| {
                // Another model's ids may be too long or repeat. Every API takes nine alphanumerics.
                let id = if is_own { Cow::from(&call.id) } else { format!("c{number:08}").into() };
                self.exchange(id, call, result)
            });
        let is_intact = is_own && reply.prefix == self.request.prefix;
        Round { place, reply, calls: calls.collect(), is_own, is_intact }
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
