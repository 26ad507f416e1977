//! `mortise:plugin/folders`: an open directory, from which small files are read in one step.
//!
//! Only the plain case is served: a regular file with one name, which the policy allows. The guest
//! opens any other in the usual way, so refusals are explained, and links judged, in one place.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;

use mortise_policy::{Capability, is_env_file};
use rustix::fs::{AtFlags, Dir, OFlags, Stat};
use rustix::io::Errno;
use wasmtime::component::Resource;

use super::listing::Listing;
use super::locate::{Access, Ending, MAX_PATH_BYTES, Place, open_in};
use super::operations::kind;
use super::{Files, TMP, names};
use crate::bindings::files::{Entry, EntryKind};
use crate::bindings::folders;
use crate::gate::Gate;
use crate::guest::Guest;

/// Past this, opening a file costs little beside reading it, and the guest may want only its start.
const MAX_FILE_BYTES: usize = 256 << 10;

pub struct Folder {
    place: Place,
    listing: Listing,
    has_been_listed: bool,
    /// Its listing showed no device, pipe or socket.
    is_ordinary: bool,
}

pub(super) struct Contents {
    pub(super) path: PathBuf,
    pub(super) bytes: Vec<u8>,
}

impl Folder {
    fn new(place: Place, listing: Listing) -> Self {
        Self { place, listing, has_been_listed: false, is_ordinary: false }
    }

    fn open(files: &mut Files, place: &Place) -> io::Result<Self> {
        Ok(Self::new(place.clone(), files.list(place)?))
    }

    fn open_child(&self, files: &mut Files, name: &str) -> io::Result<Self> {
        let name = single_name(name).ok_or(Errno::INVAL)?;
        let place = files.place(self.place.guest.join(&name), Ending::Name);
        if place.guest.as_os_str().len() > MAX_PATH_BYTES {
            return Err(Errno::NAMETOOLONG.into());
        }
        // The way into scratch space, or out of it, is not through this directory.
        if place.host.as_os_str() != self.place.host.join(&name) {
            return Self::open(files, &place);
        }
        files.permit(&place, Access::Read)?;
        let directory = open_in(self.listing.0.fd()?, name.as_os_str(), OFlags::DIRECTORY)?;
        files.gate.record_reads([place.host.as_path()].into_iter());
        Ok(Self::new(place, Listing(Dir::new(directory)?)))
    }

    fn entries(&mut self) -> io::Result<Vec<Entry>> {
        if std::mem::replace(&mut self.has_been_listed, true) {
            self.listing.0.rewind();
        }
        let mut entries = self.listing.read_all()?;
        self.is_ordinary = entries.iter().all(|entry| entry.kind != EntryKind::Other);
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    fn read(&self, gate: &Gate, name: &str) -> Option<Vec<u8>> {
        let directory = self.listing.0.fd().ok()?;
        let file = read_small(gate, &self.place, directory, name, usize::MAX, self.is_ordinary)?;
        gate.record_reads([file.path.as_path()].into_iter());
        Some(file.bytes)
    }
}

/// Reads a plain file of at most `room` bytes from `directory`, which was opened at `place`.
pub(super) fn read_small(
    gate: &Gate,
    place: &Place,
    directory: BorrowedFd<'_>,
    name: &str,
    room: usize,
    has_no_devices: bool,
) -> Option<Contents> {
    let name = single_name(name)?;
    let path = place.host.join(&name);
    // In /tmp, each name leads either into scratch space or out of it. A `.env` file is judged by
    // what its path holds now, and the directory may have been moved.
    if place.guest.as_os_str() == TMP
        || is_env_file(&name)
        || !gate.policy().allows(&Capability::read(&path))
    {
        return None;
    }
    let plain_size = |stat: rustix::io::Result<Stat>| {
        let stat = stat.ok().filter(|stat| kind(stat).is_file() && stat.st_nlink == 1)?;
        usize::try_from(stat.st_size).ok().filter(|&size| size <= room.min(MAX_FILE_BYTES))
    };
    // Merely opening a device can have an effect, so look first.
    if !has_no_devices {
        plain_size(rustix::fs::statat(directory, &name, AtFlags::SYMLINK_NOFOLLOW))?;
    }
    let file = open_in(directory, name.as_os_str(), OFlags::RDONLY).ok()?;
    let size = plain_size(rustix::fs::fstat(file.as_fd()))?;
    // With room for one more byte, one read also shows that the file ends where it said.
    let mut bytes = Vec::with_capacity(size + 1);
    rustix::io::read(&file, rustix::buffer::spare_capacity(&mut bytes)).ok()?;
    (bytes.len() == size).then_some(Contents { path, bytes })
}

fn single_name(name: &str) -> Option<PathBuf> {
    let is_name = !matches!(name, "" | "." | "..") && name.len() <= MAX_PATH_BYTES;
    (is_name && !name.contains('/')).then(|| names::to_host(name))
}

impl Guest {
    fn keep_folder(&mut self, folder: Folder) -> Result<Resource<Folder>, String> {
        self.table.push(folder).map_err(|error| error.to_string())
    }
}

impl folders::Host for Guest {}

impl folders::HostFolder for Guest {
    fn open(&mut self, path: String) -> Result<Resource<Folder>, String> {
        let folder = self.files.at(&path, Folder::open)?;
        self.keep_folder(folder)
    }

    fn open_child(
        &mut self,
        folder: Resource<Folder>,
        name: String,
    ) -> wasmtime::Result<Result<Resource<Folder>, String>> {
        let child = self.table.get(&folder)?.open_child(&mut self.files, &name);
        let child = child.map_err(|error| format!("{name:.4096}: {error}"));
        Ok(child.and_then(|child| self.keep_folder(child)))
    }

    fn entries(
        &mut self,
        folder: Resource<Folder>,
    ) -> wasmtime::Result<Result<Vec<Entry>, String>> {
        let folder = self.table.get_mut(&folder)?;
        let entries = folder.entries();
        Ok(entries.map_err(|error| format!("{}: {error}", folder.place.guest.display())))
    }

    fn read(
        &mut self,
        folder: Resource<Folder>,
        name: String,
    ) -> wasmtime::Result<Option<Vec<u8>>> {
        Ok(self.table.get(&folder)?.read(&self.gate, &name))
    }

    fn drop(&mut self, folder: Resource<Folder>) -> wasmtime::Result<()> {
        Ok(self.table.delete(folder).map(drop)?)
    }
}
