//! What the page shows of a session.

use mortise::wording::{count, first_words, subject};
use mortise::{
    AssistantMessage, Block, Content, Message, Session, ToolCall, ToolResult, UserMessage,
};
use serde_json::Value;

use super::html::{self, text, verbatim};

/// A second line of defence, behind the escaping.
const POLICY: &str = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";
/// How every page starts, and so how an earlier one is known.
pub(super) const OPENING: &str = r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="generator" content="Mortise">"#;
const STYLE: &str = include_str!("style.css");
const HEADING_CHARACTERS: usize = 100;

/// All of the current branch, including what has been compacted.
pub fn page(session: &Session) -> String {
    let branch = session.messages().filter(|it| it.is_current);
    let messages: Vec<_> = branch.map(|it| it.message).collect();
    let first_prompt =
        || Some(first_words(mortise::wording::typed(messages.first()?), HEADING_CHARACTERS));
    let title = session.name().or_else(first_prompt).filter(|title| !title.is_empty());
    let title = text(title.as_deref().unwrap_or("A session"));
    let facts = text(&facts(session, &messages));
    let parts = messages.iter().enumerate().map(|(place, message)| match message {
        Message::User(message) => prompt(message),
        Message::Assistant(message) => reply(message, &messages[place + 1..]),
        Message::ToolResult(_) => String::new(),
    });
    let body: String = parts.collect();
    format!(
        r#"{OPENING}
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{STYLE}</style>
<header><h1>{title}</h1><p>{facts}</p></header>
<main>
{body}</main>
</html>
"#
    )
}

fn facts(session: &Session, messages: &[Message]) -> String {
    let header = session.header();
    let mut facts =
        vec![format!("{:.16} UTC", header.timestamp.replace('T', " ")), header.cwd.clone()];
    for message in messages {
        if let Message::Assistant(AssistantMessage { provider, model, .. }) = message {
            facts.extend(Some(format!("{provider}/{model}")).filter(|name| !facts.contains(name)));
        }
    }
    let usage = session.usage();
    if usage.prompt() > 0 {
        facts.push(format!("{} tokens in, {} out", count(usage.prompt()), count(usage.output)));
    }
    facts.extend(usage.cost.map(|cost| format!("${:.4}", cost.total)));
    facts.join(" · ")
}

/// What was attached is folded away.
fn prompt(UserMessage { content, .. }: &UserMessage) -> String {
    let parts = content.iter().enumerate().map(|(place, part)| match part {
        Content::Text { text: typed } if place == 0 => format!("<p>{}</p>", text(typed)),
        Content::Text { text: attached } => {
            let heading =
                first_words(attached.lines().next().unwrap_or_default(), HEADING_CHARACTERS);
            format!(
                "<details><summary>{}</summary>{}</details>",
                text(&heading),
                verbatim(attached)
            )
        }
        Content::Image { data, mime_type } => html::image(mime_type, data),
    });
    format!("<section class=\"prompt\">{}</section>\n", parts.collect::<String>())
}

fn reply(reply: &AssistantMessage, later: &[Message]) -> String {
    let results = later.iter().map_while(|message| match message {
        Message::ToolResult(result) => Some(result),
        _ => None,
    });
    let parts = reply.content.iter().map(|block| match block {
        Block::Text { text, .. } => format!("<div class=\"prose\">{}</div>", html::markdown(text)),
        Block::Thinking { thinking, .. } if thinking.trim().is_empty() => String::new(),
        Block::Thinking { thinking, .. } => format!(
            "<details class=\"thinking\"><summary>Thinking</summary><p>{}</p></details>",
            text(thinking.trim())
        ),
        Block::ToolCall(made) => {
            call(made, results.clone().find(|it| it.tool_call_id == made.id).map(|it| &it.result))
        }
    });
    format!("<section class=\"reply\">{}</section>\n", parts.collect::<String>())
}

/// A call is folded away, unless it has a diff to show.
fn call(call: &ToolCall, result: Option<&ToolResult>) -> String {
    let name = text(&call.name);
    let subject = subject(call).map(|(_, it)| text(&first_words(it, HEADING_CHARACTERS)));
    let subject = subject.unwrap_or_default();
    let outcome = match result {
        None => "<em>no result</em>",
        Some(result) if result.is_error => "<em>failed</em>",
        Some(_) => "",
    };
    let arguments = call.arguments.iter().map(|(name, value)| {
        let value = match value {
            Value::String(text) => text.clone(),
            value => format!("{value:#}"),
        };
        format!("<dt>{}</dt><dd>{}</dd>", text(name), verbatim(&value))
    });
    let arguments = format!("<dl>{}</dl>", arguments.collect::<String>());
    let content = result.iter().flat_map(|result| &result.content).map(|part| match part {
        Content::Text { text } => verbatim(text),
        Content::Image { data, mime_type } => html::image(mime_type, data),
    });
    let mut body = arguments + &content.collect::<String>();
    let diff = result.and_then(|result| result.details["diff"].as_str());
    if let Some(diff) = diff {
        let rest = format!("<details><summary>Arguments and result</summary>{body}</details>");
        body = html::diff(diff) + &rest;
    }
    let open = if diff.is_some() { " open" } else { "" };
    format!(
        "<details class=\"call\"{open}><summary><b>{name}</b> {subject} {outcome}</summary>{body}</details>"
    )
}
