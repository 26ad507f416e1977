//! The user's git settings, less anything that could hold a token.
//!
//! Each `includeIf` keeps its condition and gets a copy of its own, so git itself says which hold,
//! for whichever repository and branch it finds itself in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use gix_config::path::interpolate::Context;

use self::patterns::{conditions, past_links};
use crate::Repository;
use crate::file::read_regular;
use crate::settings::{self, Key};

mod patterns;

/// Signing keys are out of reach, so with `gpgSign` git refuses, where it would otherwise leave work
/// unsigned.
const KEYS: &str = "\
    author.email author.name commit.gpgsign committer.email committer.name core.autocrlf core.eol \
    core.quotepath core.whitespace diff.algorithm diff.renames init.defaultbranch \
    init.defaultrefformat merge.conflictstyle pull.ff pull.rebase push.autosetupremote push.default \
    safe.barerepository tag.gpgsign user.email user.name user.useconfigonly";

/// Without its filter, every file that Git LFS manages would look modified.
const LFS: &str = "[filter \"lfs\"]\nclean = git-lfs clean -- %f\nsmudge = git-lfs smudge -- %f\n\
                   process = git-lfs filter-process\nrequired = true\n";

/// Any other filter's command may hold a key. git takes a missing one for none, and would store in
/// plain text what it should have encrypted.
const WITHHELD_FILTER: &str = "echo \"mortise: this file needs a filter from the user's git config, \
    which the jail withholds. The user can allow it with --allow read:~/.gitconfig\" >&2; false";

/// Git stops at this, as it would at the file that it stands for.
const UNREADABLE: &[u8] = b"[a file that your git config includes cannot be parsed\n";

const MAX_INCLUDE_DEPTH: usize = 10;
const MAX_FILES_READ: usize = 1000;
const MAX_PATTERN_FILE_BYTES: u64 = 16 << 20;

/// A file for the jail to make, and its contents.
pub type Generated = (PathBuf, Vec<u8>);

/// What a [`UserConfig`] is made from.
pub struct ConfigSources<'a> {
    pub home: &'a Path,
    pub variables: &'a BTreeMap<String, String>,
    /// Where git will find the files that go with the copy.
    pub directory: &'a Path,
    /// Judges a real path.
    pub may_read: &'a dyn Fn(&Path) -> bool,
    /// The real path of a directory of hooks, if git is to be shown it.
    pub find_hooks: &'a dyn Fn(&Path) -> Option<PathBuf>,
}

#[derive(Default)]
pub struct UserConfig {
    /// What the user's own file overrides, where that is visible.
    fallbacks: Vec<u8>,
    settings: Vec<u8>,
    ignore_files: Vec<Generated>,
    other_files: Vec<Generated>,
    /// The directories of the hooks that the user has for many repositories.
    pub hooks: Vec<PathBuf>,
    /// Copies of the files that a repository's config includes, under their own paths.
    pub included: Vec<Generated>,
}

impl UserConfig {
    /// `repository` is a git directory, whose own config may include files of the user's.
    pub fn read(sources: &ConfigSources<'_>, repository: Option<&Path>) -> Self {
        let variable =
            |name: &str| sources.variables.get(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let usual = variable("XDG_CONFIG_HOME").unwrap_or(sources.home.join(".config")).join("git");
        let files = match variable("GIT_CONFIG_GLOBAL") {
            Some(file) => vec![file],
            None => vec![usual.join("config"), sources.home.join(".gitconfig")],
        };
        let mut copier = Copier { sources, config: Self::default(), files_read: 0, is_users: true };
        let mut settings = copier.ignore_file(&usual.join("ignore"));
        if usual.join("attributes").exists() {
            settings.extend(copier.attributes_file(&usual.join("attributes")));
        }
        let files = files.iter().filter(|file| sources.allows(file));
        match files.map(|file| copier.copy(file, 0)).collect::<Option<Vec<_>>>() {
            Some(copies) => settings.extend(copies.concat()),
            None => tracing::warn!("your git config cannot be parsed, and is left out"),
        }
        if let Some(repository) = repository {
            copier.copy_includes_of(&repository.join("config"));
        }
        Self { settings, ..copier.config }
    }

    /// The config, as a file. `own` is the user's real one, if git may be able to read it.
    pub fn render(&self, own: Option<&Path>) -> Vec<u8> {
        let own = own.map(|own| path_setting("include.path", own)).unwrap_or_default();
        [&*self.fallbacks, &own, &self.settings].concat()
    }

    /// The files that the config names. `ignored` is added to each ignore file.
    pub fn files(&self, ignored: &[u8]) -> Vec<Generated> {
        let extended = |(path, text): &Generated| (path.clone(), [text, ignored].concat());
        self.ignore_files.iter().map(extended).chain(self.other_files.clone()).collect()
    }
}

impl ConfigSources<'_> {
    fn allows(&self, file: &Path) -> bool {
        file.canonicalize().is_ok_and(|real| (self.may_read)(&real))
    }

    /// With `~` expanded.
    fn path(&self, value: &BString) -> Option<PathBuf> {
        let context = Context { home_dir: Some(self.home), ..Default::default() };
        gix_config::Path::from(value.clone()).interpolate(context).ok()
    }

    /// The file that `config` names in an include.
    fn included(&self, config: &Path, value: &BString) -> Option<PathBuf> {
        Some(config.parent()?.join(self.path(value)?))
    }
}

struct Copier<'a> {
    sources: &'a ConfigSources<'a>,
    config: UserConfig,
    files_read: usize,
    /// Otherwise the workspace chose the file, which must not have other files shown.
    is_users: bool,
}

impl Copier<'_> {
    /// `None` if it cannot be parsed, or is past a limit.
    fn copy(&mut self, file: &Path, depth: usize) -> Option<Vec<u8>> {
        if !file.is_file() {
            return Some(Vec::new());
        }
        self.files_read += 1;
        (depth <= MAX_INCLUDE_DEPTH && self.files_read <= MAX_FILES_READ).then_some(())?;
        let mut copy = Vec::new();
        for (key, value) in settings::read(file)? {
            let pattern = key.pattern();
            copy.extend(match (pattern.as_str(), self.sources.included(file, &value)) {
                ("include.path", Some(included)) => self.copy(&included, depth + 1)?,
                ("includeif.*.path", Some(included)) => {
                    let text = self.copy(&included, depth + 1).unwrap_or(UNREADABLE.into());
                    self.include_if(&key, file, text)
                }
                _ if KEYS.split(' ').any(|known| known == pattern) => key.set_to(&value),
                _ if self.is_users => self.special(&key, &value).unwrap_or_default(),
                _ => Vec::new(),
            });
        }
        Some(copy)
    }

    fn include_if(&mut self, key: &Key, config: &Path, text: Vec<u8>) -> Vec<u8> {
        let copy = self.new_path("config");
        let condition = key.subsection.clone().unwrap_or_default();
        let includes = conditions(&condition, config, self.sources.home).into_iter().map(|it| {
            Key { subsection: Some(it), ..key.clone() }.set_to(copy.as_os_str().as_encoded_bytes())
        });
        let includes = includes.flatten().collect();
        self.config.other_files.push((copy, text));
        includes
    }

    /// What stands for a setting that cannot be copied as it is.
    fn special(&mut self, key: &Key, value: &BString) -> Option<Vec<u8>> {
        let sources = self.sources;
        let is_lfs = key.subsection.as_ref().is_some_and(|name| name == "lfs");
        Some(match key.pattern().as_str() {
            "core.excludesfile" => self.ignore_file(&sources.path(value)?),
            "core.attributesfile" => self.attributes_file(&sources.path(value)?),
            "core.hookspath" => {
                let named = sources.path(value)?;
                let shown = (sources.find_hooks)(&named);
                self.config.hooks.extend(shown.clone());
                path_setting("core.hookspath", &shown.unwrap_or(named))
            }
            "safe.directory" => {
                let real = past_links(value, sources.home);
                [value].into_iter().chain(&real).flat_map(|it| key.set_to(it)).collect()
            }
            "filter.*.clean" if is_lfs => LFS.into(),
            _ if key.section == "filter" && !is_lfs => {
                self.withhold_filter(key);
                Vec::new()
            }
            _ => return None,
        })
    }

    fn withhold_filter(&mut self, key: &Key) {
        let lines = [("clean", WITHHELD_FILTER), ("smudge", WITHHELD_FILTER), ("required", "true")];
        let lines = lines
            .map(|(name, value)| Key { name: name.into(), ..key.clone() }.set_to(value.as_bytes()));
        if !self.config.fallbacks.contains_str(&lines[0]) {
            self.config.fallbacks.extend(lines.concat());
        }
    }

    fn ignore_file(&mut self, file: &Path) -> Vec<u8> {
        let copy = self.new_path("ignore");
        self.config.ignore_files.push((copy.clone(), self.patterns_in(file)));
        path_setting("core.excludesfile", &copy)
    }

    fn attributes_file(&mut self, file: &Path) -> Vec<u8> {
        let copy = self.new_path("attributes");
        self.config.other_files.push((copy.clone(), self.patterns_in(file)));
        path_setting("core.attributesfile", &copy)
    }

    fn patterns_in(&self, file: &Path) -> Vec<u8> {
        let allowed = Some(file).filter(|file| self.sources.allows(file));
        allowed.and_then(|file| read_regular(file, MAX_PATTERN_FILE_BYTES)).unwrap_or_default()
    }

    fn new_path(&self, kind: &str) -> PathBuf {
        let count = self.config.ignore_files.len() + self.config.other_files.len();
        self.sources.directory.join(format!("{kind}-{count}"))
    }

    /// Git passes over an include that it cannot see, and would go on under another name.
    fn copy_includes_of(&mut self, config: &Path) {
        self.is_users = false;
        let sources = self.sources;
        let settings = settings::read(config).unwrap_or_default();
        let includes = settings.iter().filter(|(key, _)| {
            matches!(key.pattern().as_str(), "include.path" | "includeif.*.path")
        });
        let files = includes.filter_map(|(_, value)| sources.included(config, value));
        for file in files.filter(|file| sources.allows(file) && file.is_file()) {
            let copy = self.copy(&file, 1).filter(|copy| !copy.is_empty());
            self.config.included.extend(copy.map(|copy| (file, copy)));
        }
    }
}

fn path_setting(key: &str, path: &Path) -> Vec<u8> {
    Key::plain(key).set_to(path.as_os_str().as_encoded_bytes())
}

/// A line of an ignore file that matches `file` from the top of its repository.
pub fn ignore_line(file: &Path) -> Option<Vec<u8>> {
    let root = Repository::around(file.parent()?)?.root;
    let mut line = b"\n/".to_vec();
    for &byte in file.strip_prefix(root).ok()?.as_os_str().as_encoded_bytes() {
        match byte {
            b'\n' | b'\r' => line.push(b'?'),
            b'*' | b'?' | b'[' | b'\\' | b' ' => line.extend([b'\\', byte]),
            _ => line.push(byte),
        }
    }
    Some(line)
}

#[cfg(test)]
mod tests;
