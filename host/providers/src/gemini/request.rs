//! The request body.

use std::borrow::Cow;

use mortise_core::{Block, Signature, ThinkingLevel, ToolChoice};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::body::List;
use crate::outgoing::{Exchange, Outgoing, Piece, Round, Step};
use crate::provider::ThinkingStyle;
use crate::wire;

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
        id: Option<&'a str>,
        name: &'a str,
        args: &'a Map<String, Value>,
    },
    FunctionResponse {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<&'a str>,
        name: &'a str,
        response: Response<'a>,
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

pub(super) fn history(_: &Outgoing<'_>, steps: Vec<Step<'_>>, list: List<'_>) {
    let mut contents = Vec::new();
    for step in steps {
        match step {
            Step::User(pieces) => contents.push(user(pieces.into_iter().map(Data::from))),
            Step::Round(round) => {
                contents.push(Content { role: "model", parts: reply(&round) });
                // The responses must be as many as the calls, with nothing else among them.
                if !round.calls.is_empty() {
                    contents.push(user(round.calls.iter().map(|call| response(&round, call))));
                }
                contents
                    .extend(round.images().map(|images| user(images.into_iter().map(Data::from))));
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
            let mut schema = tool.parameters.clone();
            give_items(&mut schema);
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
    if let Some(level) = outgoing.thinking() {
        settings["generationConfig"]["thinkingConfig"] = match outgoing.thinking_style() {
            _ if level == ThinkingLevel::Off => json!({ "thinkingBudget": 0 }),
            Some(ThinkingStyle::Budget) => {
                json!({ "includeThoughts": true, "thinkingBudget": wire::budget(level) })
            }
            _ => {
                let level = level.min(ThinkingLevel::High).name().to_uppercase();
                json!({ "includeThoughts": true, "thinkingLevel": level })
            }
        };
    }
    outgoing.with_extras(settings)
}

/// Gemini refuses an array that does not say what it holds.
fn give_items(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else {
        return schema.as_array_mut().into_iter().flatten().for_each(give_items);
    };
    let is_array = |kind: &Value| {
        kind == "array" || kind.as_array().is_some_and(|kinds| kinds.iter().any(|it| it == "array"))
    };
    if schema.get("type").is_some_and(is_array) {
        schema.entry("items").or_insert(json!({}));
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("const" | "default" | "enum" | "examples", _) => {}
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(give_items);
            }
            (_, value) => give_items(value),
        }
    }
}

fn user<'a>(data: impl Iterator<Item = Data<'a>>) -> Content<'a> {
    let parts = data.map(|data| Part { data, thought: false, thought_signature: None });
    Content { role: "user", parts: parts.collect() }
}

fn reply<'a>(round: &Round<'a>) -> Vec<Part<'a>> {
    let mut is_first_call = true;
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
            let id = field(&call.signature, "id").filter(|_| round.is_own);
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

fn response<'a>(round: &Round<'a>, exchange: &Exchange<'a>) -> Data<'a> {
    let Exchange { call, output, is_error, .. } = exchange;
    let response = if *is_error { Response::Error } else { Response::Output }(output.clone());
    let id = field(&call.signature, "id").filter(|_| round.is_own);
    Data::FunctionResponse { id, name: &call.name, response }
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
