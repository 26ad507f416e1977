//! What every program sees without a grant: the system, and the user's toolchains without their
//! credentials.

mod account;
mod caches;
mod java;
mod settings;
mod toolchains;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use mortise_policy::{Disk, TMP};

use self::java::JavaSettings;
use crate::Settings;
use crate::environment::usual_home;

pub(super) fn system_directories() -> impl Iterator<Item = &'static Path> {
    include_str!("../../../../../../wit/system-directories.txt").lines().map(Path::new)
}

/// Only their permissions guard these, which is no guard against root.
const SYSTEM_SECRETS: &str = "\
    /etc/NetworkManager/system-connections /etc/gshadow /etc/gshadow- /etc/krb5.keytab \
    /etc/kubernetes /etc/letsencrypt /etc/pki/tls/private /etc/shadow /etc/shadow- /etc/ssh \
    /etc/ssl/private /etc/wireguard";

/// The places in the home directory that a variable can move.
const MOVABLE: [(&str, &str); 3] = [
    (".cache", "XDG_CACHE_HOME"),
    (".config", "XDG_CONFIG_HOME"),
    (".local/share", "XDG_DATA_HOME"),
];

#[derive(Default)]
pub(in crate::platform) struct Baseline {
    /// Whether each tree is shown. The deepest entry decides.
    pub(super) trees: BTreeMap<PathBuf, bool>,
    /// Those on the way to what is shown. A link gives nothing by itself.
    pub(super) links: BTreeSet<PathBuf>,
    pub(super) caches: BTreeMap<PathBuf, Cache>,
    /// Settings files, by where their tools look for them.
    pub(super) files: BTreeMap<PathBuf, SettingsFile>,
    /// The user's own settings for `npm` and `uv`, each with that name.
    pub(in crate::platform) launchers: Vec<(&'static str, Vec<u8>)>,
    /// Files of the system's that need more in them inside, with their whole contents there.
    pub(super) amended: Vec<(PathBuf, Vec<u8>)>,
    pub(super) java: Vec<JavaSettings>,
    /// The repositories on the user's `PATH`, which may have secrets anywhere.
    pub(super) projects: Vec<PathBuf>,
    /// The user's other directories on it, and the nearest of those beneath them.
    pub(super) searched: Vec<PathBuf>,
}

/// A place that programs write to in private.
#[derive(Clone, Copy)]
pub(in crate::platform) enum Cache {
    Empty,
    /// It starts from the user's own, less the files at its top whose names start so.
    Users {
        withheld: &'static [&'static str],
    },
}

pub(super) struct SettingsFile {
    /// The user's own, free of links.
    pub(super) real: PathBuf,
    /// What a program gets of it.
    pub(super) copy: Vec<u8>,
}

impl Baseline {
    pub(in crate::platform) fn find(settings: &Settings) -> Self {
        let mut finder = Finder { settings, found: Self::default(), links: Vec::new() };
        finder.add_system();
        finder.add_usual_paths();
        finder.add_account();
        finder.add_toolchains();
        finder.add_caches();
        finder.add_path();
        finder.add_settings();
        finder.add_java();
        finder.found
    }

    pub(super) fn shows(&self, path: &Path) -> bool {
        self.links.contains(path)
            || path.ancestors().find_map(|it| self.trees.get(it)) == Some(&true)
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.shown_trees().chain(self.links.iter().map(PathBuf::as_path))
    }

    fn shown_trees(&self) -> impl Iterator<Item = &Path> {
        self.trees.iter().filter(|(_, is_shown)| **is_shown).map(|(path, _)| path.as_path())
    }
}

struct Finder<'a> {
    settings: &'a Settings,
    found: Baseline,
    /// Those on the way to the latest path.
    links: Vec<PathBuf>,
}

impl Finder<'_> {
    fn add_system(&mut self) {
        for directory in system_directories() {
            self.show(directory);
        }
        let secrets = SYSTEM_SECRETS.split(' ').map(PathBuf::from).filter(|path| path.exists());
        let home = Some(self.settings.home.clone()).filter(|home| home.parent().is_some());
        self.found.trees.extend(secrets.chain(home).map(|path| (path, false)));
    }

    /// The links by which the user knows their home and workspace, as a virtualenv's scripts do.
    fn add_usual_paths(&mut self) {
        let Settings { workspace, home, .. } = self.settings;
        let named =
            ["PWD", "VIRTUAL_ENV", "PATH"].into_iter().filter_map(|name| self.variable(name));
        let named: Vec<_> =
            named.flat_map(|it| Vec::from_iter(std::env::split_paths(&it))).collect();
        for path in named.iter().map(PathBuf::as_path).chain([usual_home(self.settings)]) {
            let Some(real) = self.trace(path) else { continue };
            if real == *home || real.starts_with(workspace) || workspace.starts_with(&real) {
                let outside = self.links.iter().take_while(|link| !self.is_workspaces(link));
                self.links.truncate(outside.count());
                self.show_links();
            }
        }
    }

    /// Shows what `path` leads to and the links on the way, and returns the former.
    fn show(&mut self, path: &Path) -> Option<PathBuf> {
        let real = path.exists().then(|| self.resolve(path))??;
        self.show_links();
        if !self.found.shows(&real) {
            self.found.trees.entry(real.clone()).or_insert(true);
        }
        Some(real)
    }

    /// Where to put something of the jail's own, so that `path`, which need not exist, leads to it.
    fn place(&mut self, path: &Path) -> PathBuf {
        self.resolve(path).inspect(|_| self.show_links()).unwrap_or_else(|| path.to_owned())
    }

    fn show_links(&mut self) {
        for link in std::mem::take(&mut self.links) {
            if !self.found.shows(&link) {
                self.found.links.insert(link);
            }
        }
    }

    /// Refuses what would bring the home directory with it, and what passes through the workspace,
    /// whose links are not the user's word.
    fn resolve(&mut self, path: &Path) -> Option<PathBuf> {
        let real = self.trace(path)?;
        let is_refused = self.settings.home.starts_with(&real)
            || real == Path::new(TMP)
            || self.links.iter().chain([&real]).any(|step| self.is_workspaces(step));
        if is_refused {
            tracing::debug!(
                ?path,
                "not shown as a toolchain: it holds too much, or is the workspace's"
            );
        }
        (!is_refused).then_some(real)
    }

    fn trace(&mut self, path: &Path) -> Option<PathBuf> {
        self.links.clear();
        path.is_absolute().then(|| mortise_policy::resolve(path, true, self).ok()?)?
    }

    fn is_workspaces(&self, path: &Path) -> bool {
        let Settings { workspace, home, .. } = self.settings;
        path.starts_with(workspace) && !home.starts_with(workspace)
    }

    /// `path` in the home directory, unless a variable has moved it.
    fn in_home(&self, path: impl AsRef<Path>) -> PathBuf {
        let moved = MOVABLE.iter().find_map(|(usual, variable)| {
            let rest = path.as_ref().strip_prefix(usual).ok()?;
            Some(
                self.variable(variable)
                    .filter(|it| it.is_absolute())?
                    .join(rest)
                    .components()
                    .collect(),
            )
        });
        moved.unwrap_or_else(|| self.settings.home.join(path))
    }

    fn variable(&self, name: &str) -> Option<PathBuf> {
        self.settings.variables.get(name).filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    /// The files that these patterns name in each directory that is shown.
    fn find_in_trees(&self, patterns: &str) -> Vec<PathBuf> {
        let trees = self.found.shown_trees().filter(|tree| tree.is_dir());
        let files =
            trees.flat_map(|tree| patterns.split(' ').flat_map(|files| expand(tree, files)));
        files.filter(|file| file.is_file()).collect()
    }
}

impl Disk for Finder<'_> {
    fn read_link(&mut self, path: &Path) -> Option<PathBuf> {
        fs::read_link(path).ok().inspect(|_| self.links.push(path.to_owned()))
    }

    fn leave(&mut self, _: &Path) -> io::Result<()> {
        Ok(())
    }
}

/// The paths in `directory` that `pattern` may mean, where `*` is any name.
fn expand(directory: &Path, pattern: &str) -> Vec<PathBuf> {
    let Some((before, after)) = pattern.split_once('*') else {
        return vec![directory.join(pattern)];
    };
    let entries = fs::read_dir(directory.join(before)).into_iter().flatten().flatten();
    match after.strip_prefix('/') {
        Some(rest) => entries.flat_map(|entry| expand(&entry.path(), rest)).collect(),
        None => entries.map(|entry| entry.path()).collect(),
    }
}
