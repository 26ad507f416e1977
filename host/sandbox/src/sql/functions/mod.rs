//! The functions that the `sqlite3` program has and a default build of the library lacks.
//!
//! Its own can only be switched on from the environment of the build, which neither
//! `cargo install --git` nor a program that embeds Mortise takes from this repository.

mod math;
mod percentile;

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::ValueRef;

/// So that views, indexes and generated columns can use them too.
const PURE: FunctionFlags = FunctionFlags::SQLITE_UTF8
    .union(FunctionFlags::SQLITE_DETERMINISTIC)
    .union(FunctionFlags::SQLITE_INNOCUOUS);

pub(super) fn add_to(connection: &Connection) -> rusqlite::Result<()> {
    math::add_to(connection)?;
    percentile::add_to(connection)
}

/// Turns text that spells a number into that number.
fn numeric(value: ValueRef<'_>) -> ValueRef<'_> {
    let ValueRef::Text(bytes) = value else { return value };
    // Rust would also read `inf` and `NaN`.
    let text = str::from_utf8(bytes.trim_ascii()).ok().filter(|it| !it.contains(['n', 'N']));
    let integer = text.and_then(|text| text.parse().ok()).map(ValueRef::Integer);
    integer.or_else(|| text?.parse().ok().map(ValueRef::Real)).unwrap_or(value)
}

fn real(value: ValueRef<'_>) -> Option<f64> {
    match numeric(value) {
        ValueRef::Integer(number) => Some(number as f64),
        ValueRef::Real(number) => Some(number),
        _ => None,
    }
}
