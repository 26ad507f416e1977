//! The paths at which a program's access may differ from what it is around them.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use mortise_policy::{Capability, Effect, TMP, entry_of_tmp};

use super::baseline::{Cache, system_directories};
use super::{Access, View};
use crate::platform::wire::{Findings, Found, Places};

/// In this order a directory is followed by all that is beneath it.
pub(in crate::platform) type Points = BTreeMap<PathBuf, Point>;

pub(in crate::platform) enum Point {
    /// A path that the policy or the baseline names. The name must keep its meaning, so where it
    /// is restricted and missing, a file with these contents takes its place.
    Named(&'static [u8]),
    /// Protected for what it is called, wherever it may be moved.
    Found,
    /// Closed whatever the policy says.
    Closed,
    Cache(Cache),
    /// A file that cannot be read, and has these contents instead.
    Generated(Vec<u8>),
    /// A link to this, where nothing of the machine's is in view.
    Link(PathBuf),
    /// Covered by this file of the host's.
    Replaced(PathBuf),
    Scratch(PathBuf),
}

impl Point {
    pub(in crate::platform) const NAMED: Self = Self::Named(b"");
}

impl View<'_> {
    pub(in crate::platform) fn points(&self) -> Points {
        let settings = self.settings;
        let baseline = self.baseline;
        let named = |path: &Path| (path.to_owned(), Point::NAMED);
        let mut points: Points =
            baseline.trees.keys().chain(&baseline.links).map(|path| named(path)).collect();
        points.extend(baseline.caches.iter().map(|(at, cache)| (at.clone(), Point::Cache(*cache))));
        points.extend(self.policy.protections.roots().map(|(root, _)| named(root)));
        points.extend(self.policy.needs.iter().filter_map(Capability::path).map(named));
        for rule in &self.policy.rules {
            let Some(path) = rule.capability.path() else { continue };
            if rule.effect == Effect::Deny && !path.exists() {
                points.extend(other_spellings(path).iter().map(|path| named(path)));
            }
            // Denying a write to a cache leaves the user's own untouched, as it is anyway.
            if rule.effect != Effect::Deny || !matches!(rule.capability, Capability::Write(_)) {
                points.extend([named(path)]);
            }
            points.entry(path.to_owned()).or_insert(Point::NAMED);
        }
        points.extend([named(&settings.workspace), named(&settings.home), named(TMP.as_ref())]);
        let in_tmp = self.policy.granted_paths().chain([&*settings.workspace]);
        points.extend(in_tmp.filter_map(entry_of_tmp).map(named));
        if self.access("/".as_ref()) != Access::None {
            let entries = fs::read_dir("/").into_iter().flatten().flatten();
            // `/run` is where the machine's sockets are.
            let entries = entries.filter(|entry| entry.file_name() != "run");
            points.extend(entries.map(|entry| (entry.path(), Point::NAMED)));
        }
        for (path, file) in &baseline.files {
            if self.access(path) != Access::None
                || self.is_denied(path)
                || self.is_denied(&file.real)
            {
                continue;
            }
            let point = match self.access(&file.real) {
                Access::None => Point::Generated(file.copy.clone()),
                Access::Read | Access::Write => Point::Link(file.real.clone()),
            };
            points.insert(path.clone(), point);
        }
        if let Some(scratch) = &settings.scratch {
            points.remove(scratch);
            points.insert(TMP.into(), Point::Scratch(scratch.clone()));
        }
        // The jail has its own of these.
        let is_memory = |directory: &Path| directory.starts_with("/dev/shm");
        points.retain(|path, _| {
            let is_device = path.starts_with("/dev") && !path.parent().is_some_and(is_memory);
            path.parent().is_some() && !path.starts_with("/proc") && !is_device
        });
        points
    }

    /// The granted trees, and the directories on the user's `PATH` that are beyond them.
    pub(in crate::platform) fn places_to_survey(&self, points: &Points) -> Places {
        let trees = self.trees_to_survey(points);
        let is_new = |directory: &&PathBuf| !trees.iter().any(|tree| directory.starts_with(tree));
        let directories = self.baseline.searched.iter().filter(is_new).map(Into::into).collect();
        Places { trees: trees.into_iter().map(Into::into).collect(), directories }
    }

    /// The trees that may hold the user's `.env` files, repositories and sockets. Scratch space
    /// holds only what tools put there.
    fn trees_to_survey(&self, points: &Points) -> Vec<PathBuf> {
        let is_system = |path: &Path| {
            system_directories().any(|system| path == system) && *path != self.settings.workspace
        };
        let granted = points.iter().filter(|(path, point)| {
            matches!(point, Point::Named(_))
                && self.policy.allows(&Capability::read(path))
                && !is_system(path)
        });
        let mut trees: Vec<_> =
            granted.map(|(path, _)| path).chain(&self.baseline.projects).cloned().collect();
        trees.sort();
        trees.dedup_by(|inner, outer| inner.starts_with(outer));
        trees
    }
}

pub(in crate::platform) fn add_found(points: &mut Points, found: &Findings) {
    for (path, found) in found {
        let path = PathBuf::from(path);
        match found {
            Found::Env | Found::Git => _ = points.entry(path).or_insert(Point::Found),
            // What cannot be listed now may hold anything, and a program could unlock it.
            Found::Unlistable => _ = points.insert(path, Point::Closed),
            Found::Socket if is_served(&path) => _ = points.insert(path, Point::Closed),
            Found::Socket => {}
        }
    }
}

/// A dead socket stays open to being replaced. Connecting a datagram socket sends nothing.
fn is_served(socket: &Path) -> bool {
    let connected = UnixDatagram::unbound().and_then(|probe| probe.connect(socket));
    !connected.is_err_and(|error| error.kind() == std::io::ErrorKind::ConnectionRefused)
}

/// A denial holds in any letter case.
fn other_spellings(path: &Path) -> Vec<PathBuf> {
    let fold = |name: &std::ffi::OsStr| name.to_string_lossy().to_lowercase();
    path.iter().skip(1).fold(vec![PathBuf::from("/")], |parents, name| {
        let entries = parents.iter().filter_map(|parent| fs::read_dir(parent).ok()).flatten();
        let same = entries.flatten().filter(|entry| fold(&entry.file_name()) == fold(name));
        same.map(|entry| entry.path()).collect()
    })
}
