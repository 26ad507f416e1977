//! An open file, a pipe's end or a here-document. Errors are the system's words.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use mortise_sdk::process::{self, Channel, OpenMode};

use crate::Bytes;
use crate::runtime::{self, Task};
use crate::shell::Flow;
use crate::shell::sizes::{self, MAX_VALUE_BYTES};

pub const CHUNK_BYTES: usize = 64 << 10;
pub const BROKEN_PIPE: &str = "Broken pipe";
pub const BAD_DESCRIPTOR: &str = "Bad file descriptor";

thread_local! {
    /// How often a file may have been rewritten, which outdates what was read ahead of it.
    static REWRITES: Cell<u64> = const { Cell::new(0) };
}

pub fn note_rewrite() {
    REWRITES.set(REWRITES.get() + 1);
}

pub struct Stream {
    channel: Option<Rc<Channel>>,
    /// Read from the channel but not yet used. `read` takes a line, and leaves the rest here.
    ahead: RefCell<VecDeque<u8>>,
    rewrites_seen: Cell<u64>,
    /// The file that this was opened on.
    pub path: Option<Bytes>,
    /// What is written here goes straight to the result.
    pub is_shown: Cell<bool>,
}

impl Stream {
    fn new(channel: Channel, path: Option<Bytes>) -> Rc<Self> {
        Rc::new(Self {
            channel: Some(Rc::new(channel)),
            ahead: RefCell::default(),
            rewrites_seen: Cell::default(),
            path,
            is_shown: false.into(),
        })
    }

    pub fn over(channel: Channel) -> Rc<Self> {
        Self::new(channel, None)
    }

    pub fn open(path: Bytes, mode: OpenMode) -> Result<Rc<Self>, String> {
        if mode == OpenMode::Write && path != b"/dev/null" {
            note_rewrite();
        }
        Ok(Self::new(process::open(&path, mode)?, Some(path)))
    }

    /// The reading end, then the writing end.
    pub fn pipe() -> Result<(Rc<Self>, Rc<Self>), String> {
        process::pipe().map(|(reader, writer)| (Self::over(reader), Self::over(writer)))
    }

    /// `path` is the file that `text` was read from, if there is one.
    pub fn holding(text: Bytes, path: Option<Bytes>) -> Rc<Self> {
        Rc::new(Self {
            channel: None,
            ahead: RefCell::new(text.into()),
            rewrites_seen: Cell::default(),
            path,
            is_shown: false.into(),
        })
    }

    /// The next bytes, and none at the end.
    pub async fn read(&self) -> Result<Bytes, String> {
        runtime::step().await;
        loop {
            let ahead = self.ahead.borrow().len();
            let Some(channel) = self.channel.as_ref().filter(|_| ahead == 0) else {
                return Ok(match ahead {
                    ..=CHUNK_BYTES => self.ahead.take().into(),
                    _ => self.ahead.borrow_mut().drain(..CHUNK_BYTES).collect(),
                });
            };
            match channel.read(CHUNK_BYTES as u32)? {
                Some(bytes) => return Ok(bytes),
                None => runtime::readable(channel).await,
            }
        }
    }

    /// Stops once it has more than a value may hold.
    pub async fn read_all(&self) -> Result<Bytes, String> {
        let mut all = Bytes::new();
        while all.len() <= MAX_VALUE_BYTES {
            match self.read().await? {
                bytes if bytes.is_empty() => break,
                bytes => all.extend(bytes),
            }
        }
        Ok(all)
    }

    /// Runs `writer`, which holds the pipe's other end, and gathers what it writes.
    pub async fn collect(&self, writer: Task<'_, Flow>) -> Flow<(u8, Bytes)> {
        let mut output = Bytes::new();
        let reader = async {
            output = self.read_all().await.unwrap_or_default();
            sizes::check_value(output.len()).map(|()| 0)
        };
        let status = runtime::together(vec![writer, Box::pin(reader)]).await?[0];
        Ok((status, output))
    }

    /// Appends up to and including `delimiter`, and says whether that came before the end. Stops
    /// once the line has more than `most` bytes.
    pub async fn read_until(
        &self,
        delimiter: u8,
        line: &mut Bytes,
        most: usize,
    ) -> Result<bool, String> {
        if self.rewrites_seen.replace(REWRITES.get()) != REWRITES.get() {
            self.give_back();
        }
        loop {
            {
                let mut ahead = self.ahead.borrow_mut();
                let found = memchr::memchr(delimiter, ahead.make_contiguous());
                let length = found.map_or(ahead.len(), |at| at + 1);
                line.extend(ahead.drain(..length));
                if found.is_some() || line.len() > most {
                    return Ok(found.is_some());
                }
            }
            match self.read().await? {
                bytes if bytes.is_empty() => return Ok(false),
                bytes => self.put_back(bytes),
            }
        }
    }

    pub fn put_back(&self, mut bytes: Bytes) {
        bytes.extend(self.ahead.take());
        self.ahead.replace(bytes.into());
    }

    /// Moves a file back by what was read too far. A pipe has lost it.
    pub fn rewind(&self, count: usize) -> bool {
        let is_file = self.path.is_some();
        is_file && self.channel.as_ref().is_some_and(|channel| channel.unread(count as u32))
    }

    /// Writes some of `bytes`, and says how many.
    pub async fn write_some(&self, bytes: &[u8]) -> Result<usize, String> {
        let channel = self.channel.as_ref().ok_or(BAD_DESCRIPTOR)?;
        runtime::step().await;
        loop {
            match channel.write(&bytes[..bytes.len().min(CHUNK_BYTES)])? {
                0 => runtime::writable(channel).await,
                taken => return Ok(taken as usize),
            }
        }
    }

    pub async fn write(&self, mut bytes: &[u8]) -> Result<(), String> {
        while !bytes.is_empty() {
            bytes = &bytes[self.write_some(bytes).await?..];
        }
        Ok(())
    }

    /// Returns to a file what was read ahead, and says whether nothing is left here.
    fn give_back(&self) -> bool {
        let ahead = self.ahead.borrow().len();
        let is_empty = ahead == 0 || self.rewind(ahead);
        if is_empty {
            self.ahead.take();
        }
        is_empty
    }

    /// The channel, if a program that is handed it would miss nothing.
    pub fn channel(&self) -> Option<&Channel> {
        self.channel.as_deref().filter(|_| self.give_back())
    }
}
