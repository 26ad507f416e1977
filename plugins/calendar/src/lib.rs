//! Time zones and date formats as the C library has them, for guests, which cannot read the system's.

mod format;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

pub use crate::format::{Dialect, Format};

pub const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
pub const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// The zone that a value of `TZ` stands for: an IANA name, or a POSIX rule such as `EST5`.
pub fn zone(setting: &str) -> Option<TimeZone> {
    let setting = setting.strip_prefix(':').unwrap_or(setting);
    if matches!(setting, "" | "UTC") {
        return Some(TimeZone::UTC);
    }
    // The C library looks for a file, so case matters.
    let named = TimeZone::get(setting).ok().filter(|zone| zone.iana_name() == Some(setting));
    named.or_else(|| TimeZone::posix(setting).ok())
}

/// The place of `word` among `names`, given whole or by its first three letters, in any case.
pub fn position(names: &[&str], word: &str) -> Option<usize> {
    names
        .iter()
        .position(|name| name.eq_ignore_ascii_case(word) || name[..3].eq_ignore_ascii_case(word))
}

/// An instant as a zone's clocks show it.
pub struct Moment {
    pub clock: DateTime,
    /// Since 1970, rounded down.
    seconds: i64,
    /// Seconds east of UTC.
    offset: i32,
    abbreviation: String,
}

impl Moment {
    pub fn new(instant: Timestamp, zone: &TimeZone) -> Self {
        let info = zone.to_offset_info(instant);
        Self {
            clock: info.offset().to_datetime(instant),
            seconds: instant.as_second() - i64::from(instant.subsec_nanosecond() < 0),
            offset: info.offset().seconds(),
            abbreviation: info.abbreviation().to_owned(),
        }
    }
}
