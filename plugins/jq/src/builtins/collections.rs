//! Builtins on arrays and objects.

use std::rc::Rc;

use super::Builtin;
use crate::value::{Outcome, Value, fail};

pub fn builtins() -> Vec<Builtin> {
    vec![
        native!("null", |_, []| Ok(Value::Null)),
        native!("type", |value, []| Ok(value.kind().into())),
        native!("length", |value, []| length(&value)),
        native!("keys_unsorted", |value, []| keys(&value).map(Value::from)),
        native!("keys", |value, []| {
            let mut keys = keys(&value)?;
            keys.sort_by(Value::order);
            Ok(keys.into())
        }),
        native!("has", |value, [key]| has(&value, &key).map(Value::from)),
        native!("contains", |whole, [part]| match (&whole, &part) {
            (Value::Bool(one), Value::Bool(other)) if one != other => uncheckable(&whole, &part),
            _ if whole.kind() != part.kind() => uncheckable(&whole, &part),
            _ => Ok(contains(&whole, &part).into()),
        }),
        native!("add", |value, []| add(value.into_items()?)),
        native!("_sort", |items, [keys]| {
            Ok(sorted(&items, &keys)?.into_iter().map(|(item, _)| item.clone()).collect())
        }),
        native!("_group", |items, [keys]| {
            let sorted = sorted(&items, &keys)?;
            let groups = sorted.chunk_by(|one, other| one.1 == other.1);
            Ok(groups.map(|group| group.iter().map(|&(item, _)| item.clone()).collect()).collect())
        }),
        native!("_min", |items, [keys]| {
            let least = keyed(&items, &keys)?.min_by(|one, other| one.1.order(other.1));
            Ok(least.map_or(Value::Null, |(item, _)| item.clone()))
        }),
        native!("_max", |items, [keys]| {
            let most = keyed(&items, &keys)?.max_by(|one, other| one.1.order(other.1));
            Ok(most.map_or(Value::Null, |(item, _)| item.clone()))
        }),
    ]
}

fn length(value: &Value) -> Outcome {
    Ok(match value {
        Value::Null => 0.0.into(),
        Value::Bool(_) => return value.refuse("has no length"),
        Value::Number(double) => double.abs().into(),
        Value::Literal(literal) => literal.double.abs().into(),
        Value::String(text) => text.chars().count().into(),
        Value::Array(items) => items.len().into(),
        Value::Object(map) => map.len().into(),
    })
}

fn keys(value: &Value) -> Outcome<Vec<Value>> {
    match value {
        Value::Array(items) => Ok((0..items.len()).map(Value::from).collect()),
        Value::Object(map) => Ok(map.keys().map(|key| Value::String(Rc::clone(key))).collect()),
        _ => value.refuse("has no keys"),
    }
}

fn has(value: &Value, key: &Value) -> Outcome<bool> {
    match (value, key, key.as_number()) {
        (Value::Null, ..) => Ok(false),
        (Value::Object(map), Value::String(key), _) => Ok(map.contains_key(key)),
        (Value::Array(items), _, Some(at)) => Ok((0.0..items.len() as f64).contains(&at.trunc())),
        _ => fail(format!("Cannot check whether {} has a {} key", value.kind(), key.kind())),
    }
}

fn uncheckable(whole: &Value, part: &Value) -> Outcome {
    whole.refuse_with(part, "cannot have their containment checked")
}

fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::String(whole), Value::String(part)) => whole.contains(&**part),
        (Value::Array(whole), Value::Array(parts)) => {
            parts.iter().all(|part| whole.iter().any(|item| contains(item, part)))
        }
        (Value::Object(whole), Value::Object(parts)) => {
            parts.iter().all(|(key, part)| whole.get(key).is_some_and(|item| contains(item, part)))
        }
        _ => whole == part,
    }
}

fn add(items: Vec<Value>) -> Outcome {
    let texts = items.iter().filter(|item| !matches!(item, Value::Null)).map(Value::as_text);
    // Each `+` would copy the whole string so far.
    match texts.collect::<Option<Vec<_>>>() {
        Some(texts) if !texts.is_empty() => Ok(texts.concat().into()),
        _ => items.into_iter().try_fold(Value::Null, |sum, item| sum + item),
    }
}

type Keyed<'a> = (&'a Value, &'a Value);

fn keyed<'a>(items: &'a Value, keys: &'a Value) -> Outcome<impl Iterator<Item = Keyed<'a>>> {
    match (items, keys) {
        (Value::Array(items), Value::Array(keys)) => Ok(items.iter().zip(keys.iter())),
        _ => items.refuse_with(keys, "cannot be iterated over"),
    }
}

fn sorted<'a>(items: &'a Value, keys: &'a Value) -> Outcome<Vec<Keyed<'a>>> {
    let keyed =
        keyed(items, keys).or_else(|_| items.refuse("cannot be sorted, as it is not an array"));
    let mut pairs: Vec<_> = keyed?.collect();
    pairs.sort_by(|one, other| one.1.order(other.1));
    Ok(pairs)
}
