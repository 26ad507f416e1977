//! Makes git refuse a repository, and undoes that. Nothing is deleted or edited: what is in the way
//! gets `.set-aside` after its name.
//!
//! Switching off only the hazards would have git go on in silence without them, and store in plain
//! text what a filter should have encrypted.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use mortise_disk::{self as disk, Unlocked, look};
use mortise_log::OrLog;
use rustix::fs::{AtFlags, Mode, OFlags};

const CONFIG: &str = "config";
const COMMON: &str = "commondir";
const HEAD: &str = "HEAD";

/// git refuses a repository with an extension that it does not know, and prints its name.
const REFUSING_CONFIG: &[u8] = b"\
# This repository appeared while a program ran in Mortise's jail, and could make git run something.
# Look at config.set-aside and at hooks. To use it again as it was, run `mortise trust` in it.
[core]
\trepositoryformatversion = 1
[extensions]
\tset-aside-until-you-run-mortise-trust = true
";

/// git prints the path that it cannot find, and nobody can make this one.
const REFUSING_POINTER: &[u8] = b"gitdir: /dev/null/set aside until you run mortise trust\n";

/// Sets aside a git directory.
pub fn directory(path: &Path, unlocked: &mut Unlocked) -> io::Result<()> {
    let directory = Directory::open(path, unlocked)?;
    let refuse = || {
        let draft = directory.free_name("config.new");
        // A full disk still has room for a link, and git gives up on one that leads to itself.
        directory.write(&draft, REFUSING_CONFIG).or_else(|_| directory.link(&draft, CONFIG))?;
        // git would take the config from where this leads.
        directory.keep(COMMON)?;
        directory.keep(CONFIG)?;
        directory.rename(&draft, CONFIG)
    };
    // With no room even for that, it can still stop being a repository.
    refuse().or_else(|_| directory.keep(HEAD))
}

/// Sets aside a `.git` that is a file or a link.
pub fn pointer(git: &Path, unlocked: &mut Unlocked) -> io::Result<()> {
    let (directory, name) = Directory::around(git, unlocked)?;
    directory.keep(name)?;
    // These only keep git from taking the files for those of a repository further out.
    let written = directory.write(name, REFUSING_POINTER).or_else(|_| directory.write(name, b""));
    written.or_warn(format_args!("leave a file in the place of {git:?}"));
    Ok(())
}

/// Takes a file out of git's way, and leaves nothing in its place.
pub fn file(path: &Path, unlocked: &mut Unlocked) -> io::Result<()> {
    let (directory, name) = Directory::around(path, unlocked)?;
    directory.keep(name)
}

/// Whether [`directory`] has been at work on this one.
pub(crate) fn is_refused(directory: &Path) -> bool {
    let config = directory.join(CONFIG);
    holds(&config, REFUSING_CONFIG)
        || fs::read_link(&config).is_ok_and(|it| it == Path::new(CONFIG))
}

/// Whether [`pointer`] has been at work on this one.
pub fn is_refused_pointer(git: &Path) -> bool {
    holds(git, REFUSING_POINTER) || holds(git, b"")
}

pub(crate) fn has_head(directory: &Path) -> bool {
    look(&directory.join(HEAD)).is_ok() || is_kept(&directory.join(HEAD))
}

/// Whether a file of this name has been set aside.
pub(crate) fn is_kept(path: &Path) -> bool {
    look(&path.with_added_extension("set-aside")).is_ok()
}

/// Undoes [`directory`], and says whether there was anything to undo.
pub(crate) fn restore(path: &Path, unlocked: &mut Unlocked) -> io::Result<bool> {
    let is_refused = is_refused(path);
    let is_headless = look(&path.join(HEAD)).is_err() && is_kept(&path.join(HEAD));
    if !is_refused && !is_headless {
        return Ok(false);
    }
    let directory = Directory::open(path, unlocked)?;
    if is_refused && !directory.bring_back(CONFIG)? {
        rustix::fs::unlinkat(&directory.0, CONFIG, AtFlags::empty())?;
    }
    for name in [CONFIG, COMMON, HEAD].into_iter().filter(|name| !directory.has(name)) {
        directory.bring_back(name)?;
    }
    Ok(true)
}

/// Undoes [`pointer`], and says whether there was anything to undo.
pub(crate) fn restore_pointer(git: &Path, unlocked: &mut Unlocked) -> io::Result<bool> {
    if look(git).is_ok() && !is_refused_pointer(git) {
        return Ok(false);
    }
    let (directory, name) = Directory::around(git, unlocked)?;
    directory.bring_back(name)
}

fn holds(file: &Path, contents: &[u8]) -> bool {
    disk::read(file, contents.len() as u64).is_ok_and(|found| found == contents)
}

/// Held open, so that a link which appears on the way to it redirects nothing.
struct Directory(OwnedFd);

impl Directory {
    fn open(path: &Path, unlocked: &mut Unlocked) -> io::Result<Self> {
        unlocked.open(path, Unlocked::CHANGE);
        Ok(Self(disk::reach(path)?))
    }

    fn around<'a>(path: &'a Path, unlocked: &mut Unlocked) -> io::Result<(Self, &'a str)> {
        let name = path.file_name().and_then(OsStr::to_str);
        let (parent, name) = path.parent().zip(name).ok_or(io::ErrorKind::InvalidInput)?;
        Ok((Self::open(parent, unlocked)?, name))
    }

    fn keep(&self, name: &str) -> io::Result<()> {
        match self.has(name) {
            true => self.rename(name, &self.free_name(&format!("{name}.set-aside"))),
            false => Ok(()),
        }
    }

    /// Takes the latest that was kept, and says whether there was one.
    fn bring_back(&self, name: &str) -> io::Result<bool> {
        let kept = numbered(format!("{name}.set-aside")).take_while(|it| self.has(it)).last();
        kept.map_or(Ok(false), |kept| self.rename(&kept, name).map(|()| true))
    }

    fn free_name(&self, first: &str) -> String {
        numbered(first.to_owned()).find(|name| !self.has(name)).unwrap_or_default()
    }

    fn has(&self, name: &str) -> bool {
        rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW).is_ok()
    }

    /// Makes a new file, whole or not at all.
    fn write(&self, name: &str, contents: &[u8]) -> io::Result<()> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = rustix::fs::openat(&self.0, name, flags, Mode::from_raw_mode(0o644))?;
        File::from(file).write_all(contents).or_else(|error| {
            rustix::fs::unlinkat(&self.0, name, AtFlags::empty())?;
            Err(error)
        })
    }

    fn link(&self, name: &str, target: &str) -> io::Result<()> {
        Ok(rustix::fs::symlinkat(target, &self.0, name)?)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        Ok(rustix::fs::renameat(&self.0, from, &self.0, to)?)
    }
}

/// `a`, `a-2`, `a-3` and so on.
fn numbered(first: String) -> impl Iterator<Item = String> {
    (1_u64..).map(move |n| if n == 1 { first.clone() } else { format!("{first}-{n}") })
}
