//! The store's directory, and the objects in it.
//!
//! ```text
//! v1/usage                      the bytes in use, as eight bytes
//! v1/objects/ab/cdef…           contents, under their SHA-256
//! v1/packs/ID                   many small ones together
//! v1/workspaces/KEY/steps/ID    one step
//! v1/workspaces/KEY/runs/ID     the journal of a run, which holds a lock on it while it lives
//! v1/workspaces/KEY/snapshot    the last run's, which spares the next from reading files again
//! ```

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, Take, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use mortise_log::OrLog;
use mortise_store::create_private_directory;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::packs::Index;
use crate::state::{Hash, Unkept};
use crate::{IsHidden, Settings, collect};

const FORMAT: &str = "v1";
pub(crate) const OBJECTS: &str = "objects";
const PACKS: &str = "packs";
pub(crate) const WORKSPACES: &str = "workspaces";
pub(crate) const STEPS: &str = "steps";
pub(crate) const RUNS: &str = "runs";
pub(crate) const SNAPSHOT: &str = "snapshot";

/// The store leaves this much of the disk free, or as much as it takes itself if that is less.
const RESERVE_BYTES: u64 = 256 << 20;
const BLOCK_BYTES: u64 = 4096;
const BUFFER_BYTES: usize = 256 << 10;

pub(crate) struct Store {
    pub(crate) root: Root,
    /// This workspace's directory.
    pub(crate) own: PathBuf,
    pub(crate) workspace: PathBuf,
    pub(crate) is_hidden: IsHidden,
    pub(crate) quota_bytes: u64,
    /// What was in use after a collection that could not free enough. Another would free no more.
    futile_at: AtomicU64,
}

/// The part that all workspaces share.
pub(crate) struct Root {
    pub(crate) path: PathBuf,
    packed: Mutex<Index>,
}

/// How much more the store may take, and why it can take no more than that.
pub(crate) struct Room {
    pub(crate) bytes: u64,
    pub(crate) limit: Unkept,
}

impl Store {
    pub(crate) fn new(Settings { directory, quota_bytes, workspace, is_hidden }: Settings) -> Self {
        let root = Root::within(&directory);
        let own = root.directory_of(&workspace);
        Self { root, own, workspace, is_hidden, quota_bytes, futile_at: 0.into() }
    }

    pub(crate) fn create(&self) -> anyhow::Result<()> {
        let directories = [self.root.path.join(OBJECTS), self.own.join(STEPS), self.own.join(RUNS)];
        directories.iter().try_for_each(|directory| create_private_directory(directory))
    }

    /// Drops the oldest objects if `wanted` more bytes would pass the quota. A full disk drops none.
    pub(crate) fn make_room(&self, wanted: u64) -> io::Result<Room> {
        let mut used = self.root.change_usage(|used| used)?;
        let is_over = used.saturating_add(wanted) > self.quota_bytes;
        if is_over && wanted <= self.quota_bytes && used > self.futile_at.load(Relaxed) {
            // Some more, so that the next call need not collect again.
            let target = (self.quota_bytes - wanted) / 10 * 8;
            used = collect::collect(&self.root, target)?;
            self.futile_at.store(if used > target { used } else { 0 }, Relaxed);
        }
        let free = mortise_disk::free_bytes(&self.root.path)?;
        let on_disk = free.saturating_sub(RESERVE_BYTES).max(free.saturating_sub(used) / 2);
        let in_quota = self.quota_bytes.saturating_sub(used);
        Ok(match on_disk < in_quota {
            true => Room { bytes: on_disk, limit: Unkept::NoRoom },
            false => Room { bytes: in_quota, limit: Unkept::TooLarge },
        })
    }

    /// A path as receipts spell it.
    pub(crate) fn shorten<'a>(&self, path: &'a Path) -> &'a Path {
        match path.strip_prefix(&self.workspace) {
            Ok(rest) if rest.as_os_str().is_empty() => Path::new("."),
            Ok(rest) if !rest.starts_with("~") => rest,
            _ => path,
        }
    }
}

impl Root {
    pub(crate) fn within(directory: &Path) -> Self {
        Self { path: directory.join(FORMAT), packed: Mutex::default() }
    }

    pub(crate) fn directory_of(&self, workspace: &Path) -> PathBuf {
        let key = Sha256::digest(workspace.as_os_str().as_encoded_bytes());
        self.path.join(WORKSPACES).join(hex::encode(&key[..16]))
    }

    /// While the result is held, no object is removed.
    pub(crate) fn hold(&self) -> io::Result<File> {
        let directory = File::open(&self.path)?;
        directory.lock_shared().map(|()| directory)
    }

    pub(crate) fn usage_file(&self) -> PathBuf {
        self.path.join("usage")
    }

    /// Gives the new figure. A collection corrects it.
    pub(crate) fn change_usage(&self, change: impl FnOnce(u64) -> u64) -> io::Result<u64> {
        let file = open_to_write(&self.usage_file())?;
        file.lock()?;
        let mut bytes = [0; 8];
        let old = file.read_exact_at(&mut bytes, 0).map_or(0, |()| u64::from_le_bytes(bytes));
        let new = change(old);
        if new != old {
            file.write_all_at(&new.to_le_bytes(), 0)?;
        }
        Ok(new)
    }

    pub(crate) fn object(&self, hash: &Hash) -> PathBuf {
        self.path.join(format!("{OBJECTS}/{:02x}/{}", hash[0], hex::encode(&hash[1..])))
    }

    pub(crate) fn packs(&self) -> PathBuf {
        self.path.join(PACKS)
    }

    pub(crate) fn has(&self, hash: &Hash, size: u64) -> bool {
        self.has_file(hash, size) || self.open_packed(hash).is_ok()
    }

    pub(crate) fn open(&self, hash: &Hash, size: u64) -> io::Result<Take<File>> {
        match self.has_file(hash, size) {
            true => Ok(File::open(self.object(hash))?.take(size)),
            false => self.open_packed(hash),
        }
    }

    pub(crate) fn read(&self, hash: &Hash, size: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(hash, size)?.read_to_end(&mut bytes).map(|_| bytes)
    }

    /// An object that a kill cut short does not count.
    fn has_file(&self, hash: &Hash, size: u64) -> bool {
        fs::metadata(self.object(hash)).is_ok_and(|found| found.len() == size)
    }

    fn open_packed(&self, hash: &Hash) -> io::Result<Take<File>> {
        let mut index = self.packed.lock();
        index.open(hash).or_else(|_| {
            // A collection moves objects from pack to pack.
            let _hold = self.hold()?;
            index.refresh(&self.packs());
            index.open(hash)
        })
    }

    /// Gives the hash, and the bytes that this added. Reading the packs' lists would cost more than
    /// a second copy, which the next collection drops.
    pub(crate) fn put_bytes(&self, bytes: &[u8]) -> io::Result<(Hash, u64)> {
        let hash: Hash = Sha256::digest(bytes).into();
        if self.has_file(&hash, bytes.len() as u64) {
            return Ok((hash, 0));
        }
        // In place, since whoever else writes this name writes the same bytes.
        let path = self.object(&hash);
        let written = in_directory(&path, || open_to_write(&path))?.write_all(bytes);
        if written.is_err() {
            fs::remove_file(&path).or_debug("remove an unfinished object");
        }
        written.map(|()| (hash, blocks(bytes.len() as u64)))
    }

    /// Like [`Self::put_bytes`], for the first `size` bytes of a file. Where the disk can share
    /// blocks between files, the kernel does.
    pub(crate) fn put_file(&self, mut file: &File, size: u64) -> io::Result<(Hash, u64)> {
        let mut copy = NamedTempFile::new_in(self.path.join(OBJECTS))?;
        file.rewind()?;
        if io::copy(&mut file.take(size), copy.as_file_mut())? != size {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        // Of the copy, since the file may be changing.
        let hash = hash_of(copy.as_file())?;
        if self.has_file(&hash, size) {
            return Ok((hash, 0));
        }
        let path = self.object(&hash);
        in_directory(&path, || fs::rename(copy.path(), &path))?;
        copy.disable_cleanup(true);
        Ok((hash, blocks(size)))
    }
}

pub(crate) fn hash_of(mut file: &File) -> io::Result<Hash> {
    let size = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
    let mut buffer = vec![0; size.clamp(1, BUFFER_BYTES)];
    let mut hasher = Sha256::new();
    file.rewind()?;
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize().into()),
            length => hasher.update(&buffer[..length]),
        }
    }
}

/// What a file of this size takes on a disk.
pub(crate) fn blocks(size: u64) -> u64 {
    size.next_multiple_of(BLOCK_BYTES)
}

pub(crate) fn entries(directory: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

/// A file that is being written, or that a kill left unfinished.
pub(crate) fn is_draft(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Readers see all of it or none.
pub(crate) fn put_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_whole(path, |mut file| file.write_all(bytes))
}

/// Like [`put_whole`], for what `write` puts in the file.
pub(crate) fn write_whole(
    path: &Path,
    write: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    let draft = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    write(draft.as_file())?;
    draft.persist(path)?;
    Ok(())
}

fn open_to_write(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Makes the directory of `path` if `act` misses it.
fn in_directory<T>(path: &Path, act: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match act() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            create_private_directory(path.parent().unwrap_or(path)).map_err(io::Error::other)?;
            act()
        }
        done => done,
    }
}
