//! From a guest's path to a directory entry that the policy allows.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::{fs, io};

use mortise_disk::open_directory;
use mortise_policy::{Capability, Disk, Protection, Refusal};
use rustix::fs::{AtFlags, Mode, OFlags, Stat};
use rustix::io::Errno;

use super::{Files, TMP, names};

pub(super) const MAX_PATH_BYTES: usize = 4096;

/// Linux's limit on the links in one lookup.
const MAX_LINKS: usize = 40;

/// A path with no links, `.` or `..` in it, as each side spells it. They differ in scratch space.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub(crate) guest: PathBuf,
    pub(crate) host: PathBuf,
    pub(super) ending: Ending,
}

/// How a path was spelt. A final `/` or `/.` asks for a directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Name,
    Slash,
    Dot,
}

impl Ending {
    fn of(path: &[u8]) -> Self {
        match path {
            [.., b'/', b'.'] => Self::Dot,
            [rest @ .., b'/'] => {
                let end = rest.iter().rposition(|&byte| byte != b'/').map_or(0, |last| last + 1);
                if rest[..end].ends_with(b"/.") { Self::Dot } else { Self::Slash }
            }
            _ => Self::Name,
        }
    }
}

impl Place {
    /// Fails, as the system does, where a file is to be made by a path that asks for a directory.
    pub(super) fn require_file_name(&self, entry: &Entry) -> io::Result<()> {
        match self.ending {
            Ending::Name => Ok(()),
            Ending::Slash => Err(Errno::ISDIR.into()),
            Ending::Dot => entry.stat().and(Err(Errno::ISDIR.into())),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    /// Learning that the file exists, and its size and times.
    Look,
    Read,
    Write,
}

/// A name in an open directory. Use it only with calls that do not follow links.
pub(super) struct Entry {
    pub(super) parent: OwnedFd,
    pub(super) name: OsString,
}

impl Entry {
    pub(super) fn stat(&self) -> io::Result<Stat> {
        Ok(rustix::fs::statat(&self.parent, &self.name, AtFlags::SYMLINK_NOFOLLOW)?)
    }

    pub(super) fn open(&self, flags: OFlags) -> io::Result<OwnedFd> {
        open_in(self.parent.as_fd(), &self.name, flags)
    }
}

/// Follows no link, and never waits, as opening a FIFO would.
pub(super) fn open_in(parent: BorrowedFd<'_>, name: &OsStr, flags: OFlags) -> io::Result<OwnedFd> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(parent, name, flags, Mode::from_raw_mode(0o666))?)
}

impl Files {
    /// Resolves a path that is absolute or relative to the workspace, following every link.
    pub(crate) fn locate(&mut self, path: &str) -> io::Result<Place> {
        let workspace = self.gate.run.workspace.clone();
        self.locate_from(&workspace, path, true)
    }

    /// Like `locate`, but a final link is itself the place.
    pub(super) fn locate_name(&mut self, path: &str) -> io::Result<Place> {
        let workspace = self.gate.run.workspace.clone();
        self.locate_from(&workspace, path, false)
    }

    pub(super) fn locate_from(
        &mut self,
        base: &Path,
        path: &str,
        follow: bool,
    ) -> io::Result<Place> {
        if path.is_empty() {
            return Err(Errno::NOENT.into());
        }
        let path = base.join(names::to_host(path));
        if path.as_os_str().len() > MAX_PATH_BYTES {
            return Err(Errno::NAMETOOLONG.into());
        }
        let place = self.resolve(path, follow)?;
        if place.ending != Ending::Name
            && self.is_revealed(&place)
            && fs::symlink_metadata(&place.host).is_ok_and(|found| !found.is_dir())
        {
            return Err(Errno::NOTDIR.into());
        }
        Ok(place)
    }

    /// Follows final links one by one, since a link's target can ask for a directory too.
    fn resolve(&mut self, mut path: PathBuf, follow: bool) -> io::Result<Place> {
        let mut ending = Ending::Name;
        for _ in 0..=MAX_LINKS {
            if ending == Ending::Name {
                ending = Ending::of(path.as_os_str().as_encoded_bytes());
            }
            let mut guest = mortise_policy::resolve(&path, false, self)?.ok_or(Errno::LOOP)?;
            // Asking for a directory looks through a link.
            let follows = follow || ending != Ending::Name;
            let Some(target) = follows.then(|| self.read_link(&guest)).flatten() else {
                return Ok(self.place(guest, ending));
            };
            guest.pop();
            path = guest.join(target);
        }
        Err(Errno::LOOP.into())
    }

    pub(super) fn place(&self, guest: PathBuf, ending: Ending) -> Place {
        Place { host: self.to_host(&guest), guest, ending }
    }

    /// Checks the access, then opens the directory that holds the file.
    pub(super) fn reach(&mut self, place: &Place, access: Access) -> io::Result<Entry> {
        self.permit(place, access)?;
        let scratch = &self.gate.plugin.scratch;
        if scratch.holds(&place.host) {
            scratch.create()?;
        }
        let parent = open_directory(place.host.parent().unwrap_or(&place.host))?;
        if let Some(directory) = place.guest.parent() {
            directory.clone_into(&mut self.link_free);
        }
        Ok(Entry { parent, name: place.host.file_name().unwrap_or(".".as_ref()).to_owned() })
    }

    /// Asks the user for the access, if this guest cannot and the answer could be of use.
    pub(super) async fn ask(&mut self, place: &Place, access: Access) {
        let wanted = match access {
            _ if !self.asks => return,
            Access::Write => Capability::write(&place.host),
            Access::Look if self.is_revealed(place) => return,
            _ if place.host.symlink_metadata().is_err() => return,
            Access::Look | Access::Read => Capability::read(&place.host),
        };
        self.gate.ask_for(&[wanted]).await;
    }

    pub(super) fn permit(&self, place: &Place, access: Access) -> io::Result<()> {
        let allowed = match access {
            Access::Look => self.is_revealed(place),
            Access::Read => self.gate.check(&Capability::read(&place.host)).is_ok(),
            Access::Write => self.gate.check(&Capability::write(&place.host)).is_ok(),
        };
        if !allowed && access == Access::Look {
            self.gate.record_refused_look(&place.host);
        }
        if allowed { Ok(()) } else { Err(Errno::ACCESS.into()) }
    }

    /// Every guest is told its working directory, so the way there is no secret.
    pub(super) fn is_revealed(&self, place: &Place) -> bool {
        let policy = self.gate.policy();
        self.gate.run.workspace.starts_with(&place.guest)
            || policy.reveals(&place.host)
            || (place.guest != place.host
                && place.guest == Path::new(TMP)
                && policy.reveals(&place.guest))
    }

    fn to_host(&self, guest: &Path) -> PathBuf {
        let policy = self.gate.policy();
        let shown = [self.gate.run.workspace.as_path()].into_iter().chain(policy.granted_paths());
        self.gate.plugin.scratch.map().to_host(guest, shown)
    }
}

impl Disk for Files {
    fn read_link(&mut self, path: &Path) -> Option<PathBuf> {
        if self.link_free.starts_with(path) {
            return None;
        }
        let link = self.to_host(path);
        // A link named `.env` stays unfollowed, and so is refused under its own name.
        fs::read_link(&link).ok().filter(|_| {
            self.gate.policy().decide(&Capability::read(&link))
                != Err(Refusal::Protected(Protection::Hidden))
        })
    }

    /// Without the first check, `/secret/guess/../..` would tell whether the guess exists.
    fn leave(&mut self, directory: &Path) -> io::Result<()> {
        if self.link_free.starts_with(directory) {
            return Ok(());
        }
        let place = self.place(directory.to_owned(), Ending::Name);
        self.permit(&place, Access::Look)?;
        if fs::symlink_metadata(&place.host)?.is_dir() { Ok(()) } else { Err(Errno::NOTDIR.into()) }
    }
}
