//! Decides whether a turn's ending stands, and gives up on a model that keeps falling short.

use mortise_core::{AssistantMessage, Message, Outcome, RunError, StopReason};

use crate::OutputSchema;

/// Replies in a row that are cut at the output limit. Each is paid for in full.
const MAX_CUTS: u32 = 3;
/// For each answer that does not fit the schema.
const MAX_CORRECTIONS: u32 = 2;

/// How the model has fallen short since it last answered.
#[derive(Default)]
pub(crate) struct Setbacks {
    cuts: u32,
    corrections: u32,
    /// What to open the next turn with.
    pub(crate) correction: Option<Message>,
}

impl Setbacks {
    /// `None`, given or returned, means that the model has more to do.
    pub(crate) fn review(
        &mut self,
        reply: &AssistantMessage,
        ending: Option<Outcome>,
        schema: Option<&OutputSchema>,
    ) -> Result<Option<Outcome>, RunError> {
        self.cuts = if reply.stop_reason == StopReason::Length { self.cuts + 1 } else { 0 };
        let given_up = (self.cuts == MAX_CUTS).then(|| Outcome::CutShort(reply.text()));
        let Some(outcome) = ending.or(given_up) else { return Ok(None) };

        let faults = match (&outcome, schema) {
            (Outcome::CutShort(_), Some(_)) => {
                return Err(RunError::InvalidAnswer(" the model reached its output limit".into()));
            }
            (Outcome::Answered(text) | Outcome::Terminated(text), Some(schema)) => {
                schema.check(text).err()
            }
            _ => None,
        };
        match faults {
            None => {
                *self = Self::default();
                Ok(Some(outcome))
            }
            Some(faults) if self.corrections == MAX_CORRECTIONS => {
                Err(RunError::InvalidAnswer(faults))
            }
            Some(faults) => {
                self.corrections += 1;
                self.correction = Some(Message::user(format!(
                    "Your answer does not fit the JSON Schema:{faults}\nAnswer again, with the JSON alone."
                )));
                Ok(None)
            }
        }
    }
}
