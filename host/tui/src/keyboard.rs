//! Reads keys and pastes, on a thread of its own so that each is timed when it arrives.

use std::io::{self, BufRead, BufReader, Read, stdin};
use std::time::Instant;

use mortise::MAX_INPUT_BYTES;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use terminput::{Event, KeyCode, KeyModifiers};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

const ESCAPE: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";

/// An escape byte that nothing follows this soon is the Esc key.
const SEQUENCE_TIME: Timespec = Timespec { tv_sec: 0, tv_nsec: 25_000_000 };

#[derive(Clone, PartialEq, Eq)]
pub enum Key {
    Plain(KeyCode),
    Shift(KeyCode),
    Ctrl(KeyCode),
    Alt(KeyCode),
    Paste(String),
    /// A paste of over [`MAX_INPUT_BYTES`], which was thrown away.
    HugePaste,
}

/// The channel closes when the terminal goes away.
pub fn listen() -> UnboundedReceiver<(Key, Instant)> {
    let (sender, receiver) = unbounded_channel();
    std::thread::spawn(move || {
        let mut input = BufReader::new(Unbuffered);
        while let Ok(key) = read_key(&mut input) {
            if key.is_some_and(|key| sender.send((key, Instant::now())).is_err()) {
                break;
            }
        }
    });
    receiver
}

/// Standard input without its own buffer, which would hide bytes from `poll`.
struct Unbuffered;

impl Read for Unbuffered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(rustix::io::read(stdin(), buffer)?)
    }
}

/// `None` for a sequence that is no key.
fn read_key(input: &mut BufReader<Unbuffered>) -> io::Result<Option<Key>> {
    let mut bytes = Vec::new();
    loop {
        let mut byte = [0];
        input.read_exact(&mut byte)?;
        bytes.extend(byte);
        if bytes == PASTE_START {
            return read_paste(input).map(Some);
        }
        match Event::parse_from(&bytes) {
            Ok(Some(_)) if byte == [ESCAPE] && has_more(input) => {
                // Of two in a row, the first can only be the key.
                if input.fill_buf()?.first() == Some(&ESCAPE) {
                    return Ok(Some(Key::Plain(KeyCode::Esc)));
                }
            }
            Ok(Some(Event::Key(key))) => return Ok(Some(Key::of(key.code, key.modifiers))),
            Ok(None) if bytes[0] != ESCAPE || has_more(input) => {}
            _ => return Ok(None),
        }
    }
}

fn read_paste(input: &mut impl BufRead) -> io::Result<Key> {
    let (mut bytes, mut is_huge) = (Vec::new(), false);
    while !bytes.ends_with(PASTE_END) {
        if input.take(MAX_INPUT_BYTES as u64).read_until(b'~', &mut bytes)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        // The rest is still read, or it would arrive as keys.
        if bytes.len() > MAX_INPUT_BYTES + PASTE_END.len() {
            bytes.drain(..bytes.len() - PASTE_END.len());
            is_huge = true;
        }
    }
    if is_huge {
        return Ok(Key::HugePaste);
    }
    let text = String::from_utf8_lossy(&bytes[..bytes.len() - PASTE_END.len()]);
    Ok(Key::Paste(text.replace("\r\n", "\n").replace('\r', "\n")))
}

fn has_more(input: &BufReader<Unbuffered>) -> bool {
    !input.buffer().is_empty()
        || poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], Some(&SEQUENCE_TIME)) != Ok(0)
}

impl Key {
    fn of(code: KeyCode, held: KeyModifiers) -> Self {
        match code {
            _ if held.contains(KeyModifiers::CTRL) => Self::Ctrl(code),
            _ if held.contains(KeyModifiers::ALT) => Self::Alt(code),
            KeyCode::Enter | KeyCode::Tab if held.contains(KeyModifiers::SHIFT) => {
                Self::Shift(code)
            }
            _ => Self::Plain(code),
        }
    }
}
