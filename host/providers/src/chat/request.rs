//! The request body. It uses only what every compatible server accepts, and borrows the history.

use std::borrow::Cow;

use mortise_core::{Content, Message, Request, ToolCall};
use serde::Serialize;
use serde_json::Value;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    stream_options: StreamOptions,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Function<Tool<'a>>>,
    messages: Vec<Turn<'a>>,
}

#[derive(Serialize)]
struct StreamOptions {
    include_usage: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Function<T> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    function: T,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
}

#[derive(Serialize)]
struct Call<'a> {
    name: &'a str,
    arguments: String,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Turn<'a> {
    System {
        content: &'a str,
    },
    User {
        content: UserContent<'a>,
    },
    Assistant {
        content: Option<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Function<Call<'a>>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: Cow<'a, str>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum UserContent<'a> {
    Text(&'a str),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: ImageUrl },
}

#[derive(Serialize)]
struct ImageUrl {
    url: String,
}

pub(super) fn body(model: &str, request: Request<'_>) -> Vec<u8> {
    let tools = request.tools.iter().map(|tool| Function {
        id: None,
        function: Tool {
            name: &tool.name,
            description: &tool.description,
            parameters: &tool.parameters,
        },
    });
    let stream_options = StreamOptions { include_usage: true };
    let body = Body {
        model,
        stream: true,
        stream_options,
        tools: tools.collect(),
        messages: turns(request),
    };
    serde_json::to_vec(&body).expect("the body has only string keys")
}

fn turns(request: Request<'_>) -> Vec<Turn<'_>> {
    let mut turns = vec![Turn::System { content: request.system }];
    // Tool results are text only, so their images follow the batch as the user's.
    let mut images = Vec::new();
    for (index, message) in request.messages.iter().enumerate() {
        match message {
            Message::User(user) => turns.push(Turn::User {
                content: match &user.content[..] {
                    [Content::Text { text }] => UserContent::Text(text),
                    blocks => UserContent::Parts(blocks.iter().map(part).collect()),
                },
            }),
            Message::Assistant(reply) => {
                let content = Some(reply.text()).filter(|text| !text.trim().is_empty());
                let tool_calls: Vec<_> = reply.tool_calls().map(call).collect();
                if content.is_some() || !tool_calls.is_empty() {
                    turns.push(Turn::Assistant { content, tool_calls });
                }
            }
            Message::ToolResult(message) => {
                let blocks = &message.result.content;
                images.extend(
                    blocks.iter().filter(|block| matches!(block, Content::Image { .. })).map(part),
                );
                turns.push(Turn::Tool {
                    tool_call_id: &message.tool_call_id,
                    content: result_text(blocks, message.result.is_error),
                });
                if !images.is_empty()
                    && !matches!(request.messages.get(index + 1), Some(Message::ToolResult(_)))
                {
                    images
                        .insert(0, Part::Text { text: "The images from the tool results above:" });
                    turns.push(Turn::User {
                        content: UserContent::Parts(std::mem::take(&mut images)),
                    });
                }
            }
        }
    }
    turns
}

fn call(call: &ToolCall) -> Function<Call<'_>> {
    let arguments = serde_json::to_string(&call.arguments).expect("JSON stays JSON");
    Function { id: Some(call.id.clone()), function: Call { name: &call.name, arguments } }
}

fn part(block: &Content) -> Part<'_> {
    match block {
        Content::Text { text } => Part::Text { text },
        Content::Image { data, mime_type } => Part::ImageUrl {
            image_url: ImageUrl { url: format!("data:{mime_type};base64,{data}") },
        },
    }
}

/// This API has no error flag, and some servers refuse blank text.
fn result_text(blocks: &[Content], is_error: bool) -> Cow<'_, str> {
    let text = match blocks {
        [Content::Text { text }] => Cow::from(text),
        _ => Content::join_text(blocks).into(),
    };
    match text {
        _ if is_error => format!("Error: {text}").into(),
        _ if text.trim().is_empty() => "(no output)".into(),
        _ => text,
    }
}
