//! Reads the day in a date as people and spreadsheets write it, and never guesses the order of its
//! parts. It builds for the host and for guests.

use jiff::civil::Date;

/// In English, German, French, Spanish, Italian, Portuguese and Dutch.
const MONTHS: [&str; 12] = [
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// As in POSIX, a year of two digits from this one on is in the twentieth century.
const PIVOT_YEAR: i16 = 69;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Dmy,
    Mdy,
    Ymd,
}

impl Order {
    pub const ALL: [Self; 3] = [Self::Dmy, Self::Mdy, Self::Ymd];

    pub fn label(self) -> &'static str {
        match self {
            Self::Dmy => "day first",
            Self::Mdy => "month first",
            Self::Ymd => "year first",
        }
    }
}

/// The day that a text means under each order. `2026-06-30` means the same under all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Readings([Option<Date>; 3]);

impl Readings {
    pub fn under(self, order: Order) -> Option<Date> {
        self.0[order as usize]
    }

    /// Whether it can mean two different days.
    pub fn is_ambiguous(self) -> bool {
        let mut days = self.0.into_iter().flatten();
        let first = days.next();
        days.any(|day| Some(day) != first)
    }
}

#[derive(Clone, Copy)]
enum Part {
    Number { value: u32, digits: usize },
    Month(i8),
}

/// The day at the start of `text`, and what follows it, such as a time.
pub fn parse(text: &str) -> Option<(Readings, &str)> {
    if let Some((day, rest)) = iso(text) {
        return Some((Readings([Some(day); 3]), rest));
    }
    let mut rest = without_weekday(text.trim_start());
    let first = part(&mut rest)?;
    let readings = if let Part::Number { value, digits: 8 } = first {
        [Date::new((value / 10_000) as i16, (value / 100 % 100) as i8, (value % 100) as i8).ok(); 3]
    } else {
        let gap = separator(&mut rest);
        let second = part(&mut rest)?;
        let next_gap = separator(&mut rest);
        let third = part(&mut rest)?;
        let has_name = matches!((first, second), (Part::Month(_), _) | (_, Part::Month(_)));
        let is_punctuated = matches!(
            (gap, next_gap),
            ("-", "-") | ("/", "/") | (".", ".") | ("年", "月") | ("년", "월")
        );
        if !has_name && !is_punctuated {
            return None;
        }
        rest = rest.strip_prefix(['日', '일', '.']).filter(|it| ends(it)).unwrap_or(rest);
        readings(first, second, third)
    };
    (ends(rest) && readings.iter().any(Option::is_some)).then_some((Readings(readings), rest))
}

pub fn is_month(mut word: &str) -> bool {
    name(&MONTHS, &mut word).is_some() && word.is_empty()
}

/// The commonest spelling, by a short way.
fn iso(text: &str) -> Option<(Date, &str)> {
    let (day, rest) = text.split_at_checked(10)?;
    let &[a, b, c, d, b'-', e, f, b'-', g, h] = day.as_bytes() else { return None };
    let pair = |tens: u8, ones: u8| {
        (tens.is_ascii_digit() && ones.is_ascii_digit())
            .then(|| ((tens - b'0') * 10 + (ones - b'0')) as i8)
    };
    let year = i16::from(pair(a, b)?) * 100 + i16::from(pair(c, d)?);
    Some((Date::new(year, pair(e, f)?, pair(g, h)?).ok()?, rest)).filter(|_| ends(rest))
}

fn ends(rest: &str) -> bool {
    rest.chars().next().is_none_or(|next| next.is_whitespace() || "TtZ+,".contains(next))
}

fn readings(first: Part, second: Part, third: Part) -> [Option<Date>; 3] {
    let date = |y: Part, m: Part, d: Part| Date::new(y.year()?, m.month()?, d.day()?).ok();
    match (first, second, third) {
        (Part::Number { digits: 4, .. }, ..) => [date(first, second, third); 3],
        (Part::Month(_), ..) => [date(third, first, second); 3],
        (_, Part::Month(_), Part::Number { digits: 4, .. }) => [date(third, second, first); 3],
        _ => [date(third, second, first), date(third, first, second), date(first, second, third)],
    }
}

impl Part {
    fn year(self) -> Option<i16> {
        match self {
            Self::Number { value, digits: 4 } => Some(value as i16),
            Self::Number { value, digits: 2 } => {
                Some(value as i16 + if (value as i16) < PIVOT_YEAR { 2000 } else { 1900 })
            }
            _ => None,
        }
    }

    fn month(self) -> Option<i8> {
        match self {
            Self::Month(month) => Some(month),
            number => number.day(),
        }
    }

    fn day(self) -> Option<i8> {
        match self {
            Self::Number { value, digits: 1 | 2 } => Some(value as i8),
            _ => None,
        }
    }
}

fn part(rest: &mut &str) -> Option<Part> {
    let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
    if digits == 0 {
        return name(&MONTHS, rest).map(|place| Part::Month(place as i8 + 1));
    }
    let value = rest[..digits].parse().ok()?;
    let is_ordinal =
        matches!(rest.as_bytes()[digits..].first_chunk(), Some(b"st" | b"nd" | b"rd" | b"th"));
    *rest = &rest[digits + if is_ordinal { 2 } else { 0 }..];
    Some(Part::Number { value, digits })
}

/// Takes a word from one of `names`, whole or cut to three letters or more, and gives its place.
fn name(names: &[&str], rest: &mut &str) -> Option<usize> {
    let after = rest.trim_start_matches(char::is_alphabetic);
    let word = &rest[..rest.len() - after.len()];
    // `jui` starts two months, and no name is as long as the longer words.
    if !(3..=10).contains(&word.len()) || word.eq_ignore_ascii_case("jui") {
        return None;
    }
    let word = word.to_lowercase();
    let place = names.iter().position(|all| all.split(' ').any(|it| it.starts_with(&word)))?;
    *rest = after;
    Some(place)
}

fn without_weekday(mut text: &str) -> &str {
    if name(&WEEKDAYS, &mut text).is_some() {
        separator(&mut text);
    }
    text
}

/// Takes a mark, if there is one, and the spaces after it.
fn separator<'a>(rest: &mut &'a str) -> &'a str {
    let after = rest.strip_prefix(['-', '/', '.', ',', '年', '月', '년', '월']).unwrap_or(rest);
    let mark = &rest[..rest.len() - after.len()];
    *rest = after.trim_start_matches(' ');
    // `15 de junio de 2026`
    *rest = rest.strip_prefix("de ").unwrap_or(rest);
    mark
}
