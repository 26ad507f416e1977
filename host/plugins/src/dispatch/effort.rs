//! Bounds the work that a schema stands for. It is done in the host, outside any guest's limits.

use serde_json::Value;

/// A few `$ref`s can stand for billions of checks.
const MAX_EXPANDED_NODES: usize = 100_000;
const MAX_EXPANDED_DEPTH: usize = 256;

/// In nodes of a schema times values of the arguments. That many steps take about a millisecond.
const MAX_QUICK_STEPS: usize = 20_000;

/// In values visited or copied, each of which can cost a few hundred bytes.
const MAX_EXPLANATION: usize = 250_000;
const BYTES_PER_VALUE: usize = 64;

/// The regex crate's own limit.
const MAX_PATTERN_BYTES: usize = 10 << 20;
const PATTERN_BUDGET: usize = 2 << 30;

/// What a check against a schema can cost.
#[derive(Clone, Copy, Default)]
pub(crate) struct Effort {
    /// With each `$ref` written out.
    nodes: usize,
    /// It recurses, or has a keyword that can take far longer than one look at a value.
    is_open_ended: bool,
}

impl Effort {
    /// Refuses a schema that is too large.
    pub(crate) fn of(schema: &Value) -> Result<Self, String> {
        let mut expansion = Expansion { root: schema, open: Vec::new(), effort: Self::default() };
        expansion.visit(schema, 0).map(|()| expansion.effort)
    }

    pub(crate) fn is_slight(self, arguments: &Value) -> bool {
        !self.is_open_ended && self.nodes.saturating_mul(size(arguments)) <= MAX_QUICK_STEPS
    }
}

/// How large one compiled pattern may be. Any few characters, such as `(?=.{999})`, can compile
/// apart from the rest and reach it, so it shrinks as the schema's patterns grow in length.
pub(crate) fn pattern_limit(schema: &Value) -> usize {
    fn length(node: &Value) -> usize {
        let names = node["patternProperties"].as_object().into_iter().flat_map(|it| it.keys());
        let own = names.map(String::as_str).chain(node["pattern"].as_str()).map(str::len);
        own.chain(children(node).map(length)).sum()
    }
    MAX_PATTERN_BYTES.min(PATTERN_BUDGET / length(schema).max(1))
}

/// Whether listing what is wrong with `arguments` is sure to be cheap. The validator gathers every
/// error of every alternative before it gives the first, which a recursive schema makes exponential.
pub(crate) fn can_explain(schema: &Value, arguments: &Value) -> bool {
    let mut explanation = Explanation { root: schema, left: MAX_EXPLANATION };
    explanation.apply(schema, arguments, false, 0).is_some()
}

/// Walks a schema as if each `$ref` were written out.
struct Expansion<'a> {
    root: &'a Value,
    /// The references being expanded. Meeting one again is recursion, which the data bounds.
    open: Vec<&'a str>,
    effort: Effort,
}

impl<'a> Expansion<'a> {
    fn visit(&mut self, node: &'a Value, depth: usize) -> Result<(), String> {
        self.effort.nodes += 1;
        self.effort.is_open_ended |= has_slow_keyword(node);
        if self.effort.nodes > MAX_EXPANDED_NODES || depth > MAX_EXPANDED_DEPTH {
            return Err(format!(
                "it is too large once its references are written out; \
                 keep to {MAX_EXPANDED_NODES} nodes and {MAX_EXPANDED_DEPTH} levels"
            ));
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
        if self.open.contains(&reference) {
            self.effort.is_open_ended = true;
        } else {
            self.open.push(reference);
            self.visit(target, depth + 1)?;
            self.open.pop();
        }
        Ok(())
    }
}

fn has_slow_keyword(node: &Value) -> bool {
    node.as_object().into_iter().flatten().any(|(keyword, value)| match keyword.as_str() {
        "patternProperties" | "unevaluatedItems" | "unevaluatedProperties" | "multipleOf" => true,
        // Otherwise it is a parameter's name.
        "pattern" => value.is_string(),
        "format" => value.as_str().is_some_and(|it| it == "regex" || it.starts_with("idn-")),
        _ => false,
    })
}

/// Applies each part of a schema to each value that it could concern.
struct Explanation<'a> {
    root: &'a Value,
    left: usize,
}

impl Explanation<'_> {
    /// An error within an alternative holds a copy of its value.
    fn apply(&mut self, schema: &Value, value: &Value, copies: bool, depth: usize) -> Option<()> {
        self.spend(if copies { size(value) } else { 1 }).filter(|()| depth < MAX_EXPANDED_DEPTH)?;
        let depth = depth + 1;
        if let Value::Array(schemas) = schema {
            return schemas.iter().try_for_each(|one| self.apply(one, value, copies, depth));
        }
        for (keyword, inner) in schema.as_object().into_iter().flatten() {
            match keyword.as_str() {
                "$defs" | "definitions" | "description" => {}
                "$ref" => {
                    let target = self.root.pointer(inner.as_str()?.strip_prefix('#')?)?;
                    self.apply(target, value, copies, depth)?;
                }
                "allOf" | "then" | "else" => self.apply(inner, value, copies, depth)?,
                "anyOf" | "oneOf" => self.apply(inner, value, true, depth)?,
                "dependentSchemas" | "dependencies" => {
                    children(inner).try_for_each(|one| self.apply(one, value, copies, depth))?;
                }
                "properties" => {
                    for (name, one) in inner.as_object()? {
                        self.spend(1)?;
                        value
                            .get(name)
                            .map_or(Some(()), |it| self.apply(one, it, copies, depth))?;
                    }
                }
                "patternProperties" => {
                    for one in children(inner) {
                        children(value).try_for_each(|it| self.apply(one, it, copies, depth))?;
                    }
                }
                "items"
                | "prefixItems"
                | "additionalItems"
                | "additionalProperties"
                | "propertyNames"
                | "unevaluatedItems"
                | "unevaluatedProperties" => {
                    children(value).try_for_each(|it| self.apply(inner, it, copies, depth))?;
                }
                _ => self.spend(size(inner))?,
            }
        }
        Some(())
    }

    fn spend(&mut self, amount: usize) -> Option<()> {
        self.left.checked_sub(amount).map(|left| self.left = left)
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
    value.as_array().into_iter().flatten().chain(fields)
}

fn size(value: &Value) -> usize {
    let names = value.as_object().into_iter().flat_map(|fields| fields.keys());
    let bytes: usize = names.map(String::as_str).chain(value.as_str()).map(str::len).sum();
    1 + bytes / BYTES_PER_VALUE + children(value).map(size).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_small_arguments_under_a_plain_schema_are_slight() {
        let is_slight = |rule: Value, argument: Value| {
            let schema = json!({ "properties": { "pattern": rule }, "$defs": { "text": {} } });
            Effort::of(&schema).unwrap().is_slight(&json!({ "pattern": argument }))
        };
        assert!(is_slight(json!({ "$ref": "#/$defs/text", "format": "date" }), "a".into()));
        let long = "a".repeat(1 << 20);
        for argument in [json!(long), json!({ long: 0 }), json!(vec![0; 10_000])] {
            assert!(!is_slight(json!({}), argument));
        }
        for rule in [
            json!({ "$ref": "#" }),
            json!({ "items": { "pattern": "a" } }),
            json!({ "unevaluatedProperties": false }),
            json!({ "format": "regex" }),
        ] {
            assert!(!is_slight(rule, "a".into()));
        }
    }
}
