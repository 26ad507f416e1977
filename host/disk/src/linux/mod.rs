//! For Linux.

mod parking;
mod share;
mod watcher;

use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use mortise_log::OrLog;
use rustix::fs::{Access, AtFlags, CWD, Mode, OFlags, RawDir, ResolveFlags, Stat};
use rustix::time::{ClockId, clock_gettime};

pub use self::share::Share;
pub use self::watcher::Watcher;
use crate::Listed;

/// ext4, XFS, Btrfs, tmpfs, overlayfs, F2FS and ZFS.
const LOCAL_DISKS: [u32; 7] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x794c_7630, 0xf2f5_2010, 0x2fc1_2fc1];

/// A device and an inode, which stay with a file that is moved.
pub type Identity = (u64, u64);

pub fn identity(found: &Metadata) -> Identity {
    (found.dev(), found.ino())
}

/// A handle that only names the file. If that is itself a link, it names the link.
pub fn reach(path: &Path) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

/// A handle for calls relative to `directory`.
pub fn open_directory(directory: &Path) -> io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok(rustix::fs::openat2(CWD, directory, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?)
}

/// Opens for reading, and never waits, as opening a FIFO would. No part of `path` may be a link.
pub fn open(path: &Path, flags: OFlags) -> io::Result<File> {
    let flags = flags | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?.into())
}

/// Visits each name in a directory that has just been opened.
pub fn list(directory: &File, mut visit: impl FnMut(Listed<'_>)) -> io::Result<()> {
    let mut buffer = [MaybeUninit::uninit(); 32 << 10];
    let mut entries = RawDir::new(directory, &mut buffer);
    while let Some(entry) = entries.next().transpose()? {
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name != "." && name != ".." {
            visit(Listed { name, kind: entry.file_type(), inode: entry.ino() });
        }
    }
    Ok(())
}

/// Gives an entry the mode that `judge` picks, for one and the same file, which need not be readable.
pub fn change_mode(
    directory: &OwnedFd,
    name: &OsStr,
    judge: impl FnOnce(&Stat) -> io::Result<Mode>,
) -> io::Result<()> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let file = rustix::fs::openat(directory, name, flags, Mode::empty())?;
    Ok(rustix::fs::chmod(name_of(&file), judge(&rustix::fs::fstat(&file)?)?)?)
}

pub fn look(path: &Path) -> io::Result<Metadata> {
    File::from(reach(path)?).metadata()
}

pub fn is_directory(path: &Path) -> bool {
    look(path).is_ok_and(|found| found.is_dir())
}

pub fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// A regular file of modest size, with no second name through which it could be changed later.
pub fn read(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let file = open(path, OFlags::RDONLY)?;
    let found = file.metadata()?;
    let mut contents = Vec::new();
    let is_plain = found.is_file() && found.nlink() == 1;
    if !is_plain || file.take(max_bytes + 1).read_to_end(&mut contents)? as u64 > max_bytes {
        return Err(ErrorKind::InvalidData.into());
    }
    Ok(contents)
}

pub fn entries(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(directory)?.map(|entry| Ok(entry?.path()));
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    entries.sort();
    Ok(entries)
}

/// A shared disk can change without telling, and keeps time by another machine's clock.
pub fn is_on_local_disk(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|disk| LOCAL_DISKS.contains(&(disk.f_type as u32)))
}

/// By the clock that dates files, which lags behind the usual one.
pub fn now() -> SystemTime {
    let now = clock_gettime(ClockId::RealtimeCoarse);
    UNIX_EPOCH + Duration::try_from(now).unwrap_or_default()
}

/// The latest that a file's contents, name or mode can have changed. No program can set this back.
pub fn last_change(found: &Metadata) -> SystemTime {
    let time = Duration::new(found.ctime().max(0).cast_unsigned(), found.ctime_nsec() as u32);
    // Some disks keep only whole seconds, or pairs of them.
    let lost = Duration::from_secs(if time.subsec_nanos() == 0 { 2 } else { 0 });
    UNIX_EPOCH + time + lost
}

/// Directories whose owner's permissions are widened, until this is dropped.
///
/// The keeper's capabilities do not reach a file of any group but the user's first, so a program
/// could otherwise lock it out with `chmod`.
#[derive(Default)]
pub struct Unlocked(Vec<(OwnedFd, Mode)>);

impl Unlocked {
    pub const LOOK: Access = Access::READ_OK.union(Access::EXEC_OK);
    pub const CHANGE: Access = Access::WRITE_OK.union(Access::EXEC_OK);

    /// Says whether `directory` had to be unlocked for this access, and could be.
    pub fn open(&mut self, directory: &Path, access: Access) -> bool {
        let mut unlock = || {
            let handle = reach(directory).ok()?;
            let found = rustix::fs::fstat(&handle).ok()?;
            rustix::fs::FileType::from_raw_mode(found.st_mode).is_dir().then_some(())?;
            rustix::fs::accessat(CWD, name_of(&handle), access, AtFlags::EACCESS).err()?;
            let mode = Mode::from_raw_mode(found.st_mode);
            (!mode.contains(Mode::RWXU)).then_some(())?;
            rustix::fs::chmod(name_of(&handle), mode | Mode::RWXU).ok()?;
            self.0.push((handle, mode));
            Some(())
        };
        unlock().is_some()
    }
}

impl Drop for Unlocked {
    fn drop(&mut self) {
        for (handle, mode) in self.0.drain(..).rev() {
            rustix::fs::chmod(name_of(&handle), mode).or_warn("give a directory its mode back");
        }
    }
}

fn name_of(handle: &OwnedFd) -> String {
    format!("/proc/self/fd/{}", handle.as_raw_fd())
}
