//! Numbers as people write them: `1,234.5`, `1.234,5 €`, `(12.00)`.

use crate::unit::Unit;

/// A double, and so a spreadsheet or JSON, holds no more exactly.
pub(crate) const EXACT_DIGITS: usize = 15;
/// With this many digits, what starts with `+` is a telephone number.
const TELEPHONE_DIGITS: usize = 7;
const MINUSES: [char; 3] = ['-', '−', '–'];
/// In characters, of a unit that is not known.
const MAX_UNIT_LENGTH: usize = 5;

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

#[derive(Clone, Copy)]
pub(crate) enum Numeral {
    Amount(Amount),
    /// It looks like a number, and would lose something as one: `007`, `12E3`, sixteen digits.
    Code,
}

#[derive(Clone, Copy)]
pub(crate) struct Amount {
    readings: [Option<Number>; 2],
    pub(crate) unit: Option<Unit>,
    pub(crate) form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Usual,
    /// `RM10`, which is money only beside such as `RM10.50`.
    LikeCode,
    /// `4.00638E+12`, which a spreadsheet makes of a long code.
    Rounded,
    Credit,
    Debit,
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

    /// By moving the point, since a division leaves 12.3% as 0.12300000000000001.
    fn hundredth(self) -> Option<Self> {
        format!("{}e-2", self.as_f64()).parse().ok().map(Self::Real)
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
        Self { readings: [Some(number); 2], unit: None, form: Form::Usual }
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
        [b'-' | b'/' | b':', b'0'..=b'9', ..] if digits > 0 => return None,
        _ => return parse_dressed(text),
    };
    Some(Numeral::Amount(Amount { readings, unit: None, form: Form::Usual }))
}

/// Digits and their marks, with what stands on either side.
struct Dressed<'a> {
    /// These two are without signs and spaces.
    before: &'a str,
    after: &'a str,
    body: &'a str,
    is_negative: bool,
    has_plus: bool,
    has_space: bool,
    form: Form,
}

impl<'a> Dressed<'a> {
    fn of(text: &'a str) -> Option<Self> {
        let mut start = text.bytes().position(|byte| byte.is_ascii_digit())?;
        let end = text.bytes().rposition(|byte| byte.is_ascii_digit())? + 1;
        // The point of `Rs.5` ends a word.
        if text[..start].strip_suffix('.').is_some_and(|it| !it.ends_with(char::is_alphabetic)) {
            start -= 1;
        }
        let (before, mut after) = (&text[..start], &text[end..]);
        let has_space =
            before.ends_with(char::is_whitespace) || after.starts_with(char::is_whitespace);
        // A dash for no cents, as in `12.–`.
        if let Some(rest) = after.strip_prefix(['.', ',']).filter(|it| it.starts_with(MINUSES)) {
            after = rest.trim_start_matches(MINUSES);
        }
        let mut form = Form::Usual;
        for (side, marks) in [(Form::Credit, ["CR", "Cr"]), (Form::Debit, ["DR", "Dr"])] {
            if let Some(rest) = marks.iter().find_map(|mark| after.strip_suffix(mark)) {
                (after, form) = (rest, side);
            }
        }
        let is_bracketed = before.contains('(');
        let minuses = before.matches(MINUSES).count() + after.matches(MINUSES).count();
        let is_sign = |c: char| c.is_whitespace() || MINUSES.contains(&c);
        (minuses <= 1 && is_bracketed == after.contains(')')).then(|| Self {
            before: before.trim_matches(|c| is_sign(c) || c == '(' || c == '+'),
            after: after.trim_matches(|c| is_sign(c) || c == ')'),
            body: &text[start..end],
            is_negative: is_bracketed || minuses == 1 || form == Form::Debit,
            has_plus: before.contains('+'),
            has_space,
            form,
        })
    }
}

fn parse_dressed(text: &str) -> Option<Numeral> {
    let Dressed { before, after, body, is_negative, has_plus, has_space, mut form } =
        Dressed::of(text)?;
    let is_whole = is_digits(body);
    let is_amount = !before.is_empty() || !after.is_empty() || form != Form::Usual;
    let mut readings = match body.parse() {
        Ok(value) if is_whole => [Some(Number::Integer(value)); 2],
        _ => Mark::ALL.map(|mark| read(body, mark, is_amount)),
    };
    if readings == [None; 2] {
        // SQLite would take it for a number all the same.
        return (!is_amount && body.parse::<f64>().is_ok()).then_some(Numeral::Code);
    }
    // Of two, as in `$5 CAD`, the second says more.
    let mut unit = None;
    for word in [before, after].into_iter().filter(|word| !word.is_empty()) {
        unit = Some(Unit::of(word)?);
        if is_whole && !has_space && word.chars().all(char::is_uppercase) {
            form = Form::LikeCode;
        }
    }
    if matches!(body.as_bytes(), [b'0', b'0'..=b'9', ..])
        || (is_whole && body.len() > EXACT_DIGITS)
        || (is_whole && body.len() >= TELEPHONE_DIGITS && has_plus)
        || (is_whole && !has_space && matches!(form, Form::Credit | Form::Debit))
    {
        return Some(Numeral::Code);
    }
    if body
        .split_once("E+")
        .is_some_and(|(kept, power)| kept.len() <= 7 && matches!(power.parse(), Ok(11..=21)))
    {
        form = Form::Rounded;
    }
    if is_negative {
        readings = readings.map(|reading| reading.map(Number::negated));
    }
    let mut amount = Amount { readings, unit, form };
    if unit.is_some_and(Unit::is_percent) {
        amount.readings = readings.map(|reading| reading?.hundredth());
    } else if amount.is_ambiguous() && unit.is_some_and(|unit| !unit.has_cents()) {
        amount.readings = readings.map(|it| it.filter(|it| matches!(it, Number::Integer(_))));
    }
    Some(Numeral::Amount(amount))
}

/// If text that is not read as a number still looks like an amount, as `Bs 12.50`, `3 kg` and
/// `1 200` do and `AB123` and `10XL` do not, gives what stands before it.
pub(crate) fn resemblance(text: &str) -> Option<&str> {
    let Dressed { before, after, body, has_space, .. } = Dressed::of(text)?;
    let is_unit = |word: &str| word.chars().count() <= MAX_UNIT_LENGTH && !word.contains(' ');
    let has_cents = matches!(body.as_bytes(), [.., b'.' | b',', _, _]);
    let is_likely = match (before, after) {
        ("", "") => body.matches(' ').count() == 1,
        // These make a date of it.
        ("", "年" | "月" | "日" | "년" | "월" | "일") | ("v" | "V", _) => false,
        ("", _) => has_space || !is_digits(body) || !after.is_ascii(),
        _ => has_cents || Mark::ALL.into_iter().any(|mark| is_grouped(body, mark, true)),
    };
    let is_number = Mark::ALL.into_iter().any(|mark| read(body, mark, true).is_some());
    (is_likely && is_number && is_unit(before) && is_unit(after)).then_some(before)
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
