//! What a program sees of the machine's files: its tool's grants, over a baseline that every
//! program needs in order to run.

mod amendments;
mod baseline;
mod copy;
mod plan;
mod points;

use std::path::{Path, PathBuf};
use std::{fs, io};

use mortise_policy::{Capability, Disk, Effect, Policy, Refusal, ScratchMap, is_env_file};

pub(super) use self::amendments::node_options;
pub(super) use self::baseline::{Baseline, Cache};
pub(super) use self::plan::Plan;
pub(super) use self::points::{Point, Points, add_found};
use crate::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    None,
    Read,
    Write,
}

pub(super) struct View<'a> {
    pub(super) settings: &'a Settings,
    pub(super) policy: &'a Policy,
    /// Trees that join the baseline for this program.
    pub(super) also_shown: Vec<PathBuf>,
    /// Trees that are read-only, although the policy would let the tool write there.
    pub(super) frozen: Vec<PathBuf>,
    /// A place with tracked files that git is told not to look for.
    pub(super) unseen: Option<PathBuf>,
    baseline: &'a Baseline,
    /// What can take a path out of the baseline, whatever the tool declared. A denial of
    /// everything cannot, or `--deny 'read:*' --allow read:src` would leave no program to run.
    restrictions: Policy,
}

impl<'a> View<'a> {
    pub(super) fn new(settings: &'a Settings, baseline: &'a Baseline, policy: &'a Policy) -> Self {
        let needs = vec![Capability::read("/")];
        let mut restrictions = Policy::new(needs, policy.rules.clone(), policy.protections.clone());
        restrictions.rules.retain(|rule| {
            rule.effect != Effect::Deny || rule.capability.path().and_then(Path::parent).is_some()
        });
        Self {
            settings,
            policy,
            also_shown: Vec::new(),
            frozen: Vec::new(),
            unseen: None,
            baseline,
            restrictions,
        }
    }

    /// `path` is the host's, and free of links.
    pub(super) fn access(&self, path: &Path) -> Access {
        let is_in = |trees: &[PathBuf]| trees.iter().any(|tree| path.starts_with(tree));
        if self.policy.allows(&Capability::write(path)) && !is_in(&self.frozen) {
            Access::Write
        } else if self.policy.allows(&Capability::read(path))
            || ((self.baseline.shows(path) || is_in(&self.also_shown)) && !self.is_barred(path))
        {
            Access::Read
        } else {
            Access::None
        }
    }

    /// Whether a denial or a protection speaks against reading `path`.
    pub(super) fn is_barred(&self, path: &Path) -> bool {
        let decision = self.restrictions.decide(&Capability::read(path));
        matches!(decision, Err(Refusal::Denied(_) | Refusal::Protected(_)))
    }

    /// Whether a denial speaks against reading `path`.
    fn is_denied(&self, path: &Path) -> bool {
        matches!(self.restrictions.decide(&Capability::read(path)), Err(Refusal::Denied(_)))
    }

    /// The paths that the user named in a rule that allows writing.
    pub(super) fn named_for_writing(&self) -> impl Iterator<Item = &'a Path> + use<'a> {
        let named = self.policy.rules.iter().filter(|rule| rule.is_named_by_user());
        let writing = named.filter(|rule| matches!(rule.capability, Capability::Write(_)));
        writing.filter_map(|rule| rule.capability.path())
    }

    /// The `.env` files that a rule of the user's opens, whatever they hold.
    pub(super) fn opened_env_files(&self) -> impl Iterator<Item = &Path> {
        let named = self.policy.rules.iter().filter(|rule| rule.is_named_by_user());
        let named = named.filter_map(|rule| rule.capability.path());
        named.filter(|path| is_env_file(path) && self.access(path) != Access::None)
    }

    /// The host's name for the file that a program would reach by `path`.
    pub(super) fn locate(&self, path: &Path) -> Option<PathBuf> {
        // Most places on a PATH lack the program, which one look settles.
        fs::symlink_metadata(self.to_host(path)).ok()?;
        let file = self.to_host(&mortise_policy::resolve(path, true, &mut &*self).ok()??);
        (self.access(&file) != Access::None).then_some(file)
    }

    pub(super) fn scratch(&self) -> ScratchMap<'a> {
        ScratchMap { directory: self.settings.scratch.as_deref() }
    }

    fn to_host(&self, guest: &Path) -> PathBuf {
        let shown = self.policy.granted_paths().chain(self.baseline.paths());
        self.scratch().to_host(guest, [self.settings.workspace.as_path()].into_iter().chain(shown))
    }
}

impl Disk for &View<'_> {
    fn read_link(&mut self, path: &Path) -> Option<PathBuf> {
        let path = self.to_host(path);
        let is_inside = || self.access(&path) != Access::None;
        fs::read_link(&path).ok().filter(|_| is_inside())
    }

    fn leave(&mut self, _: &Path) -> io::Result<()> {
        Ok(())
    }
}
