//! The view of a history that all four protocols are written from.

use std::borrow::Cow;
use std::collections::HashMap;

use mortise_core::{AssistantMessage, Content, Message, ToolCall, ToolResult};

use crate::outgoing::Outgoing;
use crate::wire::is_blank;

/// Several APIs refuse blank text.
const NO_OUTPUT: &str = "(no output)";
const NO_IMAGE: &str = "(An image is left out here: this model cannot see images.)";
const RESULT_IMAGES: &str = "The images from the tool results above:";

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

/// For each id that the model has given a call, the number of the first call that had it.
#[derive(Default)]
pub(crate) struct CallIds(HashMap<String, usize>);

impl CallIds {
    /// A model gets its own id back unless an earlier call has it. Another model's may be too long
    /// or illegal here. Every API takes nine alphanumerics.
    fn on_wire<'a>(&mut self, own: Option<&'a str>, number: usize) -> Cow<'a, str> {
        // A model can imitate the made-up ids that it has seen.
        let looks_made_up = |id: &str| {
            id.len() == 9 && id.starts_with('c') && id[1..].bytes().all(|it| it.is_ascii_digit())
        };
        match own {
            Some(id)
                if !looks_made_up(id) && *self.0.entry(id.into()).or_insert(number) == number =>
            {
                id.into()
            }
            _ => format!("c{number:08}").into(),
        }
    }
}

impl<'a> Outgoing<'a> {
    /// `ids` has seen the calls before `from`.
    pub(crate) fn steps(&'a self, from: Place, ids: &mut CallIds) -> Vec<Step<'a>> {
        fn say<'a>(steps: &mut Vec<Step<'a>>, pieces: Vec<Piece<'a>>) {
            match steps.last_mut() {
                Some(Step::User(earlier)) => earlier.extend(pieces),
                _ if pieces.is_empty() => {}
                _ => steps.push(Step::User(pieces)),
            }
        }
        let messages = self.request.messages;
        let mut steps = Vec::new();
        let mut calls = from.calls;
        for (at, message) in messages.iter().enumerate().skip(from.messages) {
            match message {
                Message::User(user) => say(&mut steps, self.pieces(&user.content)),
                Message::Assistant(reply) => {
                    let round = self.round(reply, Place { messages: at, calls }, ids);
                    calls += round.calls.len();
                    if !round.calls.is_empty() || !is_blank(&reply.text()) {
                        steps.push(Step::Round(round));
                    }
                }
                Message::ToolResult(_) => {}
            }
            let instruction = match messages.get(at + 1) {
                Some(Message::Assistant(next)) => next.instruction.as_deref(),
                Some(_) => None,
                None => self.instruction.as_deref(),
            };
            say(&mut steps, instruction.map(Piece::Text).into_iter().collect());
        }
        steps
    }

    fn round(&self, reply: &'a AssistantMessage, place: Place, ids: &mut CallIds) -> Round<'a> {
        let is_own = self.model.made(reply);
        let results =
            self.request.messages[place.messages + 1..].iter().map_while(|message| match message {
                Message::ToolResult(message) => Some(&message.result),
                _ => None,
            });
        let calls =
            reply.tool_calls().zip(results).zip(place.calls..).map(|((call, result), number)| {
                self.exchange(ids.on_wire(is_own.then_some(call.id.as_str()), number), call, result)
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
}

impl<'a> Round<'a> {
    /// For results that can only be text: what to send after them as the user's, if anything.
    pub(crate) fn take_images(
        &mut self,
        is_text_only: impl Fn(&Exchange<'_>) -> bool,
    ) -> Option<Vec<Piece<'a>>> {
        let calls = self.calls.iter_mut().filter(|call| is_text_only(call));
        let mut images = calls.flat_map(|call| std::mem::take(&mut call.images)).peekable();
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
