//! The JSON Schema that a final answer must fit.

use std::fmt::Write;
use std::sync::Arc;

use jsonschema::Validator;
use mortise_core::{AssistantMessage, Block, check_json_width};
use serde_json::Value;

const MAX_REPORTED: usize = 8;
/// A longer value is not quoted in a fault.
const MAX_QUOTED_BYTES: usize = 200;

/// Validators ignore keys that they do not know, so a document with none of these takes anything.
const SHAPING: &[&str] = &[
    "$dynamicRef",
    "$ref",
    "additionalProperties",
    "allOf",
    "anyOf",
    "const",
    "enum",
    "if",
    "items",
    "not",
    "oneOf",
    "patternProperties",
    "prefixItems",
    "properties",
    "required",
    "type",
];
/// The keys under which the providers' requests hold a schema.
const WRAPPING: [&str; 4] = ["response_format", "format", "json_schema", "schema"];

#[derive(Clone, Debug)]
pub struct OutputSchema {
    pub(crate) source: Value,
    validator: Arc<Validator>,
}

impl OutputSchema {
    /// `source` may be in a provider's wrapper, such as OpenAI's `{name, strict, schema}`.
    ///
    /// # Errors
    /// Says why `source` is not a schema. A `$ref` to another document is never followed.
    pub fn new(source: Value) -> Result<Self, String> {
        let source = unwrapped(source);
        if source.as_object().is_some_and(|fields| !fields.is_empty()) && !has_shape(&source) {
            return Err(
                "it has no keyword such as `type` or `properties`, so any answer would fit. \
                        Describe the answer in place of an example, or write {} for any JSON"
                    .into(),
            );
        }
        let options = jsonschema::options().should_validate_formats(true);
        let validator =
            options.build(&source).map_err(|error| match error.instance_path().as_str() {
                "" => error.to_string(),
                place => format!("{error} (at {place})"),
            })?;
        Ok(Self { source, validator: validator.into() })
    }

    /// For the system prompt.
    pub fn instruction(&self) -> String {
        format!(
            "A program reads your final answer. Use tools as you need, and then answer with one JSON \
             value and nothing else, valid under this JSON Schema:\n{}",
            self.source
        )
    }

    /// The error has a line for each fault.
    pub(crate) fn check(&self, answer: &str) -> Result<(), String> {
        check_json_width(answer.as_bytes()).map_err(|error| format!("\n- {error}"))?;
        let answer: Value =
            serde_json::from_str(answer).map_err(|error| format!("\n- it is not JSON: {error}"))?;
        if self.validator.is_valid(&answer) {
            return Ok(());
        }
        let mut faults = String::new();
        for error in self.validator.iter_errors(&answer).take(MAX_REPORTED) {
            let is_long = error.instance().to_string().len() > MAX_QUOTED_BYTES;
            let fault = if is_long { error.masked().to_string() } else { error.to_string() };
            _ = match error.instance_path().as_str() {
                "" => write!(faults, "\n- {fault:.500}"),
                place => write!(faults, "\n- {place:.200}: {fault:.500}"),
            };
        }
        Err(faults)
    }

    /// Takes an answer's JSON out of what models like to put around it: thinking, prose and a fence.
    pub(crate) fn extract(reply: &mut AssistantMessage) {
        let whole = reply.text();
        if reply.tool_calls().next().is_some() || is_json(&whole) {
            return;
        }
        // Some chat templates open the tag themselves.
        let said = whole.split_once("</think>").map(|(_, said)| said);
        let Some(json) = said.and_then(only_json).or_else(|| only_json(&whole)) else { return };
        let mut json = json.trim().to_owned();
        for block in &mut reply.content {
            if let Block::Text { text, .. } = block {
                *text = std::mem::take(&mut json);
            }
        }
    }
}

fn has_shape(schema: &Value) -> bool {
    SHAPING.iter().any(|&keyword| schema.get(keyword).is_some_and(|value| value != "json_schema"))
}

fn unwrapped(mut source: Value) -> Value {
    while !has_shape(&source)
        && let Some(key) = WRAPPING.into_iter().find(|&key| source[key].is_object())
    {
        source = source[key].take();
    }
    source
}

fn is_json(text: &str) -> bool {
    check_json_width(text.as_bytes()).is_ok() && serde_json::from_str::<Value>(text).is_ok()
}

/// `text` if it is JSON, or else the one fence in it that is.
fn only_json(text: &str) -> Option<&str> {
    let mut found = fenced(text).chain([text]).filter(|text| is_json(text));
    found.next().filter(|_| found.next().is_none())
}

/// What is in each code fence of `text`. No line of JSON ends as a fence does, whatever it quotes.
fn fenced(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (_language, rest) = text.split_once("```")?.1.split_once('\n')?;
        let mut length = 0;
        let last = rest.split_inclusive('\n').find(|line| {
            length += line.len();
            line.trim_end().ends_with("```")
        });
        text = &rest[length..];
        last.map(|_| rest[..length].trim_end().trim_end_matches('`'))
    })
}
