//! A call's policy, and the asking that adds to it. Its programs keep these after the call has ended.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use mortise_core::Wanted;
use mortise_git::Repository;
use mortise_permissions::{Asker, Declined, Interview, Permissions, Request};
use mortise_policy::{
    Capability, Policy, Protection, Refusal, Rule, ScratchMap, Tree, is_env_file,
};
use parking_lot::{Mutex, MutexGuard, RwLock, RwLockReadGuard};

use crate::RunResources;

pub(crate) struct Rights {
    pub(super) run: Arc<RunResources>,
    pub(super) asker: Arc<Asker>,
    policy: RwLock<Policy>,
    allowed_once: Mutex<Vec<Rule>>,
    /// Whether the user said no during this call, or one above or beneath it. Nothing more is
    /// then asked, so a script's loop cannot repeat the question.
    is_declined: Arc<AtomicBool>,
    /// It asks nothing, though the user may be there.
    pub(super) is_quiet: bool,
}

/// Why something that can be allowed only once was not.
pub(crate) enum NotAllowed {
    Declined(Declined),
    NotAsked,
}

impl Rights {
    /// `related` are the rights of the call above, or of the call that starts this command.
    pub(super) fn new(
        run: Arc<RunResources>,
        asker: Arc<Asker>,
        policy: Policy,
        related: Option<&Self>,
    ) -> Self {
        let is_declined = related.map(|it| Arc::clone(&it.is_declined)).unwrap_or_default();
        Self {
            run,
            asker,
            policy: policy.into(),
            allowed_once: Mutex::default(),
            is_declined,
            is_quiet: false,
        }
    }

    /// The same rights, for a question that an earlier no has no bearing on.
    pub(crate) fn afresh(&self) -> Self {
        Self::new(Arc::clone(&self.run), Arc::clone(&self.asker), self.policy().clone(), None)
    }

    pub(crate) fn policy(&self) -> RwLockReadGuard<'_, Policy> {
        self.policy.read()
    }

    pub(crate) fn permissions(&self) -> &Permissions {
        &self.run.permissions
    }

    /// What a call that started now would have, with no needs.
    pub(crate) fn lasting_policy(&self) -> Policy {
        self.permissions().policy(&self.asker, &[])
    }

    /// Takes in what the user has said since the call began.
    pub(crate) fn refresh(&self) {
        let Policy { mut rules, phase, .. } = self.lasting_policy();
        rules.extend_from_slice(&self.allowed_once());
        let mut policy = self.policy.write();
        policy.rules = rules;
        policy.phase = phase;
    }

    /// Whether asking could get the tool any of `wanted`.
    pub(super) fn could_ask(&self, wanted: &[Capability]) -> bool {
        self.can_ask() && !self.open_to_asking(wanted).is_empty()
    }

    pub(crate) fn can_ask(&self) -> bool {
        self.permissions().can_ask() && !self.is_quiet
    }

    /// Asks in one question for those of `wanted` that are open to asking.
    pub(super) async fn ask_for(&self, wanted: &[Capability], occasion: Option<String>) {
        self.ask(|| self.open_to_asking(wanted), occasion).await;
    }

    /// For what a program was refused, and no tool requested. A no then holds for the whole run.
    pub(crate) async fn ask_unless_declined(&self, wanted: &Capability, occasion: Option<String>) {
        let refused = || {
            let refusal = match self.policy().decide(wanted) {
                Ok(permit) => permit.public_only.then_some(Refusal::PrivateAddress),
                Err(refusal) => Some(refusal).filter(Refusal::is_open),
            };
            let refusal = refusal.filter(|_| self.declined(wanted).is_none());
            refusal.map(|refusal| (wanted.clone(), refusal)).into_iter().collect::<Vec<_>>()
        };
        if !refused().is_empty() {
            self.ask(refused, occasion).await;
        }
    }

    async fn ask(
        &self,
        refused: impl Fn() -> Vec<(Capability, Refusal)>,
        occasion: Option<String>,
    ) {
        let Some(interview) = self.interview().await else { return };
        // A call that ran beside this one may have just asked the same.
        self.refresh();
        let refused = refused();
        if refused.is_empty() {
            return;
        }
        let directory = self.directory_around(&refused);
        let empty = match &refused[..] {
            [(wanted, refusal)] => self.as_empty(wanted, refusal),
            _ => None,
        };
        match interview.ask_for(Request { refused, directory, empty, occasion }).await {
            Ok(once) => self.allowed_once().extend(once.into_iter().map(Rule::allow)),
            Err(_) => self.is_declined.store(true, Relaxed),
        }
        self.refresh();
    }

    pub(super) async fn ask_once(
        &self,
        wanted: Wanted,
        command: Option<String>,
    ) -> Result<(), NotAllowed> {
        let interview = self.interview().await.ok_or(NotAllowed::NotAsked)?;
        let answer = interview.ask_once(wanted, command).await;
        answer.inspect_err(|_| self.is_declined.store(true, Relaxed)).map_err(NotAllowed::Declined)
    }

    pub(super) fn is_declined(&self) -> bool {
        self.is_declined.load(Relaxed)
    }

    pub(crate) fn declined(&self, wanted: &Capability) -> Option<Declined> {
        self.permissions().declined(&self.asker, wanted)
    }

    /// Whether the user has said that this tool's programs see the file as empty.
    pub(super) fn is_emptied(&self, wanted: &Capability, refusal: &Refusal) -> bool {
        env_file(wanted, refusal).is_some_and(|empty| self.policy().allows(&empty))
    }

    pub(super) fn scratch(&self) -> ScratchMap<'_> {
        ScratchMap { directory: self.asker.scratch.as_deref() }
    }

    async fn interview(&self) -> Option<Interview<'_>> {
        self.permissions()
            .interview(&self.asker)
            .await
            .filter(|_| !self.is_declined() && !self.is_quiet)
    }

    fn open_to_asking(&self, wanted: &[Capability]) -> Vec<(Capability, Refusal)> {
        let refused = wanted.iter().filter_map(|one| Some((one, self.policy().decide(one).err()?)));
        let open =
            refused.filter(|(one, refusal)| refusal.is_open() && !self.is_emptied(one, refusal));
        open.map(|(one, refusal)| (one.clone(), refusal)).collect()
    }

    fn as_empty(&self, wanted: &Capability, refusal: &Refusal) -> Option<Capability> {
        env_file(wanted, refusal).filter(|it| self.policy().decide(it) == Err(Refusal::NotGranted))
    }

    /// The repository, or else the directory, that would settle all of `refused`. It is never as
    /// much as the home directory.
    fn directory_around(&self, refused: &[(Capability, Refusal)]) -> Option<Capability> {
        let home = &self.run.jail.home;
        let is_narrow = |directory: &&Path| !home.starts_with(directory);
        let (widest, _) =
            refused.iter().max_by_key(|(it, _)| matches!(it, Capability::Write(_)))?;
        let path = widest.path().filter(|path| self.scratch().relative(path).is_none())?;
        let root = Repository::of_workspace(path, home).map(|repository| repository.root);
        let parent = || path.parent().filter(|_| !path.is_dir()).filter(is_narrow);
        let directory = root.or_else(parent).filter(|&directory| directory != path)?;
        let directory = widest.map_path(|_| directory.to_owned());
        let settles = |(wanted, refusal): &(Capability, Refusal)| {
            *refusal == Refusal::NotGranted && directory.covers(wanted)
        };
        let is_open = self.policy().decide(&directory) == Err(Refusal::NotGranted);
        (is_open && refused.iter().all(settles)).then_some(directory)
    }

    fn allowed_once(&self) -> MutexGuard<'_, Vec<Rule>> {
        self.allowed_once.lock()
    }
}

/// The `empty:` that stands in for reading a hidden `.env` file.
fn env_file(wanted: &Capability, refusal: &Refusal) -> Option<Capability> {
    let Capability::Read(Tree::At(path)) = wanted else { return None };
    let is_hidden = *refusal == Refusal::Protected(Protection::Hidden) && is_env_file(path);
    is_hidden.then(|| Capability::Empty(Tree::At(path.clone())))
}
