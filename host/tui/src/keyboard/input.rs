//! The terminal's bytes, and the pastes among them that come with no brackets.

use std::io::{self, BufRead, Read, stdin};

use mortise::MAX_INPUT_BYTES;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use super::Key;

const READ_BYTES: usize = 8 << 10;
/// Text that arrives in a piece this large may well have been cut from more.
const PIECE_BYTES: usize = 256;

/// What follows a burst of characters this soon belongs with it.
const BURST_TIME: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };
/// A long paste comes in pieces, and a network can put this much time between them.
const PASTE_TIME: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// Standard input, without its own buffer, which would hide bytes from `poll`.
#[derive(Default)]
pub(super) struct Input {
    bytes: Vec<u8>,
    used: usize,
}

impl Input {
    pub fn has_more(&self, time: &Timespec) -> bool {
        self.used < self.bytes.len() || is_readable(time)
    }

    /// Waits for input, and takes it if it is a paste: lines that arrive faster than anyone types.
    /// One line and then Enter is what a script sends, or a slow network makes of typing, so is none.
    pub fn take_unmarked_paste(&mut self) -> io::Result<Option<Key>> {
        if self.used < self.bytes.len() {
            return Ok(None);
        }
        self.fill_buf()?;
        let mut shape = Shape::FirstLine.after(&self.bytes);
        let mut start = 0;
        while shape.may_go_on(self.bytes.len() - start)
            && self.bytes.len() <= MAX_INPUT_BYTES
            && is_readable(&BURST_TIME)
        {
            start = self.bytes.len();
            self.receive()?;
            shape = shape.after(&self.bytes[start..]);
        }
        // Nobody types a line this long either.
        let is_long = shape != Shape::Keys && self.bytes.len() > READ_BYTES;
        if shape != Shape::Lines && !is_long {
            return Ok(None);
        }
        let mut is_huge = false;
        loop {
            if self.bytes.len() > MAX_INPUT_BYTES {
                self.bytes.clear();
                is_huge = true;
            }
            if !is_readable(&PASTE_TIME) {
                let bytes = std::mem::take(&mut self.bytes);
                return Ok(Some(if is_huge { Key::HugePaste } else { Key::pasted(&bytes) }));
            }
            self.receive()?;
        }
    }

    fn receive(&mut self) -> io::Result<()> {
        let mut buffer = [0; READ_BYTES];
        match retry_on_intr(|| rustix::io::read(stdin(), &mut buffer))? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            length => self.bytes.extend(&buffer[..length]),
        }
        Ok(())
    }
}

/// What a burst of input has been so far.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shape {
    FirstLine,
    Break,
    Lines,
    Keys,
}

impl Shape {
    /// Whether the next piece could show it to be a paste, after a piece of this `length`.
    fn may_go_on(self, length: usize) -> bool {
        match self {
            Self::FirstLine => length >= PIECE_BYTES,
            Self::Break => length > 1,
            Self::Lines | Self::Keys => false,
        }
    }

    fn after(self, bytes: &[u8]) -> Self {
        bytes.iter().fold(self, |shape, &byte| match (shape, byte) {
            (Self::Lines | Self::Keys, _) => shape,
            (_, b'\r' | b'\n') => Self::Break,
            _ if byte != b'\t' && byte.is_ascii_control() => Self::Keys,
            (Self::FirstLine, _) => Self::FirstLine,
            (Self::Break, _) => Self::Lines,
        })
    }
}

fn is_readable(time: &Timespec) -> bool {
    retry_on_intr(|| poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], Some(time))) != Ok(0)
}

impl BufRead for Input {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.used == self.bytes.len() {
            self.bytes.clear();
            self.used = 0;
            self.receive()?;
        }
        Ok(&self.bytes[self.used..])
    }

    fn consume(&mut self, length: usize) {
        self.used += length;
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}
