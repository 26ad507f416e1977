//! `fetch`.

mod body;
mod html;
mod parse;
mod table;

use std::io::Read;
use std::path::Path;

use mortise_sdk::process::Filter;
use mortise_sdk::tools::is_nested;
use mortise_sdk::{Context, Output, Result, bail, ensure, http, image_type, tool};
use mortise_text::{Decoded, Document, Encoding, UTF_8, decode_declared};
use schemars::JsonSchema;
use serde::Deserialize;

use self::body::Body;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// An http or https URL
    url: String,
    /// Where a long page goes on
    offset: Option<usize>,
}

/// Gets a web page as text with its links, or a PDF, spreadsheet, notebook, text or image. The user must allow each host. Runs no JavaScript. Returns 50 KiB at a time.
#[tool(needs = "net:*")]
fn fetch(Args { url, offset }: Args) -> Result<Output> {
    let mut response = http::get(url.trim())
        .header("accept", "text/markdown, text/html;q=0.9, */*;q=0.8")
        .header("accept-encoding", "identity")
        .header("user-agent", concat!("mortise/", env!("CARGO_PKG_VERSION")))
        .send()?;
    let source = &response.url.clone();
    let content_type = response.header_values("content-type").last();
    let content_type = content_type.map_or("", String::as_str).to_ascii_lowercase();
    let name = Path::new(source.split(['?', '#']).next().unwrap_or_default());
    // A script gets a notebook's JSON.
    let is_notebook = !is_nested()
        && !content_type.contains("html")
        && (content_type.contains("ipynb") || Document::of(name, &[]).is_some());
    let body = body::download(&mut response, is_notebook);
    if !(200..300).contains(&response.status) {
        let page = body.ok().and_then(|body| readable(&body.bytes, &content_type));
        let text = page.map(|page| page.text).unwrap_or_default();
        bail!("{source} answered HTTP {}.\n{text:.1000}", response.status);
    }
    let failed = || format!("cannot read {source}");
    let Body { bytes, document, is_cut } = body.with_context(failed)?;
    if let Some(media_type) = image_type(&bytes) {
        return Ok(Output::text(format!("{source} ({media_type})")).with_image(media_type, bytes));
    }
    let page = match document.map(|kind| (kind, document_text(&bytes))) {
        // A notebook that is not valid is still text.
        None | Some((Document::Notebook, Err(_))) => readable(&bytes, &content_type),
        Some((_, page)) => Some(page.with_context(failed)?),
    };
    let Some(Readable { text, left_out, encoding, is_lossy }) = page else {
        bail!("{source} is not text ({content_type:.100}), so it cannot be shown.");
    };

    let start = offset.unwrap_or(0);
    ensure!(
        start == 0 || start < text.len(),
        "offset {start} is past the end: the page has {} bytes.",
        text.len()
    );
    let start = text.floor_char_boundary(start);
    let end = text.floor_char_boundary(start + Output::max_bytes());
    let remarks = [
        (source.trim_end_matches('/') != url.trim().trim_end_matches('/'))
            .then(|| format!("[This is {source}]")),
        text.trim().is_empty().then(|| "[The page has no text.]".to_owned()),
    ];
    let cuts = [
        (end < text.len()).then(|| format!("[Showing bytes {start}-{end} of {}. Use offset={end} to continue.]", text.len())),
        left_out.map(|cause| format!("[The rest of the page is left out, because {cause}. Look for a plain-text version.]")),
        is_cut.then(|| "[The download was cut at 5 MiB.]".to_owned()),
    ];
    let name = encoding.name();
    let decoding = match is_lossy && text[start..end].contains('\u{fffd}') {
        true => Some(format!(
            "[The page is in {name}, and each \u{fffd} stands for bytes that are not.]"
        )),
        false => (encoding != UTF_8).then(|| format!("[The page is in {name}.]")),
    };
    let is_whole = cuts.iter().all(Option::is_none);
    let notes: Vec<_> = remarks.into_iter().chain(cuts).chain([decoding]).flatten().collect();
    if is_nested() {
        ensure!(is_whole, "{source} cannot be given whole. {}", notes.join(" "));
        return Ok(Output::data(&text[start..end], &notes));
    }
    Ok(Output::text([vec![text[start..end].to_owned()], notes].concat().join("\n\n")))
}

struct Readable {
    text: String,
    /// Why the rest is not in `text`.
    left_out: Option<String>,
    encoding: &'static Encoding,
    is_lossy: bool,
}

fn document_text(bytes: &[u8]) -> Result<Readable> {
    let mut text = Vec::new();
    let filter = Filter::start(Document::COMMAND, bytes)?;
    filter.take(Output::WHOLE_BYTES as u64 + 1).read_to_end(&mut text)?;
    let left_out = (text.len() > Output::WHOLE_BYTES).then(|| "its text is over 32 MiB".into());
    Ok(Readable {
        text: decode_declared(&text, Some(UTF_8)).text.into(),
        left_out,
        encoding: UTF_8,
        is_lossy: false,
    })
}

/// `None` if the body is not text.
fn readable(body: &[u8], content_type: &str) -> Option<Readable> {
    let label = content_type.split(';').find_map(|part| part.trim().strip_prefix("charset="));
    let named = label.and_then(|label| Encoding::for_label(label.trim_matches('"').as_bytes()));
    let Decoded { text, mut encoding, mut is_lossy } = decode_declared(body, named);
    if text.contains('\0') {
        return None;
    }
    if !content_type.contains("html") {
        return Some(Readable { text: text.into(), left_out: None, encoding, is_lossy });
    }
    let mut page = parse::parse(&text);
    let declared = html::declared_encoding(&page.html);
    if named.is_none() && declared.is_some_and(|declared| declared != encoding) {
        drop(page);
        let decoded = decode_declared(body, declared);
        encoding = decoded.encoding;
        is_lossy = decoded.is_lossy;
        page = parse::parse(&decoded.text);
    }
    let (text, cut) = html::to_text(&page.html);
    Some(Readable { text, left_out: cut.or(page.cut), encoding, is_lossy })
}
