//! What in a git directory could make git run something.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use mortise_disk::{self as disk, identity, is_missing, look};
use sha2::{Digest, Sha256};

use super::{GitDirectory, aside, without_dots};
use crate::file::MAX_POINTER_BYTES;
use crate::risky_lines;

/// Room for the settings of thousands of branches, or a rebase of thousands of commits.
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_KEYS_NAMED: usize = 5;
const MAX_KEY_CHARACTERS: usize = 60;

/// What a rebase's list can say without running anything, in full and for short.
const REBASE_STEPS: &str = "\
    b break d drop e edit f fixup l label m merge noop p pick r reset reword s squash t u update-ref";

const LFS_HOOKS: [&str; 4] = ["post-checkout", "post-commit", "post-merge", "pre-push"];

pub type Fingerprint = [u8; 32];

pub struct Hazard {
    pub file: PathBuf,
    /// Of a config, the settings at fault.
    keys: BTreeSet<String>,
    /// Differs whenever what git would run does.
    version: Vec<u8>,
}

impl Hazard {
    /// A file that is at fault whatever it holds.
    pub fn whole(file: PathBuf) -> Self {
        let version = look(&file).ok().map(|it| (identity(&it), it.ctime(), it.ctime_nsec()));
        Self { file, keys: BTreeSet::new(), version: format!("{version:?}").into() }
    }

    /// As in `.git/config (core.fsmonitor)`.
    pub fn describe(&self, work_tree: &Path) -> String {
        let file = self.file.strip_prefix(work_tree).unwrap_or(&self.file).to_string_lossy();
        let keys = self.keys.iter().take(MAX_KEYS_NAMED);
        let mut keys: Vec<_> = keys.map(|key| format!("{key:.MAX_KEY_CHARACTERS$}")).collect();
        keys.extend((self.keys.len() > MAX_KEYS_NAMED).then(|| "…".into()));
        let keys = if keys.is_empty() { String::new() } else { format!(" ({})", keys.join(", ")) };
        format!("{}{keys}", file.escape_debug())
    }
}

/// Stands for this very directory or file with these very hazards, wherever it is moved.
pub fn fingerprint(path: &Path, hazards: &[Hazard]) -> Fingerprint {
    let own = look(path).ok().map(|found| (identity(&found), found.created().ok()));
    let mut hasher = Sha256::new_with_prefix(format!("{own:?}"));
    for Hazard { file, version, .. } in hazards {
        hasher.update(format!("{:?} {}", file.strip_prefix(path), version.len()));
        hasher.update(version);
    }
    hasher.finalize().into()
}

impl GitDirectory {
    /// None while it is set aside. A submodule's own work tree has to lie in `work_tree`.
    pub fn hazards(&self, work_tree: &Path) -> Vec<Hazard> {
        let redirection = self.unless_plain("commondir", MAX_POINTER_BYTES, |text| {
            text == b".\n" || (self.is_worktree && text == b"../..\n")
        });
        let has_own_config = look(&self.path.join("commondir")).is_err_and(|it| is_missing(&it));
        if has_own_config && aside::is_refused(&self.path) {
            return Vec::new();
        }
        let configs = ["config", "config.worktree"].map(|name| self.config(name, work_tree));
        // `git status` would invite the user to go on with a rebase.
        let steps = self.unless_plain("rebase-merge/git-rebase-todo", MAX_FILE_BYTES, only_edits);
        let strategy = self.unless_plain("rebase-merge/strategy", MAX_POINTER_BYTES, |name| {
            name.trim_ascii().iter().all(u8::is_ascii_alphabetic)
        });
        let unexplored = self.unexplored.iter().cloned().map(Hazard::whole);
        let files = configs.into_iter().chain([redirection, steps, strategy]).flatten();
        files.chain(self.hooks()).chain(unexplored).collect()
    }

    fn config(&self, name: &str, work_tree: &Path) -> Option<Hazard> {
        let file = self.path.join(name);
        let text = match disk::read(&file, MAX_FILE_BYTES) {
            Ok(text) => text,
            Err(error) => return (!is_missing(&error)).then(|| Hazard::whole(file)),
        };
        let may_work_in = |value: &str| {
            let is_plain = !value.contains(['"', '#', ';', '\t', '\r', '\0']);
            let tree = without_dots(&self.path.join(value));
            is_plain && tree.is_some_and(|tree| tree.starts_with(work_tree))
        };
        let lines = risky_lines(&text, may_work_in);
        let mut version = Sha256::new();
        for lines in lines.chunk_by(|a, b| std::ptr::eq(a.section, b.section)) {
            version.update(lines[0].section);
            lines.iter().for_each(|line| version.update(line.text));
        }
        let keys = lines.iter().filter_map(|line| line.key.clone()).collect();
        (!lines.is_empty()).then(|| Hazard { file, keys, version: version.finalize().to_vec() })
    }

    fn hooks(&self) -> Vec<Hazard> {
        let directory = self.path.join("hooks");
        let hooks = match look(&directory) {
            Err(error) if is_missing(&error) => return Vec::new(),
            Ok(found) if found.is_file() => return Vec::new(),
            Ok(found) if found.is_dir() => disk::entries(&directory).ok(),
            _ => None,
        };
        let is_sample = |hook: &PathBuf| hook.extension().is_some_and(|it| it == "sample");
        let hooks = hooks.unwrap_or(vec![directory]).into_iter();
        hooks.filter(|hook| !is_sample(hook) && !is_lfs_hook(hook)).map(Hazard::whole).collect()
    }

    fn unless_plain(
        &self,
        name: &str,
        max_bytes: u64,
        is_plain: impl Fn(&[u8]) -> bool,
    ) -> Option<Hazard> {
        let file = self.path.join(name);
        let is_harmless = match disk::read(&file, max_bytes) {
            Ok(text) => is_plain(&text),
            Err(error) => is_missing(&error),
        };
        (!is_harmless).then(|| Hazard::whole(file))
    }
}

/// Whether `hook` is just as Git LFS installs it, which it does unasked. Its message differs from
/// one version to the next.
fn is_lfs_hook(hook: &Path) -> bool {
    let name = hook.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_as_installed = || {
        let text = String::from_utf8(disk::read(hook, MAX_POINTER_BYTES).ok()?).ok()?;
        let message = text
            .strip_prefix("#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { ")?
            .strip_suffix(&format!("\"; exit 2; }}\ngit lfs {name} \"$@\"\n"))?;
        let printers = ["echo >&2 \"", "printf >&2 \"\\n%s\\n\\n\" \""];
        let message = printers.iter().find_map(|printer| message.strip_prefix(printer))?;
        Some(!message.replace("\\n", "").contains(['"', '$', '`', '\\']))
    };
    LFS_HOOKS.contains(&name) && is_as_installed() == Some(true)
}

fn only_edits(rebase_list: &[u8]) -> bool {
    let lines = rebase_list.split(|&byte| byte == b'\n');
    let mut steps =
        lines.filter_map(|line| line.trim_ascii().split(u8::is_ascii_whitespace).next());
    steps.all(|step| {
        matches!(step, [] | [b'#', ..]) || REBASE_STEPS.split(' ').any(|it| it.as_bytes() == step)
    })
}
