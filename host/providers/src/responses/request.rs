//! The request body. Each one carries the whole history, reasoning included.

use std::borrow::Cow;

use mortise_core::{Block, Signature, ThinkingLevel, ToolChoice};
use serde::Serialize;
use serde_json::{Value, json};

use crate::wire::{self, Outgoing, Piece, RESULT_IMAGES, Round, Step};

#[derive(Serialize)]
struct Body<'a> {
    instructions: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    input: Vec<Item<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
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
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: Cow<'a, str>,
    },
    #[serde(untagged)]
    Reasoning(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Message<'a> {
    User {
        content: Vec<Part<'a>>,
    },
    Assistant {
        id: Cow<'a, str>,
        status: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a Value>,
        content: [Part<'a>; 1],
    },
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum Part<'a> {
    #[serde(rename = "input_text")]
    Text { text: &'a str },
    #[serde(rename = "input_image")]
    Image { image_url: String, detail: &'static str },
    #[serde(rename = "output_text")]
    Said { text: &'a str, annotations: [(); 0] },
}

pub(super) fn body(outgoing: &Outgoing<'_>) -> Vec<u8> {
    let tools = outgoing.request.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.parameters,
        strict: false,
    });
    let mut input = Vec::new();
    for step in outgoing.steps() {
        match step {
            Step::User(pieces) => input.push(user(pieces)),
            Step::Round(round) => add_round(round, &mut input),
        }
    }
    let instructions = outgoing.request.system;
    wire::body(settings(outgoing), Body { instructions, tools: tools.collect(), input })
}

fn settings(outgoing: &Outgoing<'_>) -> Value {
    let Outgoing { model, request } = outgoing;
    let mut settings = json!({ "model": model.info.id, "stream": true, "store": false });
    // A model that is known not to reason refuses this.
    if !model.settings.thinking_levels.as_ref().is_some_and(Vec::is_empty) {
        settings["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(limit) = outgoing.max_output() {
        settings["max_output_tokens"] = limit.into();
    }
    match request.tool_choice {
        _ if request.tools.is_empty() => {}
        ToolChoice::Auto => {}
        ToolChoice::None => settings["tool_choice"] = "none".into(),
        ToolChoice::Tool(name) if request.tools.len() > 1 => {
            settings["tool_choice"] = json!({ "type": "function", "name": name });
        }
        ToolChoice::Required | ToolChoice::Tool(_) => settings["tool_choice"] = "required".into(),
    }
    if let Some(level) = outgoing.thinking() {
        settings["reasoning"]["effort"] = wire::effort(level).into();
        if level != ThinkingLevel::Off {
            settings["reasoning"]["summary"] = "auto".into();
        }
    }
    outgoing.with_extras(settings)
}

fn user<'a>(pieces: impl IntoIterator<Item = Piece<'a>>) -> Item<'a> {
    let parts = pieces.into_iter().map(|piece| match piece {
        Piece::Text(text) => Part::Text { text },
        Piece::Image { mime_type, data } => {
            Part::Image { image_url: wire::data_url(mime_type, data), detail: "auto" }
        }
    });
    Item::Message(Message::User { content: parts.collect() })
}

fn add_round<'a>(round: Round<'a>, input: &mut Vec<Item<'a>>) {
    // The server ties an item's id to the reasoning before it, so they go together or not at all.
    let is_whole = round.is_intact
        && round.reply.content.iter().all(|block| match block {
            Block::Thinking { signature, .. } => signature.as_ref().is_some_and(is_replayable),
            _ => true,
        });
    let id = |signature: &'a Option<Signature>| signature.as_ref().filter(|_| is_whole)?.get("id");

    let mut calls = round.calls.iter();
    for block in &round.reply.content {
        let item = match block {
            Block::Thinking { signature, .. } => {
                signature.as_ref().filter(|_| is_whole).map(Item::Reasoning)
            }
            Block::Text { text, .. } if wire::is_blank(text) => None,
            Block::Text { text, signature } => Some(Item::Message(Message::Assistant {
                id: (id(signature).and_then(Value::as_str))
                    .map_or_else(|| format!("msg_{}", input.len()).into(), Cow::from),
                status: "completed",
                phase: signature.as_ref().and_then(|signature| signature.get("phase")),
                content: [Part::Said { text, annotations: [] }],
            })),
            Block::ToolCall(call) => calls.next().map(|exchange| Item::FunctionCall {
                id: id(&call.signature),
                call_id: exchange.id.clone(),
                name: &call.name,
                arguments: exchange.arguments(),
            }),
        };
        input.extend(item);
    }
    // Reasoning must lead to something.
    while input.pop_if(|item| matches!(item, Item::Reasoning(_))).is_some() {}

    let mut images = Vec::new();
    for exchange in round.calls {
        let output = exchange.flagged_output();
        input.push(Item::FunctionCallOutput { call_id: exchange.id, output });
        images.extend(exchange.images);
    }
    if !images.is_empty() {
        input.push(user([Piece::Text(RESULT_IMAGES)].into_iter().chain(images)));
    }
}

/// An id alone refers to something that the server was told not to store.
fn is_replayable(reasoning: &Value) -> bool {
    reasoning["encrypted_content"].as_str().is_some_and(|content| !content.is_empty())
        || reasoning["content"].get(0).is_some()
}
