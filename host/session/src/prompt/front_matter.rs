//! The YAML at the top of a skill or template.

use std::collections::HashMap;

use anyhow::{Context, Result};
use yaml_rust2::parser::{Event, Parser};

pub(super) struct Document<'a> {
    /// The top-level fields that are plain values.
    pub(super) fields: HashMap<String, String>,
    pub(super) body: &'a str,
}

pub(super) fn parse(text: &str) -> Result<Document<'_>> {
    let mut ends = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((*end - line.len()..*end, line.trim_end() == "---"))
    });
    let Some(((opening, true), Some((closing, _)))) =
        ends.next().map(|first| (first, ends.find(|&(_, is_fence)| is_fence)))
    else {
        return Ok(Document { fields: HashMap::new(), body: text.trim() });
    };
    let fields = fields(&text[opening.end..closing.start]);
    Ok(Document {
        fields: fields.context("its front matter is not YAML; quote any value that has a colon")?,
        body: text[closing.end..].trim(),
    })
}

/// Reads events, since building the document would expand aliases without bound.
fn fields(yaml: &str) -> Result<HashMap<String, String>> {
    let (mut parser, mut fields) = (Parser::new_from_str(yaml), HashMap::new());
    let (mut depth, mut key) = (0, None);
    loop {
        match parser.next_token()?.0 {
            Event::StreamEnd => return Ok(fields),
            Event::MappingStart(..) | Event::SequenceStart(..) => (depth, key) = (depth + 1, None),
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            Event::Alias(_) => key = None,
            Event::Scalar(text, ..) if depth == 1 => match key.take() {
                Some(key) => _ = fields.insert(key, text.trim().to_owned()),
                None => key = Some(text),
            },
            _ => {}
        }
    }
}
