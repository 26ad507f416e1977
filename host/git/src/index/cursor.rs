//! Reads an index's numbers from the front of its bytes.

use gix_hash::{Kind, ObjectId};

pub(super) struct Cursor<'a>(pub(super) &'a [u8]);

impl<'a> Cursor<'a> {
    pub(super) fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    pub(super) fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    pub(super) fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub(super) fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub(super) fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_be_bytes)
    }

    pub(super) fn id(&mut self, kind: Kind) -> Option<ObjectId> {
        self.take(kind.len_in_bytes()).map(ObjectId::from_bytes_or_panic)
    }

    /// Git's variable-length number. Two bytes are enough for the length of any name.
    pub(super) fn varint(&mut self) -> Option<usize> {
        match self.array()?.map(usize::from) {
            [only @ ..0x80] => Some(only),
            [high] => self.array().map(|[low]| ((high & 0x7f) + 1) << 7 | usize::from(low)),
        }
    }
}
