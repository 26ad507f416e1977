//! `fetch`.

mod html;
mod parse;

use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use mortise_sdk::tools::is_nested;
use mortise_sdk::{Output, Result, bail, ensure, http, image_type, tool};
use schemars::JsonSchema;
use serde::Deserialize;

const MAX_DOWNLOAD_BYTES: usize = 5 << 20;

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// An http or https URL
    url: String,
    /// Where to go on in a long page, as its last part said
    offset: Option<usize>,
}

/// Gets a web page as readable text with its links, or plain text, JSON or an image as it is. Use it for documentation and public APIs. The user must allow each host, redirects included. Runs no JavaScript. Returns 50 KiB at a time, of up to 5 MiB. Example: {"url":"https://example.com/docs"}
#[tool(needs = "net:*")]
fn fetch(Args { url, offset }: Args) -> Result<Output> {
    let mut response = http::get(url.trim())
        .header("accept", "text/markdown, text/html;q=0.9, */*;q=0.8")
        .header("accept-encoding", "identity")
        .header("user-agent", concat!("mortise/", env!("CARGO_PKG_VERSION")))
        .send()?;
    let mut body = Vec::new();
    response.by_ref().take(MAX_DOWNLOAD_BYTES as u64 + 1).read_to_end(&mut body)?;
    if image_type(&body).is_some() {
        let rest = Output::MAX_IMAGE_BYTES - MAX_DOWNLOAD_BYTES;
        response.by_ref().take(rest as u64).read_to_end(&mut body)?;
    }
    let (source, is_success) = (&response.url, (200..300).contains(&response.status));
    let is_cut = body.len() > MAX_DOWNLOAD_BYTES;

    if let Some(media_type) = image_type(&body).filter(|_| is_success) {
        ensure!(
            body.len() <= Output::MAX_IMAGE_BYTES,
            "{source} is an image over the limit of 32 MiB."
        );
        return Ok(Output::text(format!("{source} ({media_type})")).with_image(media_type, body));
    }
    let content_type = response.header_values("content-type").last();
    let content_type = content_type.map_or("", String::as_str).to_ascii_lowercase();
    let coding = response.header("content-encoding").filter(|coding| is_compression(coding));
    let page = coding.is_none().then(|| readable(&body, &content_type)).flatten();
    if !is_success {
        let (text, _) = page.unwrap_or_default();
        bail!("{source} answered HTTP {}.\n{text:.1000}", response.status);
    }
    let Some((text, left_out)) = page else {
        let coding = coding.map(|coding| format!(", compressed with {coding:.20}"));
        bail!(
            "{source} is not text ({content_type:.100}{}), so it cannot be shown.",
            coding.unwrap_or_default()
        );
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
    let lossy = text[start..end].contains('\u{fffd}').then(|| "[Each \u{fffd} stands for bytes that are not in the encoding that the server named, or UTF-8.]".to_owned());
    let is_whole = cuts.iter().all(Option::is_none);
    let notes: Vec<_> = remarks.into_iter().chain(cuts).chain([lossy]).flatten().collect();
    if is_nested() {
        ensure!(is_whole, "{source} cannot be given whole. {}", notes.join(" "));
        return Ok(Output::data(&text[start..end], &notes));
    }
    Ok(Output::text([vec![text[start..end].to_owned()], notes].concat().join("\n\n")))
}

/// Some servers put a character set in that header.
fn is_compression(codings: &str) -> bool {
    let known = ["br", "compress", "deflate", "gzip", "x-gzip", "zstd"];
    codings.split(',').any(|coding| known.iter().any(|it| coding.trim().eq_ignore_ascii_case(it)))
}

/// The text, and why the rest of it is left out if it is. `None` if the body is not text.
fn readable(body: &[u8], content_type: &str) -> Option<(String, Option<String>)> {
    let label = content_type.split(';').find_map(|part| part.trim().strip_prefix("charset="));
    let encoding = label.and_then(|label| Encoding::for_label(label.trim_matches('"').as_bytes()));
    let (text, ..) = encoding.unwrap_or(UTF_8).decode(body);
    if text.contains('\0') || content_type.starts_with("application/pdf") {
        return None;
    }
    if !content_type.contains("html") {
        return Some((text.into_owned(), None));
    }
    let mut page = parse::parse(&text);
    let declared = html::declared_encoding(&page.html);
    if let Some(declared) = declared.filter(|&declared| encoding.is_none() && declared != UTF_8) {
        drop(page);
        page = parse::parse(&declared.decode(body).0);
    }
    Some((html::to_text(&page.html), page.cut))
}
