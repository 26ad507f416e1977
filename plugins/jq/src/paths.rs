//! Getting, setting and deleting by key, index, slice and path.

use std::ops::Range;
use std::rc::Rc;

use jaq_core::val::Range as Bounds;

use crate::value::{Map, Outcome, Value, fail};

const MAX_INDEX: usize = 536_870_911;

pub fn index(value: &Value, key: &Value) -> Outcome {
    match (value, key) {
        (Value::Object(map), Value::String(key)) => Ok(map.get(key).cloned().unwrap_or_default()),
        (Value::Array(items), _) if let Some(at) = key.as_number() => {
            let item = position(items, at).and_then(|at| items.get(at));
            Ok(item.cloned().unwrap_or_default())
        }
        (Value::Array(_) | Value::String(_), Value::Object(map)) => slice(value, bounds(map)?),
        (Value::Array(items), Value::Array(run)) => {
            let starts =
                (0..items.len()).filter(|&at| !run.is_empty() && items[at..].starts_with(run));
            Ok(starts.map(Value::from).collect())
        }
        (
            Value::Null,
            Value::String(_) | Value::Number(_) | Value::Literal(_) | Value::Object(_),
        ) => Ok(Value::Null),
        (_, Value::String(key)) => {
            fail(format!("Cannot index {} with string \"{key}\"", value.kind()))
        }
        _ => fail(format!("Cannot index {} with {}", value.kind(), key.kind())),
    }
}

/// A negative index counts from the end.
fn position(items: &[Value], at: f64) -> Option<usize> {
    let at = at.trunc();
    let at = if at < 0.0 { at + items.len() as f64 } else { at };
    (at >= 0.0).then_some(at as usize)
}

pub fn slice(value: &Value, bounds: Bounds<&Value>) -> Outcome {
    match value {
        Value::Null => Ok(Value::Null),
        Value::Array(items) => Ok(items[span(items.len(), bounds)?].to_vec().into()),
        Value::String(text) => {
            let span = span(text.chars().count(), bounds)?;
            Ok(text.chars().skip(span.start).take(span.len()).collect::<String>().into())
        }
        _ => fail(format!("Cannot index {} with object", value.kind())),
    }
}

const BAD_BOUNDS: &str = "Array/string slice indices must be integers";

/// In a path, a slice is an object.
fn bounds(map: &Map) -> Outcome<Bounds<&Value>> {
    match (map.get("start"), map.get("end")) {
        (Some(start), Some(end)) => Ok(Some(start)..Some(end)),
        _ => fail(BAD_BOUNDS),
    }
}

fn span(length: usize, bounds: Bounds<&Value>) -> Outcome<Range<usize>> {
    let length = length as f64;
    let bound = |given: Option<&Value>, default: f64| match given {
        None | Some(Value::Null) => Ok(default),
        Some(given) => match given.as_number() {
            Some(at) if at.is_nan() => Ok(default),
            Some(at) => Ok(if at < 0.0 { at + length } else { at }.clamp(0.0, length)),
            None => fail(BAD_BOUNDS),
        },
    };
    let start = bound(bounds.start, 0.0)?.floor();
    let end = bound(bounds.end, length)?.ceil().max(start);
    Ok(start as usize..end as usize)
}

pub fn keys_of(path: &Value) -> Outcome<&[Value]> {
    if let Value::Array(keys) = path {
        Ok(keys)
    } else {
        fail("Path must be specified as an array")
    }
}

pub fn get(root: &Value, path: &[Value]) -> Outcome {
    path.iter().try_fold(root.clone(), |value, key| index(&value, key))
}

/// Changes in place what nothing else holds, and makes what is missing on the way.
pub fn set(root: &mut Value, path: &[Value], new: Value) -> Outcome<()> {
    let Some((key, rest)) = path.split_first() else {
        *root = new;
        return Ok(());
    };
    if let Value::Null = root {
        index(root, key)?;
        *root = if let Value::String(_) = key { Map::default().into() } else { Vec::new().into() };
    }
    match (&mut *root, key) {
        (Value::Object(map), Value::String(key)) => {
            set(Rc::make_mut(map).entry(Rc::clone(key)).or_default(), rest, new)
        }
        (Value::Array(items), Value::Object(map)) => {
            let span = span(items.len(), bounds(map)?)?;
            let mut part = items[span.clone()].to_vec().into();
            set(&mut part, rest, new)?;
            let Value::Array(part) = part else {
                return fail("A slice of an array can only be assigned another array");
            };
            Rc::make_mut(items).splice(span, Rc::unwrap_or_clone(part));
            Ok(())
        }
        (Value::Array(items), Value::Number(_) | Value::Literal(_)) => {
            let at = match key.as_number().and_then(|at| position(items, at)) {
                Some(at @ ..=MAX_INDEX) => at,
                Some(_) => return fail("Array index too large"),
                None => return fail("Out of bounds negative array index"),
            };
            let items = Rc::make_mut(items);
            items.resize(items.len().max(at + 1), Value::Null);
            set(&mut items[at], rest, new)
        }
        _ => {
            index(root, key)?;
            fail(format!("Cannot update field at {} index of {}", key.kind(), root.kind()))
        }
    }
}

/// Every path is taken to mean a place in `root` as it is now.
pub fn delete(root: &mut Value, paths: &[Value]) -> Outcome<()> {
    let mut paths: Vec<_> = paths.iter().collect();
    paths.sort_by(|one, other| one.order(other));
    let paths = paths.into_iter().map(keys_of).collect::<Outcome<Vec<_>>>()?;
    if paths.first().is_some_and(|path| path.is_empty()) {
        *root = Value::Null;
        return Ok(());
    }
    delete_sorted(root, &paths)
}

fn delete_sorted(root: &mut Value, paths: &[&[Value]]) -> Outcome<()> {
    let mut keys = Vec::new();
    for group in paths.chunk_by(|one, other| one[0] == other[0]) {
        let key = &group[0][..1];
        if group[0].len() == 1 {
            keys.push(&key[0]);
            continue;
        }
        let mut inner = get(root, key)?;
        if !matches!(inner, Value::Null) {
            delete_sorted(&mut inner, &group.iter().map(|path| &path[1..]).collect::<Vec<_>>())?;
            set(root, key, inner)?;
        }
    }
    remove(root, &keys)
}

/// `keys` are in order.
fn remove(root: &mut Value, keys: &[&Value]) -> Outcome<()> {
    match root {
        _ if keys.is_empty() => {}
        Value::Null => {}
        Value::Object(map) => {
            if let Some(key) = keys.iter().find(|key| key.as_text().is_none()) {
                return fail(format!("Cannot delete {} field of object", key.kind()));
            }
            Rc::make_mut(map).retain(|name, _| {
                keys.binary_search_by_key(&Some(&**name), |key| key.as_text()).is_err()
            });
        }
        Value::Array(items) => {
            let mut is_kept = vec![true; items.len()];
            for key in keys {
                let span = match (key, key.as_number()) {
                    (Value::Object(map), _) => span(items.len(), bounds(map)?)?,
                    (_, Some(at)) => position(items, at)
                        .filter(|&at| at < items.len())
                        .map_or(0..0, |at| at..at + 1),
                    _ => return fail(format!("Cannot delete {} element of array", key.kind())),
                };
                is_kept[span].fill(false);
            }
            let mut is_kept = is_kept.into_iter();
            Rc::make_mut(items).retain(|_| is_kept.next() == Some(true));
        }
        _ => return fail(format!("Cannot delete fields from {}", root.kind())),
    }
    Ok(())
}
