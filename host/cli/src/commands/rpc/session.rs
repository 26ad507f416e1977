//! The commands that read the session, which they can also do during a run.

use std::path::PathBuf;

use anyhow::{Context, Result};
use mortise::{History, Message, Session, State, Usage, message_json};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use crate::export;

pub enum Query {
    Messages,
    LastAssistantText,
    ForkMessages,
    Stats,
    Entries { since: Option<String> },
    Tree,
    Export(Option<PathBuf>),
}

impl Query {
    pub fn answer(&self, session: &Session, state: &State) -> Result<Box<RawValue>> {
        let data = match self {
            Self::Messages => {
                let timed = session.context().iter().zip(session.context_times());
                let messages = timed.map(|(message, time)| message_json(message, time));
                json!({ "messages": messages.collect::<Value>() })
            }
            Self::LastAssistantText => {
                let messages = session.context().iter().rev();
                let replies = messages.filter(|it| matches!(it, Message::Assistant(_)));
                json!({ "text": replies.map(Message::text).find(|text| !text.is_empty()) })
            }
            Self::ForkMessages => {
                let prompts = session.prompts();
                let list = prompts.map(|it| json!({ "entryId": it.id, "text": it.message.text() }));
                json!({ "messages": list.collect::<Value>() })
            }
            Self::Stats => stats(session, state),
            Self::Entries { since } => {
                return with_leaf("entries", &entries(session, since.as_deref())?, session);
            }
            Self::Tree => return with_leaf("tree", &tree(session)?, session),
            Self::Export(path) => json!({ "path": export::save(session, path.as_deref())? }),
        };
        Ok(to_raw_value(&data)?)
    }
}

/// Of every branch, since all of it was paid for.
fn stats(session: &Session, state: &State) -> Value {
    let [mut prompts, mut replies, mut calls, mut results] = [0; 4];
    for entry in session.messages() {
        match entry.message {
            Message::User(_) => prompts += 1,
            Message::Assistant(reply) => {
                replies += 1;
                calls += reply.tool_calls().count();
            }
            Message::ToolResult(_) => results += 1,
        }
    }
    let Usage { input, output, cache_read, cache_write, cost } = state.usage;
    let mut stats = json!({
        "sessionFile": state.session_file, "sessionId": state.session_id,
        "userMessages": prompts, "assistantMessages": replies, "toolCalls": calls,
        "toolResults": results, "totalMessages": prompts + replies + results,
        "tokens": {
            "input": input, "output": output, "cacheRead": cache_read, "cacheWrite": cache_write,
            "total": state.usage.prompt().saturating_add(output),
        },
        "cost": cost.unwrap_or_default().total, "isCostKnown": cost.is_some(),
    });
    if let Some(window) = state.model.context_window {
        let tokens = state.context_tokens;
        let percent = 100.0 * tokens as f64 / window as f64;
        stats["contextUsage"] =
            json!({ "tokens": tokens, "contextWindow": window, "percent": percent });
    }
    stats
}

fn with_leaf(name: &str, items: &str, session: &Session) -> Result<Box<RawValue>> {
    let leaf = json!(session.leaf_id());
    Ok(RawValue::from_string(format!(r#"{{"{name}":[{items}],"leafId":{leaf}}}"#))?)
}

fn entries(session: &Session, since: Option<&str>) -> Result<String> {
    let after = |id| {
        let place =
            session.place_of(id).context("`since` is not the id of an entry of this session");
        place.map(|place| place + 1)
    };
    let entries = session.entries(since.map_or(Ok(0), after)?).map(|entry| Ok(entry?.json));
    Ok(entries.collect::<Result<Vec<_>>>()?.join(","))
}

/// Each entry lies within its parent, so the depth is the session's length: too much for recursion.
fn tree(session: &Session) -> Result<String> {
    let entries = session.entries(0).collect::<Result<Vec<_>, _>>()?;
    // The roots are the children of a place past the end.
    let mut children = vec![Vec::new(); entries.len() + 1];
    for (place, entry) in entries.iter().enumerate() {
        children[entry.parent.unwrap_or(entries.len())].push(place);
    }
    let mut json = String::new();
    let mut open = vec![children[entries.len()].iter()];
    while let Some(siblings) = open.last_mut() {
        if let Some(&place) = siblings.next() {
            let comma = if json.ends_with('}') { "," } else { "" };
            json += &format!(r#"{comma}{{"entry":{},"children":["#, entries[place].json);
            open.push(children[place].iter());
        } else {
            open.pop();
            json += if open.is_empty() { "" } else { "]}" };
        }
    }
    Ok(json)
}
