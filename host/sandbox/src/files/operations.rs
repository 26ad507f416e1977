//! What a guest can do to a file, and the checks beyond the path's own that each act needs.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use mortise_policy::Capability;
use mortise_undo::Reach;
use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, Stat, Timestamps};
use rustix::io::Errno;

use super::listing::Listing;
use super::locate::{Access, Ending, Entry, Place};
use super::{Files, names};

pub(super) enum Opened {
    File(File),
    /// A directory is only a path to go on from: every use of it is decided afresh.
    Directory,
}

pub(super) fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

impl Files {
    pub(super) fn stat(&mut self, place: &Place) -> io::Result<Stat> {
        self.reach(place, Access::Look)?.stat()
    }

    /// `flags` holds an access mode, and any of `CREATE`, `EXCL`, `TRUNC` and `DIRECTORY`.
    pub(super) fn open(&mut self, place: &Place, flags: OFlags) -> io::Result<Opened> {
        let writes =
            flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::CREATE | OFlags::TRUNC);
        let access = if writes { Access::Write } else { Access::Read };
        let entry = self.reach(place, access)?;
        if flags.contains(OFlags::CREATE) {
            place.require_file_name(&entry)?;
        }
        // Merely opening a device can have an effect, so look first.
        match entry.stat() {
            Ok(_) if flags.contains(OFlags::CREATE | OFlags::EXCL) => {
                return Err(Errno::EXIST.into());
            }
            Ok(stat) if kind(&stat).is_dir() && !writes => return Ok(Opened::Directory),
            Ok(stat) => self.require_regular(place, &stat)?,
            Err(_) => {}
        }
        if writes {
            self.gate.keep_for_undo(&place.host, Reach::Contents)?;
        }
        let file = File::from(entry.open(flags - OFlags::TRUNC)?);
        let stat = rustix::fs::fstat(&file)?;
        self.require_regular(place, &stat)?;
        self.check_hard_links(place, &stat, access)?;
        if flags.contains(OFlags::TRUNC) {
            file.set_len(0)?;
        }
        if writes {
            self.gate.record_write(&place.host);
        }
        if !flags.contains(OFlags::WRONLY) {
            self.gate.record_read(&place.host);
        }
        self.note_opening(place, &stat, access);
        Ok(Opened::File(file))
    }

    /// Opens a regular file by its absolute path.
    pub(crate) fn open_regular(&mut self, path: &OsStr, flags: OFlags) -> io::Result<File> {
        let place = self.locate(&names::to_guest(path))?;
        match self.open(&place, flags)? {
            Opened::File(file) => Ok(file),
            Opened::Directory => Err(Errno::ISDIR.into()),
        }
    }

    pub(super) fn list(&mut self, place: &Place) -> io::Result<Listing> {
        let directory = self.reach(place, Access::Read)?.open(OFlags::DIRECTORY)?;
        self.link_free.clone_from(&place.guest);
        self.gate.record_read(&place.host);
        Ok(Listing(Dir::new(directory)?))
    }

    pub(super) fn link_target(&mut self, place: &Place) -> io::Result<String> {
        let Entry { parent, name } = self.reach(place, Access::Look)?;
        let target = rustix::fs::readlinkat(parent, name, Vec::new())?;
        Ok(names::to_guest(OsStr::from_bytes(target.as_bytes())))
    }

    pub(super) fn create_directory(&mut self, place: &Place) -> io::Result<()> {
        // `mkdir -p` tries each ancestor, and those that exist are no denial.
        if self.is_revealed(place) && self.stat(place).is_ok() {
            return Err(Errno::EXIST.into());
        }
        self.change(place, Reach::Name, |_, Entry { parent, name }| {
            if place.ending == Ending::Dot {
                return Err(Errno::NOENT.into());
            }
            Ok(rustix::fs::mkdirat(parent, name, Mode::from_raw_mode(0o777))?)
        })
    }

    pub(super) fn remove(&mut self, place: &Place, flags: AtFlags) -> io::Result<()> {
        self.change(place, Reach::Name, |files, Entry { parent, name }| {
            if place.guest != place.host && place.host == files.gate.plugin.scratch.path() {
                return Err(Errno::BUSY.into());
            }
            rustix::fs::unlinkat(parent, name, flags)?;
            files.note_removal(place);
            Ok(())
        })
    }

    pub(super) fn set_times(&mut self, place: &Place, times: &Timestamps) -> io::Result<()> {
        self.change(place, Reach::Name, |files, entry| {
            files.check_hard_links(place, &entry.stat()?, Access::Write)?;
            Ok(rustix::fs::utimensat(entry.parent, entry.name, times, AtFlags::SYMLINK_NOFOLLOW)?)
        })
    }

    pub(super) fn symlink(&mut self, target: &str, place: &Place) -> io::Result<()> {
        self.change(place, Reach::Name, |files, Entry { parent, name }| {
            files.require_unanchored(place)?;
            Ok(rustix::fs::symlinkat(names::to_host(target), parent, name)?)
        })
    }

    /// A second name is a way to change the file, so the first must be writable too.
    pub(super) fn hard_link(&mut self, from: &Place, to: &Place) -> io::Result<()> {
        let source = self.reach(from, Access::Write)?;
        self.require_regular(from, &source.stat()?)?;
        self.change(to, Reach::Name, |_, Entry { parent, name }| {
            Ok(rustix::fs::linkat(source.parent, source.name, parent, name, AtFlags::empty())?)
        })
    }

    pub(super) fn rename(&mut self, from: &Place, to: &Place) -> io::Result<()> {
        self.change(from, Reach::Tree, |files, source| {
            files.change(to, Reach::Tree, |files, Entry { parent, name }| {
                let kind = kind(&source.stat()?);
                if !kind.is_file() {
                    files.require_unanchored(from)?;
                    files.require_unanchored(to)?;
                }
                if kind.is_dir() {
                    files.require_movable_contents(&from.host, &to.host)?;
                }
                rustix::fs::renameat(source.parent, source.name, parent, name)?;
                files.note_removal(from);
                Ok(())
            })
        })
    }

    /// Runs one change to a directory entry, so that it can be undone and is on the receipt.
    pub(super) fn change(
        &mut self,
        place: &Place,
        reach: Reach,
        act: impl FnOnce(&mut Self, Entry) -> io::Result<()>,
    ) -> io::Result<()> {
        let entry = self.reach(place, Access::Write)?;
        self.gate.keep_for_undo(&place.host, reach)?;
        let done = act(self, entry);
        self.forget_lookups();
        done.inspect(|()| self.gate.record_write(&place.host))
    }

    pub(super) fn require_regular(&self, place: &Place, stat: &Stat) -> io::Result<()> {
        match kind(stat) {
            FileType::RegularFile => Ok(()),
            FileType::Directory => Err(Errno::ISDIR.into()),
            FileType::Symlink => Err(Errno::LOOP.into()),
            _ => self.forbid(
                Capability::read(&place.host),
                "it is a device, pipe or socket, not a regular file",
            ),
        }
    }

    pub(super) fn require_unanchored(&self, place: &Place) -> io::Result<()> {
        let is_anchor = self.gate.policy().is_anchor(&place.host);
        if is_anchor {
            let reason = "a rule or protection names this path or one beneath it, so it cannot be \
                          moved or become a link";
            return self.forbid(Capability::write(&place.host), reason);
        }
        Ok(())
    }

    /// Moving a directory moves all that is in it, protected files included.
    fn require_movable_contents(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut pending = vec![(from.to_owned(), to.to_owned())];
        while let Some((from, to)) = pending.pop() {
            for entry in fs::read_dir(from)? {
                if self.gate.clock.is_stopped() {
                    return Err(Errno::INTR.into());
                }
                let entry = entry?;
                let (from, to) = (entry.path(), to.join(entry.file_name()));
                self.gate.check(&Capability::write(&from)).map_err(|_| Errno::ACCESS)?;
                if entry.file_type()?.is_dir() {
                    pending.push((from, to));
                } else {
                    self.gate.check(&Capability::write(&to)).map_err(|_| Errno::ACCESS)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn forbid(&self, wanted: Capability, reason: &str) -> io::Result<()> {
        self.gate.forbid(&wanted, reason);
        Err(Errno::ACCESS.into())
    }
}
