//! Mends arguments that have the wrong type for their schema, where they can mean only one thing.
//! A value of a type that its place takes is never changed.

use mortise_core::{JsonShape, MAX_JSON_DEPTH, MAX_JSON_VALUES};
use serde_json::{Map, Value};

/// In parts of the schema looked at. Past it, the rest of the arguments stay as they came.
const MAX_STEPS: usize = 5_000_000;

/// A double holds this many decimal digits exactly.
const EXACT_DIGITS: usize = 15;

/// The schema of a place that has none.
static ANYTHING: Value = Value::Bool(true);

pub(super) fn repair(arguments: &mut Value, schema: &Value) {
    let mut repair = Repair { root: schema, steps: MAX_STEPS, values: MAX_JSON_VALUES };
    let shapes = repair.shapes(schema);
    repair.descend(arguments, &shapes, 0);
}

struct Repair<'a> {
    root: &'a Value,
    steps: usize,
    /// How many more may be parsed out of strings.
    values: usize,
}

impl<'a> Repair<'a> {
    /// The alternatives that `schema` stands for, with its references followed.
    fn shapes(&mut self, schema: &'a Value) -> Vec<&'a Value> {
        let mut shapes = Vec::new();
        let mut pending = vec![(schema, 0)];
        while let Some((schema, depth)) = pending.pop() {
            if self.steps == 0 || depth > MAX_JSON_DEPTH {
                return vec![&ANYTHING];
            }
            self.steps -= 1;
            let target = schema["$ref"].as_str().and_then(|it| self.root.pointer(it.get(1..)?));
            let only = schema["allOf"].as_array().filter(|all| all.len() == 1);
            let choices = schema["anyOf"].as_array().or(schema["oneOf"].as_array()).or(only);
            match (target, choices) {
                _ if schema.get("type").is_some() => shapes.push(schema),
                (Some(target), _) => pending.push((target, depth + 1)),
                (_, Some(choices)) => pending.extend(choices.iter().map(|it| (it, depth + 1))),
                _ => shapes.push(schema),
            }
        }
        shapes
    }

    /// Goes into a list or an object, if only one of `shapes` can be meant.
    fn descend(&mut self, value: &mut Value, shapes: &[&'a Value], depth: usize) {
        let Some(shape) = only_one(shapes, value).filter(|_| depth < MAX_JSON_DEPTH) else {
            return;
        };
        match value {
            Value::Object(fields) => self.fields(fields, shape, depth + 1),
            Value::Array(items) => {
                for (at, item) in items.iter_mut().enumerate() {
                    let shapes = self.shapes(item_schema(shape, at));
                    // `[1, 2]` for a list of lists could be one list or two, so no item is wrapped.
                    self.unquote(item, &shapes);
                    self.descend(item, &shapes, depth + 1);
                }
            }
            _ => {}
        }
    }

    fn fields(&mut self, fields: &mut Map<String, Value>, shape: &'a Value, depth: usize) {
        let others = shape.get("additionalProperties");
        let others = others.filter(|_| shape.get("patternProperties").is_none());
        fields.retain(|name, value| {
            let named = shape["properties"].get(name);
            let shapes = self.shapes(named.or(others).unwrap_or(&ANYTHING));
            // Models write these for "leave this out". In a map or a list, they are data.
            if (value.is_null() || *value == "") && !fits(&shapes, value) {
                return named.is_none();
            }
            self.unquote(value, &shapes);
            self.wrap(value, &shapes);
            self.descend(value, &shapes, depth);
            true
        });
    }

    /// Where no string is taken, one that holds the JSON of what is taken stands for that.
    fn unquote(&mut self, value: &mut Value, shapes: &[&Value]) {
        let Some(text) = value.as_str().filter(|_| !fits(shapes, value)) else { return };
        let text = text.trim();
        let Some(left) = self.values.checked_sub(JsonShape::of(text.as_bytes()).values) else {
            return;
        };
        self.values = left;
        let meant = match text {
            "True" => Some(true.into()),
            "False" => Some(false.into()),
            _ => serde_json::from_str(text).ok(),
        };
        let is_rounded = |meant: &Value| {
            meant.is_f64() && text.bytes().filter(u8::is_ascii_digit).count() > EXACT_DIGITS
        };
        if let Some(meant) = meant.filter(|it| fits(shapes, it) && !is_rounded(it)) {
            *value = meant;
        }
    }

    /// Where a list is wanted, what can be its item stands for a list of one.
    fn wrap(&mut self, value: &mut Value, shapes: &[&'a Value]) {
        let list = only_one(shapes, &Value::Array(Vec::new()));
        let Some(list) = list.filter(|_| !fits(shapes, value)) else { return };
        let items = self.shapes(item_schema(list, 0));
        // It may be a list that is badly written, or an object as well as text.
        let is_doubtful = value.as_str().map(str::trim).is_some_and(|text| {
            let is_object = text.starts_with('{') && fits(&items, &Value::Object(Map::new()));
            text.starts_with('[') || text == "null" || (is_object && fits(&items, value))
        });
        if is_doubtful {
            return;
        }
        self.unquote(value, &items);
        if fits(&items, value) {
            *value = Value::Array(vec![value.take()]);
        }
    }
}

fn item_schema(list: &Value, at: usize) -> &Value {
    let by_place = list["prefixItems"].get(at).or(list["items"].get(at));
    by_place.or(list.get("items")).unwrap_or(&ANYTHING)
}

fn only_one<'a>(shapes: &[&'a Value], value: &Value) -> Option<&'a Value> {
    let mut fitting = shapes.iter().filter(|shape| takes(shape, value));
    fitting.next().filter(|_| fitting.next().is_none()).copied()
}

fn fits(shapes: &[&Value], value: &Value) -> bool {
    shapes.iter().any(|shape| takes(shape, value))
}

/// Whether `shape` takes some values of the type that `value` has.
fn takes(shape: &Value, value: &Value) -> bool {
    let is_named = |name: &Value| match value {
        Value::Null => name == "null",
        Value::Bool(_) => name == "boolean",
        Value::Number(_) => name == "number" || name == "integer",
        Value::String(_) => name == "string",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
    };
    let is_alike = |other: &Value| std::mem::discriminant(other) == std::mem::discriminant(value);
    match (&shape["type"], shape["enum"].as_array(), shape.get("const")) {
        (Value::Array(names), ..) => names.iter().any(is_named),
        (name @ Value::String(_), ..) => is_named(name),
        (_, Some(choices), _) => choices.iter().any(is_alike),
        (_, _, Some(only)) => is_alike(only),
        _ => true,
    }
}
