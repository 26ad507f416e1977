//! The bitmaps of a split index. They are in EWAH form: each marker word gives a run of equal
//! words, and how many literal ones follow it.

use super::cursor::Cursor;

pub(super) struct Bitmap<'a> {
    words: Cursor<'a>,
    run_word: u64,
    run_length: u64,
    literals: u64,
    word: u64,
    bits_left: u32,
}

impl<'a> Bitmap<'a> {
    /// Which of the shared entries are deleted, and which are replaced.
    pub(super) fn pair(bytes: &'a [u8]) -> Option<(Self, Self)> {
        let mut rest = Cursor(bytes);
        Some((Self::take(&mut rest)?, Self::take(&mut rest)?))
    }

    fn take(rest: &mut Cursor<'a>) -> Option<Self> {
        let _bits = rest.u32()?;
        let count = rest.u32()?;
        let words = Cursor(rest.take(count as usize * 8)?);
        let _last_marker = rest.u32()?;
        Some(Self { words, run_word: 0, run_length: 0, literals: 0, word: 0, bits_left: 0 })
    }

    /// Past the end, no bit is set.
    pub(super) fn next_bit(&mut self) -> bool {
        if self.bits_left == 0 {
            self.word = self.next_word().unwrap_or(0);
            self.bits_left = u64::BITS;
        }
        let is_set = self.word & 1 == 1;
        self.word >>= 1;
        self.bits_left -= 1;
        is_set
    }

    fn next_word(&mut self) -> Option<u64> {
        while self.run_length == 0 && self.literals == 0 {
            let marker = self.words.u64()?;
            self.run_word = if marker & 1 == 1 { u64::MAX } else { 0 };
            self.run_length = marker >> 1 & 0xffff_ffff;
            self.literals = marker >> 33;
        }
        if self.run_length > 0 {
            self.run_length -= 1;
            return Some(self.run_word);
        }
        self.literals -= 1;
        self.words.u64()
    }
}
