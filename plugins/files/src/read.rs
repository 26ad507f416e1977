//! `read`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};

use mortise_sdk::process::Filter;
use mortise_sdk::tools::is_nested;
use mortise_sdk::{Context, Output, Result, bail, ensure, image_type, seen, tool};
use mortise_text::{Document, Encoding, Reader, UTF_8};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::page::{Page, lines};
use crate::target::Target;

const BUFFER_BYTES: u64 = 256 << 10;
/// How much of a file tells its kind.
const HEAD_BYTES: u64 = 4096;

const NOTEBOOK_NOTE: &str =
    "These are the notebook's cells. edit takes a cell's text, or the JSON that grep shows.";

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Relative or absolute
    path: String,
    /// The line to start at, from 1
    #[schemars(range(min = 1))]
    offset: Option<u64>,
    /// The most lines
    #[schemars(range(min = 1))]
    limit: Option<u64>,
}

/// Reads a text file or the text of a PDF, spreadsheet or notebook, or shows an image. Returns up to 2000 lines or 50 KiB, then the offset to go on from.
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
    let mut file = File::open(&target.path).map_err(|error| target.explain(error))?;
    let mut head = Vec::with_capacity(HEAD_BYTES as usize);
    file.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    if let Some(media_type) = image_type(&head) {
        return image(&target, media_type, size);
    }
    let first = offset.unwrap_or(1);
    let mut bytes = head.as_slice().chain(file);
    match Document::of(&target.path, &head) {
        // A script gets a notebook's JSON, as does a model that has to mend it.
        Some(Document::Notebook) if is_nested() => {}
        Some(Document::Notebook) => match document(&target, &mut bytes, size, first, limit) {
            Ok(mut page) => {
                page.notes.push(NOTEBOOK_NOTE.into());
                return Ok(page.output(&target));
            }
            // It is the command that failed, and not the offset.
            Err(error) if error.is::<io::Error>() => {
                bytes = [].as_slice().chain(File::open(&target.path)?);
            }
            Err(error) => return Err(error),
        },
        Some(_) => return Ok(document(&target, &mut bytes, size, first, limit)?.output(&target)),
        None => {}
    }

    let buffer = size.clamp(64, BUFFER_BYTES) as usize;
    let mut reader = BufReader::with_capacity(buffer, Reader::unchecked(bytes));
    // UTF-16 has NULs of its own, so it is judged as decoded.
    let start = if Encoding::for_bom(&head).is_some() { reader.fill_buf()? } else { &head };
    if start[..start.len().min(HEAD_BYTES as usize)].contains(&0) {
        mark_no_lines(&target)?;
        bail!(
            "{target} is a binary file of {size} bytes: it has NUL bytes, and no UTF-16 byte-order mark."
        );
    }
    let mut page = lines(&mut reader, first, limit, Some(size))?;
    let reader = reader.get_ref();
    let encoding = reader.encoding();
    let has_strays = page.has_stray_bytes || (reader.is_lossy() && page.text.contains('\u{fffd}'));
    if is_nested() {
        ensure!(
            !has_strays,
            "the file has bytes that are not {}, and a tool gives only text. Use cat or iconv.",
            encoding.name()
        );
    } else {
        seen::mark_lines(&target.path, first, page.last)?;
    }
    page.notes.extend(encoding_note(encoding, has_strays));
    Ok(page.output(&target))
}

fn encoding_note(encoding: &'static Encoding, has_strays: bool) -> Option<String> {
    let name = encoding.name();
    match (encoding == UTF_8, has_strays) {
        (true, false) => None,
        (false, false) => Some(format!("The file is in {name}.")),
        (_, true) => {
            Some(format!("The file is in {name}, and each \u{fffd} stands for bytes that are not."))
        }
    }
}

fn image(target: &Target, media_type: &str, size: u64) -> Result<Output> {
    if size > Output::MAX_IMAGE_BYTES as u64 {
        mark_no_lines(target)?;
        bail!(
            "{target} is an image of {size} bytes, and the limit is 32 MiB. It needs scaling down."
        );
    }
    let image = fs::read(&target.path)?;
    seen::mark(&target.path)?;
    Ok(Output::text(format!("{target} ({media_type}, {size} bytes)")).with_image(media_type, image))
}

fn document(
    target: &Target,
    bytes: &mut dyn Read,
    size: u64,
    first: u64,
    limit: Option<u64>,
) -> Result<Page> {
    // Its text is not its contents, so `write` must not take it as read.
    mark_no_lines(target)?;
    ensure!(
        size <= Document::MAX_BYTES as u64,
        "{target} is a binary file or document of {size} bytes, and the limit for a document is {} MiB.",
        Document::MAX_BYTES >> 20
    );
    let mut text = BufReader::new(Filter::start(Document::COMMAND, bytes)?);
    lines(&mut text, first, limit, None).with_context(|| format!("cannot read {target}"))
}

/// A file that cannot be shown has still been looked at, or `write` would ask for a read for ever.
fn mark_no_lines(target: &Target) -> Result<()> {
    seen::mark_lines(&target.path, 1, Some(0))
}
