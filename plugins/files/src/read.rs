//! `read`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use mortise_sdk::tools::is_nested;
use mortise_sdk::{Output, Result, bail, ensure, image_type, seen, tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::target::Target;

const MAX_LINES: u64 = 2000;
const BUFFER_BYTES: u64 = 256 << 10;
/// A larger file's lines are not counted, so that reading its start stays quick.
const MAX_COUNTED_BYTES: u64 = 16 << 20;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Relative to the workspace, or absolute
    path: String,
    /// The line to start at, from 1
    #[schemars(range(min = 1))]
    offset: Option<u64>,
    /// The most lines to return
    #[schemars(range(min = 1))]
    limit: Option<u64>,
}

/// Reads a text file, or shows a PNG, JPEG, GIF or WebP image. Use it before editing a file. Returns up to 2000 lines or 50 KiB, then the offset to go on from. Example: {"path":"src/main.rs","offset":120,"limit":40}
#[tool(needs = ["read:*", "env:HOME"])]
fn read(Args { path, offset, limit }: Args) -> Result<Output> {
    let target = Target::to_read(&path)?;
    let found = fs::metadata(&target.path).map_err(|error| {
        // So that `write` can tell if somebody creates it.
        if error.kind() == io::ErrorKind::NotFound {
            _ = seen::mark(&target.path);
        }
        target.explain(error)
    })?;
    if found.is_dir() {
        return Err(target.explain(io::ErrorKind::IsADirectory.into()));
    }
    let size = found.len();
    let file = File::open(&target.path).map_err(|error| target.explain(error))?;
    let buffer = size.clamp(64, BUFFER_BYTES) as usize;
    let decoded = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(BufReader::with_capacity(buffer, file));
    let mut reader = BufReader::with_capacity(buffer, decoded);

    let mut head = Vec::new();
    reader.by_ref().take(4096).read_to_end(&mut head)?;
    if let Some(media_type) = image_type(&head) {
        if size > Output::MAX_IMAGE_BYTES as u64 {
            mark_no_lines(&target)?;
            bail!(
                "{target} is an image of {size} bytes, and the limit is 32 MiB. It needs scaling down."
            );
        }
        let image = fs::read(&target.path)?;
        seen::mark(&target.path)?;
        return Ok(Output::text(format!("{target} ({media_type}, {size} bytes)"))
            .with_image(media_type, image));
    }
    if head.contains(&0) {
        mark_no_lines(&target)?;
        bail!(
            "{target} is a binary file of {size} bytes: it has NUL bytes, and no UTF-16 byte-order mark."
        );
    }
    let first = offset.unwrap_or(1);
    let mut reader = head.as_slice().chain(reader);
    if is_nested() {
        return whole(&mut reader, first, limit.unwrap_or(u64::MAX));
    }
    let limit = limit.unwrap_or(MAX_LINES).min(MAX_LINES);
    let Page { text, last } = page(&mut reader, first, limit, size)?;
    seen::mark_lines(&target.path, first, last)?;
    Ok(Output::text(text))
}

/// A file that cannot be shown has still been looked at, or `write` would ask for a read for ever.
fn mark_no_lines(target: &Target) -> Result<()> {
    seen::mark_lines(&target.path, 1, Some(0))
}

/// For a tool: all of the lines that it asked for, with their own line breaks, or an error.
fn whole(reader: &mut impl BufRead, first: u64, limit: u64) -> Result<Output> {
    skip_lines(reader, first - 1)?;
    let mut bytes = Vec::new();
    let mut reader = reader.take(Output::WHOLE_BYTES as u64 + 1);
    for _ in 0..limit {
        if reader.read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
    }
    ensure!(bytes.len() <= Output::WHOLE_BYTES, "that is over 32 MiB. Use offset and limit.");
    let Ok(text) = String::from_utf8(bytes) else {
        bail!("the file is not UTF-8, and a tool gives only text. Use cat or iconv.");
    };
    Ok(Output::text(text))
}

struct Page {
    text: String,
    /// The last line that it shows whole, unless that is the file's last.
    last: Option<u64>,
}

fn page(reader: &mut impl BufRead, first: u64, limit: u64, size: u64) -> Result<Page> {
    let skipped = skip_lines(reader, first - 1)?;
    if reader.fill_buf()?.is_empty() {
        match first {
            1 => return Ok(Page { text: "[The file is empty.]".into(), last: None }),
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
            notes.push(format!(
                "[Line {first} is cut at 50 KiB. Use grep to see other parts of it.]"
            ));
            break;
        }
    }

    if held_back > 0 || !reader.fill_buf()?.is_empty() {
        let last = first + shown - 1;
        last_whole = last_whole.or(Some(last));
        let whole = match size {
            ..=MAX_COUNTED_BYTES => (last + held_back + skip_lines(reader, u64::MAX)?).to_string(),
            _ => format!("a file of {} MiB", size >> 20),
        };
        notes.push(format!(
            "[Showing lines {first}-{last} of {whole}. Use offset={} to continue.]",
            last + 1
        ));
    }
    if is_lossy {
        notes.push(
            "[The file is not UTF-8: each \u{fffd} stands for bytes of another encoding.]".into(),
        );
    }
    if !text.contains('\n') && text.contains('\r') {
        text = text.replace('\r', "\n");
        notes.push("[The file's lines end in a bare CR, so offset counts it as one line.]".into());
    }
    if !notes.is_empty() {
        text.push_str(if text.ends_with('\n') { "\n" } else { "\n\n" });
        text.push_str(&notes.join("\n"));
    }
    Ok(Page { text, last: last_whole })
}

/// Returns how many lines there were to skip, counting a last one that has no line break.
fn skip_lines(reader: &mut impl BufRead, wanted: u64) -> io::Result<u64> {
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
