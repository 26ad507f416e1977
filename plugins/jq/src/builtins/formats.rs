//! `@csv` and the other formats.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use jaq_core::ValT;

use super::Builtin;
use crate::value::{Outcome, Value, fail};

pub fn builtins() -> Vec<Builtin> {
    vec![native!("format", |value, [name]| match name.as_text() {
        Some(name) => format(value, name).map(Value::from),
        None => name.refuse("is not a valid format"),
    })]
}

fn format(value: Value, name: &str) -> Outcome<String> {
    match name {
        "json" => return Ok(value.to_string()),
        "csv" => {
            let quote = |text: &str| format!("\"{}\"", escaped(text, &[('"', "\"\"")]));
            return row(&value, name, ",", quote);
        }
        "tsv" => {
            let escapes = [('\t', "\\t"), ('\r', "\\r"), ('\n', "\\n"), ('\\', "\\\\")];
            return row(&value, name, "\t", |text| escaped(text, &escapes));
        }
        "sh" => return shell_words(&value),
        _ => {}
    }
    let value = value.into_string();
    let text = value.as_text().unwrap_or_default();
    match name {
        "text" => Ok(text.into()),
        "html" => Ok(escaped(
            text,
            &[('<', "&lt;"), ('>', "&gt;"), ('&', "&amp;"), ('\'', "&apos;"), ('"', "&quot;")],
        )),
        "uri" => Ok(text.bytes().map(percent_encoded).collect()),
        "base64" => Ok(STANDARD.encode(text)),
        "base64d" => {
            let lenient = (GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true))
                .with_decode_padding_mode(base64::engine::DecodePaddingMode::RequireNone);
            let unpadded = text.split('=').next().unwrap_or_default();
            match GeneralPurpose::new(&base64::alphabet::STANDARD, lenient).decode(unpadded) {
                Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
                Err(_) => value.refuse("is not valid base64 data"),
            }
        }
        _ => fail(format!("{name} is not a valid format")),
    }
}

fn escaped(text: &str, escapes: &[(char, &str)]) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        match escapes.iter().find(|(special, _)| *special == c) {
            Some((_, escape)) => out.push_str(escape),
            None if c == '\0' => out.push_str("\\0"),
            None => out.push(c),
        }
    }
    out
}

fn percent_encoded(byte: u8) -> String {
    match byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
        true => char::from(byte).into(),
        false => format!("%{byte:02X}"),
    }
}

fn row(
    value: &Value,
    name: &str,
    separator: &str,
    quote: impl Fn(&str) -> String,
) -> Outcome<String> {
    let Value::Array(cells) = value else {
        return value.refuse(&format!("cannot be {name}-formatted, only array"));
    };
    let cells = cells.iter().map(|cell| match cell {
        Value::Null => Ok(String::new()),
        Value::Number(double) if double.is_nan() => Ok(String::new()),
        Value::String(text) => Ok(quote(text)),
        Value::Array(_) | Value::Object(_) => cell.refuse("is not valid in a csv row"),
        _ => Ok(cell.to_string()),
    });
    Ok(cells.collect::<Outcome<Vec<_>>>()?.join(separator))
}

fn shell_words(value: &Value) -> Outcome<String> {
    let words =
        if let Value::Array(items) = value { &items[..] } else { std::slice::from_ref(value) };
    let words = words.iter().map(|word| match word {
        Value::String(text) => Ok(format!("'{}'", escaped(text, &[('\'', "'\\''")]))),
        Value::Array(_) | Value::Object(_) => word.refuse("can not be escaped for shell"),
        _ => Ok(word.to_string()),
    });
    Ok(words.collect::<Outcome<Vec<_>>>()?.join(" "))
}
