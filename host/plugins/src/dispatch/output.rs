//! From what a guest returned to a bounded result.

use mortise_core::{Content, MAX_JSON_DEPTH, ToolResult, json_depth};
use mortise_sandbox::{Block, Closed, Failure, Fault, Finished, Output};
use serde_json::{Value, json};

use super::backend::Ran;
use super::images::Images;
use super::partial::Partial;

/// A backstop. Tools keep far below it, and say how to get the rest.
const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_BLOCKS: usize = 64;
const MAX_DETAILS_BYTES: usize = 1 << 20;
const MAX_DENIALS_TOLD: usize = 5;

/// For a result that another tool reads, and which may well go to a file.
const MAX_NESTED_TEXT_BYTES: usize = 64 << 20;

/// Who a result is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reader {
    /// Or a client that stands for one.
    Model,
    /// A program, which would not notice a remark that its input was cut.
    Tool,
}

pub(super) async fn result(
    tool: &str,
    Finished { outcome, printed, seen }: Ran,
    Closed { receipt, unexplained }: Closed,
    partial: &Partial,
    reader: Reader,
) -> ToolResult {
    let stopped = |cause: String| match partial.ending_in(&cause) {
        Some((text, details)) => (true, failure(text, Some(details.to_string()))),
        None => (true, failure(cause, None)),
    };
    let (is_error, Output { content, details, terminate }) = match outcome {
        Ok(Ok(output)) => (false, output),
        Ok(Err(Failure { message, details })) => (true, failure(message, details)),
        Err(fault @ Fault::Crashed(_)) => stopped(format!("{tool} {fault}")),
        Err(fault) => stopped(format!("{tool} {fault}. Ask it for less, or try another way.")),
    };
    let mut images = Images::default();
    let bounded = bound(content, &mut images, reader).await;
    let is_error = is_error || images.has_failed || bounded.is_err();
    let mut content = bounded.unwrap_or_else(|reason| vec![Content::text(reason)]);
    if is_error {
        // A guest sees only "permission denied", and so cannot say which rule it met.
        let said = Content::join_text(&content);
        let denials = unexplained.iter().map(ToString::to_string);
        content.extend(
            denials
                .filter(|denial| !said.contains(denial))
                .take(MAX_DENIALS_TOLD)
                .map(Content::text),
        );
    }
    ToolResult {
        content,
        is_error,
        details: details.map_or(Value::Null, |json| parse_details(&json)),
        receipt,
        seen,
        printed,
        terminate: terminate && !images.has_failed,
    }
}

fn failure(message: String, details: Option<String>) -> Output {
    Output { content: vec![Block::Text(message)], details, terminate: false }
}

pub(super) async fn bound_text(text: String, reader: Reader) -> Result<Vec<Content>, String> {
    bound_blocks(vec![Block::Text(text)], reader).await
}

pub(super) async fn bound_blocks(
    blocks: Vec<Block>,
    reader: Reader,
) -> Result<Vec<Content>, String> {
    bound(blocks, &mut Images::default(), reader).await
}

async fn bound(
    blocks: Vec<Block>,
    images: &mut Images,
    reader: Reader,
) -> Result<Vec<Content>, String> {
    match reader {
        Reader::Model => Ok(cut_to_fit(blocks, images).await),
        Reader::Tool => whole(blocks, images).await,
    }
}

/// All of the text, or an error.
async fn whole(blocks: Vec<Block>, images: &mut Images) -> Result<Vec<Content>, String> {
    let length = |block: &Block| if let Block::Text(text) = block { text.len() } else { 0 };
    if blocks.len() > MAX_BLOCKS || blocks.iter().map(length).sum::<usize>() > MAX_NESTED_TEXT_BYTES
    {
        let limit = MAX_NESTED_TEXT_BYTES >> 20;
        return Err(format!(
            "The result is over {limit} MiB or {MAX_BLOCKS} blocks. Ask for less."
        ));
    }
    let mut content = Vec::new();
    for block in blocks {
        match block {
            Block::Text(text) => content.push(Content::text(text)),
            Block::Image(image) => content.extend(images.admit(image).await),
        }
    }
    Ok(content)
}

async fn cut_to_fit(blocks: Vec<Block>, images: &mut Images) -> Vec<Content> {
    let extra_blocks = blocks.len().saturating_sub(MAX_BLOCKS);
    let mut text_left = MAX_TEXT_BYTES;
    let mut cut_bytes = 0;
    let mut content = Vec::new();
    for block in blocks.into_iter().take(MAX_BLOCKS) {
        match block {
            Block::Text(text) => {
                let kept = &text[..text.floor_char_boundary(text_left)];
                cut_bytes += text.len() - kept.len();
                text_left = if cut_bytes > 0 { 0 } else { text_left - kept.len() };
                if !kept.is_empty() {
                    content.push(Content::text(kept));
                }
            }
            Block::Image(image) => content.extend(images.admit(image).await),
        }
    }
    if cut_bytes > 0 {
        let limit = MAX_TEXT_BYTES >> 10;
        content.push(Content::text(format!(
            "[Output cut at {limit} KiB; {cut_bytes} more bytes were left out. Ask for less.]"
        )));
    }
    if extra_blocks > 0 {
        content.push(Content::text(format!(
            "[Output cut at {MAX_BLOCKS} blocks; {extra_blocks} more were left out.]"
        )));
    }
    content
}

fn parse_details(json: &str) -> Value {
    if json.len() > MAX_DETAILS_BYTES {
        return json!({ "omitted": format!("the details were over {} MiB", MAX_DETAILS_BYTES >> 20) });
    }
    match serde_json::from_str(json) {
        Ok(details) if json_depth(&details) <= MAX_JSON_DEPTH => details,
        _ => {
            json!({ "omitted": format!("the details were not JSON of up to {MAX_JSON_DEPTH} levels") })
        }
    }
}
