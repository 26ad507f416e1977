//! The entries of one index file, read one at a time.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use gix_hash::{Kind, ObjectId};

use super::cursor::Cursor;

const MAX_NAME_BYTES: usize = 4096;
const STAT_BYTES: usize = 40;

// An entry's flags.
const NAME_LENGTH: u16 = 0x0fff;
const STAGE: u16 = 0x3000;
const HAS_MORE_FLAGS: u16 = 0x4000;

// Its further flags.
const MODE_IN_STAT: std::ops::Range<usize> = 24..28;
const INTENT_TO_ADD: u16 = 0x2000;
const SKIP_WORKTREE: u16 = 0x4000;

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    name: &'a [u8],
    fields: Fields<'a>,
}

#[derive(Clone, Copy)]
struct Fields<'a> {
    stat: &'a [u8],
    id: ObjectId,
    flags: u16,
    more_flags: u16,
}

impl<'a> Entry<'a> {
    /// From the top of the work tree.
    pub fn path(self) -> &'a Path {
        Path::new(OsStr::from_bytes(self.name))
    }

    /// The hash of the tracked contents.
    pub fn id(self) -> ObjectId {
        self.fields.id
    }

    /// Whether `git add --intent-to-add` listed it, with no contents.
    pub fn is_only_intended(self) -> bool {
        self.fields.more_flags & INTENT_TO_ADD != 0
    }

    /// What an index is ordered by.
    pub(super) fn place(self) -> (&'a [u8], u16) {
        (self.name, self.fields.flags & STAGE)
    }

    pub(super) fn replaced_by(self, new: Self) -> Self {
        Self { name: self.name, fields: new.fields }
    }

    pub(super) fn without_stat(self) -> Vec<u8> {
        let Fields { stat, id, flags, more_flags } = self.fields;
        let flags = [flags & !(NAME_LENGTH | HAS_MORE_FLAGS), more_flags].map(u16::to_be_bytes);
        [&stat[MODE_IN_STAT], id.as_bytes(), flags.as_flattened(), self.name, b"\0"].concat()
    }

    /// In version 3's form.
    pub(super) fn encode(self, is_skipped: bool) -> Vec<u8> {
        let Fields { stat, id, flags, more_flags } = self.fields;
        let more_flags = more_flags | if is_skipped { SKIP_WORKTREE } else { 0 };
        let flags = flags & !(NAME_LENGTH | HAS_MORE_FLAGS) | stated_length(self.name);
        let mut bytes = [stat, id.as_bytes()].concat();
        if more_flags == 0 {
            bytes.extend(flags.to_be_bytes());
        } else {
            bytes.extend((flags | HAS_MORE_FLAGS).to_be_bytes());
            bytes.extend(more_flags.to_be_bytes());
        }
        bytes.extend(self.name);
        bytes.resize(bytes.len() + padding(bytes.len()), 0);
        bytes
    }
}

pub(super) struct Entries<'a> {
    /// `None` once the file has turned out to be damaged.
    rest: Option<Cursor<'a>>,
    kind: Kind,
    version: u32,
    unread: u32,
    name: Vec<u8>,
    fields: Option<Fields<'a>>,
}

impl<'a> Entries<'a> {
    /// Starts before the first entry.
    pub(super) fn of(file: &'a [u8], kind: Kind) -> Self {
        let mut rest = Cursor(file);
        let signature = rest.array();
        let version = rest.u32().unwrap_or(0);
        let count = rest.u32();
        let is_index = signature == Some(*b"DIRC") && (2..=4).contains(&version) && count.is_some();
        let rest = is_index.then_some(rest);
        Self { rest, kind, version, unread: count.unwrap_or(0), name: Vec::new(), fields: None }
    }

    pub(super) fn current(&self) -> Option<Entry<'_>> {
        Some(Entry { name: &self.name, fields: self.fields? })
    }

    pub(super) fn advance(&mut self) -> Option<Entry<'_>> {
        self.fields = None;
        self.unread = self.unread.checked_sub(1)?;
        let mut rest = self.rest.take()?;
        self.fields = Some(self.read(&mut rest)?);
        self.rest = Some(rest);
        self.current()
    }

    /// What follows the last entry, if all were sound.
    pub(super) fn finish(self) -> Option<Cursor<'a>> {
        self.rest
    }

    fn read(&mut self, rest: &mut Cursor<'a>) -> Option<Fields<'a>> {
        let before = rest.0.len();
        let stat = rest.take(STAT_BYTES)?;
        let id = rest.id(self.kind)?;
        let flags = rest.u16()?;
        let more_flags = if flags & HAS_MORE_FLAGS == 0 { 0 } else { rest.u16()? };

        // Version 4 gives only how a name differs from the last, and has no padding.
        let is_compact = self.version == 4;
        let kept = if is_compact { self.name.len().checked_sub(rest.varint()?)? } else { 0 };
        let added = rest.0.iter().take(MAX_NAME_BYTES + 1 - kept).position(|&byte| byte == 0)?;
        self.name.truncate(kept);
        self.name.extend(rest.take(added)?);
        rest.take(if is_compact { 1 } else { padding(before - rest.0.len()) })?;
        let fields = Fields { stat, id, flags, more_flags };
        (flags & NAME_LENGTH == stated_length(&self.name)).then_some(fields)
    }
}

fn stated_length(name: &[u8]) -> u16 {
    name.len().min(NAME_LENGTH.into()) as u16
}

/// The NULs after an entry of this length.
fn padding(length: usize) -> usize {
    8 - length % 8
}
