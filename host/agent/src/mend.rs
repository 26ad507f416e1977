//! Gets past a server that refuses something in the context, which it would do at every prompt.
//!
//! A refusal seldom says what it is about, and costs nothing. So things are left out on trial, the
//! least first, and the context changes only when the server then answers.

use mortise_core::Mend::{self, Images, NewImages, NewResults, Signatures, UnansweredPrompts};
use mortise_core::{
    AssistantMessage, Event, IMAGE_TOKENS, Message, Model, ModelError, Recovery, Request, RunError,
    Suspect,
};

use crate::Agent;
use crate::reply::{Asking, Occasion};

const IMAGES: &[&[Mend]] = &[&[NewImages], &[Images]];
const SIGNATURES: &[&[Mend]] = &[&[Signatures]];
const PROMPTS: &[&[Mend]] = &[&[UnansweredPrompts]];
const THE_REST: &[&[Mend]] = &[
    &[Signatures, Images],
    &[UnansweredPrompts],
    &[NewResults],
    &[Signatures, Images, UnansweredPrompts, NewResults],
];

/// What to try, in order. `None` if the context is not to blame.
fn trials(recovery: Recovery) -> Option<Vec<&'static [Mend]>> {
    Some(match recovery {
        // An image takes far more bytes than tokens, so compaction can miss it.
        Recovery::Compact => IMAGES.to_vec(),
        Recovery::Mend(Suspect::Image) => [IMAGES, SIGNATURES, THE_REST].concat(),
        Recovery::Mend(Suspect::Unknown) => [SIGNATURES, IMAGES, THE_REST].concat(),
        Recovery::Mend(Suspect::Words) => PROMPTS.to_vec(),
        Recovery::None | Recovery::NewKey | Recovery::Retry(_) | Recovery::RetryOnce => {
            return None;
        }
    })
}

impl<'a> Agent<'a> {
    pub(crate) async fn mend(
        &mut self,
        asking: &mut Asking<'a>,
        occasion: Occasion,
        mut refusal: ModelError,
    ) -> Result<AssistantMessage, RunError> {
        let Some(to_try) = trials(refusal.recovery) else { return Err(refusal.into()) };
        let mut tried = Vec::new();
        for mends in to_try {
            let Some(context) = self.history.mended(mends).filter(|it| *it != tried) else {
                continue;
            };
            let images = |all: &[Message]| all.iter().map(Message::image_count).sum::<u64>();
            let saved = (images(self.history.context()) - images(&context)) * IMAGE_TOKENS;
            let tokens = self.history.tokens().saturating_sub(saved);
            match self.request_with(self.model, &context, tokens, asking, occasion).await {
                Err(RunError::Model(error)) if trials(error.recovery).is_some() => tried = context,
                reply => {
                    let reply = reply?;
                    self.history.mend(mends).map_err(RunError::Session)?;
                    asking.series = self.model.series();
                    let left_out: Vec<_> = mends.iter().map(|&mend| name(mend)).collect();
                    let has_images = mends.iter().any(|mend| mend.is_of_images());
                    let until = if has_images { "; another model gets the images" } else { "" };
                    (self.observer)(Event::Warning(&format!(
                        "{refusal}. It answered without {}, so the context goes on that way{until}",
                        left_out.join(", ")
                    )));
                    return Ok(reply);
                }
            }
        }
        if refusal.recovery == Recovery::Compact && self.is_prompt_long() {
            refusal.message += ". Most of it is this prompt; a shorter one will take its place";
        } else if self.is_history_suspect(asking, refusal.recovery).await? {
            let command = self.history.note_refusal().map_err(RunError::Session)?;
            refusal.message += ". If it refuses something in the history, /compact replaces all of \
                                that with a summary";
            refusal.message.extend(command.map(|command| format!("; from a shell, {command}")));
        }
        Err(refusal.into())
    }

    /// No list knows every server's words for a closed account or a wrong setting. But a server
    /// that also refuses a few words with no history would not be helped by a summary.
    async fn is_history_suspect(
        &self,
        asking: &Asking<'_>,
        recovery: Recovery,
    ) -> Result<bool, RunError> {
        // A lone prompt is mended away by the next one.
        if self.history.context().len() <= 1 {
            return Ok(false);
        }
        if matches!(recovery, Recovery::Compact | Recovery::Mend(Suspect::Words)) {
            return Ok(true);
        }
        let messages = [Message::user("Say OK.")];
        let request = Request {
            tools: &asking.tools,
            thinking: self.settings.thinking,
            ..Request::new(self.system, &messages)
        };
        let model = self.retrying(self.model, &|| {});
        let reply = self.abort.run_until_cancelled(model.reply(request, &|_| {})).await;
        Ok(!reply.ok_or(RunError::Aborted)?.is_err_and(|error| error.recovery == recovery))
    }
}

fn name(mend: Mend) -> &'static str {
    match mend {
        Signatures => "the earlier thinking and call ids",
        NewImages => "the latest images",
        Images => "the images",
        UnansweredPrompts => "the prompts that got no answer",
        NewResults => "the latest tool results",
    }
}
