//! The index: git's list of the tracked files.
//!
//! Any program can write one in a repository of its own. A library would also decode the
//! extensions, which nest without limit, and keep every name, which a small file can make endless.

mod bitmap;
mod cursor;
mod entry;
mod partial;

use std::io::{self, Write};
use std::path::Path;

use gix_hash::{Kind, ObjectId};

use self::bitmap::Bitmap;
use self::cursor::Cursor;
use self::entry::Entries;
pub use self::entry::Entry;
pub use self::partial::PartialIndex;
use crate::file::read_regular;

/// Room for millions of files. It also bounds their names when written out in full.
const MAX_INDEX_BYTES: u64 = 512 << 20;

pub struct Index {
    own: Part,
    /// A split index lists only how it differs from this.
    shared: Option<Part>,
}

/// One file of an index, whose lengths are known to add up.
struct Part {
    bytes: Vec<u8>,
    kind: Kind,
    /// The name of the shared part, and which of that part's entries are gone or replaced.
    link: Option<(ObjectId, Vec<u8>)>,
    /// Whether an entry can stand for a whole directory.
    is_sparse: bool,
}

impl Index {
    /// The index in the git directory `git`. `None` if it is missing, damaged or past a limit.
    pub fn read(git: &Path) -> Option<Self> {
        let read = |name: &str| read_regular(&git.join(name), MAX_INDEX_BYTES);
        Self::parse(read("index")?, read)
    }

    /// `read` gives the file of that name beside the index.
    pub fn parse(bytes: Vec<u8>, read: impl FnOnce(&str) -> Option<Vec<u8>>) -> Option<Self> {
        let own = Part::parse(bytes)?;
        let Some((id, bitmaps)) = &own.link else { return Some(Self { own, shared: None }) };
        Bitmap::pair(bitmaps)?;
        let shared = Part::parse(read(&format!("sharedindex.{id}"))?)?;
        (shared.kind == own.kind).then_some(Self { own, shared: Some(shared) })
    }

    /// Visits the entries in git's order.
    pub fn for_each(&self, mut visit: impl FnMut(Entry<'_>)) {
        let mut added = self.own.entries();
        added.advance();
        let bitmaps = self.own.link.as_ref().and_then(|(_, bitmaps)| Bitmap::pair(bitmaps));
        if let Some((shared, (mut deleted, mut replaced))) = self.shared.as_ref().zip(bitmaps) {
            // The entries that replace others come first, and have no names.
            while added.current().is_some_and(|entry| entry.path().as_os_str().is_empty()) {
                added.advance();
            }
            let mut replacements = self.own.entries();
            let mut shared = shared.entries();
            while let Some(mut old) = shared.advance() {
                if replaced.next_bit()
                    && let Some(new) = replacements.advance()
                {
                    old = old.replaced_by(new);
                }
                while let Some(new) = added.current().filter(|new| new.place() < old.place()) {
                    visit(new);
                    added.advance();
                }
                let is_listed_anew = added.current().is_some_and(|new| new.place() == old.place());
                if !deleted.next_bit() && !is_listed_anew {
                    visit(old);
                }
            }
        }
        while let Some(entry) = added.current() {
            visit(entry);
            added.advance();
        }
    }

    /// All that it says of the tracked files, but for the times and sizes that git notes for speed.
    pub fn listing(&self) -> Vec<u8> {
        let mut listing = Vec::new();
        self.for_each(|entry| listing.extend(entry.without_stat()));
        listing
    }

    /// A copy in one file, which tells git not to look in the work tree for the skipped paths.
    pub fn write_skipping(
        &self,
        out: impl Write,
        mut is_skipped: impl FnMut(&Path) -> bool,
    ) -> io::Result<()> {
        let mut count = 0_u32;
        self.for_each(|_| count += 1);
        let mut out = gix_hash::io::Write::new(out, self.own.kind);
        let mut written = out.write_all(&[*b"DIRC", [0, 0, 0, 3], count.to_be_bytes()].concat());
        self.for_each(|entry| {
            if written.is_ok() {
                written = out.write_all(&entry.encode(is_skipped(entry.path())));
            }
        });
        written?;
        if self.own.is_sparse {
            out.write_all(b"sdir\0\0\0\0")?;
        }
        let checksum = out.hash.try_finalize().map_err(|it| io::Error::other(it.to_string()))?;
        out.inner.write_all(checksum.as_bytes())?;
        out.inner.flush()
    }
}

impl Part {
    /// An index does not say which hash it uses; with the wrong one, its lengths do not add up.
    fn parse(bytes: Vec<u8>) -> Option<Self> {
        let mut kinds = [Kind::Sha1, Kind::Sha256].into_iter();
        let checked = kinds.find_map(|kind| Self::check(&bytes, kind))?;
        Some(Self { bytes, ..checked })
    }

    fn check(bytes: &[u8], kind: Kind) -> Option<Self> {
        let mut entries = Entries::of(bytes, kind);
        let mut name_bytes = 0;
        while let Some(entry) = entries.advance() {
            name_bytes += entry.path().as_os_str().len() as u64;
            (name_bytes <= MAX_INDEX_BYTES).then_some(())?;
        }
        let mut rest = entries.finish()?;
        let mut part = Self { bytes: Vec::new(), kind, link: None, is_sparse: false };
        while rest.0.len() != kind.len_in_bytes() {
            let signature = rest.array()?;
            let length = rest.u32()?;
            let mut extension = Cursor(rest.take(length as usize)?);
            part.is_sparse |= &signature == b"sdir";
            if &signature == b"link" {
                let shared = extension.id(kind)?;
                part.link = (!shared.is_null()).then(|| (shared, extension.0.to_vec()));
            }
        }
        Some(part)
    }

    fn entries(&self) -> Entries<'_> {
        Entries::of(&self.bytes, self.kind)
    }
}
