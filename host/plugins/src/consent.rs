//! The grants that the user gives by answering a question.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use async_trait::async_trait;
use mortise_core::{Answer, Approver, Question, Wanted};
use mortise_policy::{Capability, Policy, Refusal, Rule, UserRule};
use mortise_sandbox::{Authority, Scratch};
use serde::{Deserialize, Serialize};

use crate::rules::is_scratch;
use crate::{Entry, StoredFile};

const FORMAT: u32 = 1;

pub struct Consent {
    approver: Option<Arc<dyn Approver>>,
    file: StoredFile<Stored>,
    /// Stored grants, and those given for this run.
    grants: Mutex<Vec<Grant>>,
    one_question: tokio::sync::Mutex<()>,
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    grants: Vec<Grant>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Grant {
    plugin: String,
    /// Absent for a bundled plugin, which keeps its grants across upgrades.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sha256: Option<String>,
    /// A path is the real one, so a grant in one workspace means nothing in another.
    capability: Capability,
}

impl Grant {
    fn is_for(&self, plugin: &Entry) -> bool {
        match &self.sha256 {
            Some(sha256) => !plugin.source.is_bundled() && *sha256 == plugin.sha256,
            None => plugin.source.is_bundled() && self.plugin == plugin.source.name,
        }
    }
}

impl Consent {
    /// Reads the stored grants. With no `approver`, every question is answered no.
    pub fn load(file: PathBuf, approver: Option<Arc<dyn Approver>>) -> Result<Self> {
        let file = StoredFile::<Stored>::new(file, FORMAT);
        let grants = Mutex::new(file.read()?.grants);
        Ok(Self { approver, file, grants, one_question: tokio::sync::Mutex::default() })
    }

    pub(crate) fn rules(&self, plugin: &Entry, scratch: &Scratch) -> Vec<Rule> {
        let grants = self.grants.lock().unwrap_or_else(PoisonError::into_inner);
        let capabilities = grants.iter().filter(|grant| grant.is_for(plugin)).map(|grant| {
            grant
                .capability
                .map_path(|path| if is_scratch(path) { scratch.path() } else { path }.to_owned())
        });
        capabilities.map(Rule::allow).collect()
    }

    /// Whether any plugin of this name was ever allowed to have hooks.
    pub(crate) fn was_guard(&self, plugin: &str) -> bool {
        let grants = self.grants.lock().unwrap_or_else(PoisonError::into_inner);
        grants.iter().any(|grant| grant.plugin == plugin && grant.capability == Capability::Hooks)
    }

    fn remember(&self, new: Vec<Grant>, answer: Answer) -> Result<()> {
        if matches!(answer, Answer::Run | Answer::Always) {
            self.grants.lock().unwrap_or_else(PoisonError::into_inner).extend(new.clone());
        }
        if answer == Answer::Always {
            self.file.update(|stored| {
                stored.grants.retain(|old| !new.contains(old));
                stored.grants.extend(new);
            })?;
        }
        Ok(())
    }
}

/// The user, as one call meets them.
pub(crate) struct CallAuthority {
    pub(crate) consent: Arc<Consent>,
    pub(crate) plugin: Arc<Entry>,
    pub(crate) tool: String,
    pub(crate) scratch: Arc<Scratch>,
    pub(crate) policy: Policy,
}

#[async_trait]
impl Authority for CallAuthority {
    async fn ask(&self, wanted: &[(Capability, Refusal)]) -> bool {
        let Self { consent, plugin, tool, scratch, .. } = self;
        let Some(approver) = &consent.approver else { return false };
        let _turn = consent.one_question.lock().await;

        // A call that ran beside this one may have just asked the same.
        let mut policy = self.policy.clone();
        policy.rules.extend(consent.rules(plugin, scratch));
        if wanted.iter().all(|(capability, _)| policy.allows(capability)) {
            return true;
        }

        // Scratch space is somewhere else in each run, and is granted whole.
        let lasting = |capability: &Capability| {
            capability.map_path(|path| {
                scratch.relative(path).map_or(path, |_| Scratch::GUEST_PATH.as_ref()).to_owned()
            })
        };
        let describe = |(capability, refusal): &(Capability, Refusal)| Wanted {
            capability: lasting(capability).to_string(),
            warning: (*refusal != Refusal::NotGranted).then(|| refusal.to_string()),
        };
        let question = Question {
            plugin: plugin.source.name.clone(),
            tool: tool.clone(),
            wanted: wanted.iter().map(describe).collect(),
            once_only: false,
        };
        let answer = approver.ask(&question).await;

        let grants = wanted.iter().map(|(capability, _)| Grant {
            plugin: plugin.source.name.clone(),
            sha256: (!plugin.source.is_bundled()).then(|| plugin.sha256.clone()),
            capability: lasting(capability),
        });
        if let Err(error) = consent.remember(grants.collect(), answer) {
            approver.warn(&format!("the grant holds for this run only: {error:#}"));
        }
        answer != Answer::No
    }

    async fn allow_unjailed(&self, command: &str, reason: &str) -> bool {
        let Some(approver) = &self.consent.approver else { return false };
        let _turn = self.consent.one_question.lock().await;
        let wanted = Wanted {
            capability: format!("running with no jail: {command}"),
            warning: Some(reason.to_owned()),
        };
        let question = Question {
            plugin: self.plugin.source.name.clone(),
            tool: self.tool.clone(),
            wanted: vec![wanted],
            once_only: true,
        };
        approver.ask(&question).await != Answer::No
    }

    fn flag(&self, capability: Capability) -> String {
        let source = &self.plugin.source;
        UserRule { plugin: (!source.is_bundled()).then(|| source.name.clone()), capability }
            .as_flag()
    }
}
