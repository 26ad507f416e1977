//! Asking the user, and keeping their answer.

use std::sync::Arc;

use anyhow::Result;
use mortise_core::{Answer, Approver, Question, Wanted};
use mortise_policy::{Capability, Refusal};
use tokio::sync::MutexGuard;

use crate::{Asker, Grant, Permissions};

/// One asker's turn with the user.
pub struct Interview<'a> {
    pub(crate) permissions: &'a Permissions,
    pub(crate) approver: MutexGuard<'a, Arc<dyn Approver>>,
    pub(crate) asker: &'a Asker,
}

impl Interview<'_> {
    /// Asks for all of `refused` in one question, and remembers a lasting yes.
    pub async fn ask_for(self, refused: &[(Capability, Refusal)]) -> bool {
        let describe = |(capability, refusal): &(Capability, Refusal)| Wanted {
            capability: self.asker.lasting(capability).to_string(),
            warning: match refusal {
                Refusal::NotGranted => capability.lends().map(String::from),
                _ => Some(refusal.to_string()),
            },
        };
        let answer = self.ask(refused.iter().map(describe).collect(), false).await;

        if matches!(answer, Answer::Run | Answer::Always) {
            let grant = |capability| Grant::new(&self.asker.plugin, self.asker.lasting(capability));
            let grants: Vec<_> = refused.iter().map(|(capability, _)| grant(capability)).collect();
            if answer == Answer::Always
                && let Err(error) = self.store(&grants)
            {
                self.approver.warn(&format!("the grant holds for this run only: {error:#}"));
            }
            self.permissions.grants().answered.extend(grants);
        }
        answer != Answer::No
    }

    /// Asks for something that is no capability, and so can be allowed only once.
    pub async fn ask_once(self, wanted: Wanted) -> bool {
        self.ask(vec![wanted], true).await != Answer::No
    }

    async fn ask(&self, wanted: Vec<Wanted>, once_only: bool) -> Answer {
        let Asker { plugin, name, call, .. } = self.asker.clone();
        let question = Question { plugin: plugin.name, tool: name, call, wanted, once_only };
        let answer = self.approver.ask(&question).await;
        tracing::debug!(plugin = question.plugin, ?answer, "the user answered a question");
        answer
    }

    fn store(&self, grants: &[Grant]) -> Result<()> {
        if let Some(file) = &self.permissions.file {
            file.add(grants)?;
            self.permissions.grants().stored.extend_from_slice(grants);
        }
        Ok(())
    }
}
