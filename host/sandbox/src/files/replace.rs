//! Replacing a file all at once.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::fs::{Access, AtFlags, Gid, Mode, OFlags, Stat, Uid, XattrFlags};
use rustix::io::Errno;

use super::Files;
use super::locate::{Entry, Place};

impl Files {
    /// The old file stays whole until one rename puts the finished new one in its place.
    pub(super) fn replace(&mut self, place: &Place, contents: &[u8]) -> io::Result<()> {
        self.change(place, |files, entry| {
            let old = match entry.stat() {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                found => Some(found?),
            };
            if let Some(old) = &old {
                files.require_regular(place, old)?;
                // A rename would go through even where the file itself is read-only.
                rustix::fs::accessat(
                    &entry.parent,
                    &entry.name,
                    Access::WRITE_OK,
                    AtFlags::empty(),
                )?;
            }
            let mut draft = Draft::create(&entry.parent)?;
            if let Some(old) = &old {
                draft.take_after(&entry, old)?;
            }
            draft.file.write_all(contents)?;
            draft.file.sync_data()?;
            if files.gate.clock.is_stopped() {
                return Err(Errno::INTR.into());
            }
            draft.put_at(&entry)
        })
    }
}

/// A file being written. Where the system allows, it has no name until it is complete, so that
/// even a kill leaves nothing behind.
struct Draft<'a> {
    file: File,
    directory: &'a OwnedFd,
    name: String,
    is_named: bool,
}

impl<'a> Draft<'a> {
    fn create(directory: &'a OwnedFd) -> io::Result<Self> {
        let name = format!(".mortise-{:016x}", RandomState::new().hash_one(0));
        let open = |name: &str, flags| {
            let flags = flags | OFlags::WRONLY | OFlags::CLOEXEC;
            rustix::fs::openat(directory, name, flags, Mode::from_raw_mode(0o666)).map(File::from)
        };
        #[cfg(target_os = "linux")]
        if let Ok(file) = open(".", OFlags::TMPFILE) {
            return Ok(Self { file, directory, name, is_named: false });
        }
        let file = open(&name, OFlags::CREATE | OFlags::EXCL)?;
        Ok(Self { file, directory, name, is_named: true })
    }

    /// Copies the mode, and as far as this user may, the owner and the extended attributes, which
    /// hold access lists.
    fn take_after(&self, entry: &Entry, stat: &Stat) -> io::Result<()> {
        _ = rustix::fs::fchown(&self.file, None, Some(Gid::from_raw(stat.st_gid)));
        _ = rustix::fs::fchown(&self.file, Some(Uid::from_raw(stat.st_uid)), None);
        if let Ok(old) = entry.open(OFlags::RDONLY) {
            let (mut names, mut value) = ([0; 4096], [0; 4096]);
            let length = rustix::fs::flistxattr(&old, &mut names[..]).unwrap_or(0);
            for name in names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
                if let Ok(length) = rustix::fs::fgetxattr(&old, name, &mut value[..]) {
                    _ = rustix::fs::fsetxattr(
                        &self.file,
                        name,
                        &value[..length],
                        XattrFlags::empty(),
                    );
                }
            }
        }
        let mode = Mode::from_raw_mode(stat.st_mode) - Mode::SUID - Mode::SGID;
        Ok(rustix::fs::fchmod(&self.file, mode)?)
    }

    fn put_at(mut self, entry: &Entry) -> io::Result<()> {
        if !self.is_named {
            let unnamed = format!("/proc/self/fd/{}", self.file.as_raw_fd());
            rustix::fs::linkat(
                rustix::fs::CWD,
                unnamed,
                self.directory,
                &self.name,
                AtFlags::SYMLINK_FOLLOW,
            )?;
            self.is_named = true;
        }
        rustix::fs::renameat(self.directory, &self.name, &entry.parent, &entry.name)?;
        self.is_named = false;
        Ok(())
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if self.is_named {
            _ = rustix::fs::unlinkat(self.directory, &self.name, AtFlags::empty());
        }
    }
}
