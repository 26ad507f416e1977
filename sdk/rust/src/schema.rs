//! JSON Schemas in the plain form that every model API accepts.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

pub fn schema<T: JsonSchema>() -> String {
    let mut settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(simplify));
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.remove("description");
    // A misspelt argument must be an error, or it would be ignored.
    if !["oneOf", "anyOf", "allOf"].iter().any(|key| schema.get(*key).is_some()) {
        let schema = schema.ensure_object();
        schema.entry("properties").or_insert(json!({}));
        schema.entry("additionalProperties").or_insert(json!(false));
    }
    schema.to_value().to_string()
}

fn simplify(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    // Formats such as `uint32` are Rust's, and say nothing that `minimum` does not.
    let is_rust_format = |format: &str| {
        ["int", "uint", "float", "double"].iter().any(|kind| format.starts_with(kind))
    };
    if schema.get("format").and_then(Value::as_str).is_some_and(is_rust_format) {
        schema.shift_remove("format");
    }
    // An optional argument is left out rather than null. The host drops a null that a model sends.
    let is_optional = |name: &String, required: &Value| {
        !required.as_array().is_some_and(|names| names.contains(&json!(name)))
    };
    let required = schema.get("required").cloned().unwrap_or_default();
    let properties =
        schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    for (_, property) in properties.filter(|(name, _)| is_optional(name, &required)) {
        if let Some(types) = property.get_mut("type")
            && let Some([only, null]) = types.as_array().map(Vec::as_slice)
            && null == "null"
        {
            *types = only.clone();
        }
        if let Some(values) = property.get_mut("enum").and_then(Value::as_array_mut) {
            values.retain(|value| !value.is_null());
        }
    }
}
