//! The one place where a call's rights are checked, asked for and written down.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard};
use std::time::SystemTime;

use async_trait::async_trait;
use mortise_core::{Denial, Receipt};
use mortise_policy::{Capability, Permit, Policy, Refusal, Rule};

use crate::files::{Sightings, TMP};
use crate::limits::Usage;
use crate::supervisor::Clock;
use crate::{CommandRights, Commands, PluginResources, RunResources, Terms};

/// A search opens thousands of files, and a receipt is for people to read.
const MAX_RECEIPT_ENTRIES: usize = 100;
const MAX_ENTRY_BYTES: usize = 4096;

/// Speaks for the user during one call.
#[async_trait]
pub trait Authority: Send + Sync {
    /// Puts refused capabilities to the user. False where they decline or nobody can be asked.
    async fn ask(&self, wanted: &[(Capability, Refusal)]) -> bool;

    /// Whether the user lets this one command run with no jail, which is unavailable for `reason`.
    async fn allow_unjailed(&self, command: &str, reason: &str) -> bool;

    /// The flag that grants `capability` to this tool.
    fn flag(&self, capability: Capability) -> String;
}

pub(crate) struct Gate {
    pub(crate) run: Arc<RunResources>,
    pub(crate) plugin: Arc<PluginResources>,
    pub(crate) commands: Arc<dyn Commands>,
    pub(crate) clock: Arc<Clock>,
    pub(crate) usage: Arc<Usage>,
    pub(crate) sightings: Arc<Sightings>,
    started: SystemTime,
    policy: RwLock<Policy>,
    authority: Arc<dyn Authority>,
    /// Whether the user said no during this call, which then asks nothing more.
    declined: Arc<tokio::sync::Mutex<bool>>,
    log: Arc<Mutex<Log>>,
}

#[derive(Default)]
struct Log {
    receipt: Receipt,
    /// The latest refused look at a path. Libraries look for files that they can do without, so
    /// this is reported only where it is the one clue to a failure.
    refused_look: Option<PathBuf>,
    wrote_scratch: bool,
    announced: Vec<Denial>,
}

impl Gate {
    pub(crate) fn new(terms: Terms) -> Self {
        Self {
            clock: Arc::new(Clock::start(terms.time_limit)),
            usage: Arc::new(Usage::new(&terms.run.limits)),
            run: terms.run,
            plugin: terms.plugin,
            commands: terms.commands,
            policy: RwLock::new(terms.policy),
            authority: terms.authority,
            sightings: Arc::default(),
            started: SystemTime::now(),
            declined: Arc::default(),
            log: Arc::default(),
        }
    }

    /// The gate for an installed command: the same call, with only the rights that both have.
    pub(crate) fn narrowed(
        &self,
        CommandRights { rules, authority, plugin }: CommandRights,
    ) -> Self {
        Self {
            policy: RwLock::new(self.policy().narrowed(rules)),
            authority,
            plugin,
            run: Arc::clone(&self.run),
            commands: Arc::clone(&self.commands),
            clock: Arc::clone(&self.clock),
            usage: Arc::clone(&self.usage),
            sightings: Arc::clone(&self.sightings),
            started: self.started,
            declined: Arc::clone(&self.declined),
            log: Arc::clone(&self.log),
        }
    }

    pub(crate) fn policy(&self) -> RwLockReadGuard<'_, Policy> {
        self.policy.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Decides without asking.
    pub(crate) fn check(&self, wanted: &Capability) -> Result<Permit, Denial> {
        let decision = self.policy().decide(wanted);
        decision.map_err(|refusal| self.refuse(wanted, &refusal))
    }

    /// Decides, and first asks the user if that could help.
    pub(crate) async fn require(&self, wanted: &Capability) -> Result<Permit, Denial> {
        self.ask_for(std::slice::from_ref(wanted)).await;
        self.check(wanted)
    }

    /// Asks in one question for those of `wanted` that are open to asking.
    pub(crate) async fn ask_for(&self, wanted: &[Capability]) {
        let mut declined = self.declined.lock().await;
        let open: Vec<_> = (wanted.iter())
            .filter_map(|one| Some((one.clone(), self.policy().decide(one).err()?)))
            .filter(|(_, refusal)| refusal.is_open())
            .collect();
        if open.is_empty() || *declined {
            return;
        }
        if self.clock.paused(self.authority.ask(&open)).await {
            let mut policy = self.policy.write().unwrap_or_else(PoisonError::into_inner);
            policy.rules.extend(open.into_iter().map(|(capability, _)| Rule::allow(capability)));
        } else {
            *declined = true;
        }
    }

    /// Asks whether one command may run with no jail, for the given reason.
    pub(crate) async fn allow_unjailed(&self, command: &str, reason: &str) -> bool {
        let mut declined = self.declined.lock().await;
        *declined =
            *declined || !self.clock.paused(self.authority.allow_unjailed(command, reason)).await;
        !*declined
    }

    pub(crate) fn refuse(&self, wanted: &Capability, refusal: &Refusal) -> Denial {
        self.record_denial(self.explain(wanted, refusal))
    }

    pub(crate) fn explain(&self, wanted: &Capability, refusal: &Refusal) -> Denial {
        let spelt = wanted.map_path(|path| self.spell_for_flag(path));
        let has_flag = match refusal {
            Refusal::Undeclared | Refusal::CallerLacks => false,
            // A narrower allow beats a deny, but an equal one does not.
            Refusal::Denied(rule) => wanted.specificity() > rule.specificity(),
            _ => true,
        };
        let flag = has_flag.then(|| self.authority.flag(spelt.clone()));
        Denial { capability: spelt.to_string(), reason: refusal.to_string(), flag }
    }

    /// Refuses something that no grant would allow.
    pub(crate) fn forbid(&self, wanted: &Capability, reason: &str) -> Denial {
        let capability = wanted.map_path(|path| self.shorten(path).to_owned()).to_string();
        self.record_denial(Denial { capability, reason: reason.to_owned(), flag: None })
    }

    /// Like [`Self::forbid`], for something that the tool itself never learns of.
    pub(crate) fn announce(&self, wanted: &Capability, reason: &str) {
        let denial = self.forbid(wanted, reason);
        self.log().announced.push(denial);
    }

    pub(crate) fn take_announced(&self) -> Vec<Denial> {
        std::mem::take(&mut self.log().announced)
    }

    pub(crate) fn record_refused_look(&self, path: &Path) {
        self.log().refused_look = Some(path.to_owned());
    }

    pub(crate) fn record_read(&self, path: &Path) {
        self.record(|receipt| &mut receipt.read, &self.shorten(path).to_string_lossy());
    }

    /// Once the list is full, these are counted without a look at whether it has them.
    pub(crate) fn record_reads<'a>(&self, mut paths: impl Iterator<Item = &'a Path>) {
        while self.log().receipt.read.len() < MAX_RECEIPT_ENTRIES
            && let Some(path) = paths.next()
        {
            self.record_read(path);
        }
        self.log().receipt.omitted += paths.count() as u64;
    }

    pub(crate) fn record_write(&self, path: &Path) {
        self.log().wrote_scratch |= self.plugin.scratch.holds(path);
        self.record(|receipt| &mut receipt.written, &self.shorten(path).to_string_lossy());
    }

    pub(crate) fn record(&self, list: fn(&mut Receipt) -> &mut BTreeSet<String>, entry: &str) {
        let entry = &entry[..entry.floor_char_boundary(MAX_ENTRY_BYTES)];
        add(&mut self.log().receipt, list, entry.to_owned());
    }

    /// The receipt, and the real place of `/tmp` if the call wrote there.
    pub(crate) fn close(&self, failed: bool) -> (Receipt, Option<PathBuf>) {
        let look = self.log().refused_look.take();
        // A runtime also looks for its own files, which the tool will not have declared.
        if let Some(wanted) = look.map(Capability::read)
            && failed
            && self.log().receipt.denials.is_empty()
            && self.policy().decide(&wanted) != Err(Refusal::Undeclared)
        {
            _ = self.check(&wanted);
        }
        let log = std::mem::take(&mut *self.log());
        let scratch = &self.plugin.scratch;
        // What a native program writes is not seen, but a new file shows on its directory.
        let wrote_scratch = log.wrote_scratch
            || (!log.receipt.programs.is_empty() && scratch.has_files_since(self.started));
        (log.receipt, wrote_scratch.then(|| scratch.path().to_owned()))
    }

    fn record_denial(&self, denial: Denial) -> Denial {
        add(&mut self.log().receipt, |receipt| &mut receipt.denials, denial.clone());
        denial
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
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
        let real = Path::new(TMP).join(rest);
        let declared = self.policy().needs.iter().any(|need| need.covers(&Capability::read(&real)));
        if declared && !rest.as_os_str().is_empty() { real } else { TMP.into() }
    }
}

fn add<T: Ord>(receipt: &mut Receipt, list: fn(&mut Receipt) -> &mut BTreeSet<T>, entry: T) {
    if list(receipt).len() < MAX_RECEIPT_ENTRIES {
        list(receipt).insert(entry);
    } else if !list(receipt).contains(&entry) {
        receipt.omitted += 1;
    }
}
