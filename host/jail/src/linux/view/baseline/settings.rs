//! Where toolchains keep their settings, of which programs get a harmless copy.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::caches::USERS;
use super::{Cache, Finder, SettingsFile, expand};
use crate::harmless::{NPM, PYTHON, is_same_key, key_of, without_logins};
use crate::platform::view::copy::{Format, HarmlessCopy};

/// A file's format, and the patterns of its harmless keys.
type Kind = (Format, &'static str);

const NPMRC: Kind = (Format::Assignments, NPM);
const PIP: Kind = (Format::Sections, PYTHON);
const UV: Kind = (Format::Toml, PYTHON);
const GO: Kind = (Format::Assignments, "$");
const POETRY: Kind =
    (Format::Toml, "cache-dir installer.max-workers installer.parallel virtualenvs");

const CARGO: Kind = (
    Format::Toml,
    "alias build cache cargo-new doc env.$ future-incompat-report http.cainfo http.check-revoke \
    http.low-speed-limit http.multiplexing http.ssl-version http.timeout include install \
    net.git-fetch-with-cli net.offline net.retry patch paths profile registries.*.index \
    registries.*.protocol registry.default resolver source target term unstable",
);

/// mise keeps the versions to use and the user's variables in the same files.
const MISE: Kind = (
    Format::Toml,
    "alias env.$ plugins settings.disable_tools settings.enable_tools settings.experimental \
    settings.idiomatic_version_file_enable_tools settings.legacy_version_file \
    settings.trusted_config_paths tool_alias tools.*.! tools.*.version",
);

/// From the home directory.
const USUAL: [(&str, Kind); 12] = [
    (".config/go/env", GO),
    (".config/pip/pip.conf", PIP),
    (".config/pnpm/auth.ini", NPMRC),
    (".config/pypoetry/config.toml", POETRY),
    (".config/uv/uv.toml", UV),
    (".npmrc", NPMRC),
    (".pip/pip.conf", PIP),
    (".yarnrc", (Format::Yarnrc, NPM)),
    (".yarnrc.yml", (Format::Yaml, NPM)),
    ("/etc/uv/uv.toml", UV),
    ("/etc/xdg/pip/pip.conf", PIP),
    ("/etc/xdg/uv/uv.toml", UV),
];

/// pnpm's own files, before version 11 and since, each with its key for the store.
const PNPM: [(&str, Kind, &str); 2] = [
    (".config/pnpm/rc", NPMRC, "store-dir"),
    (".config/pnpm/config.yaml", (Format::Yaml, NPM), "storeDir"),
];

const NAMED_BY_VARIABLE: [(&str, Kind); 7] = [
    ("GOENV", GO),
    ("NPM_CONFIG_GLOBALCONFIG", NPMRC),
    ("NPM_CONFIG_USERCONFIG", NPMRC),
    ("PIP_CONFIG_FILE", PIP),
    ("UV_CONFIG_FILE", UV),
    ("npm_config_globalconfig", NPMRC),
    ("npm_config_userconfig", NPMRC),
];

/// In any toolchain or system directory.
const GLOBAL: [(&str, Kind); 3] = [
    (
        "etc/npmrc installs/*/*/etc/npmrc local/etc/npmrc node-versions/*/installation/etc/npmrc \
        npmrc tools/image/node/*/etc/npmrc versions/*/etc/npmrc versions/node/*/etc/npmrc",
        NPMRC,
    ),
    ("installs/*/*/pip.conf pip.conf versions/*/pip.conf", PIP),
    // rbenv's variables.
    ("vars", (Format::Assignments, "$")),
];

/// The keys that name the certificates which a mirror is checked against.
const AUTHORITIES: [&str; 5] = ["ca-file-path", "cafile", "cainfo", "cert", "https-ca-file-path"];

impl Finder<'_> {
    pub(super) fn add_settings(&mut self) {
        let mut files: Vec<_> = USUAL.map(|(name, kind)| (self.in_home(name), kind)).into();
        let named = |(name, kind): &(&str, Kind)| Some((self.variable(name)?, *kind));
        files.extend(NAMED_BY_VARIABLE.iter().filter_map(named));
        files.extend(self.variable("POETRY_CONFIG_DIR").map(|it| (it.join("config.toml"), POETRY)));
        if let Some(cargo) = self.cargo_home() {
            files.extend(["config", "config.toml"].map(|name| (cargo.join(name), CARGO)));
        }
        let mise = self.in_home(".config/mise");
        let mise = ["*", "conf.d/*"].into_iter().flat_map(|files| expand(&mise, files));
        let mise = mise.filter(|file| file.extension().is_some_and(|it| it == "toml"));
        files.extend(mise.map(|file| (file, MISE)));
        for (file, kind) in files {
            self.add_file(&file, kind);
        }
        // Those files may have named more directories.
        for (patterns, kind) in GLOBAL {
            self.find_in_trees(patterns).iter().for_each(|file| self.add_file(file, kind));
        }
        self.add_pnpm();
        for (name, value) in &self.settings.variables {
            match key_of(name) {
                Some(key) if AUTHORITIES.iter().any(|it| is_same_key(it, key)) => {
                    self.add_authorities(value)
                }
                Some(key) if is_same_key(key, "store-dir") => self.add_cache(value.as_ref(), USERS),
                Some(key)
                    if key.to_ascii_lowercase().ends_with("registry")
                        && without_logins(value).as_ref() != Some(value) =>
                {
                    self.withhold_npm_caches()
                }
                _ => {}
            }
        }
    }

    /// Unless it is told where its store is, pnpm leaves one that no hard link leads from.
    fn add_pnpm(&mut self) {
        let home = self.variable("PNPM_HOME").unwrap_or(self.in_home(".local/share/pnpm"));
        let store = home.join("store");
        self.add_cache(&store, USERS);
        for (name, kind, key) in PNPM {
            let file = self.in_home(name);
            let real = self.find_file(&file).unwrap_or_else(|| self.place(&file));
            let mut copy = self.copy(&real, kind);
            copy.set_unless_given(key, &store.to_string_lossy());
            self.stand_in(&file, real, copy.text());
        }
    }

    fn add_file(&mut self, file: &Path, kind: Kind) {
        if let Some(real) = self.find_file(file) {
            let copy = self.copy(&real, kind);
            self.stand_in(file, real, copy.text());
        }
    }

    /// Also adds the certificates and caches that the file names.
    fn copy(&mut self, real: &Path, kind @ (format, kept): Kind) -> HarmlessCopy {
        let text = read(real).unwrap_or_default();
        // A tool may have written a file in the workspace, so it cannot ask for anything more.
        if self.is_workspaces(real) {
            return HarmlessCopy::of(&text, format, kept, &BTreeMap::new());
        }
        let copy = HarmlessCopy::of(&text, format, kept, &self.settings.variables);
        match kind {
            NPMRC => self.found.launchers.push(("npm", copy.text())),
            UV => self.found.launchers.push(("uv", copy.text())),
            _ => {}
        }
        if kept == NPM && copy.had_login {
            self.withhold_npm_caches();
        }
        for file in AUTHORITIES.iter().flat_map(|key| copy.values(key)) {
            self.add_authorities(file);
        }
        let caches: &[_] = match kind {
            GO => &[("GOMODCACHE", "", USERS), ("GOPATH", "pkg/mod", USERS)],
            POETRY => &[
                ("cache-dir", "", Cache::Empty),
                ("cache-dir", "virtualenvs", USERS),
                ("path", "", USERS),
            ],
            _ => &[("store-dir", "", USERS)],
        };
        for &(key, rest, cache) in caches {
            for path in copy.values(key) {
                self.add_cache(&self.expand_tilde(path).join(rest), cache);
            }
        }
        copy
    }

    /// Such a file may hold a private key too.
    fn add_authorities(&mut self, named: &str) {
        const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
        const END: &str = "-----END CERTIFICATE-----";
        let file = self.expand_tilde(named);
        let Some(real) = self.find_file(&file) else { return };
        if self.found.shows(&real) {
            self.show(&file);
        } else if let Some(text) = read(&real) {
            let bodies = text.split(BEGIN).skip(1).filter_map(|rest| Some(rest.split_once(END)?.0));
            let copy: String = bodies.map(|body| [BEGIN, body, END, "\n"].concat()).collect();
            self.stand_in(&file, real, copy.into());
        }
    }

    /// A link in the workspace is not the user's word.
    fn find_file(&mut self, file: &Path) -> Option<PathBuf> {
        let real = file.is_file().then(|| self.trace(file))??;
        (!self.links.iter().any(|link| self.is_workspaces(link))).then_some(real)
    }

    /// Has `copy` found at `file`, and in place of `real` wherever that would be in view.
    fn stand_in(&mut self, file: &Path, real: PathBuf, copy: Vec<u8>) {
        let Some((directory, name)) = file.parent().zip(file.file_name()) else { return };
        let is_home = directory.canonicalize().is_ok_and(|it| it == self.settings.home);
        let at =
            if is_home { self.settings.home.clone() } else { self.place(directory) }.join(name);
        if self.found.shows(&real) {
            self.found.trees.insert(real.clone(), false);
        }
        for at in [at, real.clone()] {
            self.found.files.insert(at, SettingsFile { real: real.clone(), copy: copy.clone() });
        }
    }

    fn expand_tilde(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/").map_or_else(|| path.into(), |rest| self.settings.home.join(rest))
    }
}

fn read(file: &Path) -> Option<String> {
    file.is_file()
        .then(|| fs::read(file).ok())?
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}
