//! Reads keys and pastes, on a thread of its own so that each is timed when it arrives.

mod input;

use std::io::{self, BufRead, Read};
use std::sync::mpsc::{Sender, channel};
use std::time::Instant;

use mortise::MAX_INPUT_BYTES;
use rustix::event::Timespec;
use terminput::{Event, KeyCode, KeyModifiers};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use self::input::Input;

/// After this key nothing is read until [`Keyboard::resume`], so that an editor can have the terminal.
pub const EDIT_KEY: Key = Key::Ctrl(KeyCode::Char('g'));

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

pub struct Keyboard {
    keys: UnboundedReceiver<(Key, Instant)>,
    resumer: Sender<()>,
}

impl Keyboard {
    pub fn listen() -> Self {
        let (sender, keys) = unbounded_channel();
        let (resumer, resumed) = channel();
        std::thread::spawn(move || {
            let mut input = Input::default();
            while let Ok(key) = read_key(&mut input) {
                let Some(key) = key else { continue };
                let pauses = key == EDIT_KEY;
                if sender.send((key, Instant::now())).is_err()
                    || (pauses && resumed.recv().is_err())
                {
                    break;
                }
            }
        });
        Self { keys, resumer }
    }

    /// `None` once the terminal has gone away.
    pub async fn next(&mut self) -> Option<(Key, Instant)> {
        self.keys.recv().await
    }

    /// Must follow each [`EDIT_KEY`].
    pub fn resume(&self) {
        // The thread has ended only if the terminal has gone.
        _ = self.resumer.send(());
    }
}

/// `None` for a sequence that is no key.
fn read_key(input: &mut Input) -> io::Result<Option<Key>> {
    if let Some(paste) = input.take_unmarked_paste()? {
        return Ok(Some(paste));
    }
    let mut bytes = Vec::new();
    loop {
        let mut byte = [0];
        input.read_exact(&mut byte)?;
        bytes.extend(byte);
        if bytes == PASTE_START {
            return read_paste(input).map(Some);
        }
        match Event::parse_from(&bytes) {
            Ok(Some(_)) if byte == [ESCAPE] && input.has_more(&SEQUENCE_TIME) => {
                // Of two in a row, the first can only be the key.
                if input.fill_buf()?.first() == Some(&ESCAPE) {
                    return Ok(Some(Key::Plain(KeyCode::Esc)));
                }
            }
            Ok(Some(Event::Key(key))) => return Ok(Some(Key::of(key.code, key.modifiers))),
            Ok(None) if bytes[0] != ESCAPE || input.has_more(&SEQUENCE_TIME) => {}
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
    Ok(Key::pasted(&bytes[..bytes.len() - PASTE_END.len()]))
}

impl Key {
    fn pasted(bytes: &[u8]) -> Self {
        Self::Paste(String::from_utf8_lossy(bytes).replace("\r\n", "\n").replace('\r', "\n"))
    }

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
