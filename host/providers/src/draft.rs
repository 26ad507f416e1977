//! A reply while it streams in. Each protocol's reader writes to one of these.

use mortise_core::{
    AssistantMessage, Block, Delta, MAX_JSON_DEPTH, MAX_REPLY_BLOCKS, ModelError, OnDelta,
    Signature, StopReason, ToolCall, Usage, json_depth, random,
};

use crate::limits;
use crate::wire::filled;

pub(crate) struct Draft<'a> {
    pub(crate) parts: Vec<Part>,
    pub(crate) usage: Usage,
    /// Set once the server has said that the reply is whole.
    pub(crate) stop_reason: Option<StopReason>,
    /// Nothing more will come, not even the usage.
    pub(crate) is_closed: bool,
    /// The server ended it with an error, as opposed to breaking off.
    pub(crate) is_rejected: bool,
    /// The model is within a block, which a server may hold back for minutes while it pings.
    pub(crate) is_within_block: bool,
    /// Rises with each sign of work. Pings and empty events are none.
    pub(crate) progress: u64,
    /// Of all the parts' text.
    pub(crate) bytes: usize,
    on_delta: OnDelta<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    Thinking,
    Call,
}

pub(crate) struct Part {
    pub(crate) kind: Kind,
    /// For a call, its arguments.
    pub(crate) text: String,
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) signature: Option<Signature>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(on_delta: OnDelta<'a>) -> Self {
        Self {
            parts: Vec::new(),
            usage: Usage::default(),
            stop_reason: None,
            is_closed: false,
            is_rejected: false,
            is_within_block: false,
            progress: 0,
            bytes: 0,
            on_delta,
        }
    }

    /// Starts a part and gives its place.
    pub(crate) fn open(&mut self, kind: Kind) -> Result<usize, ModelError> {
        if self.parts.len() == MAX_REPLY_BLOCKS {
            return Err(limits::exceeded(format_args!("it has over {MAX_REPLY_BLOCKS} blocks")));
        }
        let (text, id, name) = Default::default();
        self.parts.push(Part { kind, text, id, name, signature: None });
        self.progress += 1;
        Ok(self.parts.len() - 1)
    }

    /// A call with no id gets one that every API accepts.
    pub(crate) fn open_call(
        &mut self,
        id: Option<String>,
        name: Option<String>,
    ) -> Result<usize, ModelError> {
        let index = self.open(Kind::Call)?;
        let part = &mut self.parts[index];
        part.id = filled(id).unwrap_or_else(|| format!("{:09x}", random() >> 28));
        part.name = name.unwrap_or_default();
        (self.on_delta)(Delta::CallStart { index, id: &part.id, name: &part.name });
        Ok(index)
    }

    pub(crate) fn extend(&mut self, index: usize, text: &str) {
        if text.is_empty() {
            return;
        }
        let part = &mut self.parts[index];
        part.text.push_str(text);
        self.bytes += text.len();
        self.progress += 1;
        (self.on_delta)(match part.kind {
            Kind::Text => Delta::Text { index, text },
            Kind::Thinking => Delta::Thinking { index, text },
            Kind::Call => Delta::Arguments { index, text },
        });
    }

    /// The server's final word on a part replaces what was streamed.
    pub(crate) fn settle(&mut self, index: usize, whole: &str) {
        match whole.strip_prefix(&self.parts[index].text) {
            Some(rest) => self.extend(index, rest),
            None if whole.is_empty() => {}
            None => {
                let streamed = std::mem::replace(&mut self.parts[index].text, whole.to_owned());
                self.bytes = self.bytes - streamed.len() + whole.len();
            }
        }
    }

    /// OpenAI and Gemini count cached tokens within the prompt's. Each report is a total.
    pub(crate) fn count(&mut self, prompt: Option<u64>, cached: Option<u64>, output: Option<u64>) {
        let usage = &mut self.usage;
        let prompt = prompt.unwrap_or(usage.prompt());
        usage.cache_read = cached.unwrap_or(usage.cache_read);
        usage.input = prompt.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
        usage.output = output.unwrap_or(usage.output);
    }

    pub(crate) fn finish(self) -> Result<AssistantMessage, ModelError> {
        let calls = self.parts.iter().filter(|part| part.kind == Kind::Call);
        let arguments: Vec<_> = calls.map(|call| call.text.as_str()).collect();
        let stop_reason = match self.stop_reason {
            None => {
                return Err(ModelError::transient("the model's reply broke off before its end"));
            }
            Some(StopReason::Stop) if !arguments.is_empty() => StopReason::ToolUse,
            Some(reason) => reason,
        };
        limits::check_values(&arguments)?;
        let mut signatures = self.parts.iter().filter_map(|part| part.signature.as_ref());
        if signatures.any(|signature| json_depth(signature) > MAX_JSON_DEPTH) {
            let what = format_args!("a field to be sent back is over {MAX_JSON_DEPTH} levels deep");
            return Err(limits::exceeded(what));
        }
        let content = self.parts.into_iter().map(Part::into_block).collect();
        Ok(AssistantMessage { content, usage: self.usage, stop_reason, ..Default::default() })
    }
}

impl Part {
    fn into_block(self) -> Block {
        let Self { kind, text, id, name, signature } = self;
        match kind {
            Kind::Text => Block::Text { text, signature },
            Kind::Thinking => Block::Thinking { thinking: text, signature },
            Kind::Call => {
                Block::ToolCall(ToolCall { signature, ..ToolCall::parse(id, legal(name), &text) })
            }
        }
    }
}

/// A name that no tool can have would get every later request refused. The call still fails as
/// one of an unknown tool, since the marked name is not one that was offered.
fn legal(name: String) -> String {
    let is_legal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if (1..=64).contains(&name.len()) && name.chars().all(is_legal) {
        return name;
    }
    format!("illegal_name_{:.50}", name.replace(|c| !is_legal(c), "_"))
}
