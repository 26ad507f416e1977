//! Asking the user, and keeping their answer.

use std::sync::Arc;

use anyhow::Result;
use mortise_core::{Answer, Approver, Inquiry, InquiryReply, Question, Wanted};
use mortise_policy::{Capability, Refusal};
use tokio::sync::MutexGuard;

use crate::{Answered, Asker, Grant, Permissions};

/// One asker's turn with the user. Keep it until the answer has been acted on, so that whoever is
/// next does not ask the same.
pub struct Interview<'a> {
    pub(crate) permissions: &'a Permissions,
    pub(crate) approver: &'a Arc<dyn Approver>,
    pub(crate) asker: &'a Asker,
    pub(crate) _turn: MutexGuard<'a, ()>,
}

/// What one question asks for, and what the user could give in its place.
#[derive(Default)]
pub struct Request {
    pub refused: Vec<(Capability, Refusal)>,
    pub directory: Option<Capability>,
    pub empty: Option<Capability>,
    /// Why it is asked, if the call does not show that.
    pub occasion: Option<String>,
}

/// The user's no.
#[derive(Clone, Debug, Default)]
pub struct Declined {
    pub reason: Option<String>,
}

impl Declined {
    /// For the model.
    pub fn describe(&self) -> String {
        match &self.reason {
            Some(reason) => format!("the user refused it, saying {reason:?}"),
            None => "the user refused it".into(),
        }
    }
}

impl Interview<'_> {
    /// Asks one question, and remembers a lasting yes or a no. Gives what was allowed only once.
    pub async fn ask_for(&self, request: Request) -> Result<Vec<Capability>, Declined> {
        let Request { refused, directory, empty, occasion } = request;
        let describe = |(capability, refusal): &(Capability, Refusal)| {
            let warning = match refusal {
                Refusal::NotGranted if capability.may_show_credential() => {
                    Some("it looks like a credential, and the model could come to see it".into())
                }
                Refusal::NotGranted => capability.lends().map(String::from),
                _ => Some(refusal.to_string()),
            };
            Wanted { capability: self.asker.lasting(capability).to_string(), warning }
        };
        let question = Question {
            wanted: refused.iter().map(describe).collect(),
            occasion,
            is_shared: self.asker.plugin.is_bundled(),
            directory: directory.as_ref().map(ToString::to_string),
            can_be_empty: empty.is_some(),
            ..Question::default()
        };
        let wanted = refused.into_iter().map(|(capability, _)| capability);
        match self.ask(question).await {
            Ok(Answer::Run) => self.keep(wanted, false),
            Ok(Answer::Always) => self.keep(wanted, true),
            Ok(Answer::DirectoryForRun) => self.keep(directory, false),
            Ok(Answer::DirectoryAlways) => self.keep(directory, true),
            Ok(Answer::Empty) => self.keep(empty, true),
            Ok(_) => return Ok(wanted.collect()),
            Err(declined) => {
                let refusals = wanted.map(|wanted| (self.grant(&wanted), declined.clone()));
                self.permissions.grants().declined.extend(refusals);
                return Err(declined);
            }
        }
        Ok(Vec::new())
    }

    /// Asks for something that is no capability, and so can be allowed only once.
    pub async fn ask_once(&self, wanted: Wanted, command: Option<String>) -> Result<(), Declined> {
        let question =
            Question { wanted: vec![wanted], command, once_only: true, ..Question::default() };
        self.ask(question).await.map(drop)
    }

    /// Puts a plugin's or an MCP server's own question, which takes its turn like any other.
    pub async fn inquire(self, inquiry: &Inquiry) -> Option<InquiryReply> {
        self.approver.inquire(inquiry).await
    }

    async fn ask(&self, question: Question) -> Result<Answer, Declined> {
        let Asker { plugin, name, call, .. } = self.asker.clone();
        let question = Question { plugin: plugin.name, tool: name, call, ..question };
        let answer = self.approver.ask(&question).await;
        tracing::debug!(plugin = question.plugin, ?answer, "the user answered a question");
        match answer {
            Answer::NoBecause(reason) => {
                Err(Declined { reason: Some(reason.trim().to_owned()).filter(|it| !it.is_empty()) })
            }
            answer if answer == Answer::No || !question.offers(&answer) => Err(Declined::default()),
            answer => Ok(answer),
        }
    }

    fn grant(&self, capability: &Capability) -> Grant {
        Grant::answered(&self.asker.plugin, self.asker.lasting(capability))
    }

    fn keep(&self, capabilities: impl IntoIterator<Item = Capability>, is_stored: bool) {
        let grants: Vec<_> = capabilities.into_iter().map(|it| self.grant(&it)).collect();
        if is_stored && let Err(error) = self.store(&grants) {
            self.approver.warn(&format!("the grant holds for this run only: {error:#}"));
        }
        let answered = |grant| Answered { grant, asked: Some(self.asker.plugin.name.clone()) };
        self.permissions.grants().answered.extend(grants.into_iter().map(answered));
    }

    fn store(&self, grants: &[Grant]) -> Result<()> {
        if let Some(file) = &self.permissions.file {
            file.add(grants)?;
            self.permissions.grants().stored.extend_from_slice(grants);
        }
        Ok(())
    }
}
