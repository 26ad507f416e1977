//! Turns points into the fewest mounts that give each of them its access.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use mortise_disk as disk;
use mortise_policy::{Capability, Effect, Protection, TMP, Tree, entry_of_tmp, is_env_file};
use rustix::fs::{FileType, Stat};
use rustix::io::Errno;

use super::baseline::Cache;
use super::{Access, Point, Points, View};
use crate::platform::wire::{Layout, Mount, PLACEHOLDER_TIME, Placeholder, Step};

#[derive(Default)]
pub(in crate::platform) struct Plan {
    pub(in crate::platform) layout: Layout,
    /// The files that are not what they seem: masks and placeholders.
    pub(in crate::platform) stand_ins: Vec<PathBuf>,
}

/// What a mount shows beneath it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Showing {
    /// A read-only directory of the jail's own.
    Nothing,
    /// A writable directory of the jail's own.
    Private,
    Scratch,
    Host(Access),
    Overlay,
}

impl Showing {
    fn access(self) -> Access {
        match self {
            Self::Host(access) => access,
            Self::Overlay => Access::Read,
            Self::Nothing | Self::Private | Self::Scratch => Access::None,
        }
    }
}

struct Planner<'a> {
    view: &'a View<'a>,
    store: &'a Path,
    plan: Plan,
    pinned: HashSet<PathBuf>,
    /// The mounts that the current point lies in, outermost first.
    around: Vec<(PathBuf, Showing)>,
}

impl View<'_> {
    /// `store` is where this workspace's caches are kept.
    pub(in crate::platform) fn plan(&self, points: Points, store: &Path) -> Plan {
        let mut planner = Planner {
            view: self,
            store,
            plan: Plan::default(),
            pinned: HashSet::new(),
            around: Vec::new(),
        };
        for (path, point) in points {
            planner.around.retain(|(mount, _)| path.starts_with(mount));
            planner.visit(&path, point);
        }
        planner.plan
    }
}

impl Planner<'_> {
    fn showing(&self) -> Showing {
        self.around.last().map_or(Showing::Nothing, |&(_, showing)| showing)
    }

    fn visit(&mut self, path: &Path, point: Point) {
        let is_real = self.showing().access() != Access::None;
        match point {
            Point::Named(filler) => self.visit_named(path, filler),
            Point::Found if is_real => match self.view.access(path) {
                Access::None => self.close(path),
                access => _ = self.show(path, access),
            },
            Point::Closed if is_real => self.close(path),
            Point::Replaced(source) if is_real => {
                self.mount(path, Mount::Host { source, writable: false }, Showing::Nothing);
            }
            Point::Generated(contents) if is_real => self.cover(path, contents),
            Point::Generated(contents) => self.furnish(path, Mount::File(contents)),
            Point::Link(_) if is_real => self.visit_named(path, b""),
            Point::Link(target) => self.furnish(path, Mount::Link(target)),
            Point::Cache(cache) => self.visit_cache(path, cache),
            Point::Scratch(source) => match self.view.access(&source) {
                Access::Write => self.mount(path, Mount::Private(source), Showing::Scratch),
                Access::Read => {
                    self.mount(path, Mount::Host { source, writable: false }, Showing::Scratch);
                }
                Access::None => self.mount(path, Mount::Temporary, Showing::Private),
            },
            Point::Found | Point::Closed | Point::Replaced(_) => {}
        }
    }

    fn visit_named(&mut self, path: &Path, filler: &[u8]) {
        let access = self.view.access(path);
        let settings = self.view.settings;
        if self.showing() == Showing::Host(Access::Write) && access != Access::Write {
            self.restrict(path, access, filler);
        } else if !self.show(path, access)
            && [&settings.home, &settings.workspace, Path::new(TMP)].contains(&path)
        {
            self.furnish(path, Mount::Directory);
        }
    }

    /// Hides `path` and holds it in place, since at another path it might not count as a secret.
    fn close(&mut self, path: &Path) {
        let way = self.way_to(path);
        let is_movable = self.showing() == Showing::Host(Access::Write);
        if look(path).is_ok_and(|found| kind(&found).is_symlink()) {
            self.mask(path);
        } else if !self.show(path, Access::None) {
            return;
        }
        if is_movable {
            way.into_iter().filter(|step| look(step).is_ok()).for_each(|step| self.pin(step));
        }
    }

    /// Hides the file at `path` as a mask does, but for one that can be read.
    fn cover(&mut self, path: &Path, contents: Vec<u8>) {
        self.visit_named(path, b"");
        if let Some(Step { at, mount: mount @ Mount::Mask, .. }) = self.plan.layout.steps.last_mut()
            && at == path
        {
            *mount = Mount::File(contents);
        }
    }

    fn mask(&mut self, path: &Path) {
        self.plan.stand_ins.push(path.to_owned());
        let is_emptied = is_env_file(path)
            && self.view.policy.allows(&Capability::Empty(Tree::At(path.to_owned())))
            && look(path).is_ok_and(|found| kind(&found).is_file());
        let mount = if is_emptied { Mount::File(Vec::new()) } else { Mount::Mask };
        self.mount(path, mount, Showing::Nothing);
    }

    /// The directories between the innermost mount and `path`, outermost first.
    fn way_to<'p>(&self, path: &'p Path) -> Vec<&'p Path> {
        let tree = self.around.last().map(|(tree, _)| tree.as_path());
        let mut way: Vec<_> =
            path.ancestors().skip(1).take_while(|step| Some(*step) != tree).collect();
        way.reverse();
        way
    }

    /// Guards a name inside a writable tree, also against being created or moved away.
    fn restrict(&mut self, path: &Path, access: Access, filler: &[u8]) {
        let mut way = self.way_to(path);
        let is_missing = match look(path) {
            Ok(found) => found.st_mtime == PLACEHOLDER_TIME && found.st_size == filler.len() as i64,
            Err(Errno::NOENT) => self.is_reserved(path) && can_be_made(path),
            Err(Errno::ACCESS) => false,
            Err(_) => return,
        };
        if is_missing {
            let directories = way.iter().filter(|step| look(step).is_err());
            let directories: Vec<_> = directories.map(|step| (step.to_path_buf(), None)).collect();
            for (path, contents) in
                directories.into_iter().chain([(path.into(), Some(filler.into()))])
            {
                self.plan.layout.placeholders.push(Placeholder { path, contents });
            }
            self.plan.stand_ins.push(path.to_owned());
            self.mount(
                path,
                Mount::Host { source: path.into(), writable: false },
                Showing::Nothing,
            );
        } else if self.show(path, access) {
            way.retain(|step| look(step).is_ok());
        } else {
            return;
        }
        way.into_iter().for_each(|step| self.pin(step));
    }

    /// Whether a missing path must stay missing. One that is only hidden has nothing to hide.
    fn is_reserved(&self, path: &Path) -> bool {
        let View { policy, frozen, .. } = self.view;
        let mut denials = policy.rules.iter().filter(|rule| rule.effect == Effect::Deny);
        denials.any(|rule| rule.capability.path() == Some(path))
            || policy.protections.roots().any(|root| root == (path, Protection::ReadOnly))
            || frozen.iter().any(|frozen| frozen == path)
    }

    fn visit_cache(&mut self, path: &Path, cache: Cache) {
        let is_real = self.showing().access() != Access::None;
        let exists = || look(path).is_ok_and(|found| kind(&found).is_dir());
        if self.view.access(path) == Access::Write || self.view.is_barred(path) {
            return self.visit_named(path, b"");
        }
        let store =
            |layer: &str| self.store.join(layer).join(path.strip_prefix("/").unwrap_or(path));
        if let Cache::Users { withheld } = cache
            && exists()
        {
            let withheld = withheld.iter().map(|&start| start.into()).collect();
            self.mount(
                path,
                Mount::Overlay { store: store("overlays"), withheld },
                Showing::Overlay,
            );
        } else if self.showing() != Showing::Private && (!is_real || exists()) {
            self.mount(path, Mount::Private(store("private")), Showing::Private);
        }
    }

    /// Mounts what it takes for `path` to have `access`, and says whether that was anything.
    fn show(&mut self, path: &Path, access: Access) -> bool {
        let around = self.showing().access();
        let found = match (access != around).then(|| look(path)) {
            Some(Ok(found)) => found,
            Some(Err(Errno::ACCESS)) if access < around => return self.close_above(path),
            _ => return false,
        };
        match (kind(&found), access) {
            // A link gives nothing by itself.
            (FileType::Symlink, _) if around == Access::Write => self.pin(path),
            (FileType::Symlink, _) => {
                let Ok(target) = fs::read_link(path) else { return false };
                self.furnish(path, Mount::Link(target));
            }
            (FileType::Directory, Access::None) => {
                self.mount(path, Mount::Empty { listable: false }, Showing::Nothing);
            }
            (_, Access::None) => self.mask(path),
            (FileType::Directory | FileType::RegularFile, _) => {
                let mount = Mount::Host { source: path.into(), writable: access == Access::Write };
                self.mount(path, mount, Showing::Host(access));
            }
            _ => return false,
        }
        true
    }

    /// Closes the locked directory that `path` is in, since a program could unlock it.
    fn close_above(&mut self, path: &Path) -> bool {
        let locked = path.ancestors().find(|directory| look(directory).is_ok());
        locked.is_some_and(|locked| self.show(locked, Access::None))
    }

    fn pin(&mut self, path: &Path) {
        if self.pinned.insert(path.to_owned()) {
            self.plan.layout.pins.push(path.into());
        }
    }

    /// Adds something that is no mount, where the jail's own directories leave room for it.
    fn furnish(&mut self, path: &Path, mount: Mount) {
        let is_entry = self.leave_scratch(path);
        match self.showing() {
            Showing::Nothing => {}
            Showing::Private if !matches!(mount, Mount::File(_)) => {}
            _ => return,
        }
        if !is_entry {
            self.plan.layout.steps.push(Step { at: path.to_owned(), mount, create: true });
        }
    }

    fn mount(&mut self, path: &Path, mount: Mount, showing: Showing) {
        let is_entry = self.leave_scratch(path);
        let create = !is_entry && self.showing().access() == Access::None;
        self.plan.layout.steps.push(Step { at: path.to_owned(), mount, create });
        self.around.push((path.to_owned(), showing));
    }

    /// Makes room in scratch space for the real entry of `/tmp` that holds `path`, and says whether
    /// `path` is that entry.
    fn leave_scratch(&mut self, path: &Path) -> bool {
        let entry = entry_of_tmp(path).filter(|_| self.showing() == Showing::Scratch);
        let Some(entry) = entry else { return false };
        let Some(room) = self.view.scratch().in_scratch(entry) else { return false };
        let is_directory = entry != path || !look(entry).is_ok_and(|found| kind(&found).is_file());
        self.plan
            .layout
            .placeholders
            .push(Placeholder { path: room, contents: (!is_directory).then(Vec::new) });
        if entry != path || (is_directory && self.view.access(entry) == Access::None) {
            let mount = Mount::Empty { listable: true };
            self.plan.layout.steps.push(Step { at: entry.to_owned(), mount, create: false });
            self.around.push((entry.to_owned(), Showing::Nothing));
        }
        entry == path
    }
}

/// Whether the user could create `path`, if need be after a `chmod`.
fn can_be_made(path: &Path) -> bool {
    let existing = path.ancestors().find_map(|parent| Some((parent, look(parent).ok()?)));
    existing.is_some_and(|(parent, found)| {
        match rustix::fs::access(parent, rustix::fs::Access::WRITE_OK) {
            Err(Errno::ACCESS) => found.st_uid == rustix::process::geteuid().as_raw(),
            checked => checked.is_ok(),
        }
    })
}

/// Like the keeper, this follows no link.
fn look(path: &Path) -> Result<Stat, Errno> {
    rustix::fs::fstat(disk::reach(path)?)
}

fn kind(found: &Stat) -> FileType {
    FileType::from_raw_mode(found.st_mode)
}

#[cfg(test)]
mod tests;
