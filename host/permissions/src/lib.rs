//! All that the user has said about rights: rules from flags and config, stored grants, and answers.
//!
//! A right takes one way. [`Permissions`] gives a call its policy, and the call's gate decides by
//! that. If the user has yet to speak on something, the gate puts it to them through [`Interview`].

mod grants;
mod interview;
mod listing;
mod places;
mod rules;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use mortise_core::{Approver, ToolCall};
use mortise_policy::{Capability, Effect, Phase, Policy, Refusal, Rule, UserRule};
use parking_lot::{Mutex, MutexGuard};

pub use crate::grants::{Grant, StoredGrants};
pub use crate::interview::{Declined, Interview, Request};
use crate::listing::BUNDLED_PLUGINS;
pub use crate::listing::{Basis, Permission};
pub use crate::places::{Places, Tracer};
pub use crate::rules::Rules;

/// A plugin, as rules and grants know it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PluginId {
    pub name: String,
    /// Absent for a bundled plugin, which keeps its grants across upgrades.
    pub sha256: Option<String>,
}

impl PluginId {
    pub fn is_bundled(&self) -> bool {
        self.sha256.is_none()
    }
}

/// The tool, hook or command that wants a right.
#[derive(Clone, Debug, Default)]
pub struct Asker {
    pub plugin: PluginId,
    /// A tool's name, or `hook NAME` or `command NAME`.
    pub name: String,
    /// The call that it runs for.
    pub call: Option<Arc<ToolCall>>,
    /// The real directory that it sees as `/tmp`.
    pub scratch: Option<PathBuf>,
    /// It runs for a sub-agent that may not write.
    pub is_read_only: bool,
}

impl Asker {
    /// The flag that grants it `capability`.
    pub fn flag(&self, capability: Capability) -> String {
        let plugin = (!self.plugin.is_bundled()).then(|| self.plugin.name.clone());
        UserRule { plugin, capability }.as_flag()
    }
}

/// One for each run. The default has no rules and nobody to ask, and so allows nothing.
#[derive(Default)]
pub struct Permissions {
    rules: Rules,
    file: Option<StoredGrants>,
    grants: Mutex<Grants>,
    is_planning: AtomicBool,
    approver: Option<Arc<dyn Approver>>,
    /// What the user decided between calls, and the model has yet to hear.
    news: Mutex<BTreeSet<String>>,
    /// Locked for as long as a question is open.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Grants {
    stored: Vec<Grant>,
    /// Given in this run, whether or not they were also stored.
    answered: Vec<Answered>,
    /// What the user said no to in this run, the latest last.
    declined: Vec<(Grant, Declined)>,
}

struct Answered {
    grant: Grant,
    /// The plugin that was asked, unless a denial has come since.
    asked: Option<String>,
}

impl Permissions {
    /// Reads the stored grants. With no `approver`, whatever is not granted is denied.
    pub fn load(
        rules: Rules,
        file: StoredGrants,
        approver: Option<Arc<dyn Approver>>,
    ) -> Result<Self> {
        let grants = Grants { stored: file.all()?, ..Grants::default() }.into();
        Ok(Self { rules, file: Some(file), grants, approver, ..Self::default() })
    }

    /// Takes in grants that another process has stored or revoked.
    pub fn read_again(&self) -> Result<()> {
        if let Some(file) = &self.file {
            let stored = file.all()?;
            let Grants { stored: before, answered, .. } = &mut *self.grants();
            answered.retain(|it| stored.contains(&it.grant) || !before.contains(&it.grant));
            *before = stored;
        }
        Ok(())
    }

    /// Nothing may run unless this plugin loads.
    pub fn require_guard(&mut self, plugin: String) {
        self.rules.required_guards.push(plugin);
    }

    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Adds a rule in mid-run. It takes the place of a denial of the very same.
    pub fn allow(&self, rule: &UserRule) {
        self.rules.allow_now(rule);
    }

    /// Adds a rule in mid-run. It takes back all that was allowed within it, by rule or by answer.
    pub fn deny(&self, rule: &UserRule) {
        let denied = self.rules.deny_now(rule);
        for answered in &mut self.grants().answered {
            let is_reached = rule.plugin.is_none() || rule.plugin == answered.asked;
            answered.asked.take_if(|_| is_reached && denied.forbids(&answered.grant.capability));
        }
    }

    /// While a plan is being made, tools can change nothing but their scratch space.
    pub fn set_planning(&self, is_planning: bool) {
        self.is_planning.store(is_planning, Relaxed);
    }

    pub fn is_planning(&self) -> bool {
        self.is_planning.load(Relaxed)
    }

    /// The policy of `asker`, which declared `needs`.
    pub fn policy(&self, asker: &Asker, needs: &[Capability]) -> Policy {
        let mut policy = self.rules.policy(asker, needs);
        policy.rules.extend(self.granted(asker));
        if let Some(cause) = self.why_read_only(asker) {
            policy.phase = Phase::ReadOnly { scratch: asker.scratch.clone(), cause };
        }
        policy
    }

    /// Why `asker` can change nothing but its scratch space, if that is so.
    pub fn why_read_only(&self, asker: &Asker) -> Option<Refusal> {
        let by_caller = asker.is_read_only.then_some(Refusal::ReadOnlyAgent);
        by_caller.or(self.is_planning().then_some(Refusal::Planning))
    }

    /// What grants give `asker` now. Its own answer was given with its denials in force, so that
    /// ranks with a flag. Any other grant was not, so any denial overrides it.
    fn granted(&self, asker: &Asker) -> Vec<Rule> {
        let grants = self.grants();
        let stored = grants.stored.iter().map(|grant| match grant.wholesale {
            true => (grant, Effect::Wholesale),
            false => (grant, Effect::Remembered),
        });
        let answered = grants.answered.iter().map(|Answered { grant, asked }| {
            let is_own = asked.as_ref() == Some(&asker.plugin.name);
            (grant, if is_own { Effect::Allow } else { Effect::Remembered })
        });
        let all = stored.chain(answered);
        all.filter(|(grant, _)| grant.is_for(&asker.plugin))
            .map(|(grant, effect)| Rule { effect, capability: asker.real(&grant.capability) })
            .collect()
    }

    /// The user's latest no to this very thing.
    pub fn declined(&self, asker: &Asker, wanted: &Capability) -> Option<Declined> {
        let wanted = Grant::answered(&asker.plugin, asker.lasting(wanted));
        let grants = self.grants();
        grants.declined.iter().rfind(|(grant, _)| *grant == wanted).map(|(_, no)| no.clone())
    }

    /// Tells the user of trouble with something that they allowed.
    pub fn warn(&self, message: &str) {
        tracing::warn!("{message}");
        self.approver.iter().for_each(|approver| approver.warn(message));
    }

    /// Keeps a sentence for the model, about an answer that belongs to no call.
    pub fn add_news(&self, sentence: String) {
        self.news.lock().insert(sentence);
    }

    pub fn take_news(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.news.lock())
    }

    pub fn can_ask(&self) -> bool {
        self.approver.is_some()
    }

    /// Waits until no other question is open. `None` if there is nobody to ask.
    pub async fn interview<'a>(&'a self, asker: &'a Asker) -> Option<Interview<'a>> {
        let approver = self.approver.as_ref()?;
        Some(Interview { permissions: self, approver, asker, _turn: self.turn.lock().await })
    }

    /// The rules, and the grants of the plugins in `loaded`.
    pub fn list(&self, loaded: &[PluginId]) -> Vec<Permission> {
        let Grants { stored, answered, .. } = &*self.grants();
        let unstored = answered.iter().map(|it| &it.grant).filter(|grant| !stored.contains(grant));
        let grants = (stored.iter().map(|grant| (grant, Basis::Stored)))
            .chain(unstored.map(|grant| (grant, Basis::ThisRun)))
            .filter(|(grant, _)| loaded.iter().any(|plugin| grant.is_for(plugin)))
            .map(|(grant, basis)| Permission {
                whom: if grant.is_shared() { BUNDLED_PLUGINS } else { &grant.plugin }.into(),
                capability: grant.capability.clone(),
                basis,
            });
        self.rules.list().into_iter().chain(grants).collect()
    }

    /// The names of the plugins that a grant ever allowed to have hooks.
    pub fn granted_guards(&self) -> Vec<String> {
        let Grants { stored, answered, .. } = &*self.grants();
        let grants = stored.iter().chain(answered.iter().map(|it| &it.grant));
        let of_hooks = grants.filter(|grant| grant.capability == Capability::Hooks);
        of_hooks.map(|grant| grant.plugin.clone()).collect()
    }

    fn grants(&self) -> MutexGuard<'_, Grants> {
        self.grants.lock()
    }
}
