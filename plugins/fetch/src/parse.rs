//! Parses HTML within bounds. The standard's algorithm is quadratic in how deeply a page nests, and
//! in the attributes of one tag.

use std::time::{Duration, Instant};

use html5ever::tendril::TendrilSink;
use scraper::{Html, HtmlTreeSink};

/// Browsers flatten a page at 512 levels.
const MAX_DEPTH: usize = 2000;
const MAX_TIME: Duration = Duration::from_secs(10);
const CHUNK_BYTES: usize = 4096;

pub struct Page {
    pub html: Html,
    /// Why the rest was left out.
    pub cut: Option<String>,
}

pub fn parse(mut text: &str) -> Page {
    let sink = HtmlTreeSink::new(Html::new_document());
    let mut parser = html5ever::parse_document(sink, Default::default());
    let (start, mut cut) = (Instant::now(), None);
    while !text.is_empty() {
        if is_too_deep(&parser.tokenizer.sink.sink.0.borrow()) {
            cut = Some(format!("its HTML nests more than {MAX_DEPTH} levels deep"));
            break;
        }
        if start.elapsed() > MAX_TIME {
            cut = Some(format!("its HTML takes more than {} s to parse", MAX_TIME.as_secs()));
            break;
        }
        let (chunk, rest) = text.split_at(text.floor_char_boundary(CHUNK_BYTES));
        parser.process(chunk.into());
        text = rest;
    }
    Page { html: parser.finish(), cut }
}

fn is_too_deep(page: &Html) -> bool {
    page.tree.nodes().next_back().is_some_and(|latest| latest.ancestors().nth(MAX_DEPTH).is_some())
}
