//! What a tool returns.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::bindings::tools::{self, Block, Image};

/// A result with more to it than text: images, details, or the end of the run.
#[must_use]
pub struct Output {
    output: tools::Output,
    is_error: bool,
}

impl Output {
    /// The host leaves out an image past this, and scales any other to fit the model.
    pub const MAX_IMAGE_BYTES: usize = 32 << 20;

    /// The most text that a model should have to read in one result. Say how to get the rest.
    pub const PAGE_BYTES: usize = 50 << 10;

    /// The most text that the bundled tools give another tool.
    pub const WHOLE_BYTES: usize = 32 << 20;

    /// How much text this call's reader takes: a page for a model, and far more for a
    /// [tool](crate::tools::is_nested).
    pub fn max_bytes() -> usize {
        if crate::tools::is_nested() { Self::WHOLE_BYTES } else { Self::PAGE_BYTES }
    }

    /// For a [tool](crate::tools::is_nested) to read: the data alone as text, and any remarks on it
    /// as `warnings` in the details. The shell prints those on standard error.
    pub fn data(text: impl Into<String>, warnings: &[String]) -> Self {
        let output = Self::text(text);
        match warnings {
            [] => output,
            _ => output.with_details(&json!({ "warnings": warnings })),
        }
    }

    pub fn text(text: impl Into<String>) -> Self {
        let content = vec![Block::Text(text.into())];
        Self { output: tools::Output { content, details: None, terminate: false }, is_error: false }
    }

    /// Adds a PNG, JPEG, GIF or WebP image for the model.
    pub fn with_image(mut self, media_type: &str, data: Vec<u8>) -> Self {
        self.output.content.push(Block::Image(Image { media_type: media_type.into(), data }));
        self
    }

    /// Adds data for front ends, which the model does not see.
    pub fn with_details(mut self, details: &Value) -> Self {
        self.output.details = Some(details.to_string());
        self
    }

    /// Makes this an error result. Unlike an `Err`, it keeps its details.
    pub fn failed(mut self) -> Self {
        self.is_error = true;
        self
    }

    /// Ends the run, if every result of the batch says so.
    pub fn terminating(mut self) -> Self {
        self.output.terminate = true;
        self
    }
}

impl From<Output> for Result<tools::Output, tools::Failure> {
    fn from(Output { output, is_error }: Output) -> Self {
        match (is_error, &output.content[..]) {
            (true, [Block::Text(message), ..]) => {
                Err(tools::Failure { message: message.clone(), details: output.details })
            }
            _ => Ok(output),
        }
    }
}

/// The media type of an image that models can read, judged by its first bytes.
pub fn image_type(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        // Text can start with these letters too, but does not go on in binary.
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', rest @ ..]
            if rest.iter().take(7).any(|byte| !(b'\t'..=b'~').contains(byte)) =>
        {
            Some("image/gif")
        }
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

/// A string is shown as it is, an [`Output`] as it was built, and anything else as JSON.
pub trait IntoOutput {
    fn into_output(self) -> Result<Output>;
}

impl IntoOutput for Output {
    fn into_output(self) -> Result<Output> {
        Ok(self)
    }
}

impl<T: Serialize> IntoOutput for T {
    fn into_output(self) -> Result<Output> {
        let json = serde_json::to_string(&self)?;
        Ok(Output::text(if json.starts_with('"') { serde_json::from_str(&json)? } else { json }))
    }
}
