//! Looks at files, by way of no link, without reading them.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use mortise_disk::open_directory;
use rayon::prelude::*;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::state::{Attributes, FileState, Fingerprint, State, Unkept};

const SECOND: i64 = 1_000_000_000;
/// How far behind the real time a disk's clock can be, unless it keeps only whole seconds.
pub(crate) const FINE_TICK: i64 = SECOND / 50;
const COARSE_TICK: i64 = 2 * SECOND;

/// With fewer jobs than this, waking other threads takes longer than the work.
const FEW: usize = 8;

const CACHE_TAG: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// All that the tools which make a virtualenv put at its top. With more, it is somebody's project.
const VIRTUALENV: [&str; 10] = [
    ".gitignore",
    ".lock",
    "CACHEDIR.TAG",
    "bin",
    "etc",
    "include",
    "lib",
    "lib64",
    "pyvenv.cfg",
    "share",
];

/// Differs after any change to a file that comes once the stamp has settled.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub(crate) inode: u64,
    /// In nanoseconds since 1970. No program can set this back.
    pub(crate) changed: i64,
}

/// A file's contents start out as [`Unkept::TooLarge`], until they are kept.
#[derive(Clone, Debug, Default)]
pub(crate) struct Found {
    pub(crate) path: PathBuf,
    pub(crate) state: State,
    pub(crate) stamp: Option<Stamp>,
    /// It is a directory, and what it holds was found too.
    pub(crate) is_listed: bool,
    /// It is a file with more names than this one.
    pub(crate) is_linked: bool,
}

/// What a walk does at a directory.
pub(crate) enum Descent {
    List,
    Pass,
    LeaveOut(Unkept),
}

impl Stamp {
    pub(crate) fn of(stat: &Stat) -> Self {
        Self {
            inode: stat.st_ino as _,
            changed: nanoseconds(stat.st_ctime as _, stat.st_ctime_nsec as _),
        }
    }

    /// Two changes within one tick of the disk's clock look like one.
    pub(crate) fn is_settled_at(self, time: i64) -> bool {
        self.changed + if self.changed % SECOND == 0 { COARSE_TICK } else { FINE_TICK } < time
    }
}

impl Fingerprint {
    pub(crate) fn of(stat: &Stat) -> Self {
        let modified = nanoseconds(stat.st_mtime as _, stat.st_mtime_nsec as _);
        Self { size: stat.st_size as _, modified, inode: stat.st_ino as _ }
    }
}

fn nanoseconds(seconds: i64, rest: i64) -> i64 {
    seconds.saturating_mul(SECOND).saturating_add(rest)
}

pub(crate) fn since_1970(time: SystemTime) -> i64 {
    let elapsed = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or(Duration::ZERO);
    elapsed.as_nanos().try_into().unwrap_or(i64::MAX)
}

pub(crate) fn now() -> i64 {
    since_1970(SystemTime::now())
}

/// The directory that holds `path`, and its name there.
pub(crate) fn reach(path: &Path) -> io::Result<(OwnedFd, &OsStr)> {
    let name = path.file_name().unwrap_or(".".as_ref());
    Ok((open_directory(path.parent().unwrap_or(path))?, name))
}

/// Opens for reading, and never waits, as opening a FIFO would.
pub(crate) fn open_at(directory: impl AsFd, name: &OsStr, flags: OFlags) -> io::Result<File> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(directory, name, flags, Mode::empty())?.into())
}

pub(crate) fn open_file(path: &Path) -> io::Result<(File, Stat)> {
    let (directory, name) = reach(path)?;
    let file = open_at(directory, name, OFlags::RDONLY)?;
    let stat = rustix::fs::fstat(&file)?;
    match FileType::from_raw_mode(stat.st_mode) {
        FileType::RegularFile => Ok((file, stat)),
        _ => Err(io::ErrorKind::InvalidInput.into()),
    }
}

pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_file(path)?.0.read_to_end(&mut bytes).map(|_| bytes)
}

/// The contents of `path`, if they are those of `state`.
pub(crate) fn read_as(path: &Path, state: &FileState) -> Option<Vec<u8>> {
    read(path).ok().filter(|bytes| state.contents == Ok(Sha256::digest(bytes).into()))
}

/// What cannot be reached is missing.
pub(crate) fn look(path: &Path) -> Found {
    match reach(path) {
        Ok((directory, name)) => look_at(&directory, name, path.to_owned()),
        Err(_) => Found { path: path.to_owned(), ..Found::default() },
    }
}

fn look_at(directory: impl AsFd, name: &OsStr, path: PathBuf) -> Found {
    let Ok(stat) = rustix::fs::statat(&directory, name, AtFlags::SYMLINK_NOFOLLOW) else {
        return Found { path, ..Found::default() };
    };
    let attributes = Attributes {
        mode: Mode::from_raw_mode(stat.st_mode).bits() as _,
        owner: stat.st_uid,
        group: stat.st_gid,
    };
    let state = match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => State::Directory(attributes),
        FileType::RegularFile => {
            let fingerprint = Fingerprint::of(&stat);
            State::File(FileState { attributes, fingerprint, contents: Err(Unkept::TooLarge) })
        }
        FileType::Symlink => rustix::fs::readlinkat(directory, name, Vec::new())
            .map_or(State::Missing, |target| State::Link(OsString::from_vec(target.into_bytes()))),
        _ => State::LeftOut(Unkept::Special),
    };
    let is_linked = state.file().is_some() && stat.st_nlink > 1;
    Found { path, state, stamp: Some(Stamp::of(&stat)), is_listed: false, is_linked }
}

/// `top` and all beneath it, the nearest first. `descend` is asked about each directory, once that
/// is open and before it is read.
pub(crate) fn walk(top: Found, descend: &(dyn Fn(&Path, &File) -> Descent + Sync)) -> Vec<Found> {
    let mut found = vec![top];
    let mut start = 0;
    while start < found.len() {
        let mut directories: Vec<_> =
            found[start..].iter_mut().filter(|it| it.state.is_directory()).collect();
        let level = map_all(&mut directories, |directory| list(directory, descend));
        start = found.len();
        found.extend(level.into_iter().flatten());
    }
    found
}

fn list(directory: &mut Found, descend: &(dyn Fn(&Path, &File) -> Descent + Sync)) -> Vec<Found> {
    let opened = reach(&directory.path).and_then(|(at, name)| open_at(at, name, OFlags::DIRECTORY));
    let Ok(opened) = opened else { return Vec::new() };
    match descend(&directory.path, &opened) {
        Descent::List => {}
        Descent::Pass => return Vec::new(),
        Descent::LeaveOut(why) => {
            directory.state = State::LeftOut(why);
            return Vec::new();
        }
    }
    let Ok(names) = names(&opened) else { return Vec::new() };
    directory.is_listed = true;
    let entries = names.iter().map(|name| look_at(&opened, name, directory.path.join(name)));
    entries.filter(|entry| entry.state != State::Missing).collect()
}

fn names(directory: &File) -> io::Result<Vec<OsString>> {
    let mut names = Vec::new();
    for entry in Dir::read_from(directory)? {
        match entry?.file_name().to_bytes() {
            b"." | b".." => {}
            name => names.push(OsStr::from_bytes(name).to_owned()),
        }
    }
    Ok(names)
}

/// Whether a build or an install makes this directory again.
pub(crate) fn is_rebuildable(path: &Path, directory: &File) -> bool {
    let open = |name: &str| open_at(directory, name.as_ref(), OFlags::RDONLY);
    let is_tag = |mut file: File| {
        let mut start = [0; CACHE_TAG.len()];
        file.read_exact(&mut start).is_ok() && start == CACHE_TAG
    };
    let holds_nothing_else = || {
        let is_known = |name: &OsString| VIRTUALENV.iter().any(|known| name == known);
        names(directory).is_ok_and(|names| names.iter().all(is_known))
    };
    path.ends_with("node_modules")
        || path.ends_with("__pycache__")
        || open("CACHEDIR.TAG").is_ok_and(is_tag)
        || (open("pyvenv.cfg").is_ok() && holds_nothing_else())
}

/// On every core, if there are enough of them.
pub(crate) fn map_all<T: Send, R: Send>(
    items: &mut [T],
    work: impl Fn(&mut T) -> R + Send + Sync,
) -> Vec<R> {
    match items.len() {
        ..FEW => items.iter_mut().map(work).collect(),
        _ => items.par_iter_mut().map(work).collect(),
    }
}
