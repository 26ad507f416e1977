//! The request body.

use std::borrow::Cow;

use mortise_core::{Block, ThinkingLevel, ToolChoice};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::body::{List, OPEN_TURNS};
use crate::history::{Piece, Round, Step};
use crate::optional::Optional;
use crate::outgoing::Outgoing;
use crate::provider::ThinkingStyle;
use crate::{ForcedTools, schema, wire};

/// The API has no default. This holds a large file, and is within current models' limits.
const MAX_TOKENS: u32 = 32_000;
/// For a server that has refused more.
const MODEST_TOKENS: u32 = 8192;
/// What is left for the answer if the thinking budget would take up the whole limit.
const ANSWER_TOKENS: u32 = 4096;

#[derive(Serialize)]
struct Body<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    system: [Marked<'a>; 1],
    messages: [(); 0],
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: Cow<'a, Value>,
    /// Without it, a long call is held back until it is whole.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    eager_input_streaming: bool,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: &'static str,
    content: Vec<Marked<'a>>,
}

#[derive(Serialize)]
struct Marked<'a> {
    #[serde(flatten)]
    part: Part<'a>,
    /// Asks that everything up to here be cached.
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Ephemeral>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct Ephemeral {}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text { text: Cow<'a, str> },
    Image { source: Source<'a> },
    Thinking { thinking: &'a str, signature: &'a str },
    RedactedThinking { data: &'a Value },
    ToolUse { id: Cow<'a, str>, name: &'a str, input: &'a Map<String, Value> },
    ToolResult { tool_use_id: Cow<'a, str>, content: Vec<Part<'a>>, is_error: bool },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub(super) fn head(outgoing: &Outgoing<'_>) -> Vec<u8> {
    let eager_input_streaming =
        outgoing.model.provider.eager_input == Some(true) && outgoing.allows(Optional::EagerInput);
    let tools = outgoing.request.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: schema::for_tool(&tool.parameters),
        eager_input_streaming,
    });
    let part = Piece::Text(outgoing.request.system).into();
    let system = [Marked { part, cache_control: mark(outgoing) }];
    wire::head(settings(outgoing), Body { tools: tools.collect(), system, messages: [] })
}

pub(super) fn history<'a>(outgoing: &Outgoing<'a>, steps: Vec<Step<'a>>, list: List<'_>) {
    let mut turns = turns(steps);
    // The cache is searched only so far back from a mark, so the last request's end has one too.
    for turn in turns.iter_mut().rev().filter(|turn| turn.role == "user").take(OPEN_TURNS) {
        if let Some(last) = turn.content.last_mut() {
            last.cache_control = mark(outgoing).filter(|_| list.is_last);
        }
    }
    list.add(turns);
}

fn mark(outgoing: &Outgoing<'_>) -> Option<Ephemeral> {
    (outgoing.cache_marks() != Some(false)).then_some(Ephemeral {})
}

fn settings(outgoing: &Outgoing<'_>) -> Value {
    let Outgoing { model, request, .. } = outgoing;
    let usual = if outgoing.allows(Optional::OutputLimit) { MAX_TOKENS } else { MODEST_TOKENS };
    let limit = outgoing.max_output().unwrap_or(usual);
    let mut settings = json!({ "model": model.info.id, "stream": true, "max_tokens": limit });
    match request.tool_choice {
        _ if request.tools.is_empty() => {}
        ToolChoice::Auto => {}
        ToolChoice::None => settings["tool_choice"] = json!({ "type": "none" }),
        ToolChoice::Required => settings["tool_choice"] = json!({ "type": "any" }),
        ToolChoice::Tool(name) => settings["tool_choice"] = json!({ "type": "tool", "name": name }),
    }
    if let Some(schema) = outgoing.answer_schema().filter(|it| schema::is_constrainable(it)) {
        settings["output_config"]["format"] = json!({ "type": "json_schema", "schema": schema });
    }
    let is_adaptive = outgoing.thinking_style() == Some(ThinkingStyle::Effort);
    // A budget for thinking cannot go with a forced call.
    let may_think = !request.tool_choice.is_forced()
        || (is_adaptive && model.settings.forced_tools == Some(ForcedTools::Always));
    let thinks_unasked = is_adaptive && model.settings.thinks_by_default == Some(true);
    let mut thinking = match outgoing.thinking() {
        Some(ThinkingLevel::Off) => Some(json!({ "type": "disabled" })),
        _ if !may_think => None,
        None => {
            (thinks_unasked && outgoing.wants_summaries()).then(|| json!({ "type": "adaptive" }))
        }
        Some(level) if is_adaptive => {
            settings["output_config"]["effort"] = level.max(ThinkingLevel::Low).name().into();
            Some(json!({ "type": "adaptive" }))
        }
        Some(level) => {
            let budget = wire::budget(level);
            settings["max_tokens"] = limit.max(budget + ANSWER_TOKENS).into();
            Some(json!({ "type": "enabled", "budget_tokens": budget }))
        }
    };
    let thinks = thinking.as_ref().is_some_and(|thinking| thinking["type"] != "disabled");
    // Current models put what they say between calls into their thinking, and omit it unasked.
    if let Some(thinking) = thinking.as_mut().filter(|_| outgoing.wants_summaries()) {
        thinking["display"] = "summarized".into();
    }
    if let Some(thinking) = thinking {
        settings["thinking"] = thinking;
    }
    let mut settings = outgoing.with_extras(settings);
    if let (Some(fields), true) = (settings.as_object_mut(), thinks) {
        fields.shift_remove("temperature");
    }
    settings
}

fn turns<'a>(steps: Vec<Step<'a>>) -> Vec<Turn<'a>> {
    let mut turns: Vec<Turn<'a>> = Vec::new();
    let mut add = |role, parts: Vec<Part<'a>>| {
        let parts = parts.into_iter().map(|part| Marked { part, cache_control: None });
        match turns.last_mut() {
            _ if parts.len() == 0 => {}
            Some(last) if last.role == role => last.content.extend(parts),
            _ => turns.push(Turn { role, content: parts.collect() }),
        }
    };
    for step in steps {
        match step {
            Step::User(pieces) => add("user", pieces.into_iter().map(Part::from).collect()),
            Step::Round(mut round) => {
                add("assistant", reply(&round));
                let images = round.take_images(|exchange| exchange.is_error);
                let results = round.calls.into_iter().map(|exchange| {
                    let images = exchange.images.into_iter().map(Part::from);
                    let content = [Part::Text { text: exchange.output }].into_iter().chain(images);
                    Part::ToolResult {
                        tool_use_id: exchange.id,
                        content: content.collect(),
                        is_error: exchange.is_error,
                    }
                });
                add("user", results.chain(images.into_iter().flatten().map(Part::from)).collect());
            }
        }
    }
    turns
}

fn reply<'a>(round: &Round<'a>) -> Vec<Part<'a>> {
    let mut calls = round.calls.iter();
    let parts = round.reply.content.iter().filter_map(|block| match block {
        Block::Text { text, .. } => (!wire::is_blank(text)).then(|| Piece::Text(text).into()),
        Block::Thinking { thinking, signature } => {
            Some(match signature.as_ref().filter(|_| round.is_intact)? {
                Value::String(signature) => Part::Thinking { thinking, signature },
                other => Part::RedactedThinking { data: other.get("redacted")? },
            })
        }
        Block::ToolCall(call) => {
            let id = calls.next()?.id.clone();
            Some(Part::ToolUse { id, name: &call.name, input: &call.arguments })
        }
    });
    parts.collect()
}

impl<'a> From<Piece<'a>> for Part<'a> {
    fn from(piece: Piece<'a>) -> Self {
        match piece {
            Piece::Text(text) => Self::Text { text: text.into() },
            Piece::Image { mime_type: media_type, data } => {
                Self::Image { source: Source { media_type, data } }
            }
        }
    }
}
