//! The request body.

use std::borrow::Cow;

use mortise_core::{Block, Signature, ThinkingLevel, ToolChoice};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::body::List;
use crate::history::{Exchange, Piece, Round, Step};
use crate::outgoing::Outgoing;
use crate::provider::ThinkingStyle;
use crate::{schema, wire};

/// Google's stand-in for the signature on a call that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
struct Body {
    contents: [(); 0],
}

#[derive(Serialize)]
struct Content<'a> {
    role: &'static str,
    parts: Vec<Part<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(flatten)]
    data: Data<'a>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    thought: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought_signature: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Data<'a> {
    Text(&'a str),
    #[serde(rename = "inlineData")]
    Image {
        mime_type: &'a str,
        data: &'a str,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<Cow<'a, str>>,
        name: &'a str,
        args: &'a Map<String, Value>,
    },
    FunctionResponse {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<Cow<'a, str>>,
        name: &'a str,
        response: Response<'a>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        parts: Vec<Data<'a>>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Response<'a> {
    Output(Cow<'a, str>),
    Error(Cow<'a, str>),
}

pub(super) fn head(outgoing: &Outgoing<'_>) -> Vec<u8> {
    wire::head(settings(outgoing), Body { contents: [] })
}

pub(super) fn history(outgoing: &Outgoing<'_>, steps: Vec<Step<'_>>, list: List<'_>) {
    // The models that think by levels, from Gemini 3 on, take images within a result, and an id on
    // any call.
    let is_recent = outgoing.can_think() == Some(true)
        && outgoing.thinking_style() != Some(ThinkingStyle::Budget);
    let mut contents = Vec::new();
    for step in steps {
        match step {
            Step::User(pieces) => contents.push(user(pieces.into_iter().map(Data::from))),
            Step::Round(mut round) => {
                let images = round.take_images(|_| !is_recent);
                contents.push(Content { role: "model", parts: reply(&round, is_recent) });
                // The responses must be as many as the calls, with nothing else among them.
                if !round.calls.is_empty() {
                    let responses =
                        round.calls.iter().map(|call| response(call, id(&round, call, is_recent)));
                    contents.push(user(responses));
                }
                contents.extend(images.map(|images| user(images.into_iter().map(Data::from))));
            }
        }
    }
    list.add(contents);
}

fn settings(outgoing: &Outgoing<'_>) -> Value {
    let request = outgoing.request;
    let mut settings = json!({ "systemInstruction": { "parts": [{ "text": request.system }] } });
    if !request.tools.is_empty() {
        let tools = request.tools.iter().map(|tool| {
            let schema = schema::for_gemini(&tool.parameters);
            json!({ "name": tool.name, "description": tool.description, "parametersJsonSchema": schema })
        });
        settings["tools"] = json!([{ "functionDeclarations": tools.collect::<Value>() }]);
        settings["toolConfig"]["functionCallingConfig"] = match request.tool_choice {
            ToolChoice::Auto => json!({ "mode": "AUTO" }),
            ToolChoice::None => json!({ "mode": "NONE" }),
            ToolChoice::Required => json!({ "mode": "ANY" }),
            ToolChoice::Tool(name) => json!({ "mode": "ANY", "allowedFunctionNames": [name] }),
        };
    }
    if let Some(limit) = outgoing.max_output() {
        settings["generationConfig"]["maxOutputTokens"] = limit.into();
    }
    if let Some(schema) = outgoing.answer_schema().filter(|schema| schema.is_object()) {
        settings["generationConfig"]["responseMimeType"] = "application/json".into();
        settings["generationConfig"]["responseJsonSchema"] = schema::for_gemini(schema);
    }
    let facts = &outgoing.model.settings;
    let level = outgoing.thinking();
    if outgoing.wants_summaries() && (level.is_some() || facts.thinks_by_default != Some(false)) {
        settings["generationConfig"]["thinkingConfig"]["includeThoughts"] = true.into();
    }
    if let Some(level) = level {
        let config = &mut settings["generationConfig"]["thinkingConfig"];
        if level == ThinkingLevel::Off || outgoing.thinking_style() == Some(ThinkingStyle::Budget) {
            config["thinkingBudget"] = wire::budget(level).into();
        } else {
            // Only some models have a level above `HIGH`.
            let is_known = facts.thinking_levels.is_some();
            let highest = if is_known { ThinkingLevel::Xhigh } else { ThinkingLevel::High };
            config["thinkingLevel"] = level.min(highest).name().to_uppercase().into();
        }
    }
    outgoing.with_extras(settings)
}

fn user<'a>(data: impl Iterator<Item = Data<'a>>) -> Content<'a> {
    let parts = data.map(|data| Part { data, thought: false, thought_signature: None });
    Content { role: "user", parts: parts.collect() }
}

fn reply<'a>(round: &Round<'a>, is_recent: bool) -> Vec<Part<'a>> {
    let mut is_first_call = true;
    let mut calls = round.calls.iter();
    let parts = round.reply.content.iter().filter_map(|block| match block {
        Block::Text { text, signature } | Block::Thinking { thinking: text, signature } => {
            let thought = matches!(block, Block::Thinking { .. });
            let thought_signature = field(signature, "thought").filter(|_| round.is_intact);
            let is_wanted = thought_signature.is_some() || !(thought || wire::is_blank(text));
            is_wanted.then_some(Part { data: Data::Text(text), thought, thought_signature })
        }
        Block::ToolCall(call) => {
            // Only the first call of a reply is signed.
            let stand_in = std::mem::take(&mut is_first_call).then_some(UNSIGNED);
            let id = id(round, calls.next()?, is_recent);
            Some(Part {
                data: Data::FunctionCall { id, name: &call.name, args: &call.arguments },
                thought: false,
                thought_signature: if round.is_intact {
                    field(&call.signature, "thought")
                } else {
                    stand_in
                },
            })
        }
    });
    parts.collect()
}

fn response<'a>(exchange: &Exchange<'a>, id: Option<Cow<'a, str>>) -> Data<'a> {
    let Exchange { call, output, is_error, .. } = exchange;
    let response = if *is_error { Response::Error } else { Response::Output }(output.clone());
    let parts = exchange.images.iter().copied().map(Data::from).collect();
    Data::FunctionResponse { id, name: &call.name, response, parts }
}

/// Older servers refuse an id that they did not give.
fn id<'a>(round: &Round<'a>, exchange: &Exchange<'a>, is_recent: bool) -> Option<Cow<'a, str>> {
    let was_given = field(&exchange.call.signature, "id").is_some();
    let has_id = if round.is_own { was_given } else { is_recent };
    has_id.then(|| exchange.id.clone())
}

fn field<'a>(signature: &'a Option<Signature>, name: &str) -> Option<&'a str> {
    signature.as_ref()?[name].as_str()
}

impl<'a> From<Piece<'a>> for Data<'a> {
    fn from(piece: Piece<'a>) -> Self {
        match piece {
            Piece::Text(text) => Self::Text(text),
            Piece::Image { mime_type, data } => Self::Image { mime_type, data },
        }
    }
}
