//! The YAML at the top of a skill or template. Much that is published is not quite YAML.

use std::collections::HashMap;

use anyhow::Result;
use yaml_rust2::parser::{Event, Parser};

pub struct Document<'a> {
    /// The top-level fields, as text.
    pub fields: HashMap<String, String>,
    pub body: &'a str,
}

pub fn parse(text: &str) -> Document<'_> {
    let text = text.trim_start();
    let mut ends = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((*end - line.len()..*end, line.trim_end() == "---"))
    });
    let Some(((opening, true), Some((closing, _)))) =
        ends.next().map(|first| (first, ends.find(|&(_, is_fence)| is_fence)))
    else {
        return Document { fields: HashMap::new(), body: text.trim() };
    };
    let yaml = &text[opening.end..closing.start];
    let mut fields = loose_fields(yaml);
    fields.extend(strict_fields(yaml).unwrap_or_default());
    Document { fields, body: text[closing.end..].trim() }
}

/// Takes each field by itself: as YAML where that makes it a plain value, and else as it is written.
fn loose_fields(mut yaml: &str) -> HashMap<String, String> {
    let starts_field = |text: &str| text.starts_with(|c: char| c.is_ascii_alphabetic());
    let mut fields = HashMap::new();
    while !yaml.is_empty() {
        let mut ends = yaml.match_indices('\n').map(|(at, _)| at + 1);
        let field;
        (field, yaml) =
            yaml.split_at(ends.find(|&at| starts_field(&yaml[at..])).unwrap_or(yaml.len()));
        let Some((name, written)) = field.split_once(':').filter(|_| starts_field(field)) else {
            continue;
        };
        let name = name.trim_end();
        let strict = strict_fields(field).ok().and_then(|mut fields| fields.remove(name));
        let words = || written.split_whitespace().collect::<Vec<_>>().join(" ");
        fields.insert(name.to_owned(), strict.unwrap_or_else(words));
    }
    fields
}

/// Reads events, since building the document would expand aliases without bound.
fn strict_fields(yaml: &str) -> Result<HashMap<String, String>> {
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
