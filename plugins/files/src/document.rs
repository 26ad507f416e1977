//! A text file that is being changed, and how it was saved.

use std::fs;
use std::time::Duration;

use mortise_sdk::files::Draft;
use mortise_sdk::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use similar::TextDiff;

use crate::target::Target;

/// A change holds a few copies of the file in memory.
pub const MAX_BYTES: u64 = 64 << 20;
const MAX_DIFF_BYTES: usize = 256 << 10;
pub const MAX_DIFF_LINES: usize = 500_000;
/// After this the diff is still right, but no longer the shortest.
pub const DIFF_TIME: Duration = Duration::from_millis(200);

/// Each failed attempt means that somebody else's change has landed.
const MAX_ATTEMPTS: usize = 100;

const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

#[derive(Default)]
pub struct Document {
    /// Without its byte-order mark. UTF-16 is decoded; any other file's bytes are as they were.
    pub text: Vec<u8>,
    encoding: Encoding,
}

#[derive(Clone, Copy, Default)]
enum Encoding {
    #[default]
    Unmarked,
    Utf8,
    Utf16 {
        big_endian: bool,
    },
}

/// Runs `attempt` with a fresh draft until it gives a result, which it does unless the file changed
/// under it.
pub fn change<T>(target: &Target, attempt: impl Fn(Draft) -> Result<Option<T>>) -> Result<T> {
    for _ in 0..MAX_ATTEMPTS {
        let draft = Draft::start(&target.path).map_err(|error| {
            if target.path.is_dir() {
                return target.explain(std::io::ErrorKind::IsADirectory.into());
            }
            error.context(target.to_string()).context("nothing was changed")
        })?;
        if let Some(result) = attempt(draft)? {
            return Ok(result);
        }
    }
    bail!("another program keeps changing {target}, so nothing was changed. Read it again.")
}

impl Document {
    pub fn open(target: &Target) -> Result<Self> {
        let size = target.metadata()?.len();
        ensure!(
            size <= MAX_BYTES,
            "{target} has {size} bytes, and the limit for changing a file is {} MiB.",
            MAX_BYTES >> 20
        );
        let mut text = fs::read(&target.path).map_err(|error| target.explain(error))?;
        let utf16 = |bytes: &[u8], big_endian| {
            let (pairs, []) = bytes.as_chunks() else { return None };
            let units = pairs.iter().map(|&pair| {
                if big_endian { u16::from_be_bytes(pair) } else { u16::from_le_bytes(pair) }
            });
            let text = char::decode_utf16(units).collect::<Result<String, _>>().ok()?.into_bytes();
            Some(Self { text, encoding: Encoding::Utf16 { big_endian } })
        };
        let decoded = match &text[..] {
            [0xff, 0xfe, rest @ ..] => utf16(rest, false),
            [0xfe, 0xff, rest @ ..] => utf16(rest, true),
            _ => None,
        };
        Ok(decoded.unwrap_or_else(|| {
            let is_marked = text.starts_with(UTF8_BOM);
            text.drain(..if is_marked { UTF8_BOM.len() } else { 0 });
            Self { text, encoding: if is_marked { Encoding::Utf8 } else { Encoding::Unmarked } }
        }))
    }

    pub fn is_marked(&self) -> bool {
        !matches!(self.encoding, Encoding::Unmarked)
    }

    pub fn is_utf8(&self) -> bool {
        str::from_utf8(&self.text).is_ok()
    }

    /// Replaces the file with `text` in the file's own encoding, and returns the result's details.
    /// `None` if the file has changed since the draft was started.
    pub fn save(&self, target: &Target, draft: Draft, text: &[u8]) -> Result<Option<Value>> {
        let written = match self.encoding {
            Encoding::Unmarked => draft.write(text),
            Encoding::Utf8 => draft.write(UTF8_BOM).and_then(|()| draft.write(text)),
            Encoding::Utf16 { big_endian } => {
                let units = "\u{feff}".encode_utf16().chain(str::from_utf8(text)?.encode_utf16());
                let bytes = units.flat_map(|unit| {
                    if big_endian { unit.to_be_bytes() } else { unit.to_le_bytes() }
                });
                draft.write(bytes.collect::<Vec<_>>())
            }
        };
        let committed = written.and_then(|()| draft.commit());
        let has_landed = committed.context(target.to_string()).context("nothing was changed")?;
        Ok(has_landed.then(|| self.details(target, text)))
    }

    fn details(&self, target: &Target, text: &[u8]) -> Value {
        let same = self.text.iter().zip(text).take_while(|(old, new)| old == new).count();
        let first_changed_line = 1 + memchr::memchr_iter(b'\n', &text[..same]).count();
        // The file is saved by now, so a diff must not be what runs the call out of time or memory.
        let lines = |text: &[u8]| memchr::memchr_iter(b'\n', text).count();
        let diff = if lines(&self.text) + lines(text) > MAX_DIFF_LINES {
            "[The file has too many lines for a diff.]\n".to_owned()
        } else {
            let (old, new, name) = (
                String::from_utf8_lossy(&self.text),
                String::from_utf8_lossy(text),
                target.to_string(),
            );
            let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&*old, &*new);
            let mut diff = diff.unified_diff().header(&name, &name).to_string();
            if diff.len() > MAX_DIFF_BYTES {
                diff.truncate(diff.floor_char_boundary(MAX_DIFF_BYTES));
                diff.push_str("\n[The diff is cut here.]\n");
            }
            diff
        };
        json!({ "diff": diff, "firstChangedLine": first_changed_line })
    }
}
