//! `+`, `-`, `*`, `/` and `%`, for every kind of value.

use std::ops::{Add, Div, Mul, Neg, Rem, Sub};
use std::rc::Rc;

use crate::value::{Map, Outcome, Value, fail};

impl Value {
    fn calculate(&self, other: &Self, verb: &str, operation: fn(f64, f64) -> f64) -> Outcome {
        match self.as_number().zip(other.as_number()) {
            Some((one, other)) => Ok(operation(one, other).into()),
            None => self.refuse_with(other, &format!("cannot be {verb}")),
        }
    }
}

impl Add for Value {
    type Output = Outcome;

    fn add(self, other: Self) -> Outcome {
        match (self, other) {
            (Self::Null, only) | (only, Self::Null) => Ok(only),
            (Self::String(one), Self::String(other)) => Ok([one, other].concat().into()),
            (Self::Array(mut items), Self::Array(more)) => {
                Rc::make_mut(&mut items).extend_from_slice(&more);
                Ok(Self::Array(items))
            }
            (Self::Object(mut map), Self::Object(more)) => {
                Rc::make_mut(&mut map).extend(Rc::unwrap_or_clone(more));
                Ok(Self::Object(map))
            }
            (one, other) => one.calculate(&other, "added", f64::add),
        }
    }
}

impl Sub for Value {
    type Output = Outcome;

    fn sub(self, other: Self) -> Outcome {
        match (&self, &other) {
            (Self::Array(items), Self::Array(unwanted)) => {
                Ok(items.iter().filter(|item| !unwanted.contains(item)).cloned().collect())
            }
            _ => self.calculate(&other, "subtracted", f64::sub),
        }
    }
}

impl Mul for Value {
    type Output = Outcome;

    fn mul(self, other: Self) -> Outcome {
        if let Some((text, times)) =
            self.as_text().zip(other.as_number()).or(other.as_text().zip(self.as_number()))
        {
            return repeat(text, times);
        }
        match (self, other) {
            (Self::Object(mut map), Self::Object(more)) => {
                merge(Rc::make_mut(&mut map), &more);
                Ok(Self::Object(map))
            }
            (one, other) => one.calculate(&other, "multiplied", f64::mul),
        }
    }
}

fn repeat(text: &str, times: f64) -> Outcome {
    if times < 0.0 || times.is_nan() {
        return Ok(Value::Null);
    }
    if times * text.len() as f64 >= f64::from(i32::MAX) {
        return fail("Repeat string result too long");
    }
    Ok(text.repeat(times as usize).into())
}

fn merge(map: &mut Map, more: &Map) {
    for (key, value) in more {
        match (map.entry(Rc::clone(key)).or_default(), value) {
            (Value::Object(inner), Value::Object(more)) => merge(Rc::make_mut(inner), more),
            (slot, _) => *slot = value.clone(),
        }
    }
}

impl Div for Value {
    type Output = Outcome;

    fn div(self, other: Self) -> Outcome {
        match (self.as_text().zip(other.as_text()), self.as_number().and(other.as_number())) {
            (Some(("", _)), _) => Ok(Vec::new().into()),
            (Some((text, "")), _) => Ok(text.chars().map(|c| c.to_string().into()).collect()),
            (Some((text, separator)), _) => Ok(text.split(separator).map(Self::from).collect()),
            (_, Some(0.0)) => {
                self.refuse_with(&other, "cannot be divided because the divisor is zero")
            }
            _ => self.calculate(&other, "divided", f64::div),
        }
    }
}

impl Rem for Value {
    type Output = Outcome;

    fn rem(self, other: Self) -> Outcome {
        let why = "cannot be divided (remainder)";
        match self.as_number().zip(other.as_number()) {
            Some((one, other)) if one.is_nan() || other.is_nan() => Ok(f64::NAN.into()),
            Some((_, divisor)) if divisor as i64 == 0 => {
                self.refuse_with(&other, &format!("{why} because the divisor is zero"))
            }
            Some((one, other)) => Ok(((one as i64).wrapping_rem(other as i64) as f64).into()),
            None => self.refuse_with(&other, why),
        }
    }
}

impl Neg for Value {
    type Output = Outcome;

    fn neg(self) -> Outcome {
        self.as_number().map_or_else(|| self.refuse("cannot be negated"), |it| Ok((-it).into()))
    }
}
