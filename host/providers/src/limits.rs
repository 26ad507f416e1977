//! How large a reply may be. Past these it has run away, so it is not asked for again.

use std::fmt::Display;

use mortise_core::{JsonShape, ModelError};

/// A token costs about 300 bytes on the wire, so this is several times the longest reply.
pub(crate) const MAX_STREAM_BYTES: usize = 256 << 20;
/// About four million tokens. One event may repeat the whole reply, so it has the same limit.
pub(crate) const MAX_TEXT_BYTES: usize = 16 << 20;
/// A value of two bytes takes up to a few hundred once it is parsed.
const MAX_JSON_VALUES: usize = 500_000;

pub(crate) fn exceeded(what: impl Display) -> ModelError {
    ModelError::fatal(format!(
        "the model's reply is refused: {what}. Ask for less at once, or set the model's max_output"
    ))
}

pub(crate) fn check_bytes(what: &str, bytes: usize, limit: usize) -> Result<(), ModelError> {
    if bytes > limit {
        return Err(exceeded(format_args!("{what} is over {} MiB", limit >> 20)));
    }
    Ok(())
}

/// For JSON that is about to be parsed and held together.
pub(crate) fn check_values(texts: &[&str]) -> Result<(), ModelError> {
    let values = |text: &&str| JsonShape::of(text.as_bytes()).values;
    let is_long = texts.iter().map(|text| text.len()).sum::<usize>() > MAX_JSON_VALUES;
    if is_long && texts.iter().map(values).sum::<usize>() > MAX_JSON_VALUES {
        return Err(exceeded(format_args!("its JSON has over {MAX_JSON_VALUES} values")));
    }
    Ok(())
}
