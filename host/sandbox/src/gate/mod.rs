//! The one place where a call's rights are checked, asked for and written down.

mod backend;
mod receipt;
mod rights;
mod undo;
mod wording;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use mortise_core::{Denial, Progress, Wanted};
use mortise_permissions::Asker;
use mortise_policy::{Capability, Effect, Permit, Policy, Refusal, is_env_file};
use mortise_undo::Recording;
use parking_lot::{Mutex, RwLockReadGuard};

pub use self::receipt::Closed;
use self::receipt::Log;
pub(crate) use self::rights::{NotAllowed, Rights};
pub(crate) use self::wording::{Explained, Standing};
use crate::calls::NestedCalls;
use crate::clock::Clock;
use crate::files::Sightings;
use crate::limits::Usage;
use crate::{
    CommandOwner, Commands, Limits, Parent, PluginResources, RunResources, Scratch, Seen, SubAgent,
    Tools,
};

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
    /// The call that made this one, whose limits this one shares.
    pub parent: Option<&'a Parent>,
    /// The user is not to be interrupted, so whatever is not granted is denied.
    pub is_quiet: bool,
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
    pub(crate) asker: Arc<Asker>,
    pub(crate) rights: Arc<Rights>,
    /// The sub-agent that made this call, or one above it.
    pub(crate) agent: Option<Arc<SubAgent>>,
    /// A tool reads the result, and not a model.
    pub(crate) is_for_tool: bool,
    recording: Option<Arc<Recording>>,
    log: Arc<Mutex<Log>>,
}

impl Gate {
    /// Starts the call's clock.
    pub fn new(context: CallContext<'_>) -> Arc<Self> {
        let CallContext { run, plugin, mut asker, parent, .. } = context;
        let is_for_tool = parent.is_some_and(|parent| parent.agent.is_none());
        let agent = parent.and_then(|it| it.agent.clone().or_else(|| it.gate.agent.clone()));
        asker.is_read_only = agent.as_ref().is_some_and(|agent| agent.is_read_only);
        let parent = parent.map(|parent| &*parent.gate);
        let parent_clock = parent.map(|parent| Arc::clone(&parent.clock));
        let usage = parent.map_or_else(|| Usage::new(&run.limits), |parent| parent.usage.beneath());
        let policy = run.permissions.policy(&asker, context.needs);
        let asker = Arc::new(asker);
        let above = parent.map(|parent| &*parent.rights);
        let mut rights = Rights::new(Arc::clone(&run), Arc::clone(&asker), policy, above);
        rights.is_quiet = context.is_quiet;
        Arc::new(Self {
            rights: Arc::new(rights),
            clock: Arc::new(Clock::start(context.time_limit, parent_clock)),
            usage: Arc::new(usage),
            nested: Arc::new(NestedCalls::new(context.tools, parent)),
            commands: context.commands,
            progress: context.progress,
            recording: context.recording,
            run,
            plugin,
            asker,
            agent,
            is_for_tool,
            sightings: Arc::default(),
            log: Arc::default(),
        })
    }

    /// For a guest that the host runs for itself, outside any call.
    pub(crate) fn without_rights(name: &str, limits: Limits, time_limit: Duration) -> Arc<Self> {
        let no_secrets = Box::new(|_: &str| Ok(None));
        let run = RunResources::new("/".into(), Default::default(), no_secrets);
        let scratch = Arc::new(Scratch::none());
        Self::new(CallContext {
            run: Arc::new(RunResources { limits, ..run }),
            plugin: Arc::new(PluginResources::new(scratch, Default::default())),
            asker: Asker { name: name.into(), ..Asker::default() },
            needs: &[],
            time_limit,
            progress: Arc::new(|_| {}),
            commands: None,
            tools: None,
            recording: None,
            parent: None,
            is_quiet: false,
        })
    }

    /// The gate for an installed command: the same call, with only the rights that both have.
    pub(crate) fn narrowed(&self, CommandOwner { plugin, state_file }: CommandOwner) -> Self {
        let name = format!("command {}", plugin.name);
        let asker = Arc::new(Asker { name, plugin, ..Asker::clone(&self.asker) });
        let policy = self.policy().narrowed(self.run.permissions.policy(&asker, &[]).rules);
        let rights =
            Rights::new(Arc::clone(&self.run), Arc::clone(&asker), policy, Some(&self.rights));
        Self {
            rights: Arc::new(rights),
            asker,
            plugin: Arc::new(PluginResources::new(Arc::clone(&self.plugin.scratch), state_file)),
            run: Arc::clone(&self.run),
            progress: Arc::clone(&self.progress),
            commands: self.commands.clone(),
            recording: self.recording.clone(),
            nested: Arc::clone(&self.nested),
            agent: self.agent.clone(),
            is_for_tool: self.is_for_tool,
            clock: Arc::clone(&self.clock),
            usage: Arc::clone(&self.usage),
            sightings: Arc::clone(&self.sightings),
            log: Arc::clone(&self.log),
        }
    }

    /// What the model that this call is for has seen of files.
    pub(crate) fn seen(&self) -> &Seen {
        self.agent.as_ref().map_or(&self.run.seen, |agent| &agent.seen)
    }

    pub fn policy(&self) -> RwLockReadGuard<'_, Policy> {
        self.rights.policy()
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
            self.ask_together(&needs, None).await;
        } else if self.policy().granted_paths().any(|path| !self.plugin.scratch.holds(path)) {
            self.ask_together(&self.ungranted_workspace(), None).await;
        }
    }

    /// A program that was not granted the workspace finds it empty, and may well succeed. So this
    /// asks first, and fails without it.
    pub(crate) async fn require_workspace(&self) -> Result<(), Denial> {
        self.ask_for(&self.ungranted_workspace()).await;
        self.ungranted_workspace().iter().try_for_each(|wanted| self.check(wanted).map(drop))
    }

    /// What a stranger's plugin declared in the workspace, if it has no grant there at all: those
    /// that it has may be for the workspace where it was installed.
    fn ungranted_workspace(&self) -> Vec<Capability> {
        let (policy, workspace) = (self.policy(), &self.run.workspace);
        let overlaps = |path: &Path| path.starts_with(workspace) || workspace.starts_with(path);
        if self.asker.plugin.is_bundled() || policy.granted_paths().any(overlaps) {
            return Vec::new();
        }
        let is_wanted = |need: &&Capability| {
            need.path().is_some_and(|path| path.starts_with(workspace))
                && policy.decide(need).is_err_and(|refusal| refusal.is_open())
        };
        policy.needs.iter().filter(is_wanted).cloned().collect()
    }

    /// Asks for those of `wanted` that are open to asking. That is one question, but for a `.env`
    /// file, which has an answer of its own.
    pub async fn ask_for(&self, wanted: &[Capability]) {
        if !self.rights.could_ask(wanted) {
            return;
        }
        let is_alone = |it: &Capability| {
            matches!(it, Capability::Read(_)) && it.path().is_some_and(is_env_file)
        };
        let (alone, together): (Vec<_>, Vec<_>) = wanted.iter().cloned().partition(is_alone);
        for wanted in [&together[..]].into_iter().chain(alone.chunks(1)) {
            self.ask_together(wanted, None).await;
        }
    }

    /// The clock stops meanwhile. `occasion` says why it is asked, if the call does not show that.
    pub(crate) async fn ask_together(&self, wanted: &[Capability], occasion: Option<String>) {
        if self.rights.could_ask(wanted) {
            self.clock.paused(self.rights.ask_for(wanted, occasion)).await;
        }
    }

    /// Asks for something that is no capability. `command` is a script that a yes would run.
    pub(crate) async fn ask_once(
        &self,
        wanted: Wanted,
        command: Option<String>,
    ) -> Result<(), NotAllowed> {
        self.clock.paused(self.rights.ask_once(wanted, command)).await
    }

    pub(crate) fn refuse(&self, wanted: &Capability, refusal: &Refusal) -> Denial {
        self.record_denial(self.rights.explain(wanted, refusal))
    }

    pub fn explain(&self, wanted: &Capability, refusal: &Refusal) -> Denial {
        self.rights.explain(wanted, refusal).denial
    }

    /// Refuses something that no grant would allow.
    pub(crate) fn forbid(&self, wanted: &Capability, reason: &str) -> Denial {
        let capability = wanted.map_path(|path| self.rights.shorten(path).to_owned()).to_string();
        let denial = Denial { capability, reason: reason.to_owned(), flag: None };
        self.record_denial(Explained { denial, standing: Standing::Settled })
    }
}
