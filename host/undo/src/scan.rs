//! Looks at files, by way of no link, without reading them.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use mortise_disk::{self as disk, open_directory};
use rayon::prelude::*;
use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::state::{Attributes, FileState, Fingerprint, State, Unkept};

const SECOND: i64 = 1_000_000_000;
/// How far behind the real time a disk's clock can be, unless it keeps only whole seconds.
pub(crate) const FINE_TICK: i64 = SECOND / 50;
const COARSE_TICK: i64 = 2 * SECOND;

/// With fewer jobs than this, waking other threads takes longer than the work.
const FEW: usize = 8;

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
}

/// What a walk does at a directory.
pub(crate) enum Descent {
    List,
    Pass,
    LeaveOut(Unkept),
}

impl Found {
    fn new(path: PathBuf, seen: Option<(State, Stat)>) -> Self {
        let (state, stat) = seen.unzip();
        Self { path, state: state.unwrap_or_default(), stamp: stat.as_ref().map(Stamp::of) }
    }
}

impl Attributes {
    pub(crate) fn of(stat: &Stat) -> Self {
        let mode = Mode::from_raw_mode(stat.st_mode).bits() as _;
        Self { mode, owner: stat.st_uid, group: stat.st_gid }
    }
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

/// Like [`open_at`], by a whole path.
pub(crate) fn open(path: &Path, flags: OFlags) -> io::Result<File> {
    match disk::open(path, flags) {
        // The path of its directory may still be short enough.
        Err(error) if error.kind() == io::ErrorKind::InvalidFilename => {
            reach(path).and_then(|(directory, name)| open_at(directory, name, flags))
        }
        opened => opened,
    }
}

pub(crate) fn open_file(path: &Path) -> io::Result<(File, Stat)> {
    let file = open(path, OFlags::RDONLY)?;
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
    let seen = reach(path).ok().and_then(|(directory, name)| look_at(&directory, name));
    Found::new(path.to_owned(), seen)
}

/// A file's contents are given as in a [`Found`].
pub(crate) fn look_at(directory: impl AsFd, name: &OsStr) -> Option<(State, Stat)> {
    let stat = rustix::fs::statat(&directory, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
    let attributes = Attributes::of(&stat);
    let state = match FileType::from_raw_mode(stat.st_mode) {
        FileType::Directory => State::Directory(attributes),
        FileType::RegularFile => {
            let fingerprint = Fingerprint::of(&stat);
            State::File(FileState { attributes, fingerprint, contents: Err(Unkept::TooLarge) })
        }
        FileType::Symlink => {
            let target = rustix::fs::readlinkat(directory, name, Vec::new()).ok()?;
            State::Link(OsString::from_vec(target.into_bytes()))
        }
        _ => State::LeftOut(Unkept::Special),
    };
    Some((state, stat))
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
    let Ok(opened) = open(&directory.path, OFlags::DIRECTORY) else { return Vec::new() };
    match descend(&directory.path, &opened) {
        Descent::List => {}
        Descent::Pass => return Vec::new(),
        Descent::LeaveOut(why) => {
            directory.state = State::LeftOut(why);
            return Vec::new();
        }
    }
    let names = names(&opened).unwrap_or_default().into_iter();
    let entries = names.map(|name| Found::new(directory.path.join(&name), look_at(&opened, &name)));
    entries.filter(|entry| entry.state != State::Missing).collect()
}

pub(crate) fn names(directory: &File) -> io::Result<Vec<OsString>> {
    let mut names = Vec::new();
    disk::list(directory, |entry| names.push(entry.name.to_owned())).map(|()| names)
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
