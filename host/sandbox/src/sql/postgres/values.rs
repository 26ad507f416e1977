//! Values travel both ways in PostgreSQL's text form, which every type has.

use std::error::Error;

use anyhow::Result;
use bytes::BytesMut;
use tokio_postgres::types::{Format, FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::bindings::sql::Value;

/// A double holds this many decimal digits exactly.
const EXACT_DIGITS: usize = 15;

/// The server reads it as whatever type the statement needs there.
#[derive(Debug)]
pub(super) struct Param<'a>(pub(super) &'a Value);

impl ToSql for Param<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        let text = match self.0 {
            Value::Null => return Ok(IsNull::Yes),
            Value::Boolean(value) => value.to_string(),
            Value::Integer(value) => value.to_string(),
            Value::Real(value) => value.to_string(),
            Value::Text(text) => text.clone(),
            Value::Blob(bytes) => format!("\\x{}", hex::encode(bytes)),
        };
        out.extend_from_slice(text.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

/// A value of `EXPLAIN` or `SHOW`. Their types, text, JSON and XML, are text in binary form too.
pub(super) struct Text(pub(super) Value);

impl FromSql<'_> for Text {
    fn from_sql(_: &Type, raw: &[u8]) -> Result<Self, Box<dyn Error + Sync + Send>> {
        Ok(Self(Value::Text(str::from_utf8(raw)?.to_owned())))
    }

    fn from_sql_null(_: &Type) -> Result<Self, Box<dyn Error + Sync + Send>> {
        Ok(Self(Value::Null))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

pub(super) fn value(text: Option<&str>, kind: &Type) -> Result<Value> {
    let Some(text) = text else { return Ok(Value::Null) };
    Ok(match *kind {
        Type::BOOL => Value::Boolean(text == "t"),
        Type::INT2 | Type::INT4 | Type::INT8 | Type::OID => Value::Integer(text.parse()?),
        Type::FLOAT4 | Type::FLOAT8 => Value::Real(text.parse()?),
        Type::NUMERIC => numeric(text),
        Type::MONEY => money(text),
        Type::BYTEA => Value::Blob(hex::decode(text.trim_start_matches("\\x"))?),
        _ => Value::Text(text.to_owned()),
    })
}

/// The server's locale chooses the marks, and always writes all of its decimals. Three digits
/// after the last mark could be thousands or decimals, so that stays text.
fn money(text: &str) -> Value {
    let body = text.trim_matches(|c: char| !c.is_ascii_digit());
    let digits = |text: &str| text.replace(|c: char| !c.is_ascii_digit(), "");
    let sign = if text.contains(['-', '−', '(']) { "-" } else { "" };
    match body.rsplit_once(['.', ',']) {
        None => numeric(&format!("{sign}{}", digits(body))),
        Some((_, last)) if last.len() == 3 => Value::Text(text.to_owned()),
        Some((whole, last)) => numeric(&format!("{sign}{}.{last}", digits(whole))),
    }
}

/// A number where one holds it exactly, and otherwise its digits.
fn numeric(text: &str) -> Value {
    let short =
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text };
    let digits = short.bytes().filter(u8::is_ascii_digit).count();
    match (short.parse(), short.parse()) {
        (Ok(integer), _) => Value::Integer(integer),
        (_, Ok(real)) if (1..=EXACT_DIGITS).contains(&digits) => Value::Real(real),
        _ => Value::Text(text.to_owned()),
    }
}
