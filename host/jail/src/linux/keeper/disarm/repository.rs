//! Switches off whatever in one new repository could make git run something. Nothing is deleted: a
//! setting becomes a comment, and a file or directory gets `.untrusted` after its name.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use mortise_policy::JAIL_MARK;
use rustix::fs::{Mode, OFlags};

use super::super::paths::{self, create_file, on_host, open_on_host, split};
use super::{Watch, config};

/// Room for the settings of thousands of branches.
const MAX_CONFIG_BYTES: u64 = 1 << 20;

const MARK_TEXT: &[u8] = b"This repository appeared while a program ran in Mortise's jail, so its \
    index opens only those .env files that match it. If you trust the index, delete this file.\n";

struct Repository<'a> {
    watch: &'a Watch,
    /// The outermost git directory, which holds those of submodules and linked worktrees.
    git: &'a Path,
    changed: Vec<PathBuf>,
}

/// `git` is any entry named `.git`. Returns what was changed.
pub(super) fn disarm(git: &Path, watch: &Watch) -> Vec<PathBuf> {
    let mut repository = Repository { watch, git, changed: Vec::new() };
    let inner = target(git);
    match (inner.as_deref(), inner.as_deref().and_then(outer_of)) {
        _ if is_directory(git) => repository.disarm_from(git),
        (Some(inner), Some(outer)) if watch.is_new(outer) => {
            repository.git = outer;
            repository.disarm_from(inner);
        }
        (_, Some(outer)) if watch.is_granted(outer) => {}
        // A worktree or submodule of a repository that is the user's, or was seen to when new.
        (Some(inner), Some(outer)) if watch.is_writable(outer) && holds(outer, inner) => {}
        (Some(inner), _) if watch.own.as_ref().is_some_and(|own| holds(own, inner)) => {}
        _ => repository.set_aside(git),
    }
    repository.changed
}

impl Repository<'_> {
    fn disarm_from(&mut self, first: &Path) {
        let (mut pending, mut seen) = (vec![first.to_owned()], HashSet::new());
        while let Some(directory) = pending.pop() {
            if !seen.insert(directory.clone()) {
                continue;
            }
            self.disarm_config(&directory, "config");
            self.disarm_config(&directory, "config.worktree");
            self.disarm_hooks(&directory.join("hooks"));
            // It can hold commands, which `git status` would invite the user to go on with.
            self.set_aside(&directory.join("rebase-merge/git-rebase-todo"));
            pending.extend(self.common_directory(&directory));
            for inner in inner_repositories(&directory) {
                if is_directory(&inner) { pending.push(inner) } else { self.set_aside(&inner) }
            }
            if exists(&directory.join("index")) {
                _ = write_new(&directory.join(JAIL_MARK), MARK_TEXT);
            }
        }
    }

    fn disarm_config(&mut self, directory: &Path, name: &str) {
        let file = directory.join(name);
        let Some(settings) = read(&file) else { return self.set_aside(&file) };
        // A submodule names its work tree, which has to lie in the outer one.
        let may_work_in = |value: &str| {
            let tree = real_directory(&directory.join(value));
            let tree = tree.filter(|_| !value.contains(['"', '#', ';', '\t', '\r', '\0']));
            tree.zip(self.git.parent()).is_some_and(|(tree, root)| tree.starts_with(root))
        };
        let disarmed = config::disarmed(&settings, may_work_in);
        if disarmed != settings {
            self.set_aside(&file);
            _ = write_new(&file, &disarmed);
        }
    }

    fn disarm_hooks(&mut self, hooks: &Path) {
        let is_sample = |hook: PathBuf| hook.extension().is_some_and(|it| it == "sample");
        if !is_directory(hooks) || !entries(hooks).all(is_sample) {
            self.set_aside(hooks);
        }
    }

    /// Only a linked worktree may take its settings from elsewhere: the repository that holds it.
    fn common_directory(&mut self, directory: &Path) -> Option<PathBuf> {
        let pointer = directory.join("commondir");
        let is_usual = read(&pointer).is_some_and(|text| text == b"../..\n");
        let common = directory.ancestors().nth(2).filter(|it| is_usual && it.starts_with(self.git));
        if common.is_none() {
            self.set_aside(&pointer);
        }
        common.map(Path::to_owned)
    }

    /// Like a default protection, this yields to a rule that names the path.
    fn set_aside(&mut self, path: &Path) {
        if !exists(path) || self.watch.is_granted(path) || !self.watch.is_writable(path) {
            return;
        }
        let numbered = (2..).map(|number| format!("untrusted-{number}"));
        let endings = ["untrusted".to_owned()].into_iter().chain(numbered);
        let free = endings.map(|ending| path.with_added_extension(ending)).find(|it| !exists(it));
        if free.is_some_and(|free| rename(path, &free).is_ok()) {
            self.changed.push(path.to_owned());
        }
    }
}

/// The git directories of its submodules and linked worktrees, and any links in their place.
fn inner_repositories(directory: &Path) -> Vec<PathBuf> {
    let mut pending = vec![directory.join("modules"), directory.join("worktrees")];
    let mut found = Vec::new();
    while let Some(path) = pending.pop() {
        let has_head = || exists(&path.join("HEAD")) && path.parent() != Some(directory);
        if on_host(&path).is_symlink() || has_head() {
            found.push(path);
        } else {
            // A submodule's name can have slashes in it.
            pending.extend(entries(&path));
        }
    }
    found
}

/// Whether disarming `outer` reaches `inner`.
fn holds(outer: &Path, inner: &Path) -> bool {
    let next = |at: &PathBuf| inner_repositories(at).into_iter().find(|it| inner.starts_with(it));
    std::iter::successors(Some(outer.to_owned()), next).skip(1).any(|reached| reached == inner)
}

/// The git directory that a `.git` file leads to, by way of no link.
fn target(pointer: &Path) -> Option<PathBuf> {
    let text = read(pointer)?;
    let named =
        text.strip_prefix(b"gitdir: ")?.strip_suffix(b"\n").filter(|it| !it.ends_with(b"\r"))?;
    real_directory(&pointer.parent()?.join(OsStr::from_bytes(named)))
}

/// The `.git` that has `inner` among its submodules or linked worktrees.
fn outer_of(inner: &Path) -> Option<&Path> {
    let is_group = |it: &&Path| it.ends_with(".git/modules") || it.ends_with(".git/worktrees");
    inner.ancestors().skip(1).find(is_group)?.parent()
}

/// `path` without its `..`, if it is a directory and passes through no link.
fn real_directory(path: &Path) -> Option<PathBuf> {
    let mut real = PathBuf::new();
    for step in path.components() {
        match step {
            Component::ParentDir => _ = real.pop(),
            step => real.push(step),
        }
    }
    (is_directory(path) && is_directory(&real)).then_some(real)
}

/// A regular file of modest size, with no second name through which it could be changed later.
fn read(path: &Path) -> Option<Vec<u8>> {
    let (parent, name) = split(path).ok()?;
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = rustix::fs::openat(open_on_host(parent).ok()?, name, flags, Mode::empty()).ok()?;
    let (file, mut contents) = (File::from(file), Vec::new());
    file.metadata().ok().filter(|found| found.is_file() && found.nlink() == 1)?;
    let length = file.take(MAX_CONFIG_BYTES + 1).read_to_end(&mut contents).ok()?;
    (length as u64 <= MAX_CONFIG_BYTES).then_some(contents)
}

fn write_new(path: &Path, contents: &[u8]) -> io::Result<()> {
    let (parent, name) = split(path)?;
    create_file(open_on_host(parent)?, name)?.write_all(contents)
}

/// Within one directory.
fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let (parent, name) = split(from)?;
    let parent = open_on_host(parent)?;
    Ok(rustix::fs::renameat(&parent, name, &parent, split(to)?.1)?)
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(on_host(directory)).into_iter().flatten().flatten();
    entries.map(|entry| directory.join(entry.file_name()))
}

fn exists(path: &Path) -> bool {
    open_on_host(path).is_ok()
}

fn is_directory(path: &Path) -> bool {
    open_on_host(path).and_then(paths::is_directory).unwrap_or(false)
}
