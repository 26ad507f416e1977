//! What a JSON Schema lets a value be, as far as that decides how to read a word.
//!
//! This errs towards taking more. The host validates the arguments afterwards.

use serde_json::Value;

/// A schema that refers to itself has no end, and one that fans out can be huge.
const MAX_BRANCHES: usize = 256;

pub const KINDS: [&str; 6] = ["string", "integer", "number", "boolean", "array", "object"];

/// A schema, with those that it refers to and chooses among.
#[derive(Clone)]
pub struct Shape<'a> {
    root: &'a Value,
    branches: Vec<&'a Value>,
}

impl<'a> Shape<'a> {
    pub fn of(root: &'a Value) -> Self {
        Self::gather(root, vec![root])
    }

    fn gather(root: &'a Value, mut branches: Vec<&'a Value>) -> Self {
        let mut next = 0;
        while let Some(&schema) = branches.get(next).filter(|_| next < MAX_BRANCHES) {
            let target = schema["$ref"].as_str().and_then(|it| root.pointer(it.strip_prefix('#')?));
            let lists =
                ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|it| schema[it].as_array());
            for inner in target.into_iter().chain(lists.flatten()).take(MAX_BRANCHES) {
                if !branches.iter().any(|&known| std::ptr::eq(known, inner)) {
                    branches.push(inner);
                }
            }
            next += 1;
        }
        Self { root, branches }
    }

    fn keyword(&self, name: &'static str) -> impl Iterator<Item = &'a Value> {
        self.branches.iter().filter_map(move |schema| schema.get(name))
    }

    fn inner(&self, pick: impl Fn(&'a Value) -> Option<&'a Value>) -> Self {
        Self::gather(self.root, self.branches.iter().copied().filter_map(pick).collect())
    }

    /// The names of an object's properties, each once.
    pub fn names(&self) -> Vec<&'a str> {
        let mut names = Vec::new();
        for name in self.keyword("properties").filter_map(Value::as_object).flat_map(|it| it.keys())
        {
            if !names.contains(&name.as_str()) {
                names.push(name.as_str());
            }
        }
        names
    }

    pub fn property(&self, name: &str) -> Self {
        self.inner(|schema| schema["properties"].get(name))
    }

    /// What a property that is not named can be, if the object is meant to have such.
    pub fn other_property(&self) -> Option<Self> {
        let others = self.inner(|schema| schema.get("additionalProperties"));
        let is_meant = match others.branches[..] {
            [] => self.keyword("properties").next().is_none(),
            _ => others.branches.iter().any(|&schema| schema != false),
        };
        is_meant.then_some(others)
    }

    pub fn requires(&self, name: &str) -> bool {
        let required = self.branches.first().and_then(|schema| schema["required"].as_array());
        required.is_some_and(|names| names.iter().any(|required| required == name))
    }

    /// What an array's item at `position` can be.
    pub fn item(&self, position: usize) -> Self {
        self.inner(|schema| {
            let fixed = schema["prefixItems"].get(position).or(schema["items"].get(position));
            fixed.or(schema.get("items"))
        })
    }

    /// The values that are listed by `enum` or `const`.
    pub fn choices(&self) -> impl Iterator<Item = &'a Value> {
        self.keyword("enum").filter_map(Value::as_array).flatten().chain(self.keyword("const"))
    }

    fn declared_kinds(&self) -> impl Iterator<Item = &'a str> {
        let types = self.keyword("type").flat_map(|kind| match kind {
            Value::Array(kinds) => &kinds[..],
            kind => std::slice::from_ref(kind),
        });
        types.filter_map(Value::as_str).chain(self.choices().map(kind_of))
    }

    /// `kind` is a value of the keyword `type`. A schema that names none takes all.
    pub fn takes(&self, kind: &str) -> bool {
        let covers = |declared| declared == kind || (declared, kind) == ("number", "integer");
        self.is_untyped()
            || self.declared_kinds().any(covers)
            || (kind == "null" && self.keyword("nullable").any(|nullable| nullable == true))
    }

    pub fn is_untyped(&self) -> bool {
        self.declared_kinds().all(|kind| kind == "null")
    }

    /// Whether `kind` is all that it takes, null aside.
    pub fn is_only(&self, kind: &str) -> bool {
        KINDS.iter().all(|&other| self.takes(other) == (other == kind))
    }

    pub fn description(&self) -> Option<&'a str> {
        self.keyword("description").find_map(Value::as_str)
    }

    pub fn default(&self) -> Option<&'a Value> {
        self.keyword("default").find(|value| !value.is_null())
    }
}

pub fn kind_of(value: &Value) -> &str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
