//! Only a name that exists can be mounted on. To keep a program from creating a protected path,
//! the keeper creates it first, and removes it again unless somebody else has come to use it.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use mortise_log::OrLog;
use rustix::fs::{AtFlags, Mode, OFlags};

use super::{paths, sys};
use crate::platform::wire::{PLACEHOLDER_TIME, Placeholder};

pub(super) struct Held {
    parent: OwnedFd,
    name: PathBuf,
    file: File,
}

impl Held {
    /// Several programs, of several jails, can hold the same one.
    pub(super) fn new(Placeholder { path, contents }: &Placeholder) -> io::Result<Self> {
        let (parent, name) = paths::split(path)?;
        let parent = paths::open_on_host(parent)?;
        match contents {
            Some(contents) => match paths::create_file(&parent, name) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                created => {
                    let mut file = created?;
                    file.write_all(contents)?;
                    let mark = Duration::from_secs(PLACEHOLDER_TIME.cast_unsigned());
                    file.set_modified(UNIX_EPOCH + mark)?;
                }
            },
            None => {
                let made = rustix::fs::mkdirat(&parent, name, Mode::from_raw_mode(0o777));
                paths::unless_it_exists(made)?;
            }
        }
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::openat(&parent, name, flags, Mode::empty())?);
        file.try_lock_shared().or_debug(format_args!("lock the placeholder {path:?}"));
        Ok(Self { parent, name: name.to_owned(), file })
    }

    fn remove(&self) -> io::Result<()> {
        self.file.try_lock()?;
        if self.file.metadata()?.is_dir() {
            return Ok(rustix::fs::unlinkat(&self.parent, &self.name, AtFlags::REMOVEDIR)?);
        }
        // SQLite, for one, may have taken it for its log, and not have written yet.
        sys::take_lease(&self.file)?;
        let ours = self.file.metadata()?;
        let named = rustix::fs::statat(&self.parent, &self.name, AtFlags::SYMLINK_NOFOLLOW)?;
        if ours.mtime() == PLACEHOLDER_TIME && ours.ino() == named.st_ino {
            rustix::fs::unlinkat(&self.parent, &self.name, AtFlags::empty())?;
        }
        Ok(())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.remove().or_debug(format_args!("remove the placeholder {:?}", self.name));
    }
}
