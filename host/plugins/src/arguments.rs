//! Checks a call's arguments against the tool's schema.

use std::fmt::Write;

use jsonschema::Validator;
use serde_json::{Map, Value};

const MAX_REPORTED: usize = 8;

/// Validation runs in the host, and a few `$ref`s can stand for billions of checks.
const MAX_EXPANDED_NODES: usize = 100_000;
const MAX_EXPANDED_DEPTH: usize = 256;

pub(crate) struct Schema(Validator);

impl Schema {
    pub(crate) fn compile(schema: &Value) -> Result<Self, String> {
        let validator = jsonschema::options().should_validate_formats(true).build(schema);
        validator.map(Self).map_err(|error| format!("{error} (at {})", error.instance_path()))
    }

    /// Whether a plugin may register this.
    pub(crate) fn vet(schema: &Value) -> Result<(), String> {
        if schema["type"] != "object" {
            return Err(r#"it must have "type": "object""#.into());
        }
        Expansion { root: schema, open: Vec::new(), nodes: 0 }.visit(schema, 0)?;
        Self::compile(schema).map(drop)
    }

    /// Returns the arguments to run with, or what the model must change.
    pub(crate) fn check(
        &self,
        schema: &Value,
        arguments: Map<String, Value>,
    ) -> Result<Map<String, Value>, String> {
        let mut arguments = Value::Object(arguments);
        make_integers(&mut arguments);
        let is_valid = self.0.is_valid(&arguments) || {
            // Models write null for "leave this out".
            drop_nulls(&mut arguments, schema);
            self.0.is_valid(&arguments)
        };
        match arguments {
            Value::Object(fields) if is_valid => Ok(fields),
            _ => Err(self.explain(schema, &arguments)),
        }
    }

    fn explain(&self, schema: &Value, arguments: &Value) -> String {
        let mut text = String::new();
        for error in self.0.iter_errors(arguments).take(MAX_REPORTED) {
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

/// Only of named properties that refuse one. In a map or a list, a null is data.
fn drop_nulls(value: &mut Value, schema: &Value) {
    let takes_null = |property: &Value| match &property["type"] {
        Value::Array(types) => types.contains(&"null".into()),
        kind => kind == "null",
    };
    match value {
        Value::Object(fields) => {
            let property = |name: &str| schema["properties"].get(name);
            fields.retain(|name, value| !value.is_null() || property(name).is_none_or(takes_null));
            fields
                .iter_mut()
                .for_each(|(name, value)| drop_nulls(value, &schema["properties"][name]));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| drop_nulls(item, &schema["items"])),
        _ => {}
    }
}

/// Walks a schema as if each `$ref` were written out.
struct Expansion<'a> {
    root: &'a Value,
    /// The references being expanded. Meeting one again is recursion, which the data bounds.
    open: Vec<&'a str>,
    nodes: usize,
}

impl<'a> Expansion<'a> {
    fn visit(&mut self, node: &'a Value, depth: usize) -> Result<(), String> {
        self.nodes += 1;
        if self.nodes > MAX_EXPANDED_NODES || depth > MAX_EXPANDED_DEPTH {
            return Err("it is too large once its references are written out".into());
        }
        match node {
            Value::Array(items) => items.iter().try_for_each(|item| self.visit(item, depth + 1)),
            Value::Object(fields) => {
                fields.iter().try_for_each(|(key, value)| match (key.as_str(), value) {
                    ("$ref", Value::String(reference)) => self.follow(reference, depth),
                    ("$dynamicRef" | "$recursiveRef" | "$id", Value::String(_))
                        if depth > 0 || key != "$id" =>
                    {
                        Err(format!("{key} is not supported here; use $ref with $defs"))
                    }
                    _ => self.visit(value, depth + 1),
                })
            }
            _ => Ok(()),
        }
    }

    fn follow(&mut self, reference: &'a str, depth: usize) -> Result<(), String> {
        let pointer = reference.strip_prefix('#').filter(|pointer| !pointer.contains('%'));
        let target = pointer.and_then(|pointer| self.root.pointer(pointer));
        let target = target.ok_or_else(|| {
            format!("$ref {reference} is not a place in this schema, such as #/$defs/name")
        })?;
        if !self.open.contains(&reference) {
            self.open.push(reference);
            self.visit(target, depth + 1)?;
            self.open.pop();
        }
        Ok(())
    }
}
