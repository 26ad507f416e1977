//! The common part of what `date -d` takes: dates, times, offsets, weekdays and relative items.

use calendar::{MONTHS, WEEKDAYS, position};
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::words::{Word, Words};

const DAY: i64 = 86_400;

#[derive(Default)]
pub struct Phrase {
    /// `@1700000000`, which stands alone.
    exact: Option<Timestamp>,
    /// The year if it is given, the month and the day.
    date: Option<(Option<i64>, i64, i64)>,
    /// The hour, minute, second and nanosecond.
    time: Option<[i64; 4]>,
    /// Seconds east of UTC.
    offset: Option<i64>,
    /// Which one, as in `next` or `last`, and the day from Sunday.
    weekday: Option<(i64, i64)>,
    shift: Option<Shift>,
}

#[derive(Clone, Copy, Default)]
struct Shift {
    months: i64,
    days: i64,
    seconds: i64,
}

/// Why a phrase names no instant.
pub enum Unclear {
    /// As on the 30th of February.
    Invalid,
    /// The clocks were set back, and showed this time twice.
    Twice,
    /// Beyond the year 9999.
    Far,
}

impl From<jiff::Error> for Unclear {
    fn from(_: jiff::Error) -> Self {
        Self::Far
    }
}

/// Declines a second item of one kind.
fn once<T>(slot: &mut Option<T>, value: T) -> Option<()> {
    slot.replace(value).is_none().then_some(())
}

fn unit(word: &str) -> Option<Shift> {
    let none = Shift::default();
    Some(match word.strip_suffix('s').unwrap_or(word) {
        "year" => Shift { months: 12, ..none },
        "month" => Shift { months: 1, ..none },
        "fortnight" => Shift { days: 14, ..none },
        "week" => Shift { days: 7, ..none },
        "day" => Shift { days: 1, ..none },
        "hour" => Shift { seconds: 3600, ..none },
        "minute" | "min" => Shift { seconds: 60, ..none },
        "second" | "sec" => Shift { seconds: 1, ..none },
        _ => return None,
    })
}

fn month(word: &str) -> Option<i64> {
    position(&MONTHS, word).map(|at| at as i64 + 1)
}

fn weekday(word: &str) -> Option<i64> {
    position(&WEEKDAYS, word).map(|at| at as i64)
}

fn is_afternoon(word: &str) -> Option<bool> {
    matches!(word, "am" | "pm").then(|| word == "pm")
}

impl Phrase {
    /// `None` for anything that GNU's `date` might read otherwise, or not at all.
    pub fn parse(text: &str) -> Option<Self> {
        let mut phrase = Self::default();
        if let Some(seconds) = text.trim_ascii().strip_prefix('@') {
            let mut words = Words::split(seconds.strip_prefix('-').unwrap_or(seconds))?;
            let span = SignedDuration::new(words.number()?, words.nanoseconds() as i32);
            let span = if seconds.starts_with('-') { -span } else { span };
            phrase.exact = Some(Timestamp::from_duration(span).ok()?);
            return words.next().is_none().then_some(phrase);
        }
        let mut words = Words::split(text)?;
        while let Some(word) = words.next() {
            match word {
                Word::Number { value, digits } => phrase.after_number(value, digits, &mut words)?,
                Word::Signed { value, .. } => {
                    phrase.shift_by(value, words.name(unit)?, &mut words)?
                }
                Word::Name(name) => phrase.after_name(&name, &mut words)?,
                Word::Mark(_) | Word::Fraction(_) => return None,
            }
        }
        Some(phrase)
    }

    fn after_name(&mut self, name: &str, words: &mut Words) -> Option<()> {
        let which =
            ["last", "this", "next"].iter().position(|it| *it == name).map(|at| at as i64 - 1);
        match name {
            "now" | "today" | "yesterday" | "tomorrow" => {
                let days = i64::from(name == "tomorrow") - i64::from(name == "yesterday");
                self.shift.get_or_insert_default().days += days;
                Some(())
            }
            "utc" | "gmt" | "z" => {
                once(&mut self.offset, 0)?;
                // What comes straight after a zone takes no `ago`.
                match words.signed() {
                    Some((count, _)) => {
                        self.shift_by(count, words.name(unit)?, &mut Words::default())
                    }
                    None => Some(()),
                }
            }
            _ if let Some(which) = which => match words.name(unit) {
                Some(unit) => self.shift_by(which, unit, words),
                None => once(&mut self.weekday, (which, words.name(weekday)?)),
            },
            _ if let Some(unit) = unit(name) => self.shift_by(1, unit, words),
            _ if let Some(day) = weekday(name) => {
                words.mark(b',');
                once(&mut self.weekday, (0, day))
            }
            _ => {
                let day = words.number()?;
                let year = if words.mark(b',') { Some(words.year()?) } else { None };
                once(&mut self.date, (year, month(name)?, day))
            }
        }
    }

    fn after_number(&mut self, number: i64, digits: usize, words: &mut Words) -> Option<()> {
        if let Some(unit) = words.name(unit) {
            return self.shift_by(number, unit, words);
        }
        if let Some(month) = words.name(month) {
            words.signed().is_none().then_some(())?;
            let year = if words.has_number() { Some(words.year()?) } else { None };
            return once(&mut self.date, (year, month, number));
        }
        // GNU would count that many weeks on.
        words.name(weekday).is_none().then_some(())?;
        if words.has_clock() {
            return self.clock(number, words);
        }
        if words.mark(b'/') {
            let second = words.number()?;
            words.mark(b'/').then_some(())?;
            return match digits {
                4 => once(&mut self.date, (Some(number), second, words.number()?)),
                1 | 2 => once(&mut self.date, (Some(words.year()?), number, second)),
                _ => None,
            };
        }
        match (digits, &mut self.date) {
            (4, None) => {
                let mut part = || Some(-words.signed()?.0).filter(|part| *part > 0);
                self.date = Some((Some(number), part()?, part()?));
                if words.name(|name| (name == "t").then_some(())).is_some() {
                    let hour = words.number()?;
                    words.mark(b':').then_some(())?;
                    self.minutes_on(hour, words)?;
                }
            }
            (4, Some((year @ None, ..))) if self.shift.is_none() => *year = Some(number),
            (8, None) => {
                self.date = Some((Some(number / 10_000), number / 100 % 100, number % 100))
            }
            _ => return None,
        }
        Some(())
    }

    fn clock(&mut self, hour: i64, words: &mut Words) -> Option<()> {
        match words.mark(b':') {
            true => self.minutes_on(hour, words),
            false => self.end_time([hour, 0, 0, 0], words),
        }
    }

    fn minutes_on(&mut self, hour: i64, words: &mut Words) -> Option<()> {
        let minute = words.number()?;
        let time = match words.mark(b':') {
            true => [hour, minute, words.number()?, words.nanoseconds()],
            false => [hour, minute, 0, 0],
        };
        self.end_time(time, words)
    }

    fn end_time(&mut self, mut time: [i64; 4], words: &mut Words) -> Option<()> {
        if let Some(is_afternoon) = words.name(is_afternoon) {
            (1..=12).contains(&time[0]).then_some(())?;
            time[0] = time[0] % 12 + 12 * i64::from(is_afternoon);
        } else if let Some((number, digits)) = words.signed() {
            // GNU takes a signed number here for an offset, even in `10:00 +1 day`.
            let minutes = match (words.mark(b':'), digits) {
                (true, 1 | 2) if number != 0 => number * 60 + number.signum() * words.number()?,
                (true, 1 | 2) => words.number().filter(|minutes| *minutes == 0)?,
                (false, 1 | 2) => number * 60,
                (false, 3 | 4) => number / 100 * 60 + number % 100,
                _ => return None,
            };
            (minutes.abs() <= 24 * 60).then_some(())?;
            once(&mut self.offset, minutes * 60)?;
        }
        once(&mut self.time, time)
    }

    fn shift_by(&mut self, count: i64, unit: Shift, words: &mut Words) -> Option<()> {
        (count.abs() < 1 << 32).then_some(())?;
        let is_back = words.name(|name| (name == "ago").then_some(())).is_some();
        let count = if is_back { -count } else { count };
        let shift = self.shift.get_or_insert_default();
        shift.months += count * unit.months;
        shift.days += count * unit.days;
        shift.seconds += count * unit.seconds;
        Some(())
    }

    pub fn instant(&self, now: Timestamp, zone: &TimeZone) -> Result<Timestamp, Unclear> {
        if let Some(exact) = self.exact {
            return Ok(exact);
        }
        let is_relative = self.date.is_none() && self.weekday.is_none() && self.time.is_none();
        let start = self.start(zone.to_datetime(now), is_relative).ok_or(Unclear::Invalid)?;
        let zone = match self.offset {
            Some(seconds) => TimeZone::fixed(Offset::from_seconds(seconds as i32)?),
            // GNU keeps today's summer or winter time.
            None if is_relative && self.shift.is_some() => TimeZone::fixed(zone.to_offset(now)),
            None => zone.clone(),
        };
        if let AmbiguousOffset::Gap { .. } = zone.to_ambiguous_timestamp(start).offset() {
            return Err(Unclear::Invalid);
        }
        let shift = self.shift.unwrap_or_default();
        let clock = moved(moved(start, 0, self.days_to_weekday(start))?, shift.months, shift.days)?;
        let instant = zone.to_ambiguous_timestamp(clock);
        if let AmbiguousOffset::Fold { .. } = instant.offset() {
            return Err(Unclear::Twice);
        }
        Ok(instant.compatible()?.checked_add(SignedDuration::from_secs(shift.seconds))?)
    }

    /// The date and time that the relative items count from.
    fn start(&self, now: DateTime, is_relative: bool) -> Option<DateTime> {
        let small = |number: i64| i8::try_from(number).ok();
        let date = match self.date {
            Some((year, month, day)) => {
                let year = year.map_or(now.year(), |year| year as i16);
                Date::new(year, small(month)?, small(day)?).ok()?
            }
            None => now.date(),
        };
        let time = match self.time {
            Some([hour, minute, second, nanosecond]) => {
                Time::new(small(hour)?, small(minute)?, small(second)?, nanosecond as i32).ok()?
            }
            None if is_relative && self.shift.is_some() => now.time(),
            None => Time::midnight(),
        };
        Some(DateTime::from_parts(date, time))
    }

    /// A date overrules a weekday.
    fn days_to_weekday(&self, start: DateTime) -> i64 {
        let Some((which, day)) = self.weekday.filter(|_| self.date.is_none()) else { return 0 };
        let ahead = (day - i64::from(start.weekday().to_sunday_zero_offset())).rem_euclid(7);
        ahead + 7 * (which - i64::from(which > 0 && ahead != 0))
    }
}

/// A day that the new month lacks carries over into the next.
fn moved(clock: DateTime, months: i64, days: i64) -> Result<DateTime, Unclear> {
    let months = i64::from(clock.year()) * 12 + i64::from(clock.month() - 1) + months;
    let year = months.div_euclid(12).try_into().or(Err(Unclear::Far))?;
    let first = Date::new(year, months.rem_euclid(12) as i8 + 1, 1)?;
    let first = Offset::UTC.to_timestamp(DateTime::from_parts(first, clock.time()))?;
    let seconds = (i64::from(clock.day() - 1) + days).saturating_mul(DAY);
    Ok(Offset::UTC.to_datetime(first.checked_add(SignedDuration::from_secs(seconds))?))
}
