//! Numbers as people write them: `1,234.5`, `1.234,5 €`, `(12.00)`.

/// A double, and so a spreadsheet or JSON, holds no more exactly.
pub(crate) const EXACT_DIGITS: usize = 15;
/// With this many digits, what starts with `+` is a telephone number.
const TELEPHONE_DIGITS: usize = 7;
const UNITS: [char; 13] = ['$', '€', '£', '¥', '￥', '₹', '₩', '₽', '₺', '₪', '₫', '฿', '%'];

/// What stands before the decimals. The other one can group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Point,
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Integer(i64),
    Real(f64),
}

pub(crate) enum Numeral {
    Amount(Amount),
    /// It looks like a number, and would lose something as one: `007`, `12E3`, sixteen digits.
    Code,
}

#[derive(Clone, Copy)]
pub(crate) struct Amount {
    readings: [Option<Number>; 2],
    pub(crate) unit: Option<char>,
}

impl Mark {
    pub(crate) const ALL: [Self; 2] = [Self::Point, Self::Comma];

    fn character(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }
}

impl Number {
    pub(crate) fn as_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Real(value) => value,
        }
    }

    fn negated(self) -> Self {
        match self {
            Self::Integer(value) => Self::Integer(-value),
            Self::Real(value) => Self::Real(-value),
        }
    }
}

impl Amount {
    pub(crate) fn plain(number: Number) -> Self {
        Self { readings: [Some(number); 2], unit: None }
    }

    pub(crate) fn under(self, mark: Mark) -> Option<Number> {
        self.readings[mark as usize]
    }

    /// As `1,200` is.
    pub(crate) fn is_ambiguous(self) -> bool {
        matches!(self.readings, [Some(point), Some(comma)] if point != comma)
    }
}

pub(crate) fn parse(text: &str) -> Option<Numeral> {
    // Most values of most exports are settled here.
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let (whole, rest) = text.split_at(digits);
    let is_plain = (1..=EXACT_DIGITS).contains(&digits) && (digits == 1 || !whole.starts_with('0'));
    let readings = match rest.as_bytes() {
        [] if is_plain => [whole.parse().ok().map(Number::Integer); 2],
        [b'.', b'0'..=b'9'] | [b'.', b'0'..=b'9', b'0'..=b'9'] if is_plain => {
            [text.parse().ok().map(Number::Real), None]
        }
        [b'-' | b'/' | b':', ..] if digits > 0 => return None,
        [b'A'..=b'Z' | b'a'..=b'z', ..] if digits == 0 => return None,
        _ => return parse_dressed(text),
    };
    Some(Numeral::Amount(Amount { readings, unit: None }))
}

fn parse_dressed(text: &str) -> Option<Numeral> {
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let mut body = bracketed.unwrap_or(text);
    let mut sign = take_sign(&mut body);
    let unit = take_unit(&mut body);
    sign = sign.or_else(|| take_sign(&mut body));
    if !body.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let is_whole = is_digits(body);
    let is_code = matches!(body.as_bytes(), [b'0', b'0'..=b'9', ..])
        || (is_whole && body.len() > EXACT_DIGITS)
        || (is_whole && body.len() >= TELEPHONE_DIGITS && sign == Some('+'));
    let mut readings = match body.parse() {
        Ok(value) if is_whole => [Some(Number::Integer(value)); 2],
        _ => Mark::ALL.map(|mark| read(body, mark, unit.is_some())),
    };
    if readings == [None; 2] {
        // SQLite would take it for a number all the same.
        return body.parse::<f64>().is_ok().then_some(Numeral::Code);
    }
    if bracketed.is_some() || sign.is_some_and(|sign| sign != '+') {
        readings = readings.map(|reading| reading.map(Number::negated));
    }
    Some(if is_code { Numeral::Code } else { Numeral::Amount(Amount { readings, unit }) })
}

fn take_sign(body: &mut &str) -> Option<char> {
    let sign = body.chars().next().filter(|first| matches!(first, '-' | '−' | '+'))?;
    *body = &body[sign.len_utf8()..];
    Some(sign)
}

fn take_unit(body: &mut &str) -> Option<char> {
    let is_unit = |c: &char| !c.is_ascii_alphanumeric() && UNITS.contains(c);
    let unit = body.chars().next().filter(is_unit).or(body.chars().next_back().filter(is_unit))?;
    *body = body.strip_prefix(unit).or_else(|| body.strip_suffix(unit))?.trim();
    Some(unit)
}

fn read(body: &str, mark: Mark, has_unit: bool) -> Option<Number> {
    let (mantissa, exponent) = split(body, |byte| matches!(byte, b'e' | b'E'));
    let (whole, fraction) = split(mantissa, |byte| char::from(byte) == mark.character());
    let is_valid = fraction.is_none_or(is_digits)
        && exponent.is_none_or(|it| fraction.is_some() || it.starts_with(['+', '-']));
    let is_plain = is_digits(whole) || (whole.is_empty() && fraction.is_some());
    if !is_valid || !(is_plain || is_grouped(whole, mark, fraction.is_some() || has_unit)) {
        return None;
    }
    let mut spelt = String::new();
    let spelt = if is_plain && mark == Mark::Point {
        body
    } else {
        spelt.extend(whole.chars().filter(char::is_ascii_digit));
        spelt.extend(fraction.into_iter().flat_map(|digits| [".", digits]));
        spelt.extend(exponent.into_iter().flat_map(|digits| ["e", digits]));
        &spelt
    };
    if fraction.is_none() && exponent.is_none() {
        return spelt.parse().ok().map(Number::Integer);
    }
    spelt.parse().ok().filter(|value: &f64| value.is_finite()).map(Number::Real)
}

fn split(text: &str, is_divider: impl Fn(u8) -> bool) -> (&str, Option<&str>) {
    match text.bytes().position(is_divider) {
        Some(at) => (&text[..at], Some(&text[at + 1..])),
        None => (text, None),
    }
}

/// Unless decimals or a unit show that it is an amount, `555 123 456` and `192.168.100.200` are not.
fn is_grouped(whole: &str, mark: Mark, is_amount: bool) -> bool {
    let Some(divider) = whole.chars().find(|c| !c.is_ascii_digit()) else { return false };
    let is_divider = match divider {
        ',' => mark == Mark::Point,
        '.' => mark == Mark::Comma && (is_amount || whole.matches('.').count() < 3),
        ' ' => is_amount,
        _ => matches!(divider, '\u{a0}' | '\u{202f}' | '\'' | '’'),
    };
    if !is_divider {
        return false;
    }
    let mut groups = whole.split(divider);
    let has = |group: &str, lengths: &[usize]| is_digits(group) && lengths.contains(&group.len());
    // India groups by twos above the first thousand.
    let middle: &[usize] = if divider == ',' { &[2, 3] } else { &[3] };
    groups.next().is_some_and(|first| has(first, &[1, 2, 3]) && !first.starts_with('0'))
        && groups.next_back().is_some_and(|last| has(last, &[3]))
        && groups.all(|group| has(group, middle))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
