//! Numbers as jq 1.7 has them: doubles, which keep the digits that they were written with until
//! something is calculated from them.

use std::cmp::Ordering;
use std::fmt::Write;
use std::rc::Rc;

use crate::value::Value;

/// A double holds any integer of this many digits.
const EXACT_DIGITS: usize = 15;

/// A number that may not print as its double would, such as `1.50` or a long identifier.
pub struct Literal {
    pub double: f64,
    /// With no leading zeros, so that zero has none at all.
    digits: Box<str>,
    /// The power of ten that `digits` are multiplied by.
    exponent: i32,
}

pub fn parse(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if unsigned.len() <= EXACT_DIGITS
        && let Ok(whole) = text.parse::<i64>()
        && whole != 0
    {
        return Some(Value::Number(whole as f64));
    }
    let double: f64 = text.parse().ok()?;
    if text == "0" || unsigned.starts_with(char::is_alphabetic) {
        return Some(Value::Number(double));
    }
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let Some(exponent) = exponent.parse::<i32>().ok().filter(|it| it.unsigned_abs() < 1 << 29)
    else {
        return Some(Value::Number(double));
    };
    let digits = [whole, fraction].concat().trim_start_matches('0').into();
    let exponent = exponent - fraction.len() as i32;
    Some(Value::Literal(Rc::new(Literal { double, digits, exponent })))
}

impl Literal {
    /// How many digits come before the decimal point.
    fn point(&self) -> i32 {
        self.digits.len().max(1) as i32 + self.exponent
    }

    /// Tells apart two literals that have the same double.
    pub fn order(&self, other: &Self) -> Ordering {
        let [one, other] = [self, other].map(|it| {
            (!it.digits.is_empty()).then(|| (it.point(), it.digits.trim_end_matches('0')))
        });
        if self.double.is_sign_negative() { other.cmp(&one) } else { one.cmp(&other) }
    }

    pub fn write(&self, out: &mut String) {
        out.extend(self.double.is_sign_negative().then_some('-'));
        let digits = if self.digits.is_empty() { "0" } else { &self.digits };
        let point = self.point();
        if self.exponent <= 0 && point > -6 {
            write_digits(out, digits, point);
        } else {
            write_digits(out, digits, 1);
            write!(out, "E{:+}", point - 1).expect("a string takes any text");
        }
    }
}

pub fn write_double(out: &mut String, double: f64) {
    if double.is_nan() {
        return out.push_str("null");
    }
    out.extend(double.is_sign_negative().then_some('-'));
    let size = double.abs().min(f64::MAX);
    if size < 1e15 && size.fract() == 0.0 {
        return write!(out, "{}", size as u64).expect("a string takes any text");
    }
    let shortest = format!("{size:e}");
    let (mantissa, exponent) = shortest.split_once('e').expect("the format has an exponent");
    let digits = mantissa.replace('.', "");
    let point = exponent.parse::<i32>().expect("an exponent is a number") + 1;
    if point > -4 && point <= digits.len() as i32 + 15 {
        write_digits(out, &digits, point);
    } else {
        write!(out, "{mantissa}e{:+03}", point - 1).expect("a string takes any text");
    }
}

/// With the decimal point after `point` of them, and zeros where it lies outside.
fn write_digits(out: &mut String, digits: &str, point: i32) {
    let zeros = |count| std::iter::repeat_n('0', count);
    let places = point.unsigned_abs() as usize;
    if point <= 0 {
        out.push_str("0.");
        out.extend(zeros(places));
        out.push_str(digits);
    } else if places < digits.len() {
        out.extend([&digits[..places], ".", &digits[places..]]);
    } else {
        out.push_str(digits);
        out.extend(zeros(places - digits.len()));
    }
}
