//! The user's git settings, less anything that could hold a token.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use gix_config::file::{Metadata, includes, init};
use gix_config::{File, Source};

use super::repository::Repository;
use crate::platform::view::{Access, Plan, View};
use crate::platform::wire::{Mount, Step};

const CONFIG: &str = "/.mortise/gitconfig";
const IGNORE: &str = "/.mortise/gitignore";
const ATTRIBUTES: &str = "/.mortise/gitattributes";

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

pub(super) struct UserConfig {
    /// What the user's own file overrides, where that is visible.
    fallbacks: Vec<u8>,
    settings: Vec<u8>,
    ignored: Vec<u8>,
    attributes: Vec<u8>,
    /// The directory of the hooks that the user has for every repository.
    pub(super) hooks: Option<PathBuf>,
}

impl UserConfig {
    pub(super) fn read(view: &View<'_>, repository: Option<&Repository>) -> Self {
        let (home, variables) = (&view.settings.home, &view.settings.variables);
        let variable =
            |name: &str| variables.get(name).filter(|it| !it.is_empty()).map(PathBuf::from);
        let directory = variable("XDG_CONFIG_HOME").unwrap_or(home.join(".config")).join("git");
        let files = match variable("GIT_CONFIG_GLOBAL") {
            Some(file) => vec![file],
            None => vec![directory.join("config"), home.join(".gitconfig")],
        };
        let is_allowed = |file: &PathBuf| file.canonicalize().is_ok_and(|it| !view.is_barred(&it));
        let files = files.into_iter().filter(is_allowed);
        let paths =
            gix_config::path::interpolate::Context { home_dir: Some(home), ..Default::default() };
        let git_dir = repository.map(|repository| repository.own.as_path());
        let conditions = includes::conditional::Context { git_dir, branch_name: None };
        let mut includes = includes::Options::follow(paths, conditions);
        includes.err_on_missing_config_path = false;
        let options = init::Options { includes, lossy: true, ignore_io_errors: true };
        let files = files.map(|file| Metadata::from(Source::User).at(file));
        let config = File::from_paths_metadata(files, options).ok().flatten().unwrap_or_default();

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
        let named = config.path("core.hooksPath").and_then(|it| it.interpolate(paths).ok());
        let hooks = named.as_deref().and_then(|named| shared_hooks(named, view));
        if let Some(path) = hooks.as_ref().or(named.as_ref()) {
            settings.extend(setting("core.hooksPath", path.as_os_str().as_encoded_bytes()));
        }
        let read = |key: &str, usual: &str| {
            let named = config.path(key).and_then(|it| it.interpolate(paths).ok());
            let file = Some(named.map_or(directory.join(usual), PathBuf::from)).filter(is_allowed);
            file.and_then(|file| fs::read(file).ok()).unwrap_or_default()
        };
        Self {
            fallbacks: withheld_filters(&config),
            settings,
            ignored: read("core.excludesFile", "ignore"),
            attributes: read("core.attributesFile", "attributes"),
            hooks,
        }
    }

    pub(super) fn install(&self, view: &View<'_>, plan: &mut Plan) {
        let mut ignored = self.ignored.clone();
        ignored.extend(plan.stand_ins.iter().filter_map(|file| pattern(file)).flatten());
        let mut at = view.settings.home.join(".gitconfig");
        let mut settings = self.fallbacks.clone();
        if variable(view).is_some() {
            settings.extend(setting("include.path", at.as_os_str().as_encoded_bytes()));
            at = CONFIG.into();
        }
        settings.extend(&self.settings);
        settings.extend(setting("core.excludesFile", IGNORE.as_bytes()));
        let attributes = (!self.attributes.is_empty()).then(|| {
            settings.extend(setting("core.attributesFile", ATTRIBUTES.as_bytes()));
            (ATTRIBUTES.into(), self.attributes.clone())
        });
        for (at, contents) in
            [(at, settings), (IGNORE.into(), ignored)].into_iter().chain(attributes)
        {
            plan.layout.steps.push(Step { at, mount: Mount::File(contents), create: true });
        }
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

/// The real directory to show, unless the workspace has a say in which it is, or it holds too much.
fn shared_hooks(named: &Path, view: &View<'_>) -> Option<PathBuf> {
    let (home, workspace) = (&view.settings.home, &view.settings.workspace);
    let is_workspaces = |step: &Path| step.canonicalize().is_ok_and(|it| it.starts_with(workspace));
    let is_users = named.is_absolute() && !named.ancestors().any(is_workspaces);
    let real = named.canonicalize().ok().filter(|real| is_users && real.is_dir())?;
    (!home.starts_with(&real) && !workspace.starts_with(&real)).then_some(real)
}

/// Where the user's own file or home is visible, the generated one lies elsewhere and includes it.
pub(super) fn variable(view: &View<'_>) -> Option<(OsString, OsString)> {
    let home = &view.settings.home;
    let is_visible = |path: &Path| view.access(path) != Access::None;
    let is_shared = home.starts_with("/dev") || home == Path::new("/tmp");
    let has_room =
        home.is_dir() && !is_shared && !is_visible(home) && !is_visible(&home.join(".gitconfig"));
    (!has_room).then(|| ("GIT_CONFIG_GLOBAL".into(), CONFIG.into()))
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

/// A line that matches `file` from the top of its repository.
fn pattern(file: &Path) -> Option<Vec<u8>> {
    let root = file.ancestors().skip(1).find(|root| root.join(".git").exists())?;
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
