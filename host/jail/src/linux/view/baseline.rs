//! What every program sees without a grant: the system, and the user's toolchains without their
//! credentials.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use mortise_disk::is_on_local_disk;
use mortise_git::Repository;
use mortise_policy::{Disk, TMP};

use super::harmless;
use crate::Settings;
use crate::environment::INSTALLATIONS;

pub(super) fn system_directories() -> impl Iterator<Item = &'static Path> {
    include_str!("../../../../../wit/system-directories.txt").lines().map(Path::new)
}

/// Only their permissions guard these, which is no guard against root.
const SYSTEM_SECRETS: &str = "\
    /etc/NetworkManager/system-connections /etc/gshadow /etc/gshadow- /etc/krb5.keytab \
    /etc/kubernetes /etc/letsencrypt /etc/pki/tls/private /etc/shadow /etc/shadow- /etc/ssh \
    /etc/ssl/private /etc/wireguard";

/// Where version managers install, in the home directory.
const TOOLCHAINS: &str = "\
    .asdf .bun/bin .cache/ms-playwright .cache/node/corepack .elan .fnm .ghcup \
    .jenv .local/lib .local/pipx .local/share/fnm .local/share/gem .local/share/mise \
    .local/share/pipx .local/share/uv/python .local/share/uv/tools .nodenv .nvm .opam .pyenv \
    .rbenv .rustup .rvm .sdkman .tool-versions .volta";

/// Where, in a toolchain or system directory, package managers keep their registries' passwords.
const LOGINS: &str = "\
    etc/npmrc installs/*/*/etc/npmrc installs/*/*/pip.conf local/etc/npmrc \
    node-versions/*/installation/etc/npmrc npmrc pip.conf tools/image/node/*/etc/npmrc vars \
    versions/*/etc/npmrc versions/*/pip.conf versions/node/*/etc/npmrc";

/// What the programs in a `bin` directory expect to find next to it.
const BESIDE_BIN: [&str; 6] = ["include", "lib", "lib64", "libexec", "pyvenv.cfg", "share"];

/// Downloaded packages, in the home directory, which their tools add to as they work.
const PACKAGE_CACHES: &str = "\
    .bun/install/cache .gradle/caches .gradle/wrapper .local/share/pnpm/store .m2/repository \
    .npm .nuget/packages go/pkg/mod";

/// Places in the home directory that tools need to write to. The user's own may hold anything.
const PRIVATE_CACHES: [&str; 3] = [".cache", ".gradle", ".npm/_logs"];

/// How many directories are searched for secrets in each place on the `PATH`. One with more is an
/// installed toolchain, or on WSL a part of Windows.
const MAX_SEARCHED: usize = 64;

#[derive(Default)]
pub(in crate::platform) struct Baseline {
    /// Whether each tree is shown. The deepest entry decides.
    pub(super) trees: BTreeMap<PathBuf, bool>,
    /// Whether each cache starts from the user's own.
    pub(super) caches: BTreeMap<PathBuf, bool>,
    /// Settings files, as a program gets them.
    pub(super) files: Vec<(PathBuf, Vec<u8>)>,
    /// The repositories on the user's `PATH`, which may have secrets anywhere.
    pub(super) projects: Vec<PathBuf>,
    /// The user's other directories on it, and the nearest of those beneath them.
    pub(super) searched: Vec<PathBuf>,
}

impl Baseline {
    pub(in crate::platform) fn find(settings: &Settings) -> Self {
        let mut finder = Finder { settings, found: Self::default(), links: Vec::new() };
        finder.add_system();
        finder.add_toolchains();
        finder.add_cargo();
        finder.add_mise();
        finder.add_path();
        finder.hide_logins();
        finder.found
    }

    pub(super) fn shows(&self, path: &Path) -> bool {
        path.ancestors().find_map(|tree| self.trees.get(tree)) == Some(&true)
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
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

    fn add_toolchains(&mut self) {
        let home = &self.settings.home;
        let named = INSTALLATIONS.split(' ').filter_map(|name| self.variable(name));
        let named: Vec<_> = named.collect();
        for toolchain in TOOLCHAINS.split(' ').map(|name| home.join(name)).chain(named) {
            self.show(&toolchain);
        }
        let go =
            self.variable("GOMODCACHE").or(self.variable("GOPATH").map(|go| go.join("pkg/mod")));
        for cache in PACKAGE_CACHES.split(' ').map(|name| home.join(name)).chain(go) {
            self.add_cache(cache);
        }
        self.found.caches.extend(PRIVATE_CACHES.map(|name| (home.join(name), false)));
    }

    /// Cargo keeps programs, packages and tokens in one directory.
    fn add_cargo(&mut self) {
        let home = self.variable("CARGO_HOME").unwrap_or(self.settings.home.join(".cargo"));
        let Some(real) = self.resolve(&home) else { return };
        self.found.trees.insert(real.clone(), false);
        self.show(&home.join("bin"));
        self.add_cache(real.join("registry"));
        self.add_cache(real.join("git"));
        for file in ["config", "config.toml"].map(|name| real.join(name)) {
            self.add_settings(file, harmless::CARGO);
        }
    }

    /// mise keeps the versions to use and the user's variables in the same files.
    fn add_mise(&mut self) {
        let directory = self.settings.home.join(".config/mise");
        let files = ["*", "conf.d/*"].into_iter().flat_map(|files| expand(&directory, files));
        for file in files.filter(|file| file.extension().is_some_and(|it| it == "toml")) {
            self.add_settings(file, harmless::MISE);
        }
    }

    fn add_settings(&mut self, file: PathBuf, kept: &str) {
        if let Ok(text) = fs::read_to_string(&file) {
            self.found.files.push((file, harmless::copy(&text, kept).into()));
        }
    }

    fn hide_logins(&mut self) {
        let trees = self.found.paths().filter(|tree| tree.is_dir());
        let files = trees.flat_map(|tree| LOGINS.split(' ').flat_map(|files| expand(tree, files)));
        let files = files.filter(|file| file.is_file()).filter_map(|file| file.canonicalize().ok());
        let files: Vec<_> = files.filter(|file| self.found.shows(file)).collect();
        self.found.trees.extend(files.into_iter().map(|file| (file, false)));
    }

    fn add_path(&mut self) {
        let path = self.variable("PATH").unwrap_or_default();
        for directory in std::env::split_paths(&path) {
            let is_new = !self.found.shows(&directory);
            let Some(real) = self.show_programs(&directory).filter(|_| is_new) else { continue };
            // Such a directory often holds nothing but links into the places of installation.
            let entries = fs::read_dir(&real).into_iter().flatten().flatten();
            for link in entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_symlink())) {
                let program = self.resolve(&link.path()).filter(|file| file.is_file());
                let Some(program) = program.filter(|file| !self.found.shows(file)) else {
                    continue;
                };
                match program.parent().filter(|directory| directory.ends_with("bin")) {
                    Some(directory) => self.show_programs(directory),
                    None => self.show(&link.path()),
                };
                self.show(&link.path());
            }
            if Repository::at(&real).is_some() {
                self.found.projects.push(real);
            } else {
                self.found.searched.extend(nearest_directories(real));
            }
        }
    }

    fn show_programs(&mut self, directory: &Path) -> Option<PathBuf> {
        let was_shown = self.found.shows(directory);
        let real = self.show(directory)?;
        let prefix = real.parent().filter(|_| real.ends_with("bin") && !was_shown);
        let is_personal = |prefix: &&Path| self.settings.home.join(".local").starts_with(prefix);
        if let Some(prefix) = prefix.filter(|prefix| !is_personal(prefix)) {
            for name in BESIDE_BIN {
                self.show(&prefix.join(name));
            }
        }
        Some(real)
    }

    fn add_cache(&mut self, path: PathBuf) {
        match self.show(&path) {
            Some(real) => self.found.caches.insert(real, true),
            None => self.found.caches.insert(path, false),
        };
    }

    /// Shows what `path` leads to and the links on the way, and returns the former.
    fn show(&mut self, path: &Path) -> Option<PathBuf> {
        let real = self.resolve(path)?;
        for path in std::mem::take(&mut self.links).into_iter().chain([real.clone()]) {
            if !self.found.shows(&path) {
                self.found.trees.entry(path).or_insert(true);
            }
        }
        Some(real)
    }

    /// Refuses what would bring the home directory with it, and what passes through the workspace,
    /// whose links are not the user's word.
    fn resolve(&mut self, path: &Path) -> Option<PathBuf> {
        self.links.clear();
        if path.is_relative() || !path.exists() {
            return None;
        }
        let real = mortise_policy::resolve(path, true, self).ok()??;
        let Settings { workspace, home, .. } = self.settings;
        let is_project = !home.starts_with(workspace);
        let is_inside = |step: &PathBuf| step.starts_with(workspace);
        let is_refused = home.starts_with(&real)
            || real == Path::new(TMP)
            || (is_project && self.links.iter().chain([&real]).any(is_inside));
        if is_refused {
            tracing::debug!(
                ?path,
                "not shown as a toolchain: it holds too much, or is the workspace's"
            );
        }
        (!is_refused).then_some(real)
    }

    fn variable(&self, name: &str) -> Option<PathBuf> {
        self.settings.variables.get(name).map(PathBuf::from)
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

/// `top`, and then those beneath it, level by level. On a shared disk each costs a round trip.
fn nearest_directories(top: PathBuf) -> Vec<PathBuf> {
    let most = if is_on_local_disk(&top) { MAX_SEARCHED } else { 1 };
    let mut found = vec![top];
    let mut next = 0;
    while next < found.len() && found.len() < most {
        let entries = fs::read_dir(&found[next]).into_iter().flatten().flatten();
        let inner = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let inner = inner.filter(|entry| entry.file_name() != ".git").map(|entry| entry.path());
        found.extend(inner.take(most - found.len()));
        next += 1;
    }
    found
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
