//! The lines of a session file. `docs/sessions.md` describes them.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use mortise_core::{
    Content, Mend, Message, StateChange, ThinkingLevel, ToolResult, ToolResultMessage, Usage,
    json_line, random,
};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Briefing;

const VERSION: u64 = 1;

/// Twice the largest prompt. It bounds the memory that a file of anything else can take.
pub(crate) const MAX_LINE_BYTES: usize = 64 << 20;

/// How every session starts.
pub(crate) const OPENING: &[u8] = br#"{"type":"session","version":1,"#;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename = "session", rename_all = "camelCase")]
pub struct Header {
    version: u64,
    pub id: String,
    pub timestamp: String,
    pub cwd: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_session: Option<String>,
    /// Names the scratch space that the session's tools see as `/tmp`.
    pub scratch: String,
}

impl Header {
    pub fn new(workspace: &Path) -> Self {
        let id = format!("{:016x}", random());
        let cwd = workspace.to_string_lossy().into_owned();
        Self {
            version: VERSION,
            scratch: id.clone(),
            id,
            timestamp: now(),
            cwd,
            parent_session: None,
        }
    }

    pub(crate) fn parse(line: &[u8]) -> Result<Self> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let json: Value = serde_json::from_slice(line).unwrap_or_default();
        let (true, Some(version)) = (json["type"] == "session", json["version"].as_u64()) else {
            bail!("it is not a session file")
        };
        ensure!(
            version == VERSION,
            "it has format {version}, from a newer Mortise or another program; this one reads format {VERSION}"
        );
        let header: Self = serde_json::from_value(json)?;
        // Anybody may have written the file, and this becomes part of a path.
        let is_id = (1..=64).contains(&header.scratch.len())
            && header.scratch.bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(is_id, "its header's `scratch` is not an id");
        Ok(header)
    }

    /// Sorts by age.
    pub(crate) fn file_name(&self) -> PathBuf {
        format!("{}_{}.jsonl", self.timestamp.replace([':', '.'], "-"), self.id).into()
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Entry<'a> {
    Message {
        message: &'a Message,
    },
    Compaction(&'a Summary),
    ModelChange(ModelChange),
    ThinkingLevelChange(ThinkingChange),
    Briefing(&'a Briefed),
    Mend(Mended),
    Refusal,
    SessionInfo(Named),
    PluginState(&'a StateChange),
    /// What plugins have used of the model.
    PluginUsage {
        usage: Usage,
    },
    /// Says nothing. A session goes on from its last line, so this makes a move last.
    Rewind,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Briefed {
    /// It goes into the system prompt, and those before it no longer count.
    pub(crate) is_first: bool,
    #[serde(flatten)]
    pub(crate) briefing: Briefing,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Mended {
    pub(crate) left_out: Vec<Mend>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Summary {
    pub(crate) summary: String,
    pub(crate) first_kept_entry_id: String,
    pub(crate) tokens_before: u64,
    /// Kept tool results are shown to the model no longer than this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) result_bytes: Option<usize>,
    /// The results since the latest reply have their images all the same.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) keeps_new_images: bool,
    #[serde(default)]
    pub(crate) usage: Usage,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ModelChange {
    pub(crate) provider: String,
    pub(crate) model_id: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ThinkingChange {
    pub(crate) thinking_level: Option<ThinkingLevel>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Named {
    pub(crate) name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    User,
    /// In the user's role, within the run of their prompt.
    FromPlugin,
    Assistant,
    ToolResult,
    Compaction,
    ModelChange,
    ThinkingChange,
    Briefing,
    Mend,
    Refusal,
    Name,
    PluginState,
    /// Keeps its place in the tree, and means nothing to this version.
    Other,
}

impl Entry<'_> {
    pub(crate) fn line(&self, id: &str, parent_id: Option<&str>) -> String {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Line<'a> {
            id: &'a str,
            parent_id: Option<&'a str>,
            timestamp: String,
            #[serde(flatten)]
            entry: &'a Entry<'a>,
        }
        json_line(&Line { id, parent_id, timestamp: now(), entry: self })
    }

    pub(crate) fn outline(&self) -> (Kind, Usage) {
        match self {
            Self::Message { message: Message::Assistant(reply) } => (Kind::Assistant, reply.usage),
            Self::Compaction(summary) => (Kind::Compaction, summary.usage),
            Self::Message { message } if message.is_prompt() => (Kind::User, Usage::default()),
            Self::Message { message: Message::User(_) } => (Kind::FromPlugin, Usage::default()),
            Self::Message { .. } => (Kind::ToolResult, Usage::default()),
            Self::ModelChange(_) => (Kind::ModelChange, Usage::default()),
            Self::ThinkingLevelChange(_) => (Kind::ThinkingChange, Usage::default()),
            Self::Briefing(_) => (Kind::Briefing, Usage::default()),
            Self::Mend(_) => (Kind::Mend, Usage::default()),
            Self::Refusal => (Kind::Refusal, Usage::default()),
            Self::SessionInfo(_) => (Kind::Name, Usage::default()),
            Self::PluginState(_) => (Kind::PluginState, Usage::default()),
            Self::PluginUsage { usage } => (Kind::Other, *usage),
            Self::Rewind => (Kind::Other, Usage::default()),
        }
    }
}

/// As much of a line as the tree needs. Skipping the rest is what makes a long session open fast.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Outline<'a> {
    #[serde(borrow)]
    r#type: Cow<'a, str>,
    pub(crate) id: String,
    pub(crate) parent_id: Option<String>,
    #[serde(borrow)]
    message: Option<MessageOutline<'a>>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct MessageOutline<'a> {
    #[serde(borrow)]
    role: Cow<'a, str>,
    plugin: Option<IgnoredAny>,
    usage: Option<Usage>,
}

impl Outline<'_> {
    pub(crate) fn kind(&self) -> Kind {
        let has_plugin = self.message.as_ref().is_some_and(|message| message.plugin.is_some());
        match (&*self.r#type, self.message.as_ref().map(|message| &*message.role)) {
            ("message", Some("user")) if has_plugin => Kind::FromPlugin,
            ("message", Some("user")) => Kind::User,
            ("message", Some("assistant")) => Kind::Assistant,
            ("message", Some("toolResult")) => Kind::ToolResult,
            ("compaction", _) => Kind::Compaction,
            ("model_change", _) => Kind::ModelChange,
            ("thinking_level_change", _) => Kind::ThinkingChange,
            ("briefing", _) => Kind::Briefing,
            ("mend", _) => Kind::Mend,
            ("refusal", _) => Kind::Refusal,
            ("session_info", _) => Kind::Name,
            ("plugin_state", _) => Kind::PluginState,
            _ => Kind::Other,
        }
    }

    pub(crate) fn usage(&self) -> Usage {
        self.usage.or(self.message.as_ref().and_then(|message| message.usage)).unwrap_or_default()
    }
}

impl Kind {
    pub(crate) fn is_message(self) -> bool {
        matches!(self, Self::User | Self::FromPlugin | Self::Assistant | Self::ToolResult)
    }

    /// Reads the message on a line of this kind. Knowing the role saves serde a copy of it.
    pub(crate) fn message(self, line: &str) -> serde_json::Result<Message> {
        Ok(match self {
            Self::User | Self::FromPlugin => Message::User(message(line)?),
            Self::Assistant => Message::Assistant(message(line)?),
            _ => Message::ToolResult(message(line)?),
        })
    }

    /// The same, without the details and receipt of a result, which no model sees.
    pub(crate) fn message_for_model(self, line: &str) -> serde_json::Result<Message> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Shown {
            tool_call_id: String,
            tool_name: String,
            content: Vec<Content>,
            is_error: bool,
            #[serde(default)]
            seen: Vec<mortise_core::Sighting>,
        }
        if self != Self::ToolResult {
            return self.message(line);
        }
        let Shown { tool_call_id, tool_name, content, is_error, seen } = message(line)?;
        let result = ToolResult { content, is_error, seen, ..ToolResult::default() };
        Ok(Message::ToolResult(ToolResultMessage { tool_call_id, tool_name, result }))
    }
}

fn message<T: DeserializeOwned>(line: &str) -> serde_json::Result<T> {
    #[derive(Deserialize)]
    struct Line<T> {
        message: T,
    }
    serde_json::from_str(line).map(|Line { message }| message)
}

fn now() -> String {
    format!("{:.3}", Timestamp::now())
}
