//! Fits JSON Schemas to what each API takes. Mortise checks values against the whole schema itself.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

type Schema = Map<String, Value>;

/// Keywords whose value is a schema or a list of them.
const NESTING: &[&str] = &[
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];
/// Keywords whose value gives names to schemas.
const NAMING: &[&str] =
    &["$defs", "definitions", "dependentSchemas", "patternProperties", "properties"];

/// What both Anthropic's and OpenAI's constrained decoding understand.
const CONSTRAINABLE: &[&str] = &[
    "$defs",
    "$ref",
    "$schema",
    "additionalProperties",
    "anyOf",
    "const",
    "description",
    "enum",
    "items",
    "properties",
    "required",
    "title",
    "type",
];

/// Calls `visit` on `schema` and on every schema within it.
fn walk(schema: &mut Value, visit: &mut impl FnMut(&mut Schema)) {
    let Value::Object(schema) = schema else {
        return schema.as_array_mut().into_iter().flatten().for_each(|it| walk(it, visit));
    };
    visit(schema);
    for (keyword, value) in schema {
        match value {
            Value::Object(named) if NAMING.contains(&keyword.as_str()) => {
                named.values_mut().for_each(|it| walk(it, visit));
            }
            value if NESTING.contains(&keyword.as_str()) => walk(value, visit),
            _ => {}
        }
    }
}

fn all(schema: &Value, holds: impl Fn(&Schema) -> bool) -> bool {
    let mut has_held = schema.is_object();
    walk(&mut schema.clone(), &mut |schema| has_held &= holds(schema));
    has_held
}

fn is_of_type(schema: &Schema, name: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|it| it == name),
        kind => kind.is_some_and(|kind| kind == name),
    }
}

/// Anthropic can hold an answer to it: it has only plain keywords, and each object is closed.
pub(crate) fn is_constrainable(schema: &Value) -> bool {
    all(schema, |schema| {
        let is_closed = schema.get("additionalProperties").is_some_and(|more| *more == false);
        schema.keys().all(|keyword| CONSTRAINABLE.contains(&keyword.as_str()))
            && ["type", "$ref", "anyOf", "enum", "const"].iter().any(|&it| schema.contains_key(it))
            && (is_closed || !is_of_type(schema, "object"))
    })
}

/// OpenAI's form of a schema for the answer, which must be an object.
pub(crate) fn openai_format(schema: &Value) -> Option<Value> {
    let requires_all = |schema: &Schema| {
        let required = schema.get("required").and_then(Value::as_array);
        let mut names = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
        names.all(|(name, _)| required.is_some_and(|all| all.iter().any(|it| it == name)))
    };
    let strict = is_constrainable(schema) && all(schema, requires_all);
    (schema["type"] == "object")
        .then(|| json!({ "name": "answer", "schema": schema, "strict": strict }))
}

/// Gemini refuses an array that does not say what it holds, and ignores `const`.
pub(crate) fn for_gemini(schema: &Value) -> Value {
    let mut schema = schema.clone();
    walk(&mut schema, &mut |schema| {
        if is_of_type(schema, "array") {
            schema.entry("items").or_insert(json!({}));
        }
        if schema.get("const").is_some_and(|only| only.is_string() || only.is_number()) {
            let only = schema.shift_remove("const");
            schema.insert("enum".into(), json!([only]));
        }
    });
    schema
}

/// Anthropic and OpenAI refuse a tool whose schema starts with a choice, so that becomes prose.
pub(crate) fn for_tool(schema: &Value) -> Cow<'_, Value> {
    const CHOICES: [&str; 4] = ["allOf", "anyOf", "oneOf", "not"];
    let fields = schema.as_object().filter(|it| CHOICES.iter().any(|&key| it.contains_key(key)));
    let Some(fields) = fields else { return Cow::Borrowed(schema) };
    let (choices, mut rest): (Schema, Schema) =
        fields.clone().into_iter().partition(|(key, _)| CHOICES.contains(&key.as_str()));
    let said = schema["description"].as_str().unwrap_or_default();
    let description = format!("{said} The arguments must also fit: {}", Value::from(choices));
    rest.insert("description".into(), description.trim_start().into());
    rest.entry("properties").or_insert(json!({}));
    Cow::Owned(rest.into())
}
