//! The places that tools add to as they work.

use std::path::Path;

use super::{Cache, Finder};

/// Downloaded packages and the environments made of them, in the home directory.
const PACKAGES: &str = "\
    .bun/install/cache .cache/pnpm .cache/pypoetry/virtualenvs .cache/uv .cache/yarn .gradle/caches \
    .gradle/wrapper .m2/repository .npm .nuget/packages .yarn/berry \
    go/pkg/mod";

/// Variables that move one of those, each with the way on from where it leads.
const MOVED: [(&str, &str); 5] = [
    ("GOMODCACHE", ""),
    ("GOPATH", "pkg/mod"),
    ("POETRY_CACHE_DIR", "virtualenvs"),
    ("POETRY_VIRTUALENVS_PATH", ""),
    ("UV_CACHE_DIR", ""),
];

/// Places in the home directory that tools need to write to. The user's own may hold anything.
const PRIVATE: [&str; 4] = [".cache", ".gradle", ".npm/_logs", ".yarn"];

/// Beside its environments, pre-commit keeps every repository's unstaged changes and its last error.
const PRE_COMMIT: Cache = Cache::Users { withheld: &["patch", "pre-commit.log"] };

pub(super) const USERS: Cache = Cache::Users { withheld: &[] };

impl Finder<'_> {
    pub(super) fn add_caches(&mut self) {
        let home = &self.settings.home;
        let moved = [Some(self.in_home(".cache")), self.variable("POETRY_CACHE_DIR")];
        for path in PRIVATE.iter().map(|name| home.join(name)).chain(moved.into_iter().flatten()) {
            self.add_cache(&path, Cache::Empty);
        }
        let mut packages: Vec<_> = PACKAGES.split(' ').map(|name| self.in_home(name)).collect();
        packages
            .extend(MOVED.iter().filter_map(|(name, rest)| Some(self.variable(name)?.join(rest))));
        packages
            .extend(self.cargo_home().iter().flat_map(|it| [it.join("registry"), it.join("git")]));
        for path in packages {
            self.add_cache(&path, USERS);
        }
        let pre_commit =
            self.variable("PRE_COMMIT_HOME").unwrap_or(self.in_home(".cache/pre-commit"));
        self.add_cache(&pre_commit, PRE_COMMIT);
    }

    /// They record each URL as it was asked for, with its login.
    pub(super) fn withhold_npm_caches(&mut self) {
        for name in [".cache/pnpm", ".cache/yarn", ".npm"] {
            let real = self.place(&self.in_home(name));
            self.found.trees.remove(&real);
            self.found.caches.insert(real, Cache::Empty);
        }
    }

    pub(super) fn add_cache(&mut self, path: &Path, cache: Cache) {
        if path.is_relative() || !self.settings.shows_caches {
            return;
        }
        let shown = matches!(cache, Cache::Users { .. }).then(|| self.show(path)).flatten();
        let (path, cache) =
            shown.map_or_else(|| (self.place(path), Cache::Empty), |real| (real, cache));
        self.found.caches.insert(path.components().collect(), cache);
    }
}
