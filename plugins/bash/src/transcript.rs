//! What the script prints: shown as it comes, its two ends kept for the model, and all of it saved. The
//! model and the saved copy get it as a terminal would show it.

mod excerpt;
mod log;

use std::io;
use std::rc::Rc;

use bstr::ByteSlice;
use mortise_sdk::tools::is_nested;
use mortise_sdk::{Output, progress};
use mortise_text::terminal::{self, Screen, Spelt};

use self::excerpt::{Excerpt, HEAD_BYTES};
use self::log::Log;
use crate::Bytes;
use crate::jobs::handover;
use crate::stream::{CHUNK_BYTES, Stream};

const MAX_LINES: usize = 2000;
/// Kept beyond what the result holds, so that it can start with a whole line.
const SLACK_BYTES: usize = Output::PAGE_BYTES;
/// More than a pipe holds. A background program may print for ever.
const MAX_LAST_CHUNKS: usize = 32;

pub struct Transcript {
    source: Rc<Stream>,
    /// `None` if the result is for a tool, which gets the output as it is.
    screen: Option<Screen>,
    head: Bytes,
    /// The end of the output; all of it until there is a file.
    tail: Bytes,
    /// The start of a character, which the user has yet to be shown.
    unshown: Bytes,
    line_breaks: usize,
    max_bytes: usize,
    saved: Option<io::Result<Log>>,
}

impl Transcript {
    /// Comes with the stream that feeds it.
    pub fn new() -> Result<(Self, Rc<Stream>), String> {
        let (source, sink) = Stream::pipe()?;
        sink.is_shown.set(true);
        let transcript = Self {
            source,
            screen: (!is_nested()).then(Screen::default),
            head: Bytes::new(),
            tail: Bytes::new(),
            unshown: Bytes::new(),
            line_breaks: 0,
            max_bytes: Output::max_bytes(),
            saved: None,
        };
        Ok((transcript, sink))
    }

    pub fn source(&self) -> Rc<Stream> {
        Rc::clone(&self.source)
    }

    pub async fn record(&mut self) {
        while let Some(bytes) = self.source.read().await.ok().filter(|bytes| !bytes.is_empty()) {
            self.add(&bytes);
        }
    }

    fn add(&mut self, bytes: &[u8]) {
        let mut fresh = [&self.unshown, bytes].concat();
        let last = fresh[fresh.len().saturating_sub(3)..].utf8_chunks().last();
        self.unshown = fresh.split_off(fresh.len() - last.map_or(0, |chunk| chunk.invalid().len()));
        progress(&String::from_utf8_lossy(&fresh));
        handover::overhear(bytes);

        let Some(screen) = &mut self.screen else { return self.keep(bytes) };
        screen.feed(bytes);
        let settled = screen.take_settled();
        self.keep(&settled);
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.head.extend(bytes.iter().take(HEAD_BYTES - self.head.len()));
        self.tail.extend(bytes);
        self.saved = self.saved.take().map(|log| log?.with(bytes));
        self.line_breaks += memchr::memchr_iter(b'\n', bytes).count();
        if self.tail.len() > self.max_bytes + 3 * SLACK_BYTES {
            self.save();
            let excess = self.tail.len() - self.max_bytes - SLACK_BYTES;
            self.tail.drain(..excess + terminal::cut_character_length(&self.tail[excess..]));
        }
    }

    fn save(&mut self) -> &io::Result<Log> {
        self.saved.get_or_insert_with(|| Log::create()?.with(&self.tail))
    }

    /// Takes what has been printed so far, without waiting for the pipe's other holders. Also
    /// says whether that is all of it.
    pub fn finish(mut self) -> (String, bool) {
        let source = Rc::clone(&self.source);
        if let Some(channel) = source.channel() {
            std::iter::from_fn(|| channel.read(CHUNK_BYTES as u32).ok().flatten())
                .take_while(|bytes| !bytes.is_empty())
                .take(MAX_LAST_CHUNKS)
                .for_each(|bytes| self.add(&bytes));
        }
        let Some(screen) = self.screen.take() else {
            return self.result_of(String::from_utf8_lossy(&self.tail).into_owned());
        };
        self.keep(screen.shown());
        let Spelt { text, note } = terminal::spell(&self.tail);
        match (self.result_of(text), note) {
            ((text, is_whole), Some(note)) => {
                (format!("{}\n\n{note}", text.trim_end_matches('\n')), is_whole)
            }
            (end, None) => end,
        }
    }

    /// The tail's `text` if a result holds that, or else an excerpt, and whether it is all.
    fn result_of(&mut self, text: String) -> (String, bool) {
        if text.len() <= self.max_bytes && (is_nested() || text.lines().count() <= MAX_LINES) {
            return (text, true);
        }
        let lines = self.line_breaks + usize::from(self.tail.last_byte() != Some(b'\n'));
        let Excerpt { text, part } = match is_nested() {
            true => Excerpt::of_end(&text, lines, usize::MAX, self.max_bytes),
            false => Excerpt::for_model(&terminal::spell(&self.head).text, &text, lines),
        };
        let rest = match self.save() {
            Ok(log) => log.to_string(),
            Err(error) => format!("The rest could not be saved in /tmp: {error}"),
        };
        (format!("{text}\n\n[Showing {part}. {rest}]"), false)
    }
}
