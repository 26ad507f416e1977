//! Replacing a file all at once.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::fd::AsRawFd;

use mortise_undo::Reach;
use rustix::fs::{AtFlags, CWD, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::Files;
use super::attributes::take_after;
use super::locate::{Entry, Place};
use super::version::{Stamp, if_present};

impl Files {
    /// The old file stays whole until one rename puts the finished new one in its place.
    pub(super) fn replace(&mut self, place: &Place, contents: &[u8]) -> io::Result<()> {
        self.change(place, Reach::Replacement, |files, entry| {
            place.require_file_name(&entry)?;
            let old = files.existing(place)?;
            require_writable(&entry)?;
            let mut new = NewFile::beside(&entry, old.is_some())?;
            new.file.write_all(contents)?;
            if let Some(old) = &old {
                take_after(&new.file, old)?;
            }
            files.sync(&new)?;
            new.put_at(&entry)
        })
    }

    /// The last slow step of a replacement, and so the last moment to notice a cancelled call.
    pub(super) fn sync(&self, new: &NewFile) -> io::Result<()> {
        new.file.sync_data()?;
        if self.gate.clock.is_stopped() { Err(Errno::INTR.into()) } else { Ok(()) }
    }
}

/// A rename would go through even where the file itself is read-only.
pub(super) fn require_writable(Entry { parent, name }: &Entry) -> io::Result<()> {
    let allowed =
        rustix::fs::accessat(parent, name, rustix::fs::Access::WRITE_OK, AtFlags::empty());
    if_present(allowed.map_err(io::Error::from)).map(drop)
}

/// A file being written. Where the system allows, it has no name until it is complete, so that
/// even a kill leaves nothing behind.
pub(super) struct NewFile {
    pub(super) file: File,
    /// Removed on drop, with whatever it names by then.
    temporary: Option<Entry>,
}

impl NewFile {
    /// One that is to take another file's mode is private until then.
    pub(super) fn beside(entry: &Entry, is_private: bool) -> io::Result<Self> {
        let mode = Mode::from_raw_mode(if is_private { 0o600 } else { 0o666 });
        let flags = OFlags::RDWR | OFlags::CLOEXEC;
        #[cfg(target_os = "linux")]
        if let Ok(file) = rustix::fs::openat(&entry.parent, ".", flags | OFlags::TMPFILE, mode) {
            return Ok(Self { file: file.into(), temporary: None });
        }
        let temporary = temporary_beside(entry)?;
        let flags = flags | OFlags::CREATE | OFlags::EXCL;
        let file = rustix::fs::openat(&temporary.parent, &temporary.name, flags, mode)?;
        Ok(Self { file: file.into(), temporary: Some(temporary) })
    }

    fn put_at(mut self, entry: &Entry) -> io::Result<()> {
        Ok(rename(self.name_beside(entry)?, entry, RenameFlags::empty())?)
    }

    /// False if something is there.
    pub(super) fn create(self, entry: &Entry) -> io::Result<bool> {
        let created = match &self.temporary {
            None => self.link(entry),
            Some(temporary) => match rename(temporary, entry, RenameFlags::NOREPLACE) {
                Err(error) if is_unsupported(error) => {
                    rename(temporary, entry, RenameFlags::empty())
                }
                renamed => renamed,
            },
        };
        if created == Err(Errno::EXIST) { Ok(false) } else { Ok(created.map(|()| true)?) }
    }

    /// Trades places with the file at `entry`, and trades back unless `is_as_expected` says so of
    /// what came out. A look before a rename would miss a save that falls between the two.
    pub(super) fn swap(
        mut self,
        entry: &Entry,
        backup: Option<&Entry>,
        is_as_expected: impl FnOnce(&Entry) -> io::Result<bool>,
    ) -> io::Result<bool> {
        let own = Stamp::of(&rustix::fs::fstat(&self.file)?);
        let temporary = self.name_beside(entry)?;
        // In this order, a watcher of the directory hears last that the file has arrived.
        let exchange = || rename(entry, temporary, RenameFlags::EXCHANGE);
        let keep =
            |old: &Entry| backup.map_or(Ok(()), |backup| rename(old, backup, RenameFlags::empty()));
        match exchange() {
            Ok(()) => {}
            Err(Errno::NOENT) => return Ok(false),
            Err(error) if is_unsupported(error) => {
                keep(entry)?;
                return self.put_at(entry).map(|()| true);
            }
            Err(error) => return Err(error.into()),
        }
        let outcome = match is_as_expected(temporary) {
            Ok(true) => keep(temporary).map(|()| true).map_err(io::Error::from),
            other => other,
        };
        if let Ok(true) = outcome {
            return outcome;
        }
        let undone = exchange().map_err(io::Error::from).and_then(|()| {
            // A second save in that instant is the later one, and so stands.
            if Stamp::at(temporary)? == Some(own) { Ok(()) } else { Ok(exchange()?) }
        });
        if let Err(error) = undone {
            let kept = temporary.name.display().to_string();
            self.temporary = None;
            return Err(io::Error::other(format!("{error}; what it held is beside it in {kept}")));
        }
        outcome
    }

    fn name_beside(&mut self, entry: &Entry) -> io::Result<&Entry> {
        let temporary = match self.temporary.take() {
            Some(temporary) => temporary,
            None => {
                let temporary = temporary_beside(entry)?;
                self.link(&temporary)?;
                temporary
            }
        };
        Ok(self.temporary.insert(temporary))
    }

    fn link(&self, Entry { parent, name }: &Entry) -> rustix::io::Result<()> {
        let unnamed = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        rustix::fs::linkat(CWD, unnamed, parent, name, AtFlags::SYMLINK_FOLLOW)
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        if let Some(Entry { parent, name }) = &self.temporary {
            // After a rename it is already gone.
            _ = rustix::fs::unlinkat(parent, name, AtFlags::empty());
        }
    }
}

fn temporary_beside(entry: &Entry) -> io::Result<Entry> {
    let name = format!(".mortise-{:016x}", RandomState::new().hash_one(0));
    Ok(Entry { parent: entry.parent.try_clone()?, name: name.into() })
}

fn rename(from: &Entry, to: &Entry, flags: RenameFlags) -> rustix::io::Result<()> {
    rustix::fs::renameat_with(&from.parent, &from.name, &to.parent, &to.name, flags)
}

/// Network file systems have only the plain rename.
fn is_unsupported(error: Errno) -> bool {
    matches!(error, Errno::INVAL | Errno::NOSYS | Errno::NOTSUP)
}
