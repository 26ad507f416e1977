//! This turn's view of the history. Whatever is pushed, it stays something that every API accepts.

use std::collections::VecDeque;

use mortise_core::{
    BYTES_PER_TOKEN, Block, Content, IMAGE_TOKENS, MAX_REPLY_BLOCKS, Mend, Message, ToolResult,
    ToolResultMessage, Unanswered,
};

use crate::mend;

/// How many messages back a prompt's repeat is looked for, so that opening a session stays linear.
const REPEAT_REACH: usize = 100;

const UNANSWERED: &str =
    "This call has no result: the run was interrupted. It may have partly run.";

#[derive(Default)]
pub(crate) struct Context {
    pub(crate) messages: Vec<Message>,
    /// One for each message.
    pub(crate) sources: Vec<Source>,
    /// What the first message says, if there has been a compaction.
    pub(crate) summary: Option<String>,
    /// The id of that compaction's entry.
    pub(crate) epoch: String,
    /// What the next request will cost.
    pub(crate) tokens: u64,
    /// A model has replied since the latest compaction, so a provider may have this cached.
    pub(crate) is_answered: bool,
    /// A server has refused this since the latest reply, and no mend helped.
    pub(crate) is_refused: bool,
    /// Some model has refused images here, so what is left out depends on the model.
    pub(crate) depends_on_model: bool,
    /// The ids and tool names of the latest reply's calls that have no result yet.
    waiting: VecDeque<(String, String)>,
}

pub(crate) struct Source {
    /// `None` for a message that the history does not hold.
    pub(crate) node: Option<usize>,
    pub(crate) tokens: u64,
    /// Mortise says this in the user's place: a summary, or news of the system prompt.
    pub(crate) is_note: bool,
}

impl Context {
    /// `news` is of the changes to the system prompt that came before the cut.
    pub(crate) fn after(epoch: String, summary: String, news: Option<String>) -> Self {
        let mut context = Self { epoch, ..Self::default() };
        let text =
            format!("The conversation so far was summarised:\n\n<summary>\n{summary}\n</summary>");
        let parts: Vec<_> = [text].into_iter().chain(news).collect();
        context.add(Message::user(parts.join("\n\n")), None);
        context.sources[0].is_note = true;
        Self { summary: Some(summary), ..context }
    }

    /// Gives any call that was left without a result an error, and drops a result with no call.
    /// A prompt takes the place of the same one that got no reply.
    pub(crate) fn push(&mut self, message: Message, node: usize) {
        let skipped = match &message {
            Message::ToolResult(result) => {
                let mut waiting = self.waiting.iter().take(MAX_REPLY_BLOCKS);
                let Some(at) = waiting.position(|(id, _)| *id == result.tool_call_id) else {
                    return;
                };
                at
            }
            _ => self.waiting.len(),
        };
        for (tool_call_id, tool_name) in self.waiting.drain(..skipped).collect::<Vec<_>>() {
            let result = ToolResult::error(UNANSWERED);
            self.add(
                Message::ToolResult(ToolResultMessage { tool_call_id, tool_name, result }),
                None,
            );
        }
        self.waiting.pop_front();
        if matches!(message, Message::User(_)) {
            self.drop_unanswered(&message);
        }
        if let Message::Assistant(reply) = &message {
            self.waiting
                .extend(reply.tool_calls().map(|call| (call.id.clone(), call.name.clone())));
        }
        self.add(message, Some(node));
    }

    /// Like `push`, and a reply's usage is known to have measured this very context.
    pub(crate) fn push_measured(&mut self, message: Message, node: usize) {
        let usage = match &message {
            Message::Assistant(reply) => Some(reply.usage).filter(|usage| usage.prompt() > 0),
            _ => None,
        };
        if matches!(message, Message::Assistant(_)) {
            self.is_answered = true;
            self.is_refused = false;
        }
        self.push(message, node);
        self.tokens =
            usage.map_or(self.tokens, |usage| usage.prompt().saturating_add(usage.output));
    }

    pub(crate) fn push_note(&mut self, text: String, node: usize) {
        self.push(Message::user(text), node);
        if let Some(source) = self.sources.last_mut() {
            source.is_note = true;
        }
    }

    pub(crate) fn mend(&mut self, mends: &[Mend]) {
        self.depends_on_model |= mends.iter().any(|mend| mend.is_of_images());
        mend::apply(mends, &mut self.messages, &self.sources);
        for (message, source) in self.messages.iter().zip(&mut self.sources) {
            let before = std::mem::replace(&mut source.tokens, estimate(message));
            self.tokens = self.tokens.saturating_add(source.tokens).saturating_sub(before);
        }
    }

    pub(crate) fn unanswered(&self) -> Unanswered {
        let new = self.messages.iter().zip(&self.sources).skip(self.first_new()).rev();
        let mut tokens = new.map(|(message, source)| match message {
            Message::User(_) if !source.is_note => source.tokens,
            _ => 0,
        });
        Unanswered { last: tokens.next().unwrap_or(0), earlier: tokens.sum() }
    }

    /// Where the messages start that no reply follows.
    pub(crate) fn first_new(&self) -> usize {
        self.messages.iter().rposition(is_reply).map_or(0, |at| at + 1)
    }

    fn drop_unanswered(&mut self, prompt: &Message) {
        let latest = self.messages.iter().enumerate().rev().take(REPEAT_REACH);
        let mut new = latest.take_while(|(_, message)| !is_reply(message));
        if let Some((at, _)) = new.find(|&(at, it)| it == prompt && !self.sources[at].is_note) {
            self.messages.remove(at);
            self.tokens = self.tokens.saturating_sub(self.sources.remove(at).tokens);
        }
    }

    fn add(&mut self, mut message: Message, node: Option<usize>) {
        // Parsing leaves room for four blocks, which in a long context is most of its memory.
        match &mut message {
            Message::User(user) => user.content.shrink_to_fit(),
            Message::Assistant(reply) => reply.content.shrink_to_fit(),
            Message::ToolResult(message) => message.result.content.shrink_to_fit(),
        }
        let tokens = estimate(&message);
        self.tokens = self.tokens.saturating_add(tokens);
        self.sources.push(Source { node, tokens, is_note: false });
        self.messages.push(message);
    }
}

fn is_reply(message: &Message) -> bool {
    matches!(message, Message::Assistant(_))
}

fn estimate(message: &Message) -> u64 {
    let text = |text: &str| (text.len() as u64).div_ceil(BYTES_PER_TOKEN);
    let content = |block: &Content| match block {
        Content::Text { text: said } => text(said),
        Content::Image { .. } => IMAGE_TOKENS,
    };
    let block = |block: &Block| match block {
        Block::Text { text: said, .. } | Block::Thinking { thinking: said, .. } => text(said),
        Block::ToolCall(call) => text(&serde_json::to_string(&call.arguments).unwrap_or_default()),
    };
    match message {
        Message::User(user) => user.content.iter().map(content).sum(),
        Message::Assistant(reply) => reply.content.iter().map(block).sum(),
        Message::ToolResult(message) => message.result.content.iter().map(content).sum(),
    }
}
