//! Builds one program's file system from its layout.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use libc::{AT_RECURSIVE, MOUNT_ATTR_NODEV, MOUNT_ATTR_NOSUID, MOUNT_ATTR_RDONLY};
use mortise_log::OrLog;
use rustix::fs::{CWD, Mode};

use super::paths::{
    create_file, is_directory, on_host, open, open_on_host, split, unless_it_exists,
};
use super::sys;
use crate::platform::wire::{During, Failure, Layout, Mount, Step};

const WRITABLE: u64 = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
const READ_ONLY: u64 = WRITABLE | MOUNT_ATTR_RDONLY;

/// Where the files that cover others are kept.
const COVERS: &str = "/.mortise/covers";

/// Each overlay by its store, or `None` where it failed. All programs share one mount of it.
#[derive(Clone, Default)]
pub(super) struct Overlays(HashMap<PathBuf, Option<Overlay>>);

#[derive(Clone)]
struct Overlay {
    /// In the keeper's root.
    at: String,
    /// When the user's directory had last changed, as its withheld files were taken out.
    sifted: Option<SystemTime>,
}

impl Overlays {
    /// Runs in the keeper, ahead of [`enter`].
    pub(super) fn prepare(&mut self, layout: &Layout) {
        for step in &layout.steps {
            let Mount::Overlay { store, withheld } = &step.mount else { continue };
            match self.0.get(store) {
                // This forgets which names were missing, so that what the user has since
                // downloaded shows through.
                Some(Some(Overlay { at, .. })) => {
                    let action = format_args!("refresh the overlay on {:?}", step.at);
                    sys::mount(c"", at, libc::MS_REMOUNT, "").or_warn(action);
                }
                Some(None) => {}
                None => {
                    let at = format!("/overlays/{}", self.0.len());
                    let action = format_args!("overlay {:?}, which stays read-only", step.at);
                    let mounted = mount_overlay(&step.at, store, &at).or_warn(action);
                    self.0.insert(store.clone(), mounted.map(|()| Overlay { at, sifted: None }));
                }
            }
            if let Some(overlay) = self.0.get_mut(store).filter(|_| !withheld.is_empty()) {
                let action = format_args!("withhold files in {:?}", step.at);
                overlay.take_if(|it| it.sift(&step.at, withheld).or_warn(action).is_none());
            }
        }
    }
}

impl Overlay {
    /// Deletes from the overlay the files of `lower` whose names start with one of `withheld`.
    fn sift(&mut self, lower: &Path, withheld: &[String]) -> io::Result<()> {
        let lower = on_host(lower);
        let changed = Some(fs::metadata(&lower)?.modified()?);
        if std::mem::replace(&mut self.sifted, changed) == changed {
            return Ok(());
        }
        for entry in fs::read_dir(lower)? {
            let name = entry?.file_name();
            if withheld.iter().any(|start| name.as_encoded_bytes().starts_with(start.as_bytes())) {
                match fs::remove_file(Path::new(&self.at).join(name)) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    removed => removed?,
                }
            }
        }
        Ok(())
    }
}

fn mount_overlay(lower: &Path, store: &Path, at: &str) -> io::Result<()> {
    let make = |name| {
        fs::create_dir_all(on_host(&store.join(name)))?;
        open_on_host(&store.join(name))
    };
    let layers = [open_on_host(lower)?, make("upper")?, make("work")?];
    // Naming them by number needs no escaping.
    let [lower, upper, work] =
        layers.each_ref().map(|layer| format!("/proc/self/fd/{}", layer.as_raw_fd()));
    fs::create_dir(at)?;
    let options = format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr");
    sys::mount(c"overlay", at, 0, &options)
}

/// Makes the layout this process's root. It must have a mount namespace to itself.
pub(super) fn enter(layout: &Layout, overlays: &Overlays) -> Result<(), Failure> {
    let mut root = Root::new().during("make the jail's root")?;
    root.pin(&layout.pins).during("hold protected paths in place")?;
    root.add_shared().during("mount /dev and /proc")?;
    for step in &layout.steps {
        root.apply(step, overlays).during(format_args!("mount {}", step.at.display()))?;
    }
    root.finish().during("enter the jail")
}

struct Root {
    directory: OwnedFd,
    /// Directories of the jail's own, which are writable only until they are filled.
    unsealed: Vec<OwnedFd>,
    covers: usize,
}

impl Root {
    fn new() -> io::Result<Self> {
        sys::mount(c"", "/", libc::MS_REC | libc::MS_PRIVATE, "")?;
        let directory = sys::tmpfs(c"755")?;
        sys::attach(&directory, open(CWD, Path::new("root"))?)?;
        Ok(Self { directory, unsealed: Vec::new(), covers: 0 })
    }

    /// A mount point cannot be moved or deleted, wherever in the namespace it is mounted on. These
    /// mounts end up out of reach beneath `/dev`, since one in plain view would make every rename
    /// across it fail.
    fn pin(&self, pins: &[std::ffi::OsString]) -> io::Result<()> {
        for pin in pins.iter().map(Path::new) {
            let (parent, name) = split(pin)?;
            let parent = copy(open_on_host(parent)?, READ_ONLY)?;
            sys::attach(&parent, self.make(Path::new("/dev"), true)?)?;
            let pinned = open(&parent, name)?;
            sys::attach(sys::copy_mounts(&pinned)?, &pinned)?;
        }
        Ok(())
    }

    fn apply(&mut self, step: &Step, overlays: &Overlays) -> io::Result<()> {
        let mount = match &step.mount {
            Mount::Host { source, writable } => {
                copy(open_on_host(source)?, if *writable { WRITABLE } else { READ_ONLY })?
            }
            Mount::Private(source) => {
                fs::create_dir_all(on_host(source))?;
                copy(open_on_host(source)?, WRITABLE)?
            }
            Mount::Overlay { store, withheld } => match overlays.0.get(store) {
                Some(Some(overlay)) => copy(File::open(&overlay.at)?, WRITABLE)?,
                // Some disks cannot hold an overlay. What is already unpacked still serves.
                _ if withheld.is_empty() => copy(open_on_host(&step.at)?, READ_ONLY)?,
                _ => sys::tmpfs(c"755")?,
            },
            Mount::Kept { source, writable } => {
                copy(open(CWD, source)?, if *writable { WRITABLE } else { READ_ONLY })?
            }
            Mount::Temporary => sys::tmpfs(c"1777")?,
            Mount::Empty { listable } => {
                let empty = sys::tmpfs(if *listable { c"755" } else { c"111" })?;
                self.unsealed.push(empty.try_clone()?);
                empty
            }
            Mount::Mask => mask()?,
            Mount::Directory => return self.make(&step.at, true).map(drop),
            Mount::File(contents) if !step.create => {
                self.covers += 1;
                let name = PathBuf::from(self.covers.to_string());
                let directory = self.make(Path::new(COVERS), true)?;
                create_file(&directory, &name)?.write_all(contents)?;
                copy(open(directory, &name)?, READ_ONLY)?
            }
            Mount::File(contents) => {
                let (parent, name) = split(&step.at)?;
                return create_file(self.make(parent, true)?, name)?.write_all(contents);
            }
            Mount::Link(target) => {
                let (parent, name) = split(&step.at)?;
                let made = rustix::fs::symlinkat(target, self.make(parent, true)?, name);
                return Ok(unless_it_exists(made)?);
            }
        };
        let at = match step.create {
            true => self.make(&step.at, is_directory(&mount)?)?,
            false => open(&self.directory, &step.at)?,
        };
        sys::attach(mount, at)
    }

    /// Opens `path`, after making whatever is missing of it.
    fn make(&self, path: &Path, as_directory: bool) -> io::Result<OwnedFd> {
        match open(&self.directory, path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            opened => return opened,
        }
        let (parent, name) = split(path)?;
        let parent = self.make(parent, true)?;
        if as_directory {
            unless_it_exists(rustix::fs::mkdirat(&parent, name, Mode::from_raw_mode(0o755)))?;
        } else {
            create_file(&parent, name)?;
        }
        open(parent, name)
    }

    /// `/proc` is read-only because user 0 needs no capability to change the kernel through it.
    fn add_shared(&self) -> io::Result<()> {
        for shared in ["/dev", "/proc"] {
            let mount = sys::copy_mounts(File::open(shared)?)?;
            sys::restrict(&mount, MOUNT_ATTR_RDONLY, 0)?;
            sys::attach(mount, self.make(Path::new(shared), true)?)?;
        }
        Ok(())
    }

    fn finish(self) -> io::Result<()> {
        for own in self.unsealed.iter().chain([&self.directory]) {
            sys::restrict(own, READ_ONLY, 0)?;
        }
        rustix::process::fchdir(&self.directory)?;
        sys::pivot_root(c".", c".")?;
        sys::detach(Path::new("."))
    }
}

/// A mount of the file that cannot be opened.
pub(super) fn mask() -> io::Result<OwnedFd> {
    copy(open(CWD, Path::new("mask"))?, READ_ONLY)
}

fn copy(source: impl AsFd, attributes: u64) -> io::Result<OwnedFd> {
    let mount = sys::copy_mounts(source)?;
    sys::restrict(&mount, attributes, AT_RECURSIVE)?;
    Ok(mount)
}
