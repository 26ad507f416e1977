//! The request body. By default it uses only what every compatible server accepts.

use std::borrow::Cow;
use std::collections::BTreeMap;

use mortise_core::{Block, ThinkingLevel, ToolChoice};
use serde::Serialize;
use serde_json::{Value, json};

use crate::body::List;
use crate::history::{Piece, Round, Step, only_text};
use crate::outgoing::Outgoing;
use crate::provider::{Resend, ThinkingStyle};
use crate::{schema, wire};

#[derive(Serialize)]
struct Body<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Function<'a, Tool<'a>>>,
    messages: [Turn<'a>; 1],
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Function<'a, T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Cow<'a, str>>,
    function: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<&'a Value>,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: Cow<'a, Value>,
}

#[derive(Serialize)]
struct Call<'a> {
    name: &'a str,
    arguments: String,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Turn<'a> {
    System { content: &'a str },
    User { content: Content<'a> },
    Assistant(Reply<'a>),
    Tool { tool_call_id: Cow<'a, str>, content: Cow<'a, str> },
}

#[derive(Default, Serialize)]
struct Reply<'a> {
    content: Option<Content<'a>>,
    /// Under whichever name this server has for it.
    #[serde(flatten)]
    reasoning: BTreeMap<&'a str, &'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_details: Option<&'a Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Function<'a, Call<'a>>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Value>),
}

pub(super) fn head(outgoing: &Outgoing<'_>) -> Vec<u8> {
    let tools = outgoing.request.tools.iter().map(|tool| Function {
        id: None,
        function: Tool {
            name: &tool.name,
            description: &tool.description,
            parameters: schema::for_tool(&tool.parameters),
        },
        extra_content: None,
    });
    let messages = [Turn::System { content: outgoing.request.system }];
    wire::head(settings(outgoing), Body { tools: tools.collect(), messages })
}

fn settings(outgoing: &Outgoing<'_>) -> Value {
    let Outgoing { model, request, .. } = outgoing;
    let mut settings = json!({ "model": model.info.id, "stream": true });
    if model.provider.stream_usage != Some(false) {
        settings["stream_options"] = json!({ "include_usage": true });
    }
    if outgoing.cache_marks() == Some(true) {
        settings["cache_control"] = json!({ "type": "ephemeral" });
    }
    if let Some(key) = outgoing.cache_key(false) {
        settings["prompt_cache_key"] = key.into();
    }
    if let Some(format) = outgoing.answer_schema().and_then(schema::openai_format) {
        settings["response_format"] = json!({ "type": "json_schema", "json_schema": format });
    }
    if let Some(limit) = outgoing.max_output() {
        settings[model.provider.max_tokens_field.as_deref().unwrap_or("max_tokens")] = limit.into();
    }
    match request.tool_choice {
        _ if request.tools.is_empty() => {}
        ToolChoice::Auto => {}
        ToolChoice::None => settings["tool_choice"] = "none".into(),
        ToolChoice::Tool(name) => {
            settings["tool_choice"] = json!({ "type": "function", "function": { "name": name } });
        }
        ToolChoice::Required => settings["tool_choice"] = "required".into(),
    }
    match (outgoing.thinking(), outgoing.thinking_style()) {
        (None, _) => {}
        (Some(level), Some(ThinkingStyle::Openrouter)) => {
            settings["reasoning"] = json!({ "effort": wire::effort(level) });
        }
        (Some(level), Some(ThinkingStyle::Together)) => {
            settings["reasoning"] = json!({ "enabled": level > ThinkingLevel::Off });
        }
        (Some(ThinkingLevel::Off), Some(ThinkingStyle::Deepseek | ThinkingStyle::Switch)) => {
            settings["thinking"] = json!({ "type": "disabled" });
        }
        (Some(_), Some(ThinkingStyle::Switch)) => {
            settings["thinking"] = json!({ "type": "enabled" });
        }
        (Some(level), style) => {
            if style == Some(ThinkingStyle::Deepseek) {
                settings["thinking"] = json!({ "type": "enabled" });
            }
            settings["reasoning_effort"] = wire::effort(level).into();
        }
    }
    outgoing.with_extras(settings)
}

pub(super) fn history<'a>(outgoing: &Outgoing<'a>, steps: Vec<Step<'a>>, list: List<'_>) {
    let provider = &outgoing.model.provider;
    let mut turns = Vec::new();
    let add_user = |turns: &mut Vec<Turn<'a>>, pieces: &[Piece<'a>]| {
        if provider.reply_after_tools == Some(true)
            && matches!(turns.last(), Some(Turn::Tool { .. }))
        {
            let content = Some(Content::Text("I have the results.".into()));
            turns.push(Turn::Assistant(Reply { content, ..Reply::default() }));
        }
        turns.push(Turn::User { content: user_content(pieces) });
    };
    for step in steps {
        match step {
            Step::User(pieces) => add_user(&mut turns, &pieces),
            Step::Round(mut round) => {
                let resend = outgoing.model.settings.resend_reasoning.or(provider.resend_reasoning);
                turns.push(Turn::Assistant(reply(&round, resend.unwrap_or_default())));
                let images = round.take_images(|_| true);
                for exchange in round.calls {
                    let content = exchange.flagged_output();
                    turns.push(Turn::Tool { tool_call_id: exchange.id, content });
                }
                if let Some(images) = images {
                    add_user(&mut turns, &images);
                }
            }
        }
    }
    list.add(turns);
}

fn reply<'a>(round: &Round<'a>, resend: Resend) -> Reply<'a> {
    let thinking = round.reply.content.iter().find_map(|block| match block {
        Block::Thinking { thinking, signature } if round.is_own => {
            Some((thinking.as_str(), signature.as_ref()?))
        }
        _ => None,
    });
    let (text, signature) = thinking.unwrap_or(("", &Value::Null));
    let details = signature.get("details");
    let field = match resend {
        Resend::Always => Some("reasoning_content"),
        Resend::Own if details.is_none() => signature["field"].as_str(),
        _ => None,
    };
    let calls = round.calls.iter().map(|exchange| Function {
        id: Some(exchange.id.clone()),
        function: Call { name: &exchange.call.name, arguments: exchange.arguments() },
        extra_content: exchange.call.signature.as_ref().filter(|_| round.is_own),
    });
    let said = Some(round.reply.text()).filter(|text| !wire::is_blank(text));
    // Mistral's thinking is a part of the content.
    let content = if signature["inContent"] == true && !wire::is_blank(text) {
        let thinking =
            json!({ "type": "thinking", "thinking": [{ "type": "text", "text": text }] });
        let said = said.map(|text| json!({ "type": "text", "text": text }));
        Some(Content::Parts([thinking].into_iter().chain(said).collect()))
    } else {
        said.map(|text| Content::Text(text.into()))
    };
    Reply {
        content,
        reasoning: field.map(|field| (field, text)).into_iter().collect(),
        reasoning_details: details.filter(|_| round.is_intact && resend != Resend::Never),
        tool_calls: calls.collect(),
    }
}

fn user_content<'a>(pieces: &[Piece<'a>]) -> Content<'a> {
    if let Some(text) = only_text(pieces) {
        return Content::Text(text);
    }
    let parts = pieces.iter().map(|piece| match piece {
        Piece::Text(text) => json!({ "type": "text", "text": text }),
        Piece::Image { mime_type, data } => {
            json!({ "type": "image_url", "image_url": { "url": wire::data_url(mime_type, data) } })
        }
    });
    Content::Parts(parts.collect())
}
