//! The two controls of a writable git directory that no read-only mount can hold.
//!
//! Git writes its config in the course of ordinary work, so the program gets a copy: git follows a
//! link when it locks a file, and a link can be mounted. And nothing can stand in for a reftable's
//! `commondir`, so one that appears is set aside.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use mortise_disk::{self as disk, Unlocked, is_missing, look};
use mortise_git::doubtful::aside;
use mortise_git::{MAX_CONFIG_BYTES, take_changes};
use mortise_log::OrLog;
use rustix::fs::{AtFlags, Mode, OFlags};

use super::paths::{among_host_files, create_file, split};
use super::sys;
use crate::Notice;
use crate::platform::wire::{Mount, Spawn, Step};

/// Where a program has its copies.
const COPIES: &str = "/.mortise/git-configs";

const MAX_KEYS_NAMED: usize = 5;
const MAX_KEY_CHARACTERS: usize = 60;

/// Those of one program and its descendants.
#[derive(Default)]
pub(super) struct GitControls {
    /// A file system in the keeper's root, which holds the copies and the links to them.
    store: Option<String>,
    copies: Vec<ConfigCopy>,
    absent: Vec<PathBuf>,
}

struct ConfigCopy {
    /// On the host.
    config: PathBuf,
    /// In the keeper's root.
    file: PathBuf,
    /// What `file` held when it was last looked at.
    known: Vec<u8>,
}

impl GitControls {
    /// Adds the copies to the layout. A config that has none stays read-only.
    pub(super) fn new(spawn: &mut Spawn) -> Self {
        let repositories = &spawn.workspace.repositories;
        let mut controls = Self::default();
        controls.absent.extend(repositories.absent.iter().map(PathBuf::from));
        if !repositories.configs.is_empty() {
            let configs = repositories.configs.iter().map(PathBuf::from);
            let steps = controls.copy(configs).or_warn("copy git's configs");
            spawn.layout.steps.extend(steps.unwrap_or_default());
        }
        controls
    }

    fn copy(&mut self, configs: impl Iterator<Item = PathBuf>) -> io::Result<Vec<Step>> {
        static STORES: AtomicU64 = AtomicU64::new(0);
        let store = format!("/git-configs-{}", STORES.fetch_add(1, Ordering::Relaxed));
        fs::create_dir(&store)?;
        sys::mount(c"tmpfs", &store, libc::MS_NOSUID | libc::MS_NODEV, "mode=700")?;
        let store = PathBuf::from(self.store.insert(store).as_str());
        let copies = store.join("copies");
        fs::create_dir(&copies)?;

        let mount = Mount::Kept { source: copies.clone(), writable: true };
        let mut steps = vec![Step { at: COPIES.into(), mount, create: true }];
        for (number, config) in configs.enumerate() {
            let read = among_host_files(|| disk::read(&config, MAX_CONFIG_BYTES));
            let Some(known) = read.or_debug(format_args!("copy {config:?}")) else { continue };
            let name = number.to_string();
            let file = copies.join(&name);
            fs::write(&file, &known)?;
            let link = store.join(&name);
            symlink(Path::new(COPIES).join(&name), &link)?;
            let mount = Mount::Kept { source: link, writable: false };
            steps.push(Step { at: config.clone(), mount, create: false });
            self.copies.push(ConfigCopy { config, file, known });
        }
        Ok(steps)
    }

    /// Call it when the program ends, and again when the last of its descendants does.
    pub(super) fn settle(&mut self) -> Vec<Notice> {
        let mut notices: Vec<_> = self.copies.iter_mut().filter_map(ConfigCopy::settle).collect();
        if !self.absent.is_empty() {
            among_host_files(|| notices.extend(self.absent.iter().filter_map(|it| clear(it))));
        }
        notices
    }
}

impl Drop for GitControls {
    fn drop(&mut self) {
        if let Some(store) = &self.store {
            let removed = sys::detach(store.as_ref()).and_then(|()| fs::remove_dir(store));
            removed.or_warn("drop the copies of git's configs");
        }
    }
}

impl ConfigCopy {
    fn settle(&mut self) -> Option<Notice> {
        let copy = disk::read(&self.file, MAX_CONFIG_BYTES);
        if copy.as_ref().is_ok_and(|copy| *copy == self.known) {
            return None;
        }
        let taken = copy.and_then(|copy| {
            let original = std::mem::replace(&mut self.known, copy);
            among_host_files(|| take(&original, &self.known, &self.config))
        });
        let file = self.config.clone().into();
        match taken {
            Ok(keys) => (!keys.is_empty()).then_some(Notice::SettingsDropped { file, keys }),
            Err(error) => Some(Notice::SettingsLost { file, failure: error.to_string() }),
        }
    }
}

/// Changes `config` under git's own lock, and names some of the keys that were not taken.
fn take(original: &[u8], copy: &[u8], config: &Path) -> io::Result<Vec<String>> {
    let (directory, name) = split(config)?;
    let directory = disk::open_directory(directory)?;
    let lock = name.with_added_extension("lock");
    create_file(&directory, &lock)?;
    let change = || {
        let current = disk::read(config, MAX_CONFIG_BYTES)?;
        let taken = take_changes(original, copy, &current).ok_or(io::ErrorKind::InvalidData)?;
        if let Some(text) = taken.config {
            let flags = OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let file = File::from(rustix::fs::openat(&directory, name, flags, Mode::empty())?);
            overwrite(&file, &text, current.len()).inspect_err(|_| {
                overwrite(&file, &current, 0).or_warn(format_args!("restore {config:?}"));
            })?;
        }
        let keys = taken.refused.iter().take(MAX_KEYS_NAMED);
        Ok(keys.map(|key| format!("{key:.MAX_KEY_CHARACTERS$}")).collect())
    };
    let changed = change();
    rustix::fs::unlinkat(&directory, &lock, AtFlags::empty())?;
    changed
}

/// In place, because replacing the file would drop the mounts that guard it from other programs.
/// Empty lines cover the old text's end, so that one write leaves a whole config.
fn overwrite(file: &File, text: &[u8], old_length: usize) -> io::Result<()> {
    let mut padded = text.to_vec();
    padded.resize(text.len().max(old_length), b'\n');
    file.write_all_at(&padded, 0)?;
    file.set_len(text.len() as u64)
}

fn clear(file: &Path) -> Option<Notice> {
    let mut unlocked = Unlocked::default();
    // The program may have locked the way to it.
    for directory in Vec::from_iter(file.ancestors().skip(1)).into_iter().rev() {
        unlocked.open(directory, Unlocked::LOOK);
    }
    if look(file).is_err_and(|error| is_missing(&error)) {
        return None;
    }
    let failure = aside::file(file, &mut unlocked).err().map(|error| error.to_string());
    Some(Notice::Redirected { file: file.into(), failure })
}
