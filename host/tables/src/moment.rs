//! A date, perhaps with a time, and its spelling for SQLite's date functions.

use std::fmt::Write;

use days::{Order, Readings};

pub(crate) struct Moment<'a> {
    pub(crate) days: Readings,
    clock: Option<Clock<'a>>,
}

struct Clock<'a> {
    hour: u8,
    minute: u8,
    second: u8,
    /// With its point.
    fraction: &'a str,
    zone: &'a str,
}

impl<'a> Moment<'a> {
    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        let (days, rest) = days::parse(text)?;
        let clock = match rest.trim_start_matches([' ', ',', 'T', 't']) {
            "" => None,
            time => Some(Clock::parse(time)?),
        };
        Some(Self { days, clock })
    }

    pub(crate) fn has_offset(&self) -> bool {
        self.clock.as_ref().is_some_and(|clock| {
            clock.zone.starts_with(['+', '-']) && clock.zone.contains(|c| matches!(c, '1'..='9'))
        })
    }

    /// Whether it has a zone that SQLite cannot read. A name such as `CST` stands for several.
    pub(crate) fn has_zone_name(&self) -> bool {
        self.clock.as_ref().is_some_and(|clock| {
            clock.zone.starts_with(char::is_alphabetic)
                && !matches!(clock.zone, "Z" | "UTC" | "GMT")
        })
    }

    /// As `2026-06-30 14:05:00+02:00`. The day and the time stay the ones written.
    pub(crate) fn spell(&self, order: Order, out: &mut String) -> Option<()> {
        write!(out, "{}", self.days.under(order)?).ok()?;
        let Some(Clock { hour, minute, second, fraction, zone }) = self.clock else {
            return Some(());
        };
        write!(out, " {hour:02}:{minute:02}:{second:02}{fraction}").ok()?;
        match zone.as_bytes() {
            b"Z" | b"UTC" | b"GMT" => out.push('Z'),
            [b'+' | b'-', _] => out.extend([&zone[..1], "0", &zone[1..], ":00"]),
            [b'+' | b'-', _, _] => out.extend([zone, ":00"]),
            [b'+' | b'-', _, b':', _, _] => out.extend([&zone[..1], "0", &zone[1..]]),
            [b'+' | b'-', _, _, _, _] => out.extend([&zone[..3], ":", &zone[3..]]),
            [b'+' | b'-', ..] => out.push_str(zone),
            _ => {}
        }
        Some(())
    }
}

impl<'a> Clock<'a> {
    fn parse(mut rest: &'a str) -> Option<Self> {
        let mut hour = number(&mut rest, 24)?;
        rest = rest.strip_prefix(':')?;
        let minute = number(&mut rest, 60)?;
        let mut second = 0;
        if let Some(after) = rest.strip_prefix(':') {
            rest = after;
            second = number(&mut rest, 61)?;
        }
        let decimals = rest.strip_prefix('.').map_or(0, |after| digits(after) + 1);
        let (fraction, after) = rest.split_at(decimals);
        let mut zone = after.trim_start();
        for (half, added) in [("am", 0), ("pm", 12), ("a.m.", 0), ("p.m.", 12)] {
            if zone.get(..half.len()).is_some_and(|it| it.eq_ignore_ascii_case(half)) {
                hour = hour % 12 + added;
                zone = zone[half.len()..].trim_start();
            }
        }
        let is_zone = zone.len() <= 9
            && zone.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-:".contains(&byte));
        is_zone.then_some(Self { hour, minute, second, fraction, zone })
    }
}

/// Whether a date is already spelt as [`Moment::spell`] would.
pub(crate) fn is_standard(text: &str) -> bool {
    matches!(
        text.as_bytes(),
        [_, _, _, _, b'-', _, _, b'-', _, b'0'..=b'9']
            | [_, _, _, _, b'-', _, _, b'-', _, _, b' ', _, _, b':', _, _, b':', _, _]
    )
}

/// Whether text that is not read as a date still looks like one: its month is in another language,
/// or its time in another form.
pub(crate) fn resembles_date(text: &str) -> bool {
    if let Some((_, time)) = days::parse(text) {
        return time.len() <= 24 && time.contains(|c: char| c.is_ascii_digit());
    }
    let words: Vec<_> =
        text.split([' ', '.', ',', '-']).filter(|it| !it.is_empty()).take(3).collect();
    matches!(words[..], [day, month, year]
        if matches!(day.parse(), Ok(1..=31))
            && month.chars().all(char::is_alphabetic)
            && matches!(year.parse(), Ok(1900..=2100)))
}

fn digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

fn number(rest: &mut &str, below: u8) -> Option<u8> {
    let (number, after) = rest.split_at(digits(rest).min(2));
    *rest = after;
    number.parse().ok().filter(|&number| number < below)
}
