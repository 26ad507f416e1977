//! The JSON Schema that a final answer must fit.

use std::fmt::Write;
use std::sync::Arc;

use jsonschema::Validator;
use mortise_core::{AssistantMessage, Block, check_json_width};
use serde_json::Value;

const MAX_REPORTED: usize = 8;
/// A longer value is not quoted in a fault.
const MAX_QUOTED_BYTES: usize = 200;

#[derive(Clone, Debug)]
pub struct OutputSchema {
    pub(crate) source: Value,
    validator: Arc<Validator>,
}

impl OutputSchema {
    /// # Errors
    /// Says why `source` is not a schema. A `$ref` to another document is never followed.
    pub fn new(source: Value) -> Result<Self, String> {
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

    /// Takes a valid answer out of the code fence that models like to put around it.
    pub(crate) fn unfence(&self, reply: &mut AssistantMessage) {
        let whole = reply.text();
        let fenced = whole.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
        let Some((_language, json)) = fenced.and_then(|fenced| fenced.split_once('\n')) else {
            return;
        };
        if reply.tool_calls().next().is_some() || self.check(json).is_err() {
            return;
        }
        let mut json = json.trim().to_owned();
        for block in &mut reply.content {
            if let Block::Text { text, .. } = block {
                *text = std::mem::take(&mut json);
            }
        }
    }
}
