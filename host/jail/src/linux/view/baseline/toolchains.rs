//! The programs that the user has installed, wherever they are.

use std::fs;
use std::path::{Path, PathBuf};

use mortise_disk::is_on_local_disk;
use mortise_git::Repository;

use super::{Finder, expand};
use crate::environment::INSTALLATIONS;

/// Where version managers install, in the home directory.
const TOOLCHAINS: &str = "\
    .asdf .bun/bin .cache/ms-playwright .cache/node/corepack .elan .fnm .ghcup .jdks \
    .jenv .local/lib .local/pipx .local/share/fnm .local/share/gem .local/share/mise \
    .local/share/pipx .local/share/uv/python .local/share/uv/tools .nodenv .nvm .opam .pyenv \
    .rbenv .rustup .rvm .sdkman .tool-versions .volta";

/// What the programs in a `bin` directory expect to find next to it.
const BESIDE_BIN: [&str; 6] = ["include", "lib", "lib64", "libexec", "pyvenv.cfg", "share"];

/// Go and Java need all of their directory, which these mark.
const KITS: [[&str; 2]; 2] = [["pkg/tool", "src/runtime"], ["lib/jvm.cfg", "release"]];

/// How many directories are searched for secrets in each place on the `PATH`. One with more is an
/// installed toolchain, or on WSL a part of Windows.
const MAX_SEARCHED: usize = 64;

impl Finder<'_> {
    pub(super) fn add_toolchains(&mut self) {
        let home = &self.settings.home;
        let usual = TOOLCHAINS.split(' ').map(|name| self.in_home(name));
        let named = INSTALLATIONS.split(' ').filter_map(|name| self.variable(name));
        // Go's own downloader keeps each version there.
        let kits = expand(home, "sdk/*").into_iter().filter(|directory| is_kit(directory));
        for toolchain in usual.chain(named).chain(kits).collect::<Vec<_>>() {
            self.show(&toolchain);
        }
        // Cargo keeps programs, packages and tokens in one directory.
        if let Some(cargo) = self.cargo_home() {
            self.found.trees.insert(cargo.clone(), false);
            self.show(&cargo.join("bin"));
        }
    }

    pub(super) fn cargo_home(&mut self) -> Option<PathBuf> {
        let named = self.variable("CARGO_HOME").unwrap_or(self.in_home(".cargo"));
        named.exists().then(|| self.resolve(&named))?.inspect(|_| self.show_links())
    }

    pub(super) fn add_path(&mut self) {
        let path = self.variable("PATH").unwrap_or_default();
        for directory in std::env::split_paths(&path) {
            let is_new = directory.canonicalize().is_ok_and(|real| !self.found.shows(&real));
            let Some(real) = self.show_programs(&directory, is_new).filter(|_| is_new) else {
                continue;
            };
            // Such a directory often holds nothing but links into the places of installation.
            let entries = fs::read_dir(&real).into_iter().flatten().flatten();
            for link in entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_symlink())) {
                let program = self.resolve(&link.path()).filter(|file| file.is_file());
                let Some(program) = program.filter(|file| !self.found.shows(file)) else {
                    continue;
                };
                if let Some(directory) = program.parent().filter(|it| it.ends_with("bin")) {
                    self.show_programs(directory, true);
                }
                self.show(&link.path());
            }
            if Repository::at(&real).is_some() {
                self.found.projects.push(real);
            } else {
                self.found.searched.extend(nearest_directories(real));
            }
        }
    }

    fn show_programs(&mut self, directory: &Path, is_new: bool) -> Option<PathBuf> {
        let real = self.show(directory)?;
        let prefix = real.parent().filter(|_| real.ends_with("bin") && is_new);
        let is_personal = |prefix: &&Path| self.settings.home.join(".local").starts_with(prefix);
        match prefix.filter(|prefix| !is_personal(prefix)) {
            Some(prefix) if is_kit(prefix) => _ = self.show(prefix),
            Some(prefix) => BESIDE_BIN.iter().for_each(|name| _ = self.show(&prefix.join(name))),
            None => {}
        }
        Some(real)
    }
}

fn is_kit(directory: &Path) -> bool {
    let has = |name: &str| directory.join(name).exists();
    KITS.iter().any(|marks| marks.iter().copied().all(has))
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
