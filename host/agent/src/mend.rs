//! Gets past a server that refuses something in the context, which it would do at every prompt.
//!
//! A refusal seldom says what it is about, and costs nothing. So things are left out on trial, the
//! least first, and the context changes only when the server then answers.

use mortise_core::Mend::{self, Images, NewImages, NewResults, Signatures, UnansweredPrompts};
use mortise_core::{AssistantMessage, Event, ModelError, Recovery, RunError, Suspect};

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
        Recovery::None | Recovery::Retry(_) | Recovery::RetryOnce => return None,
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
            match self.request_with(self.model, &context, asking, occasion).await {
                Err(RunError::Model(error)) if trials(error.recovery).is_some() => tried = context,
                reply => {
                    let reply = reply?;
                    self.history.mend(mends).map_err(RunError::Session)?;
                    asking.series = self.model.series();
                    let left_out: Vec<_> = mends.iter().map(|&mend| name(mend)).collect();
                    (self.observer)(Event::Warning(&format!(
                        "{refusal}. It answered without {}, so the context goes on that way",
                        left_out.join(", ")
                    )));
                    return Ok(reply);
                }
            }
        }
        // A lone prompt is mended away by the next one.
        if self.history.context().len() > 1 {
            let command = self.history.note_refusal().map_err(RunError::Session)?;
            refusal.message += ". If it refuses something in the history, /compact replaces all of \
                                that with a summary";
            refusal.message.extend(command.map(|command| format!("; from a shell, {command}")));
        }
        Err(refusal.into())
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
