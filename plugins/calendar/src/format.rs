//! `strftime` in the C locale. jiff's own differs in its flags, in `%N` and in the years it takes.

use crate::{MONTHS, Moment, WEEKDAYS};

const MAX_WIDTH: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Libc,
    /// Adds `%N`, `%q` and `%:z`.
    Coreutils,
}

pub struct Format(Vec<Item>);

enum Item {
    Byte(u8),
    Field(Field),
}

#[derive(Clone, Copy, Default)]
struct Field {
    letter: u8,
    /// One of `-`, `_` and `0`.
    padding: Option<u8>,
    is_upper: bool,
    width: Option<usize>,
    colons: usize,
}

impl Format {
    /// `None` if it has a conversion that is not known here.
    pub fn parse(mut rest: &[u8], dialect: Dialect) -> Option<Self> {
        let mut items = Vec::new();
        while let Some(&byte) = rest.split_off_first() {
            if byte != b'%' {
                items.push(Item::Byte(byte));
                continue;
            }
            let field = Field::parse(&mut rest)?;
            let is_bare = field.padding.is_none() && field.width.is_none() && !field.is_upper;
            let is_extended = dialect == Dialect::Coreutils;
            match (field.letter, field.colons) {
                (b'z', colons) if is_bare && (colons == 0 || is_extended && colons < 3) => {}
                (_, 1..) => return None,
                (b'N', _) if is_extended && field.padding.is_none() => {}
                (b'q', _) if is_extended => {}
                (letter, _) if b"aAbBCdegGhHIjklmMpPsSuUVwWyYZ".contains(&letter) => {}
                (letter, _) if is_bare => {
                    match letter {
                        b'%' => items.push(Item::Byte(b'%')),
                        _ => items.extend(Self::parse(spelt_out(letter)?.as_bytes(), dialect)?.0),
                    }
                    continue;
                }
                _ => return None,
            }
            items.push(Item::Field(field));
        }
        Some(Self(items))
    }

    pub fn apply(&self, moment: &Moment) -> Vec<u8> {
        let mut out = Vec::new();
        for item in &self.0 {
            match item {
                Item::Byte(byte) => out.push(*byte),
                Item::Field(field) => out.extend(field.text(moment).bytes()),
            }
        }
        out
    }
}

fn spelt_out(letter: u8) -> Option<&'static str> {
    Some(match letter {
        b'c' => "%a %b %e %H:%M:%S %Y",
        b'D' | b'x' => "%m/%d/%y",
        b'F' => "%Y-%m-%d",
        b'n' => "\n",
        b'r' => "%I:%M:%S %p",
        b'R' => "%H:%M",
        b't' => "\t",
        b'T' | b'X' => "%H:%M:%S",
        _ => return None,
    })
}

impl Field {
    fn parse(rest: &mut &[u8]) -> Option<Self> {
        let mut field = Self::default();
        loop {
            let byte = *rest.split_off_first()?;
            let takes_flags = field.width.is_none() && field.colons == 0;
            match byte {
                b'-' | b'_' | b'0' if takes_flags => field.padding = Some(byte),
                b'^' if takes_flags => field.is_upper = true,
                b'0'..=b'9' => {
                    let width = field.width.unwrap_or(0) * 10 + usize::from(byte - b'0');
                    field.width = Some((width <= MAX_WIDTH).then_some(width)?);
                }
                b':' => field.colons += 1,
                letter => return Some(Self { letter, ..field }),
            }
        }
    }

    fn text(self, moment: &Moment) -> String {
        let clock = moment.clock;
        let weekday = i16::from(clock.weekday().to_sunday_zero_offset());
        let month = MONTHS[clock.month() as usize - 1];
        let half_day_hour = (clock.hour() + 11) % 12 + 1;
        let week = |days_into_week: i16| (clock.day_of_year() + 6 - days_into_week) / 7;
        let zeros = |number: i64, width| self.padded(number.to_string(), width, '0');
        let spaces = |number: i8| self.padded(number.to_string(), 2, ' ');
        match self.letter {
            b'a' => self.word(&WEEKDAYS[weekday as usize][..3]),
            b'A' => self.word(WEEKDAYS[weekday as usize]),
            b'b' | b'h' => self.word(&month[..3]),
            b'B' => self.word(month),
            b'C' => zeros((clock.year() / 100).into(), 2),
            b'd' => zeros(clock.day().into(), 2),
            b'e' => spaces(clock.day()),
            b'g' => zeros((clock.iso_week_date().year() % 100).into(), 2),
            b'G' => zeros(clock.iso_week_date().year().into(), 4),
            b'H' => zeros(clock.hour().into(), 2),
            b'I' => zeros(half_day_hour.into(), 2),
            b'j' => zeros(clock.day_of_year().into(), 3),
            b'k' => spaces(clock.hour()),
            b'l' => spaces(half_day_hour),
            b'm' => zeros(clock.month().into(), 2),
            b'M' => zeros(clock.minute().into(), 2),
            b'N' => {
                let width = self.width.unwrap_or(9);
                format!("{:0<width$.width$}", format!("{:09}", clock.subsec_nanosecond()))
            }
            b'p' => self.word(if clock.hour() < 12 { "AM" } else { "PM" }),
            b'P' => self.padded(if clock.hour() < 12 { "am" } else { "pm" }.into(), 0, ' '),
            b'q' => zeros(((clock.month() + 2) / 3).into(), 1),
            b's' => zeros(moment.seconds, 1),
            b'S' => zeros(clock.second().into(), 2),
            b'u' => zeros(clock.weekday().to_monday_one_offset().into(), 1),
            b'U' => zeros(week(weekday).into(), 2),
            b'V' => zeros(clock.iso_week_date().week().into(), 2),
            b'w' => zeros(weekday.into(), 1),
            b'W' => zeros(week((weekday + 6) % 7).into(), 2),
            b'y' => zeros((clock.year() % 100).into(), 2),
            b'Y' => zeros(clock.year().into(), 4),
            b'z' => offset(moment.offset, self.colons),
            _ => self.word(&moment.abbreviation),
        }
    }

    fn word(self, word: &str) -> String {
        self.padded(if self.is_upper { word.to_ascii_uppercase() } else { word.into() }, 0, ' ')
    }

    fn padded(self, mut text: String, width: usize, filler: char) -> String {
        let filler = match self.padding {
            Some(b'-') => return text,
            Some(b'_') => ' ',
            Some(_) => '0',
            None => filler,
        };
        let missing = self.width.unwrap_or(width).saturating_sub(text.len());
        let after_sign = usize::from(filler == '0' && text.starts_with('-'));
        text.insert_str(after_sign, &filler.to_string().repeat(missing));
        text
    }
}

fn offset(seconds: i32, colons: usize) -> String {
    let sign = if seconds < 0 { '-' } else { '+' };
    let seconds = seconds.abs();
    let hours = seconds / 3600;
    let minutes = seconds / 60 % 60;
    match colons {
        0 => format!("{sign}{hours:02}{minutes:02}"),
        1 => format!("{sign}{hours:02}:{minutes:02}"),
        _ => format!("{sign}{hours:02}:{minutes:02}:{:02}", seconds % 60),
    }
}
