//! The lines of a text that one `read` gives.

use std::io::{self, BufRead, Read};

use mortise_sdk::tools::is_nested;
use mortise_sdk::{Output, Result, bail, ensure};

use crate::target::Target;

const MAX_LINES: u64 = 2000;
/// A larger file's lines are not counted, so that reading its start stays quick.
const MAX_COUNTED_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct Page {
    pub text: String,
    pub notes: Vec<String>,
    /// The last line that it shows whole, unless that is the file's last.
    pub last: Option<u64>,
    /// Bytes that are not UTF-8 stand in `text` as U+FFFD.
    pub has_stray_bytes: bool,
}

impl Page {
    pub fn output(self, target: &Target) -> Output {
        let Self { mut text, mut notes, .. } = self;
        notes.extend(target.note.clone());
        if is_nested() {
            return Output::data(text, &notes);
        }
        if !notes.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.extend(notes.iter().flat_map(|note| ["\n[", note, "]"]));
        Output::text(text)
    }
}

/// `size` is the file's. A document has none, since counting its lines would take parsing all of it.
pub fn lines(
    reader: &mut dyn BufRead,
    first: u64,
    limit: Option<u64>,
    size: Option<u64>,
) -> Result<Page> {
    if is_nested() {
        whole(reader, first, limit.unwrap_or(u64::MAX))
    } else {
        page(reader, first, limit.unwrap_or(MAX_LINES).min(MAX_LINES), size)
    }
}

/// For a tool: all of the lines that it asked for, with their own line breaks, or an error.
fn whole(reader: &mut dyn BufRead, first: u64, limit: u64) -> Result<Page> {
    skip_lines(reader, first - 1)?;
    let mut bytes = Vec::new();
    let mut reader = reader.take(Output::WHOLE_BYTES as u64 + 1);
    for _ in 0..limit {
        if reader.read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
    }
    ensure!(bytes.len() <= Output::WHOLE_BYTES, "that is over 32 MiB. Use offset and limit.");
    let text = String::from_utf8(bytes);
    Ok(Page { has_stray_bytes: text.is_err(), text: text.unwrap_or_default(), ..Page::default() })
}

fn page(reader: &mut dyn BufRead, first: u64, limit: u64, size: Option<u64>) -> Result<Page> {
    let skipped = skip_lines(reader, first - 1)?;
    if reader.fill_buf()?.is_empty() {
        match first {
            1 => return Ok(Page { text: "[The file is empty.]".into(), ..Page::default() }),
            _ => bail!("offset {first} is past the end: the file has {skipped} lines."),
        }
    }

    let (mut text, mut notes, mut line) = (String::new(), Vec::new(), Vec::new());
    let (mut shown, mut held_back, mut is_lossy) = (0, 0, false);
    let mut last_whole = None;
    while shown < limit {
        line.clear();
        // With room for a CRLF, to tell a line that just fits from one that does not.
        if reader.take(Output::PAGE_BYTES as u64 + 2).read_until(b'\n', &mut line)? == 0 {
            break;
        }
        if line.ends_with(b"\r\n") {
            line.remove(line.len() - 2);
        }
        let decoded = String::from_utf8_lossy(&line);
        let fits = text.len() + decoded.len() <= Output::PAGE_BYTES;
        if !fits && !line.ends_with(b"\n") {
            skip_lines(reader, 1)?;
        }
        if !fits && shown > 0 {
            held_back = 1;
            break;
        }
        let kept = &decoded[..decoded.floor_char_boundary(Output::PAGE_BYTES)];
        is_lossy |= kept.contains('\u{fffd}')
            && str::from_utf8(&line).is_err_and(|error| fits || error.error_len().is_some());
        text.push_str(kept);
        shown += 1;
        if !fits {
            last_whole = Some(first - 1);
            notes
                .push(format!("Line {first} is cut at 50 KiB. Use grep to see other parts of it."));
            break;
        }
    }

    if held_back > 0 || !reader.fill_buf()?.is_empty() {
        let last = first + shown - 1;
        last_whole = last_whole.or(Some(last));
        let whole = match size {
            Some(..=MAX_COUNTED_BYTES) => {
                format!(" of {}", last + held_back + skip_lines(reader, u64::MAX)?)
            }
            Some(size) => format!(" of a file of {} MiB", size >> 20),
            None => String::new(),
        };
        notes.push(format!(
            "Showing lines {first}-{last}{whole}. Use offset={} to continue.",
            last + 1
        ));
    }
    if !text.contains('\n') && text.contains('\r') {
        text = text.replace('\r', "\n");
        notes.push("The file's lines end in a bare CR, so offset counts it as one line.".into());
    }
    Ok(Page { text, notes, last: last_whole, has_stray_bytes: is_lossy })
}

/// Returns how many lines there were to skip, counting a last one that has no line break.
fn skip_lines(reader: &mut dyn BufRead, wanted: u64) -> io::Result<u64> {
    let (mut skipped, mut is_mid_line) = (0, false);
    while skipped < wanted {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok(skipped + u64::from(is_mid_line));
        }
        let breaks = (memchr::memchr_iter(b'\n', chunk).count() as u64).min(wanted - skipped);
        skipped += breaks;
        is_mid_line = !chunk.ends_with(b"\n");
        let last_break = (skipped == wanted)
            .then(|| memchr::memchr_iter(b'\n', chunk).nth(breaks as usize - 1))
            .flatten();
        let used = last_break.map_or(chunk.len(), |at| at + 1);
        reader.consume(used);
    }
    Ok(skipped)
}
