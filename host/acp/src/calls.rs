//! Tool calls, as an editor shows them.

use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1::{
    self as acp, ContentBlock, Diff, ImageContent, SessionUpdate, ToolCallContent, ToolCallId,
    ToolCallLocation, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind,
};
use mortise::wording::subject;
use mortise::{Content, ToolCall, ToolResult, random};
use mortise_tui::text::{gist, harmless};
use serde_json::json;

use crate::diff::hunks;

const TITLE_CHARACTERS: usize = 200;
/// An editor is sent all of a call's live output each time, so that is only its end.
const TAIL_BYTES: usize = 4 << 10;

pub struct Calls {
    workspace: PathBuf,
    running: Vec<Running>,
}

struct Running {
    /// Mortise's own.
    call_id: String,
    id: ToolCallId,
    title: String,
    tail: String,
}

impl Calls {
    pub fn new(workspace: PathBuf) -> Self {
        Self { workspace, running: Vec::new() }
    }

    pub fn start(&mut self, call: &ToolCall) -> SessionUpdate {
        let id = new_id();
        let title = title(call);
        let shown = acp::ToolCall::new(id.clone(), &title)
            .name(call.name.clone())
            .kind(kind(&call.name))
            .status(ToolCallStatus::InProgress)
            .locations(self.locations(call, None))
            .raw_input(json!(call.arguments));
        self.running.push(Running { call_id: call.id.clone(), id, title, tail: String::new() });
        SessionUpdate::ToolCall(shown)
    }

    /// The id under which the editor knows a call that is running.
    pub fn id_of(&self, call_id: &str) -> Option<ToolCallId> {
        self.running.iter().find(|it| it.call_id == call_id).map(|it| it.id.clone())
    }

    pub fn add_output(&mut self, call_id: &str, text: &str) {
        if let Some(Running { tail, .. }) = self.running.iter_mut().find(|it| it.call_id == call_id)
        {
            tail.push_str(text);
            tail.drain(..tail.ceil_char_boundary(tail.len().saturating_sub(TAIL_BYTES)));
        }
    }

    /// How a call stands, if it is running. This also takes the place of a question about it.
    pub fn progress(&self, id: &ToolCallId) -> Option<SessionUpdate> {
        let Running { title, tail, .. } = self.running.iter().find(|it| it.id == *id)?;
        let output = (!tail.is_empty()).then(|| fenced("", tail).into());
        let fields = ToolCallUpdateFields::new()
            .status(ToolCallStatus::InProgress)
            .title(title.clone())
            .content(Vec::from_iter(output));
        Some(update(id.clone(), fields))
    }

    /// `None` if the editor was not told of its start.
    pub fn end(&mut self, call: &ToolCall, result: &ToolResult) -> Option<SessionUpdate> {
        let place = self.running.iter().position(|it| it.call_id == call.id)?;
        let Running { id, title, .. } = self.running.remove(place);
        let fields = ToolCallUpdateFields::new()
            .status(if result.is_error {
                ToolCallStatus::Failed
            } else {
                ToolCallStatus::Completed
            })
            .title(title)
            .locations(self.locations(call, Some(result)))
            .content(self.content(call, result))
            .raw_output(json!({ "receipt": result.receipt }));
        Some(update(id, fields))
    }

    fn content(&self, call: &ToolCall, result: &ToolResult) -> Vec<ToolCallContent> {
        let diff = result.details["diff"].as_str().filter(|diff| !diff.is_empty());
        if let Some((path, hunks)) = self.path(call).zip(diff.and_then(hunks)) {
            let diffs = hunks.into_iter().map(|hunk| {
                Diff::new(&path, hunk.new).old_text((!hunk.is_from_nothing).then_some(hunk.old))
            });
            return diffs.map(ToolCallContent::from).collect();
        }
        let parts = result.content.iter().map(|part| match part {
            Content::Text { text } => fenced("", text).into(),
            image => block(image).into(),
        });
        parts.chain(diff.map(|diff| fenced("diff", diff).into())).collect()
    }

    fn locations(&self, call: &ToolCall, result: Option<&ToolResult>) -> Vec<ToolCallLocation> {
        let changed = result.and_then(|result| result.details["firstChangedLine"].as_u64());
        let line = changed.or_else(|| call.arguments.get("offset")?.as_u64());
        let line = line.and_then(|line| u32::try_from(line).ok());
        Vec::from_iter(self.path(call).map(|path| ToolCallLocation::new(path).line(line)))
    }

    /// The file that a call names, unless it is in the tools' `/tmp`, which is not the editor's.
    fn path(&self, call: &ToolCall) -> Option<PathBuf> {
        let name = call.arguments.get("path")?.as_str()?;
        let path = match name.strip_prefix("~/") {
            Some(rest) => std::env::home_dir()?.join(rest),
            None => self.workspace.join(name),
        };
        let is_scratch = Path::new(name).starts_with("/tmp") && !path.starts_with(&self.workspace);
        (!is_scratch).then(|| path.components().collect())
    }
}

/// Models use an id again in a later turn, which an editor would take for the same call.
pub fn new_id() -> ToolCallId {
    format!("call-{:016x}", random()).into()
}

pub fn update(id: ToolCallId, fields: ToolCallUpdateFields) -> SessionUpdate {
    SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id, fields))
}

pub fn block(content: &Content) -> ContentBlock {
    match content {
        Content::Text { text } => text.as_str().into(),
        Content::Image { data, mime_type } => {
            ContentBlock::Image(ImageContent::new(data, mime_type))
        }
    }
}

/// Editors take text for Markdown, so what must stay text goes in a fence that it cannot close.
pub fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", harmless(text).trim_end_matches('\n'))
}

fn title(call: &ToolCall) -> String {
    let title = match subject(call) {
        Some(("command", command)) if kind(&call.name) == ToolKind::Execute => command.to_owned(),
        Some((_, subject)) => format!("{} {subject}", call.name),
        None => call.name.clone(),
    };
    gist(&title, TITLE_CHARACTERS)
}

/// It picks an icon and a layout, and says nothing of what the tool may do.
fn kind(tool: &str) -> ToolKind {
    match tool {
        "read" => ToolKind::Read,
        "edit" | "write" => ToolKind::Edit,
        "find" | "grep" | "ls" | "sql" => ToolKind::Search,
        "bash" => ToolKind::Execute,
        "fetch" => ToolKind::Fetch,
        _ => ToolKind::Other,
    }
}
