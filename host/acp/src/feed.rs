//! What happens in a session, as the updates that an editor shows.

use std::path::PathBuf;

use agent_client_protocol_schema::v1::{
    ContentBlock, ContentChunk, MessageId, Notice, NoticeSeverity, SessionId, SessionNotification,
    SessionUpdate,
};
use mortise::driver::{Item, Output, Table};
use mortise::{Block, Content, Delta, Event, Message, Session, random};
use mortise_tui::outlet::stdout;
use mortise_tui::text::one_line;

use crate::calls::{self, Calls, fenced};
use crate::wire;

pub struct Feed {
    pub calls: Calls,
    has_notices: bool,
    /// `None` until the editor knows the session.
    session: Option<SessionId>,
    /// What came before that.
    held: Vec<SessionUpdate>,
    /// What the next chunk belongs to.
    message: MessageId,
}

impl Feed {
    pub fn new(workspace: PathBuf, has_notices: bool) -> Self {
        Self {
            calls: Calls::new(workspace),
            has_notices,
            session: None,
            held: Vec::new(),
            message: new_message(),
        }
    }

    /// Updates go out from now on.
    pub fn release(&mut self, session: &SessionId) {
        self.session = Some(session.clone());
        std::mem::take(&mut self.held).into_iter().for_each(|update| self.send(update));
    }

    pub fn send(&mut self, update: SessionUpdate) {
        match &self.session {
            Some(id) => {
                wire::notify("session/update", SessionNotification::new(id.clone(), update))
            }
            None => self.held.push(update),
        }
    }

    /// A tool never waits for the editor, so if that is far behind, what the tool does while it runs
    /// is left out.
    pub fn observe(&mut self, event: Event<'_>) {
        let update = match event {
            Event::ReplyStart => return self.message = new_message(),
            Event::MessageUpdate(Delta::Text { text, .. }) => {
                Some(SessionUpdate::AgentMessageChunk(self.chunk(text)))
            }
            Event::MessageUpdate(Delta::Thinking { text, .. }) => {
                Some(SessionUpdate::AgentThoughtChunk(self.chunk(text)))
            }
            Event::ToolExecutionStart(call) if call.parent.is_none() || !stdout().is_swamped() => {
                Some(self.calls.start(call))
            }
            Event::ToolExecutionUpdate { call_id, text, .. } => {
                self.calls.add_output(call_id, text);
                let id = self.calls.id_of(call_id).filter(|_| !stdout().is_swamped());
                id.and_then(|id| self.calls.progress(&id))
            }
            Event::ToolExecutionEnd { call, result, .. } => self.calls.end(call, result),
            Event::Warning(warning) => return self.remark(NoticeSeverity::Warning, warning),
            Event::Notice { plugin, text } => {
                return self
                    .remark(NoticeSeverity::Info, &format!("The plugin {plugin} says: {text}"));
            }
            Event::AutoRetryStart { attempt, max_attempts, delay, error } => {
                let text = format!("{error}; retry {attempt} of {max_attempts} in {delay:.1?}");
                return self.remark(NoticeSeverity::Warning, &text);
            }
            Event::CompactionEnd { result: Ok(done), .. } => {
                let text = format!(
                    "Compacted the context from {} to about {} tokens.",
                    done.tokens_before, done.estimated_tokens_after
                );
                return self.remark(NoticeSeverity::Info, &text);
            }
            _ => None,
        };
        update.into_iter().for_each(|update| self.send(update));
    }

    /// What a slash command shows.
    pub fn show(&mut self, output: &Output) {
        let markdown = match output {
            Output::Note(text) if text.contains('\n') => fenced("", text),
            Output::Note(text) => literal(text),
            Output::Markdown(markdown) => markdown.clone(),
            Output::Diff(diff) => fenced("diff", diff),
            Output::Table(Table { title, items }) => {
                let rows = items.iter().map(|Item { label, detail }| {
                    format!("\n- **{}** {}", literal(label.trim()), literal(detail))
                });
                format!("{}\n{}", literal(title), rows.collect::<String>())
            }
        };
        self.say(&markdown);
    }

    /// All of the current branch, including what has been compacted.
    pub fn replay(&mut self, session: &Session) {
        let mut unanswered = Vec::new();
        for entry in session.messages().filter(|it| it.is_current) {
            self.message = entry.id.into();
            match entry.message {
                Message::User(prompt) => {
                    for (place, part) in prompt.content.iter().enumerate() {
                        let block = match part {
                            Content::Text { text } if place > 0 => {
                                format!("\n\n{}", fenced("", text)).into()
                            }
                            part => calls::block(part),
                        };
                        self.send(SessionUpdate::UserMessageChunk(self.chunk(block)));
                    }
                }
                Message::Assistant(reply) => {
                    unanswered.clear();
                    for block in reply.content {
                        match block {
                            Block::Text { text, .. } if !text.is_empty() => {
                                self.send(SessionUpdate::AgentMessageChunk(self.chunk(text)));
                            }
                            Block::Thinking { thinking, .. } if !thinking.is_empty() => {
                                self.send(SessionUpdate::AgentThoughtChunk(self.chunk(thinking)));
                            }
                            Block::ToolCall(call) => unanswered.push(call),
                            _ => {}
                        }
                    }
                }
                Message::ToolResult(message) => {
                    if let Some(call) = unanswered.iter().find(|it| it.id == message.tool_call_id) {
                        let updates =
                            [Some(self.calls.start(call)), self.calls.end(call, &message.result)];
                        updates.into_iter().flatten().for_each(|update| self.send(update));
                    }
                }
            }
        }
    }

    /// An editor hides standard error, so one that has no notices gets this in the conversation.
    fn remark(&mut self, severity: NoticeSeverity, text: &str) {
        let (title, rest) = text.split_once('\n').unwrap_or((text, ""));
        let rest = Some(rest.lines().map(one_line).collect::<Vec<_>>().join("\n"));
        let rest = rest.filter(|rest| !rest.is_empty());
        if self.has_notices {
            let notice = Notice::new(severity, one_line(title)).description(rest);
            self.send(SessionUpdate::Notice(notice));
        } else {
            let rest = rest.map(|rest| format!("\n\n{}", fenced("", &rest)));
            self.say(&format!("> Mortise: {}{}", literal(title), rest.unwrap_or_default()));
        }
    }

    /// In a message of its own, and for editors that join messages, in a paragraph of its own.
    fn say(&mut self, markdown: &str) {
        let chunk =
            ContentChunk::new(format!("\n\n{markdown}\n\n").into()).message_id(new_message());
        self.send(SessionUpdate::AgentMessageChunk(chunk));
    }

    fn chunk(&self, content: impl Into<ContentBlock>) -> ContentChunk {
        ContentChunk::new(content.into()).message_id(self.message.clone())
    }
}

fn new_message() -> MessageId {
    format!("{:016x}", random()).into()
}

/// Markdown that shows `text` as it is, on one line.
fn literal(text: &str) -> String {
    let mut markdown = String::new();
    for character in one_line(text).chars() {
        markdown.extend(r"\`*_[]<>#~&|".contains(character).then_some('\\'));
        markdown.push(character);
    }
    markdown
}
