//! Leaves out of a context what a server refuses, and says so in its place.

use mortise_core::{AssistantMessage, Block, Content, Mend, Message};

use crate::context::Source;

const NO_IMAGE: &str = "(An image is left out here: the model's server refused it.)";
const NO_PROMPT: &str = "(A message is left out here: the model's server refused it.)";
const NO_RESULT: &str =
    "(The call ran, but its result is left out: the model's server refused it.)";

/// Says whether anything changed. There is a source for each message.
pub(crate) fn apply(mends: &[Mend], messages: &mut [Message], sources: &[Source]) -> bool {
    let latest_reply = messages.iter().rposition(|it| matches!(it, Message::Assistant(_)));
    let last = messages.len().saturating_sub(1);
    let mut has_changed = false;
    for (at, (message, source)) in messages.iter_mut().zip(sources).enumerate() {
        let is_new = Some(at) > latest_reply;
        let wants = |mend| mends.contains(&mend);
        let (content, note) = match message {
            Message::Assistant(reply) => {
                // Thinking is signed together with all that came before it.
                if has_changed {
                    reply.prefix.clear();
                }
                has_changed |= wants(Mend::Signatures) && disown(reply);
                continue;
            }
            Message::User(_) if source.is_note => continue,
            Message::User(user) => {
                let goes = is_new && at < last && wants(Mend::UnansweredPrompts);
                (&mut user.content, goes.then_some(NO_PROMPT))
            }
            Message::ToolResult(message) => {
                let goes = is_new && wants(Mend::NewResults);
                (&mut message.result.content, goes.then_some(NO_RESULT))
            }
        };
        if let Some(note) = note {
            *content = vec![Content::text(note)];
            has_changed = true;
        } else if wants(Mend::Images) || (is_new && wants(Mend::NewImages)) {
            for image in content.iter_mut().filter(|it| matches!(it, Content::Image { .. })) {
                *image = Content::text(NO_IMAGE);
                has_changed = true;
            }
        }
    }
    has_changed
}

/// A reply that is no model's own is sent as its text and calls alone, under new ids.
fn disown(reply: &mut AssistantMessage) -> bool {
    let is_plain = |block: &Block| matches!(block, Block::Text { signature: None, .. });
    if reply.model.is_empty() || reply.content.iter().all(is_plain) {
        return false;
    }
    reply.model.clear();
    true
}
