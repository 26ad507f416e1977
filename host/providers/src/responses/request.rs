//! The request body. Each one carries the whole history, reasoning included.

use std::borrow::Cow;

use mortise_core::{Block, Signature, ToolChoice};
use serde::Serialize;
use serde_json::{Value, json};

use crate::body::List;
use crate::history::{Piece, Round, Step, only_text};
use crate::outgoing::Outgoing;
use crate::{schema, wire};

#[derive(Serialize)]
struct Body<'a> {
    instructions: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    input: [(); 0],
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Cow<'a, Value>,
    /// Left out, it can default to true, and the model then fills in every optional argument.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message(Message<'a>),
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a Value>,
        call_id: Cow<'a, str>,
        name: &'a str,
        arguments: String,
        /// Without it the call is not the one that the reasoning after it is bound to.
        status: &'static str,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: Content<'a>,
    },
    #[serde(untagged)]
    Reasoning(&'a Value),
}

#[derive(Serialize)]
struct Message<'a> {
    role: &'static str,
    #[serde(flatten)]
    stored: Option<Stored<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    phase: Option<&'a Value>,
    content: Content<'a>,
}

/// Makes a message the very item that the server sent.
#[derive(Serialize)]
struct Stored<'a> {
    id: &'a Value,
    status: &'static str,
}

/// A string where one will do: local servers hand a list to templates that cannot read it.
#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum Part<'a> {
    #[serde(rename = "input_text")]
    Text { text: Cow<'a, str> },
    #[serde(rename = "input_image")]
    Image { image_url: String, detail: &'static str },
    #[serde(rename = "output_text")]
    Said { text: &'a str, annotations: [(); 0] },
}

pub(super) fn head(outgoing: &Outgoing<'_>) -> Vec<u8> {
    let tools = outgoing.request.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        parameters: schema::for_tool(&tool.parameters),
        strict: false,
    });
    let instructions = outgoing.request.system;
    wire::head(settings(outgoing), Body { instructions, tools: tools.collect(), input: [] })
}

pub(super) fn history(outgoing: &Outgoing<'_>, steps: Vec<Step<'_>>, list: List<'_>) {
    // Local servers take only the simplest form of each item.
    let is_hosted = outgoing.can_think() == Some(true);
    let mut input = Vec::new();
    for step in steps {
        match step {
            Step::User(pieces) => input.push(user(&pieces)),
            Step::Round(round) => add_round(round, is_hosted, &mut input),
        }
    }
    list.add(input);
}

fn settings(outgoing: &Outgoing<'_>) -> Value {
    let Outgoing { model, request, .. } = outgoing;
    let mut settings = json!({ "model": model.info.id, "stream": true, "store": false });
    // A model that is known not to reason refuses this.
    if outgoing.can_think() != Some(false) {
        settings["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(key) = outgoing.cache_key(true) {
        settings["prompt_cache_key"] = key.into();
    }
    if let Some(mut format) = outgoing.answer_schema().and_then(schema::openai_format) {
        format["type"] = "json_schema".into();
        settings["text"]["format"] = format;
    }
    if let Some(limit) = outgoing.max_output() {
        settings["max_output_tokens"] = limit.into();
    }
    match request.tool_choice {
        _ if request.tools.is_empty() => {}
        ToolChoice::Auto => {}
        ToolChoice::None => settings["tool_choice"] = "none".into(),
        ToolChoice::Tool(name) => {
            settings["tool_choice"] = json!({ "type": "function", "name": name });
        }
        ToolChoice::Required => settings["tool_choice"] = "required".into(),
    }
    if let Some(level) = outgoing.thinking() {
        settings["reasoning"]["effort"] = wire::effort(level).into();
    }
    if outgoing.wants_summaries() {
        settings["reasoning"]["summary"] = "auto".into();
    }
    outgoing.with_extras(settings)
}

fn user<'a>(pieces: &[Piece<'a>]) -> Item<'a> {
    let parts = pieces.iter().copied().map(Part::from);
    let content = only_text(pieces).map_or_else(|| Content::Parts(parts.collect()), Content::Text);
    Item::Message(Message { role: "user", stored: None, phase: None, content })
}

fn assistant<'a>(text: &'a str, id: Option<&'a Value>, phase: Option<&'a Value>) -> Item<'a> {
    let content = match id {
        Some(_) => Content::Parts(vec![Part::Said { text, annotations: [] }]),
        None => Content::Text(text.into()),
    };
    let stored = id.map(|id| Stored { id, status: "completed" });
    Item::Message(Message { role: "assistant", stored, phase, content })
}

fn add_round<'a>(mut round: Round<'a>, is_hosted: bool, input: &mut Vec<Item<'a>>) {
    // The server ties an item's id to the reasoning before it, so they go together or not at all.
    let mut reasoning = round.reply.content.iter().filter_map(|block| match block {
        Block::Thinking { signature, .. } => Some(signature.as_ref().is_some_and(is_replayable)),
        _ => None,
    });
    let is_whole =
        round.is_intact && reasoning.next().unwrap_or(is_hosted) && reasoning.all(|ok| ok);
    let id = |signature: &'a Option<Signature>| signature.as_ref().filter(|_| is_whole)?.get("id");

    let mut calls = round.calls.iter();
    for block in &round.reply.content {
        let item = match block {
            Block::Thinking { signature, .. } => {
                signature.as_ref().filter(|_| is_whole).map(Item::Reasoning)
            }
            Block::Text { text, .. } if wire::is_blank(text) => None,
            Block::Text { text, signature } => {
                let phase = signature.as_ref().and_then(|signature| signature.get("phase"));
                Some(assistant(text, id(signature), phase))
            }
            Block::ToolCall(call) => calls.next().map(|exchange| Item::FunctionCall {
                id: id(&call.signature),
                call_id: exchange.id.clone(),
                name: &call.name,
                arguments: exchange.arguments(),
                status: "completed",
            }),
        };
        input.extend(item);
    }
    // Reasoning must lead to something.
    while input.pop_if(|item| matches!(item, Item::Reasoning(_))).is_some() {}

    let images = round.take_images(|_| !is_hosted);
    input.extend(round.calls.into_iter().map(|exchange| {
        let text = exchange.flagged_output();
        let output = if exchange.images.is_empty() {
            Content::Text(text)
        } else {
            let images = exchange.images.into_iter().map(Part::from);
            Content::Parts([Part::Text { text }].into_iter().chain(images).collect())
        };
        Item::FunctionCallOutput { call_id: exchange.id, output }
    }));
    input.extend(images.map(|images| user(&images)));
}

/// An id alone refers to something that the server was told not to store.
fn is_replayable(reasoning: &Value) -> bool {
    reasoning["encrypted_content"].as_str().is_some_and(|content| !content.is_empty())
        || reasoning["content"].get(0).is_some()
}

impl<'a> From<Piece<'a>> for Part<'a> {
    fn from(piece: Piece<'a>) -> Self {
        match piece {
            Piece::Text(text) => Self::Text { text: text.into() },
            Piece::Image { mime_type, data } => {
                Self::Image { image_url: wire::data_url(mime_type, data), detail: "auto" }
            }
        }
    }
}
