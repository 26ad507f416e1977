//! Dates. jq breaks one down into `[year, month from 0, day, hour, minute, second, weekday, day of
//! the year from 0]`.

use calendar::{Dialect, Format, MONTHS, Moment, WEEKDAYS};
use jiff::civil::Date;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::Builtin;
use super::text::text;
use crate::console;
use crate::value::{Outcome, Value, fail};

const FAR_YEARS: &str = "dates beyond the year 9999. Times are in seconds, not milliseconds";

/// The first six of a broken-down time.
type Fields = [i64; 6];

pub fn builtins() -> Vec<Builtin> {
    vec![
        native!("now", |_, []| Ok((Timestamp::now().as_microsecond() as f64 / 1e6).into())),
        native!("gmtime", |value, []| break_down(&value, "gmtime", &TimeZone::UTC)),
        native!("localtime", |value, []| break_down(&value, "localtime", &local_zone())),
        native!("mktime", |value, []| match value {
            Value::Array(_) => Ok((join(fields(&value, "mktime")?).as_second() as f64).into()),
            _ => fail("mktime requires array inputs"),
        }),
        native!("strftime", |value, [format]| write(&value, &format, "strftime/1", &TimeZone::UTC)),
        native!("strflocaltime", |value, [format]| {
            write(&value, &format, "strflocaltime/1", &local_zone())
        }),
        native!("strptime", |value, [format]| {
            let why = "strptime/1 requires string inputs and arguments";
            read(text(&value, why)?, text(&format, why)?)
        }),
    ]
}

fn local_zone() -> TimeZone {
    let setting = std::env::var("TZ").unwrap_or_default();
    calendar::zone(&setting).unwrap_or_else(|| console::lacks(&format!("the time zone {setting}")))
}

fn instant(seconds: f64) -> Timestamp {
    Timestamp::from_second(seconds as i64).unwrap_or_else(|_| console::lacks(FAR_YEARS))
}

fn break_down(value: &Value, name: &str, zone: &TimeZone) -> Outcome {
    let Some(seconds) = value.as_number() else {
        return fail(format!("{name}() requires numeric inputs"));
    };
    let clock = Moment::new(instant(seconds), zone).clock;
    let fields = [clock.month() - 1, clock.day(), clock.hour(), clock.minute()].map(f64::from);
    let second = f64::from(clock.second()) + (seconds - seconds.floor());
    let all = [f64::from(clock.year())].into_iter().chain(fields).chain([second]);
    Ok(all.chain(days(clock.date())).map(Value::from).collect())
}

/// Of the week, and of the year.
fn days(date: Date) -> [f64; 2] {
    [date.weekday().to_sunday_zero_offset().into(), (date.day_of_year() - 1).into()]
}

fn fields(value: &Value, name: &str) -> Outcome<Fields> {
    let numbers = match value {
        Value::Array(items) => items.iter().map_while(Value::as_number).collect(),
        _ => Vec::new(),
    };
    match numbers.len() {
        8.. => Ok(std::array::from_fn(|at| (numbers[at] as i32).into())),
        _ => fail(format!("{name} requires parsed datetime inputs")),
    }
}

/// In UTC. A field that is out of range carries over into the next.
fn join([year, month, day, hour, minute, second]: Fields) -> Timestamp {
    let joined = || {
        let year = (year + month.div_euclid(12)).try_into().ok()?;
        let first = Date::new(year, month.rem_euclid(12) as i8 + 1, 1).ok()?;
        let seconds = (((day - 1) * 24 + hour) * 60 + minute) * 60 + second;
        let start = Offset::UTC.to_timestamp(first.into()).ok()?;
        start.checked_add(SignedDuration::from_secs(seconds)).ok()
    };
    joined().unwrap_or_else(|| console::lacks(FAR_YEARS))
}

fn write(value: &Value, format: &Value, name: &str, zone: &TimeZone) -> Outcome {
    let instant = match value.as_number() {
        Some(seconds) => instant(seconds),
        None => {
            let clock = Offset::UTC.to_datetime(join(fields(value, name)?));
            zone.to_timestamp(clock).unwrap_or_else(|_| console::lacks(FAR_YEARS))
        }
    };
    let format = text(format, &format!("{name} requires a string format"))?;
    let format = Format::parse(format.as_bytes(), Dialect::Libc)
        .unwrap_or_else(|| console::lacks(&format!("the date format {format:?}")));
    Ok(Value::from(&*String::from_utf8_lossy(&format.apply(&Moment::new(instant, zone)))))
}

fn read(date: &str, format: &str) -> Outcome {
    let mut reader = Reader { rest: date, fields: [1900, 0, 0, 0, 0, 0], has_date: false };
    let is_read = reader.follow(format).is_some();
    let Reader { rest, fields, has_date } = reader;
    if !is_read || rest.starts_with(|c: char| !c.is_ascii_whitespace()) {
        return fail(format!("date \"{date}\" does not match format \"{format}\""));
    }
    let [year, month, day, ..] = fields;
    let date = Offset::UTC.to_datetime(join([year, month, day, 0, 0, 0])).date();
    let days = match days(date) {
        // These are how jq marks them as unknown.
        _ if !has_date => [8.0, 367.0],
        [weekday, _] if i64::from(date.year()) < year => [weekday, -1.0],
        days => days,
    };
    let numbers = fields.into_iter().map(|field| field as f64).chain(days).map(Value::from);
    Ok(numbers.chain((!rest.is_empty()).then(|| rest.into())).collect())
}

/// The C library's `strptime`, of which jq drops the zone.
struct Reader<'a> {
    rest: &'a str,
    fields: Fields,
    has_date: bool,
}

impl<'a> Reader<'a> {
    fn follow(&mut self, format: &str) -> Option<()> {
        let mut format = format.chars();
        while let Some(c) = format.next() {
            match c {
                '%' => self.convert(format.next()?)?,
                _ if c.is_ascii_whitespace() => self.rest = self.rest.trim_ascii_start(),
                _ => self.rest = self.rest.strip_prefix(c)?,
            }
        }
        Some(())
    }

    fn convert(&mut self, letter: char) -> Option<()> {
        self.has_date |= "YymbBhde".contains(letter);
        match letter {
            'Y' => self.fields[0] = self.number(4, 0, 9999)?,
            'y' => self.fields[0] = (self.number(2, 0, 99)? + 31) % 100 + 1969,
            'm' => self.fields[1] = self.number(2, 1, 12)? - 1,
            'b' | 'B' | 'h' => self.fields[1] = self.name(&MONTHS)?,
            'd' | 'e' => self.fields[2] = self.number(2, 1, 31)?,
            'H' | 'k' => self.fields[3] = self.number(2, 0, 23)?,
            'I' | 'l' => self.fields[3] = self.number(2, 1, 12)? % 12,
            'p' => match &*self.take(2, |c| c.is_ascii_alphabetic()).to_ascii_uppercase() {
                "AM" => {}
                "PM" => self.fields[3] = self.fields[3] % 12 + 12,
                _ => return None,
            },
            'M' => self.fields[4] = self.number(2, 0, 59)?,
            'S' => self.fields[5] = self.number(2, 0, 61)?,
            'a' | 'A' => self.name(&WEEKDAYS).map(drop)?,
            'D' => self.follow("%m/%d/%y")?,
            'F' => self.follow("%Y-%m-%d")?,
            'R' => self.follow("%H:%M")?,
            'T' => self.follow("%H:%M:%S")?,
            'Z' => {
                self.follow(" ")?;
                self.take(usize::MAX, |c| !c.is_ascii_whitespace());
            }
            'z' => {
                self.follow(" ")?;
                if self.take(1, |c| b"Z+-".contains(&c)).chars().next()? != 'Z' {
                    self.number(2, 0, 99)?;
                    self.take(1, |c| c == b':');
                    self.take(2, |c| c.is_ascii_digit());
                }
            }
            '%' => self.rest = self.rest.strip_prefix('%')?,
            // The C library has no fractions of a second.
            'f' => return None,
            _ => console::lacks(&format!("%{letter} in strptime")),
        }
        Some(())
    }

    fn take(&mut self, most: usize, is_wanted: impl Fn(u8) -> bool) -> &'a str {
        let length = self.rest.bytes().take(most).take_while(|&byte| is_wanted(byte)).count();
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn number(&mut self, digits: usize, least: i64, most: i64) -> Option<i64> {
        self.rest = self.rest.trim_ascii_start();
        let number = self.take(digits, |c| c.is_ascii_digit()).parse().ok()?;
        (least..=most).contains(&number).then_some(number)
    }

    fn name(&mut self, names: &[&str]) -> Option<i64> {
        calendar::position(names, self.take(usize::MAX, |c| c.is_ascii_alphabetic()))
            .map(|at| at as i64)
    }
}
