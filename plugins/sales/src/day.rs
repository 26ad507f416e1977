//! Reading the day from a stored date.

use jiff::civil::Date;

/// Year first is the only order that needs no guess: `2026-06-01`, `2026/6/1`, `2026.06.01` or
/// `20260601`. A time may follow; the day is the one written, whatever its zone.
pub fn parse(stored: &str) -> Option<Date> {
    let day = stored.split([' ', '\t', '\r', '\n', 'T', 't', 'Z', '+']).next()?;
    let parts = match day.split(['-', '/', '.']).collect::<Vec<_>>()[..] {
        [year, month, day] => [year, month, day],
        [compact] if compact.len() == 8 && compact.is_ascii() => {
            [&compact[..4], &compact[4..6], &compact[6..]]
        }
        _ => return None,
    };
    match parts {
        [year, month, day] if year.len() == 4 && month.len() <= 2 && day.len() <= 2 => {
            Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok()
        }
        _ => None,
    }
}
