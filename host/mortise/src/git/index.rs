//! Reads the `.env` entries of a git index.
//!
//! Any program can write one in a repository of its own. A library would also decode the
//! extensions, which nest without limit, and keep every name, which a small file can make endless.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_hash::{Kind, ObjectId};

use super::read_regular;

/// Room for millions of files.
const MAX_INDEX_BYTES: u64 = 512 << 20;
const MAX_NAME_BYTES: usize = 4096;
const MAX_ENV_FILES: usize = 10_000;

const STAT_BYTES: usize = 40;
const IS_EXTENDED: u16 = 0x4000;
const INTENT_TO_ADD: u16 = 0x2000;

/// By their paths from the top of the work tree.
pub(super) type EnvFiles = HashMap<PathBuf, ObjectId>;

#[derive(Default)]
struct Index<'a> {
    /// With the place of each among all the entries.
    env_files: Vec<(u64, PathBuf, ObjectId)>,
    /// Of a split index: the name of its shared part, and which of that part's entries are gone
    /// or replaced.
    link: Option<(ObjectId, &'a [u8])>,
    /// What they are replaced by: the entries without a name. `None` if only meant to be added.
    replacements: Vec<Option<ObjectId>>,
}

/// `None` for an index that is missing, damaged or past a limit.
pub(super) fn env_files(git: &Path) -> Option<EnvFiles> {
    let bytes = read_regular(&git.join("index"), MAX_INDEX_BYTES)?;
    let (Index { env_files, link, replacements }, mut all) = (parse(&bytes)?, EnvFiles::new());
    if let Some((id, bitmaps)) = link {
        let bytes = read_regular(&git.join(format!("sharedindex.{id}")), MAX_INDEX_BYTES)?;
        let (shared, mut bitmaps) = (parse(&bytes)?.env_files, Cursor(bitmaps));
        let places: Vec<_> = shared.iter().map(|&(place, ..)| place).collect();
        let (deleted, replaced) = (ranks(&places, &mut bitmaps)?, ranks(&places, &mut bitmaps)?);
        for ((_, path, id), change) in shared.into_iter().zip(deleted.into_iter().zip(replaced)) {
            let id = match change {
                (Some(_), _) => None,
                (None, Some(rank)) => *replacements.get(rank as usize)?,
                (None, None) => Some(id),
            };
            all.extend(id.map(|id| (path, id)));
        }
    }
    all.extend(env_files.into_iter().map(|(_, path, id)| (path, id)));
    Some(all)
}

/// An index does not say which hash it uses; with the wrong one, its lengths do not add up.
fn parse(bytes: &[u8]) -> Option<Index<'_>> {
    [Kind::Sha1, Kind::Sha256].into_iter().find_map(|kind| parse_as(Cursor(bytes), kind))
}

fn parse_as(mut rest: Cursor<'_>, kind: Kind) -> Option<Index<'_>> {
    let (signature, version, count) = (rest.array()?, rest.u32()?, rest.u32()?);
    (&signature == b"DIRC" && (2..=4).contains(&version)).then_some(())?;
    let (mut index, mut name) = (Index::default(), Vec::new());
    for place in 0..u64::from(count) {
        let before = rest.0.len();
        rest.take(STAT_BYTES)?;
        let (id, flags) = (rest.id(kind)?, rest.u16()?);
        let more_flags = if flags & IS_EXTENDED == 0 { 0 } else { rest.u16()? };
        // Version 4 gives only how a name differs from the last.
        name.truncate(if version == 4 { name.len().checked_sub(rest.varint()?)? } else { 0 });
        name.extend(rest.take(rest.0.iter().take(MAX_NAME_BYTES).position(|&byte| byte == 0)?)?);
        rest.take(if version == 4 { 1 } else { 8 - (before - rest.0.len()) % 8 })?;
        let stated = usize::from(flags & 0xfff);
        (name.len() <= MAX_NAME_BYTES && name.len().min(0xfff) == stated).then_some(())?;

        let is_env = name.rsplit(|&byte| byte == b'/').next()?.starts_with(b".env");
        let is_added = more_flags & INTENT_TO_ADD == 0;
        if name.is_empty() {
            index.replacements.push(is_added.then_some(id));
        } else if is_env && is_added && index.env_files.len() < MAX_ENV_FILES {
            index.env_files.push((place, OsStr::from_bytes(&name).into(), id));
        }
    }
    while rest.0.len() != kind.len_in_bytes() {
        let (signature, length) = (rest.array()?, rest.u32()?);
        let mut extension = Cursor(rest.take(length as usize)?);
        if &signature == b"link" {
            index.link = Some((extension.id(kind)?, extension.0)).filter(|(id, _)| !id.is_null());
        }
    }
    Some(index)
}

/// For each of the rising `places` whose bit is set, how many set bits come before it.
///
/// The bitmap is in EWAH form: each marker word gives a run of equal words, and how many literal
/// ones follow it.
fn ranks(places: &[u64], rest: &mut Cursor<'_>) -> Option<Vec<Option<u64>>> {
    let (_bits, words) = (rest.u32()?, rest.u32()?);
    let (mut bitmap, _last_marker) = (Cursor(rest.take(words as usize * 8)?), rest.u32()?);
    let (mut start, mut before, mut ranks) = (0, 0, Vec::new());
    let mut apply = |word: u64, count: u64| {
        let (end, ones) = ((count * 64).saturating_add(start), u64::from(word.count_ones()));
        while let Some(place) = places.get(ranks.len()).filter(|&&place| place < end) {
            let (words, bit) = ((place - start) / 64, 1 << (place % 64));
            let rank = before + words * ones + u64::from((word & (bit - 1)).count_ones());
            ranks.push((word & bit != 0).then_some(rank));
        }
        (start, before) = (end, (count * ones).saturating_add(before));
    };
    while let Some(marker) = bitmap.u64() {
        apply(if marker & 1 == 1 { u64::MAX } else { 0 }, marker >> 1 & 0xffff_ffff);
        for _ in 0..marker >> 33 {
            apply(bitmap.u64()?, 1);
        }
    }
    ranks.resize(places.len(), None);
    Some(ranks)
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_be_bytes)
    }

    fn id(&mut self, kind: Kind) -> Option<ObjectId> {
        self.take(kind.len_in_bytes()).map(ObjectId::from_bytes_or_panic)
    }

    /// Git's variable-length number. Two bytes are enough for the length of any name.
    fn varint(&mut self) -> Option<usize> {
        match self.array()?.map(usize::from) {
            [only @ ..0x80] => Some(only),
            [high] => self.array().map(|[low]| ((high & 0x7f) + 1) << 7 | usize::from(low)),
        }
    }
}
