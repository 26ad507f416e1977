//! The one place where a call's rights are checked, asked for and written down.

mod receipt;
mod undo;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

use mortise_core::{Denial, Progress, Wanted};
use mortise_permissions::Asker;
use mortise_policy::{Capability, Effect, Permit, Policy, Refusal, Rule};
use mortise_undo::Recording;

pub use self::receipt::Closed;
use self::receipt::Log;
use crate::calls::NestedCalls;
use crate::clock::Clock;
use crate::files::{Sightings, TMP};
use crate::limits::Usage;
use crate::{CommandOwner, Commands, PluginResources, RunResources, Tools};

/// What one call of a tool or hook runs with.
pub struct CallContext<'a> {
    pub run: Arc<RunResources>,
    pub plugin: Arc<PluginResources>,
    pub asker: Asker,
    pub needs: &'a [Capability],
    pub time_limit: Duration,
    pub progress: Progress,
    pub commands: Option<Arc<dyn Commands>>,
    pub tools: Option<Arc<dyn Tools>>,
    /// Shared with its hooks, and with the calls above and beneath it.
    pub recording: Option<Arc<Recording>>,
    /// The gate of the call that made this one, whose limits this one shares.
    pub parent: Option<&'a Gate>,
}

/// Holds a call's policy, its limits and its receipt.
pub struct Gate {
    pub(crate) run: Arc<RunResources>,
    pub(crate) plugin: Arc<PluginResources>,
    pub(crate) progress: Progress,
    pub(crate) commands: Option<Arc<dyn Commands>>,
    pub(crate) nested: Arc<NestedCalls>,
    pub(crate) clock: Arc<Clock>,
    pub(crate) usage: Arc<Usage>,
    pub(crate) sightings: Arc<Sightings>,
    pub(crate) asker: Asker,
    recording: Option<Arc<Recording>>,
    policy: RwLock<Policy>,
    /// Whether the user said no during this call, or one above or beneath it. Nothing more is
    /// then asked, so a script's loop cannot repeat the question.
    declined: Arc<tokio::sync::Mutex<bool>>,
    log: Arc<Mutex<Log>>,
}

impl Gate {
    /// Starts the call's clock.
    pub fn new(context: CallContext<'_>) -> Arc<Self> {
        let CallContext { run, plugin, asker, parent, .. } = context;
        let parent_clock = parent.map(|parent| Arc::clone(&parent.clock));
        let usage = parent.map_or_else(|| Usage::new(&run.limits), |parent| parent.usage.beneath());
        Arc::new(Self {
            policy: RwLock::new(run.permissions.policy(&asker, context.needs)),
            clock: Arc::new(Clock::start(context.time_limit, parent_clock)),
            usage: Arc::new(usage),
            nested: Arc::new(NestedCalls::new(context.tools, parent)),
            commands: context.commands,
            progress: context.progress,
            recording: context.recording,
            run,
            plugin,
            asker,
            sightings: Arc::default(),
            declined: parent.map(|parent| Arc::clone(&parent.declined)).unwrap_or_default(),
            log: Arc::default(),
        })
    }

    /// The gate for an installed command: the same call, with only the rights that both have.
    pub(crate) fn narrowed(&self, CommandOwner { plugin, state_file }: CommandOwner) -> Self {
        let asker =
            Asker { name: format!("command {}", plugin.name), plugin, ..self.asker.clone() };
        let rules = self.run.permissions.policy(&asker, &[]).rules;
        Self {
            policy: RwLock::new(self.policy().narrowed(rules)),
            asker,
            plugin: Arc::new(PluginResources::new(Arc::clone(&self.plugin.scratch), state_file)),
            run: Arc::clone(&self.run),
            progress: Arc::clone(&self.progress),
            commands: self.commands.clone(),
            recording: self.recording.clone(),
            nested: Arc::clone(&self.nested),
            clock: Arc::clone(&self.clock),
            usage: Arc::clone(&self.usage),
            sightings: Arc::clone(&self.sightings),
            declined: Arc::clone(&self.declined),
            log: Arc::clone(&self.log),
        }
    }

    pub fn policy(&self) -> RwLockReadGuard<'_, Policy> {
        self.policy.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Decides without asking.
    pub fn check(&self, wanted: &Capability) -> Result<Permit, Denial> {
        let decision = self.policy().decide(wanted);
        decision.map_err(|refusal| self.refuse(wanted, &refusal))
    }

    /// Decides, and first asks the user if that could help.
    pub async fn require(&self, wanted: &Capability) -> Result<Permit, Denial> {
        self.ask_for(std::slice::from_ref(wanted)).await;
        self.check(wanted)
    }

    /// Asks for all of the tool's needs if its plugin has nothing yet. A grant of any size shows
    /// that the user has already thought about it.
    pub async fn ask_if_ungranted(&self) {
        let has_nothing = self.policy().rules.iter().all(|rule| rule.effect == Effect::Deny);
        if has_nothing && !self.asker.plugin.is_bundled() {
            let needs = self.policy().needs.clone();
            self.ask_for(&needs).await;
        }
    }

    /// Asks in one question for those of `wanted` that are open to asking.
    async fn ask_for(&self, wanted: &[Capability]) {
        if self.open_to_asking(wanted).is_empty() {
            return;
        }
        let permissions = &self.run.permissions;
        self.unless_declined(async {
            let Some(interview) = permissions.interview(&self.asker).await else { return false };
            // A call that ran beside this one may have just asked the same.
            self.add_rules(permissions.granted(&self.asker));
            let open = self.open_to_asking(wanted);
            let is_allowed = open.is_empty() || interview.ask_for(&open).await;
            if is_allowed {
                self.add_rules(open.into_iter().map(|(capability, _)| Rule::allow(capability)));
            }
            is_allowed
        })
        .await;
    }

    /// Asks whether one command may run with no jail, for the given reason.
    pub(crate) async fn allow_unjailed(&self, command: &str, reason: &str) -> bool {
        let capability = format!("running with no jail: {command}");
        self.ask_once(Wanted { capability, warning: Some(reason.to_owned()) }).await
    }

    async fn ask_once(&self, wanted: Wanted) -> bool {
        self.unless_declined(async {
            match self.run.permissions.interview(&self.asker).await {
                Some(interview) => interview.ask_once(wanted).await,
                None => false,
            }
        })
        .await
    }

    /// Puts a question to the user, with the clock stopped. Says whether they agreed.
    async fn unless_declined(&self, question: impl Future<Output = bool>) -> bool {
        let ask = async {
            let mut declined = self.declined.lock().await;
            *declined = *declined || !question.await;
            !*declined
        };
        self.clock.paused(ask).await
    }

    fn open_to_asking(&self, wanted: &[Capability]) -> Vec<(Capability, Refusal)> {
        let policy = self.policy();
        let refused = wanted.iter().filter_map(|one| Some((one, policy.decide(one).err()?)));
        let open = refused.filter(|(_, refusal)| refusal.is_open());
        open.map(|(one, refusal)| (one.clone(), refusal)).collect()
    }

    fn add_rules(&self, rules: impl IntoIterator<Item = Rule>) {
        self.policy.write().unwrap_or_else(PoisonError::into_inner).rules.extend(rules);
    }

    pub(crate) fn refuse(&self, wanted: &Capability, refusal: &Refusal) -> Denial {
        self.record_denial(self.explain(wanted, refusal))
    }

    pub fn explain(&self, wanted: &Capability, refusal: &Refusal) -> Denial {
        let spelt = wanted.map_path(|path| self.spell_for_flag(path));
        let has_flag = match refusal {
            Refusal::Undeclared | Refusal::CallerLacks => false,
            // A narrower allow beats a deny, but an equal one does not.
            Refusal::Denied(rule) => wanted.specificity() > rule.specificity(),
            _ => true,
        };
        let flag = has_flag.then(|| self.asker.flag(spelt.clone()));
        Denial { capability: spelt.to_string(), reason: refusal.to_string(), flag }
    }

    /// Refuses something that no grant would allow.
    pub(crate) fn forbid(&self, wanted: &Capability, reason: &str) -> Denial {
        let capability = wanted.map_path(|path| self.shorten(path).to_owned()).to_string();
        self.record_denial(Denial { capability, reason: reason.to_owned(), flag: None })
    }

    /// Relative to the workspace, unless that could be read as `~` or `*`.
    fn shorten<'a>(&self, path: &'a Path) -> &'a Path {
        match path.strip_prefix(&self.run.workspace) {
            Ok(rest) if rest.as_os_str().is_empty() => Path::new("."),
            Ok(rest) if !rest.starts_with("~") && rest != "*" => rest,
            _ => path,
        }
    }

    fn spell_for_flag(&self, path: &Path) -> PathBuf {
        let Some(rest) = self.plugin.scratch.relative(path) else {
            return self.shorten(path).to_owned();
        };
        // A tool that could use the real file most likely wants it. Others want scratch space.
        let real = self.plugin.scratch.map().to_guest(path);
        let declared = self.policy().needs.iter().any(|need| need.covers(&Capability::read(&real)));
        if declared && !rest.as_os_str().is_empty() { real } else { TMP.into() }
    }
}
