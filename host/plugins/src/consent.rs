//! The grants that the user gives by answering a question.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use async_trait::async_trait;
use mortise_core::{Answer, Approver, Question, ToolCall, Wanted};
use mortise_policy::{Capability, Effect, Policy, Refusal, Rule, UserRule};
use mortise_sandbox::{Authority, Scratch};

use crate::rules::with_scratch;
use crate::{Basis, Catalog, Entry, Grant, Permission, StoredGrants};

pub struct Consent {
    approver: Option<Arc<dyn Approver>>,
    file: StoredGrants,
    grants: Mutex<Vec<(Grant, Basis)>>,
    one_question: tokio::sync::Mutex<()>,
}

impl Consent {
    /// Reads the stored grants. With no `approver`, every question is answered no.
    pub fn load(file: StoredGrants, approver: Option<Arc<dyn Approver>>) -> Result<Self> {
        let consent = Self { approver, file, grants: Mutex::default(), one_question: ().into() };
        consent.read_again()?;
        Ok(consent)
    }

    pub(crate) fn read_again(&self) -> Result<()> {
        let (stored, mut grants) = (self.file.all()?, self.grants());
        grants.retain(|(_, basis)| *basis != Basis::Stored);
        grants.extend(stored.into_iter().map(|grant| (grant, Basis::Stored)));
        Ok(())
    }

    pub(crate) fn rules(&self, plugin: &Entry, scratch: &Scratch) -> Vec<Rule> {
        let grants = self.grants();
        let rule = |(grant, _): &(Grant, _)| Rule {
            effect: if grant.wholesale { Effect::Wholesale } else { Effect::Allow },
            capability: with_scratch(&grant.capability, scratch),
        };
        grants.iter().filter(|(grant, _)| grant.is_for(plugin)).map(rule).collect()
    }

    pub(crate) fn permissions(&self, catalog: &Catalog) -> Vec<Permission> {
        let grants = self.grants();
        let in_force = grants
            .iter()
            .filter(|(grant, _)| catalog.plugins.iter().any(|plugin| grant.is_for(plugin)));
        in_force
            .cloned()
            .map(|(grant, basis)| Permission {
                whom: grant.plugin,
                capability: grant.capability,
                basis,
            })
            .collect()
    }

    /// The names of the plugins that were ever allowed to have hooks.
    pub fn guards(&self) -> Vec<String> {
        let grants = self.grants();
        grants
            .iter()
            .filter(|(grant, _)| grant.capability == Capability::Hooks)
            .map(|(grant, _)| grant.plugin.clone())
            .collect()
    }

    fn remember(&self, new: Vec<Grant>, answer: Answer) -> Result<()> {
        let (stored, basis) = match answer {
            Answer::No | Answer::Once => return Ok(()),
            Answer::Run => (Ok(()), Basis::ThisRun),
            Answer::Always => self
                .file
                .add(&new)
                .map_or_else(|error| (Err(error), Basis::ThisRun), |()| (Ok(()), Basis::Stored)),
        };
        self.grants().extend(new.into_iter().map(|grant| (grant, basis)));
        stored
    }

    fn grants(&self) -> MutexGuard<'_, Vec<(Grant, Basis)>> {
        self.grants.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The user, as one call meets them.
pub(crate) struct CallAuthority {
    pub(crate) consent: Arc<Consent>,
    pub(crate) plugin: Arc<Entry>,
    pub(crate) tool: String,
    pub(crate) call: Option<Arc<ToolCall>>,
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
            call: self.call.clone(),
            wanted: wanted.iter().map(describe).collect(),
            once_only: false,
        };
        let answer = approver.ask(&question).await;

        let grants = wanted.iter().map(|(capability, _)| Grant::new(plugin, lasting(capability)));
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
            call: self.call.clone(),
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
