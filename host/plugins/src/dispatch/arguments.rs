//! Checks a call's arguments against the tool's schema.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Duration;

use jsonschema::{PatternOptions, Validator};
use mortise_core::{MAX_JSON_DEPTH, json_depth};
use serde_json::{Map, Value};
use tokio::sync::Semaphore;

use super::effort::{self, Effort};
use super::repair::repair;
use crate::Tool;

const MAX_REPORTED: usize = 8;

/// A pattern that looks ahead, or nested `unevaluatedProperties`, can take for ever.
const CHECK_TIME: Duration = Duration::from_secs(5);
/// For one tool. A check cannot be stopped, so one that overruns keeps its thread.
const CHECKS_AT_ONCE: usize = 4;

pub(crate) type Arguments = Map<String, Value>;

/// Returns the arguments to run `tool` with, or lines that say what the model must change.
pub(crate) async fn validate(tool: &Tool, arguments: Arguments) -> Result<Arguments, String> {
    let schema = tool.schema.get_or_init(|| Schema::compile(&tool.spec.parameters)).clone()?;
    let arguments = Value::Object(arguments);
    // Handing a check to another thread takes longer than an ordinary one does.
    if tool.backend().source().is_bundled() || schema.effort.is_slight(&arguments) {
        return schema.check(arguments);
    }
    let check = async {
        let place = Arc::clone(&schema.checks).acquire_owned().await.ok()?;
        tokio::task::spawn_blocking(move || (schema.check(arguments), place).0).await.ok()
    };
    tokio::time::timeout(CHECK_TIME, check).await.ok().flatten().unwrap_or_else(|| {
        Err(format!(
            "\n- They could not be checked in {} s. Send less, or the plugin needs a simpler schema.",
            CHECK_TIME.as_secs()
        ))
    })
}

#[derive(Clone)]
pub(crate) struct Schema {
    source: Arc<Value>,
    validator: Arc<Validator>,
    effort: Effort,
    checks: Arc<Semaphore>,
}

impl Schema {
    /// Whether a plugin may register this.
    pub(crate) fn vet(schema: &Value) -> Result<(), String> {
        if schema["type"] != "object" {
            return Err(r#"it must have "type": "object""#.into());
        }
        Self::compile(schema).map(drop)
    }

    fn compile(schema: &Value) -> Result<Self, String> {
        let (effort, limit) = (Effort::of(schema)?, effort::pattern_limit(schema));
        let patterns = PatternOptions::fancy_regex().size_limit(limit);
        let options = jsonschema::options().should_validate_formats(true);
        let validator = options.with_pattern_options(patterns).build(schema).map_err(|error| {
            let (said, place) = (error.to_string(), error.instance_path());
            let excess = format!(", or compiles to over {} KiB", limit >> 10);
            format!(
                "{said}{} (at {place})",
                if said.ends_with(r#""regex""#) { &excess } else { "" }
            )
        })?;
        let checks = Semaphore::new(CHECKS_AT_ONCE).into();
        Ok(Self { source: schema.clone().into(), validator: validator.into(), effort, checks })
    }

    fn check(&self, mut arguments: Value) -> Result<Arguments, String> {
        let is_valid = self.accepts(&mut arguments)? || {
            repair(&mut arguments, &self.source);
            self.accepts(&mut arguments)?
        };
        match arguments {
            Value::Object(fields) if is_valid => Ok(fields),
            _ => Err(self.explain(&arguments)),
        }
    }

    fn accepts(&self, arguments: &mut Value) -> Result<bool, String> {
        if json_depth(arguments) > MAX_JSON_DEPTH {
            return Err(format!("\n- They are over {MAX_JSON_DEPTH} levels deep."));
        }
        make_integers(arguments);
        Ok(self.validator.is_valid(arguments))
    }

    fn explain(&self, arguments: &Value) -> String {
        let (schema, mut text) = (&*self.source, String::new());
        if !effort::can_explain(schema, arguments) {
            return "\n- They do not fit the schema, and are too large to say where. Send less."
                .into();
        }
        for error in self.validator.iter_errors(arguments).take(MAX_REPORTED) {
            let place = error.instance_path().as_str().trim_start_matches('/');
            let is_long = error.instance().to_string().len() > 200;
            let said = if is_long { error.masked().to_string() } else { error.to_string() };
            _ = match (place, schema["properties"][place]["description"].as_str()) {
                ("", _) => write!(text, "\n- {said:.500}"),
                (_, None) => write!(text, "\n- {place:.200}: {said:.500}"),
                (_, Some(meaning)) => write!(text, "\n- {place}: {said:.500} ({meaning:.200})"),
            };
        }
        if let Some(parameters) = schema["properties"].as_object().filter(|all| !all.is_empty()) {
            let names: Vec<_> = parameters.keys().map(String::as_str).collect();
            _ = write!(text, "\nIts parameters are: {}.", names.join(", "));
        }
        text
    }
}

/// To a schema 2.0 is an integer, and to most languages' parsers it is not.
fn make_integers(value: &mut Value) {
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Object(fields) => fields.values_mut().for_each(make_integers),
        Value::Array(items) => items.iter_mut().for_each(make_integers),
        _ => {
            if let Some(whole) =
                value.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < EXACT)
            {
                *value = (whole as i64).into();
            }
        }
    }
}
