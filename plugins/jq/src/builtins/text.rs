//! Builtins on strings.

use super::Builtin;
use crate::parse;
use crate::value::{Error, Outcome, Value, fail};

const NO_STRING_TO_EXPLODE: &str = "explode input must be a string";

pub fn builtins() -> Vec<Builtin> {
    vec![
        native!("tojson", |value, []| Ok(value.to_string().into())),
        native!("fromjson", |value, []| match value.as_text() {
            Some(text) => from_json(text),
            None => value.refuse("only strings can be parsed"),
        }),
        native!("tonumber", |value, []| {
            let parsed = value.as_text().map_or_else(|| Ok(value.clone()), from_json)?;
            match parsed.as_number() {
                Some(_) => Ok(parsed),
                None => value.refuse("cannot be parsed as a number"),
            }
        }),
        native!("utf8bytelength", |value, []| match value.as_text() {
            Some(text) => Ok(text.len().into()),
            None => value.refuse("only strings have UTF-8 byte length"),
        }),
        native!("ascii_downcase", |value, []| {
            Ok(text(&value, NO_STRING_TO_EXPLODE)?.to_ascii_lowercase().into())
        }),
        native!("ascii_upcase", |value, []| {
            Ok(text(&value, NO_STRING_TO_EXPLODE)?.to_ascii_uppercase().into())
        }),
        native!("explode", |value, []| {
            Ok(text(&value, NO_STRING_TO_EXPLODE)?.chars().map(|c| (c as usize).into()).collect())
        }),
        native!("implode", |value, []| implode(&value)),
        native!("startswith", |value, [start]| {
            let why = "startswith() requires string inputs";
            Ok(text(&value, why)?.starts_with(text(&start, why)?).into())
        }),
        native!("endswith", |value, [end]| {
            let why = "endswith() requires string inputs";
            Ok(text(&value, why)?.ends_with(text(&end, why)?).into())
        }),
        native!("ltrimstr", |value, [start]| {
            let rest = value.as_text().and_then(|text| text.strip_prefix(start.as_text()?));
            Ok(rest.map(Value::from).unwrap_or(value))
        }),
        native!("rtrimstr", |value, [end]| {
            let rest = value.as_text().and_then(|text| text.strip_suffix(end.as_text()?));
            Ok(rest.map(Value::from).unwrap_or(value))
        }),
        native!("split", |value, [separator]| match value.as_text().and(separator.as_text()) {
            Some(_) => value / separator,
            None => fail("split input and separator must be strings"),
        }),
        native!("join", |value, [separator]| join(value.into_items()?, &separator)),
        // jq 1.7 counts these in bytes.
        native!("_offsets", |value, [part]| {
            let [whole, part] =
                [&value, &part].map(|it| it.as_text().unwrap_or_default().as_bytes());
            let starts =
                (0..whole.len()).filter(|&at| !part.is_empty() && whole[at..].starts_with(part));
            Ok(starts.map(Value::from).collect())
        }),
    ]
}

pub fn text<'a>(value: &'a Value, otherwise: &str) -> Outcome<&'a str> {
    value.as_text().ok_or_else(|| Error::str(otherwise))
}

fn from_json(text: &str) -> Outcome {
    parse::one(text).or_else(|why| fail(format!("{why} (while parsing '{text}')")))
}

fn implode(value: &Value) -> Outcome {
    let Value::Array(codes) = value else { return fail("implode input must be an array") };
    let characters = codes.iter().map(|code| match code.as_number() {
        Some(code) if !code.is_nan() => {
            Ok(char::from_u32(code as i32 as u32).unwrap_or(char::REPLACEMENT_CHARACTER))
        }
        _ => code.refuse("can't be imploded, unicode codepoint needs to be numeric"),
    });
    characters.collect::<Outcome<String>>().map(Value::from)
}

fn join(items: Vec<Value>, separator: &Value) -> Outcome {
    let mut joined = String::new();
    for (at, item) in items.into_iter().enumerate() {
        let item = match item {
            Value::Bool(_) | Value::Number(_) | Value::Literal(_) => item.to_string().into(),
            _ => item,
        };
        for piece in (at > 0).then_some(separator).into_iter().chain([&item]) {
            match piece {
                Value::Null => {}
                Value::String(text) => joined.push_str(text),
                _ => return Value::from(joined).refuse_with(piece, "cannot be added"),
            }
        }
    }
    Ok(joined.into())
}
