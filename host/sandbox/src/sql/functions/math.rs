//! `sqrt`, `ln` and their like. Each gives NULL for what is no number or is outside its domain.

use std::f64::consts::PI;

use rusqlite::Connection;
use rusqlite::types::{Value, ValueRef};

use super::{PURE, numeric, real};

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

/// These leave an integer as it is.
const ROUNDING: [(&str, Unary); 4] =
    [("ceil", f64::ceil), ("ceiling", f64::ceil), ("floor", f64::floor), ("trunc", f64::trunc)];

const UNARY: &[(&str, Unary)] = &[
    ("acos", f64::acos),
    ("acosh", f64::acosh),
    ("asin", f64::asin),
    ("asinh", f64::asinh),
    ("atan", f64::atan),
    ("atanh", f64::atanh),
    ("cos", f64::cos),
    ("cosh", f64::cosh),
    ("degrees", f64::to_degrees),
    ("exp", f64::exp),
    ("ln", |x| positive(x).ln()),
    ("log", |x| positive(x).log10()),
    ("log10", |x| positive(x).log10()),
    ("log2", |x| positive(x).log2()),
    ("radians", f64::to_radians),
    ("sin", f64::sin),
    ("sinh", f64::sinh),
    ("sqrt", f64::sqrt),
    ("tan", f64::tan),
    ("tanh", f64::tanh),
];

const BINARY: &[(&str, Binary)] = &[
    ("atan2", f64::atan2),
    ("log", |base, x| if base == 1.0 { f64::NAN } else { positive(x).log(positive(base)) }),
    ("mod", |x, y| x % y),
    ("pow", f64::powf),
    ("power", f64::powf),
];

pub(super) fn add_to(connection: &Connection) -> rusqlite::Result<()> {
    for (name, round) in ROUNDING {
        connection.create_scalar_function(name, 1, PURE, move |call| {
            Ok(match numeric(call.get_raw(0)) {
                ValueRef::Integer(number) => Value::Integer(number),
                ValueRef::Real(number) => Value::Real(round(number)),
                _ => Value::Null,
            })
        })?;
    }
    for &(name, function) in UNARY {
        connection.create_scalar_function(name, 1, PURE, move |call| {
            Ok(real(call.get_raw(0)).map(function))
        })?;
    }
    for &(name, function) in BINARY {
        connection.create_scalar_function(name, 2, PURE, move |call| {
            Ok(real(call.get_raw(0)).zip(real(call.get_raw(1))).map(|(x, y)| function(x, y)))
        })?;
    }
    connection.create_scalar_function("pi", 0, PURE, |_| Ok(PI))
}

/// SQLite turns a NaN into NULL.
fn positive(number: f64) -> f64 {
    if number > 0.0 { number } else { f64::NAN }
}
