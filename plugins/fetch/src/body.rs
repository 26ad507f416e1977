//! Downloads a response's body within the limit for its kind, and undoes its compression.

use std::io::{BufRead, BufReader, Read};

use brotli_decompressor::Decompressor;
use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use mortise_sdk::{Context, Output, Result, bail, ensure, http, image_type};
use mortise_text::Document;
use ruzstd::decoding::StreamingDecoder;

const MAX_PAGE_BYTES: usize = 5 << 20;
/// Each costs a decoder's memory, and no server needs more than one.
const MAX_CODINGS: usize = 3;

pub struct Body {
    pub bytes: Vec<u8>,
    pub document: Option<Document>,
    /// It is a page that goes on past the limit.
    pub is_cut: bool,
}

pub fn download(response: &mut http::Response, is_notebook: bool) -> Result<Body> {
    let header = response.header_values("content-encoding").join(",").to_ascii_lowercase();
    // Some servers put a character set in that header.
    let known = ["br", "compress", "deflate", "gzip", "x-gzip", "zstd"];
    let codings: Vec<_> =
        header.split(',').map(str::trim).filter(|it| known.contains(it)).collect();
    ensure!(codings.len() <= MAX_CODINGS, "it is compressed more than {MAX_CODINGS} times over.");
    let failed = || match codings[..] {
        [] => "its download failed".into(),
        _ => {
            format!("it is said to be compressed with {}, but does not unpack", codings.join(", "))
        }
    };
    let mut source: Box<dyn Read + '_> = Box::new(response);
    for coding in codings.iter().rev() {
        source = unpacked(coding, source).with_context(failed)?;
    }

    let mut bytes = Vec::new();
    source.by_ref().take(MAX_PAGE_BYTES as u64 + 1).read_to_end(&mut bytes).with_context(failed)?;
    let document = Document::starting(&bytes).or(is_notebook.then_some(Document::Notebook));
    let (kind, limit) = match document {
        _ if image_type(&bytes).is_some() => ("an image", Output::MAX_IMAGE_BYTES),
        Some(_) => ("a document", Document::MAX_BYTES),
        None => ("a page", MAX_PAGE_BYTES),
    };
    if bytes.len() > MAX_PAGE_BYTES {
        source
            .take((limit - MAX_PAGE_BYTES) as u64)
            .read_to_end(&mut bytes)
            .with_context(failed)?;
    }
    let is_cut = bytes.len() > limit;
    if is_cut && !codings.is_empty() {
        bail!("it is {kind} that expands past the limit of {} MiB.", limit >> 20);
    }
    ensure!(
        !is_cut || limit == MAX_PAGE_BYTES,
        "it is {kind} over the limit of {} MiB.",
        limit >> 20
    );
    Ok(Body { bytes, document, is_cut })
}

fn unpacked<'a>(coding: &str, source: Box<dyn Read + 'a>) -> Result<Box<dyn Read + 'a>> {
    let mut source = BufReader::with_capacity(64 << 10, source);
    let Some(&first) = source.fill_buf()?.first() else { return Ok(Box::new(source)) };
    Ok(match coding {
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(source)),
        // The name means zlib's format, and some servers leave out its header.
        "deflate" if first & 0x0f == 8 => Box::new(ZlibDecoder::new(source)),
        "deflate" => Box::new(DeflateDecoder::new(source)),
        "br" => Box::new(Decompressor::new(source, 64 << 10)),
        "zstd" => Box::new(StreamingDecoder::new(source)?),
        _ => bail!("only gzip, deflate, br and zstd can be unpacked"),
    })
}
