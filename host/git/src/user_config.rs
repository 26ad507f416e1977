//! The user's git settings, less anything that could hold a token.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use gix_config::file::{Metadata, includes, init};
use gix_config::{File, Source};

use crate::Repository;

const KEYS: &str = "\
    author.email author.name committer.email committer.name core.autocrlf core.eol core.quotePath \
    core.whitespace diff.algorithm diff.renames init.defaultBranch merge.conflictStyle \
    pull.ff pull.rebase user.email user.name";

/// Keys are out of reach, so with these git refuses, where it would otherwise leave work unsigned.
const SIGNING: [&str; 2] = ["commit.gpgSign", "tag.gpgSign"];

/// Without its filter, every file that Git LFS manages would look modified.
const LFS: &str = "[filter \"lfs\"]\nclean = git-lfs clean -- %f\nsmudge = git-lfs smudge -- %f\n\
                   process = git-lfs filter-process\nrequired = true\n";

/// Any other filter's command may hold a key. git takes a missing one for none, and would store in
/// plain text what it should have encrypted.
const WITHHELD_FILTER: &str = "echo \"mortise: this file needs a filter from the user's git config, \
    which the jail withholds. The user can allow it with --allow read:~/.gitconfig\" >&2; false";

pub struct UserConfig {
    /// What the user's own file overrides, where that is visible.
    fallbacks: Vec<u8>,
    settings: Vec<u8>,
    /// The contents of the user's ignore file.
    pub ignored: Vec<u8>,
    /// The contents of the user's attributes file.
    pub attributes: Vec<u8>,
    /// The directory of the hooks that the user has for every repository.
    pub hooks: Option<PathBuf>,
}

/// Where the git that is given a [`UserConfig`] finds the files that go with it.
pub struct ConfigPlaces<'a> {
    /// The user's own config, if that git may be able to read it.
    pub own: Option<&'a Path>,
    pub ignored: &'a Path,
    pub attributes: Option<&'a Path>,
}

impl UserConfig {
    /// The settings that hold in the git directory `git_dir`. `may_read` judges a real path.
    pub fn read(
        home: &Path,
        variables: &BTreeMap<String, String>,
        git_dir: Option<&Path>,
        may_read: impl Fn(&Path) -> bool,
    ) -> Self {
        let variable =
            |name: &str| variables.get(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let directory = variable("XDG_CONFIG_HOME").unwrap_or(home.join(".config")).join("git");
        let files = match variable("GIT_CONFIG_GLOBAL") {
            Some(file) => vec![file],
            None => vec![directory.join("config"), home.join(".gitconfig")],
        };
        let is_allowed = |file: &PathBuf| file.canonicalize().is_ok_and(|it| may_read(&it));
        let files = files.into_iter().filter(is_allowed);
        let paths =
            gix_config::path::interpolate::Context { home_dir: Some(home), ..Default::default() };
        let conditions = includes::conditional::Context { git_dir, branch_name: None };
        let mut includes = includes::Options::follow(paths, conditions);
        includes.err_on_missing_config_path = false;
        let options = init::Options { includes, lossy: true, ignore_io_errors: true };
        let files = files.map(|file| Metadata::from(Source::User).at(file));
        let config = File::from_paths_metadata(files, options)
            // The error quotes the file, which may hold a token.
            .inspect_err(|_| tracing::warn!("your git config cannot be parsed, and is left out"));
        let config = config.ok().flatten().unwrap_or_default();

        let mut settings = Vec::new();
        for key in KEYS.split(' ') {
            settings
                .extend(config.string(key).map(|value| setting(key, &value)).unwrap_or_default());
        }
        if config.string("filter.lfs.clean").is_some() {
            settings.extend(LFS.as_bytes());
        }
        for key in SIGNING.into_iter().filter(|&key| matches!(config.boolean(key), Ok(Some(true))))
        {
            settings.extend(setting(key, b"true"));
        }
        let path = |key: &str| config.path(key).and_then(|it| it.interpolate(paths).ok());
        let read = |key: &str, usual: &str| {
            let file = Some(path(key).map_or(directory.join(usual), PathBuf::from));
            file.filter(is_allowed).and_then(|file| fs::read(file).ok()).unwrap_or_default()
        };
        Self {
            fallbacks: withheld_filters(&config),
            settings,
            ignored: read("core.excludesFile", "ignore"),
            attributes: read("core.attributesFile", "attributes"),
            hooks: path("core.hooksPath"),
        }
    }

    /// The config, as a file.
    pub fn render(&self, places: &ConfigPlaces<'_>) -> Vec<u8> {
        let path_setting = |key, path: Option<&Path>| {
            path.map(|path| setting(key, path.as_os_str().as_encoded_bytes())).unwrap_or_default()
        };
        [
            self.fallbacks.clone(),
            path_setting("include.path", places.own),
            self.settings.clone(),
            path_setting("core.hooksPath", self.hooks.as_deref()),
            path_setting("core.excludesFile", Some(places.ignored)),
            path_setting("core.attributesFile", places.attributes),
        ]
        .concat()
    }
}

fn withheld_filters(config: &File) -> Vec<u8> {
    let mut settings = Vec::new();
    for filter in config.sections_by_name("filter").into_iter().flatten() {
        let header = filter.header();
        let Some(name) = header.subsection_name().filter(|&name| name != "lfs") else { continue };
        let section = format!("filter {:?}", name.to_string());
        for key in ["clean", "smudge"] {
            settings.extend(setting_in(&section, key, WITHHELD_FILTER.as_bytes()));
        }
        settings.extend(setting_in(&section, "required", b"true"));
    }
    settings
}

fn setting(key: &str, value: &[u8]) -> Vec<u8> {
    let (section, name) = key.split_once('.').unwrap_or_default();
    setting_in(section, name, value)
}

fn setting_in(section: &str, name: &str, value: &[u8]) -> Vec<u8> {
    let mut line = format!("[{section}]\n{name} = \"").into_bytes();
    for &byte in value {
        match byte {
            b'\n' => line.extend(b"\\n"),
            b'"' | b'\\' => line.extend([b'\\', byte]),
            _ => line.push(byte),
        }
    }
    line.extend(b"\"\n");
    line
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
