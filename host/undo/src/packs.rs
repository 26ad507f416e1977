//! Many small objects in one file. Making a file for each takes several times as long as reading
//! them, and a whole block of the disk.
//!
//! A pack has the objects' contents, then the hash and the length of each, then their count. The
//! numbers have four bytes, the lowest first. It never changes.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Take};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use mortise_core::random;
use mortise_log::OrLog;
use mortise_store::create_private_directory;

use crate::scan::{self, Stamp};
use crate::state::Hash;
use crate::store::{blocks, entries, is_draft, put_whole};

/// A larger object has a file of its own.
pub(crate) const MAX_OBJECT_BYTES: u64 = 64 << 10;

const NUMBER_BYTES: usize = size_of::<u32>();
/// What each object adds to the list.
pub(crate) const ROW_BYTES: usize = size_of::<Hash>() + NUMBER_BYTES;

/// A pack that is being put together.
#[derive(Default)]
pub(crate) struct Draft {
    contents: Vec<u8>,
    list: Vec<u8>,
}

/// An object in a pack.
#[derive(Clone, Copy)]
pub(crate) struct Row {
    pub(crate) hash: Hash,
    pub(crate) offset: u32,
    pub(crate) length: u32,
}

/// Where each packed object is. It is read on first use, and again once the packs have changed.
#[derive(Default)]
pub(crate) struct Index {
    /// Of the packs' directory. `None` where the next change might not show.
    stamp: Option<Stamp>,
    packs: Vec<PathBuf>,
    /// The number of the pack, the offset and the length.
    objects: HashMap<Hash, (u32, u32, u32)>,
}

impl Draft {
    pub(crate) fn add(&mut self, hash: &Hash, contents: &[u8]) {
        self.contents.extend(contents);
        self.list.extend(hash);
        self.list.extend((contents.len() as u32).to_le_bytes());
    }

    pub(crate) fn hashes(&self) -> impl Iterator<Item = Hash> {
        rows(&self.list).map(|row| row.hash)
    }

    /// Gives the bytes that it takes on the disk.
    pub(crate) fn write(&mut self, directory: &Path) -> io::Result<u64> {
        if self.list.is_empty() {
            return Ok(0);
        }
        let mut bytes = std::mem::take(&mut self.contents);
        bytes.extend(&self.list);
        bytes.extend(((self.list.len() / ROW_BYTES) as u32).to_le_bytes());
        create_private_directory(directory).map_err(io::Error::other)?;
        put_whole(&directory.join(format!("{:016x}{:016x}", random(), random())), &bytes)?;
        Ok(blocks(bytes.len() as u64))
    }
}

impl Index {
    pub(crate) fn refresh(&mut self, directory: &Path) {
        let now = scan::now();
        let stamp = rustix::fs::stat(directory).ok().as_ref().map(Stamp::of);
        if stamp.is_some() && stamp == self.stamp {
            return;
        }
        self.stamp = stamp.filter(|stamp| stamp.is_settled_at(now));
        let mut packs: Vec<_> = entries(directory).map(|entry| entry.path()).collect();
        packs.retain(|pack| !is_draft(pack));
        packs.sort();
        if packs == self.packs {
            return;
        }
        self.objects.clear();
        for (number, pack) in (0..).zip(&packs) {
            let rows = list(pack).or_debug(format_args!("read {pack:?}")).unwrap_or_default();
            self.objects.extend(rows.iter().map(|it| (it.hash, (number, it.offset, it.length))));
        }
        self.packs = packs;
    }

    pub(crate) fn has(&self, hash: &Hash) -> bool {
        self.objects.contains_key(hash)
    }

    pub(crate) fn open(&self, hash: &Hash) -> io::Result<Take<File>> {
        let &(pack, offset, length) = self.objects.get(hash).ok_or(ErrorKind::NotFound)?;
        let mut pack = File::open(&self.packs[pack as usize])?;
        pack.seek(SeekFrom::Start(offset.into()))?;
        Ok(pack.take(length.into()))
    }
}

/// Fails with [`ErrorKind::InvalidData`] if the pack is damaged.
pub(crate) fn list(pack: &Path) -> io::Result<Vec<Row>> {
    let file = File::open(pack)?;
    let before = |end: u64, bytes: u64| end.checked_sub(bytes).ok_or(ErrorKind::InvalidData);
    let end_of_list = before(file.metadata()?.len(), NUMBER_BYTES as u64)?;
    let mut count = [0; NUMBER_BYTES];
    file.read_exact_at(&mut count, end_of_list)?;
    let start = before(end_of_list, u64::from(u32::from_le_bytes(count)) * ROW_BYTES as u64)?;
    let mut list = vec![0; (end_of_list - start) as usize];
    file.read_exact_at(&mut list, start)?;
    let rows: Vec<_> = rows(&list).collect();
    let is_whole = rows.iter().map(|row| u64::from(row.length)).sum::<u64>() == start;
    if is_whole { Ok(rows) } else { Err(ErrorKind::InvalidData.into()) }
}

/// Replaces `pack` with one that has only `kept`, which are fewer than it has.
pub(crate) fn thin_out(pack: &Path, kept: &[Row]) -> io::Result<()> {
    if !kept.is_empty() {
        let bytes = fs::read(pack)?;
        let mut draft = Draft::default();
        for Row { hash, offset, length } in kept {
            let contents = bytes.get(*offset as usize..).and_then(|it| it.get(..*length as usize));
            draft.add(hash, contents.ok_or(ErrorKind::InvalidData)?);
        }
        draft.write(pack.parent().unwrap_or(pack))?;
    }
    fs::remove_file(pack)
}

fn rows(list: &[u8]) -> impl Iterator<Item = Row> {
    list.as_chunks::<ROW_BYTES>().0.iter().scan(0_u32, |end, row| {
        let length = u32::from_le_bytes(*row.last_chunk()?);
        let offset = std::mem::replace(end, end.saturating_add(length));
        Some(Row { hash: *row.first_chunk()?, offset, length })
    })
}
