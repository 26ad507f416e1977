//! JSON values, with jq's order and jq's words for what cannot be done with them.

use std::cmp::Ordering;
use std::fmt;
use std::rc::Rc;

use jaq_core::box_iter::{BoxIter, box_once};
use jaq_core::path::Opt;
use jaq_core::val::Range;
use jaq_core::{ValT, ValX};

use crate::number::{self, Literal};
use crate::paths;
use crate::print::Style;

pub type Hasher = foldhash::fast::FixedState;
pub type Map = indexmap::IndexMap<Rc<str>, Value, Hasher>;
pub type Error = jaq_core::Error<Value>;
pub type Outcome<T = Value> = Result<T, Error>;

/// An error shows a value whole up to this many bytes.
const SHOWN_BYTES: usize = 14;

#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    Literal(Rc<Literal>),
    String(Rc<str>),
    Array(Rc<Vec<Value>>),
    Object(Rc<Map>),
}

pub fn fail<T>(why: impl ToString) -> Outcome<T> {
    Err(Error::str(why))
}

pub fn sorted(map: &Map) -> Vec<(&Rc<str>, &Value)> {
    let mut pairs: Vec<_> = map.iter().collect();
    pairs.sort_unstable_by_key(|&(key, _)| key);
    pairs
}

impl Value {
    pub fn object<const N: usize>(pairs: [(&str, Self); N]) -> Self {
        Map::from_iter(pairs.map(|(key, value)| (key.into(), value))).into()
    }

    pub fn is_true(&self) -> bool {
        !matches!(self, Self::Null | Self::Bool(false))
    }

    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Number(double) => Some(*double),
            Self::Literal(literal) => Some(literal.double),
            _ => None,
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn kind(&self) -> &'static str {
        ["null", "boolean", "number", "string", "array", "object"][self.rank()]
    }

    fn rank(&self) -> usize {
        match self {
            Self::Null => 0,
            Self::Bool(_) => 1,
            Self::Number(_) | Self::Literal(_) => 2,
            Self::String(_) => 3,
            Self::Array(_) => 4,
            Self::Object(_) => 5,
        }
    }

    /// As in `string ("abc")`.
    pub fn described(&self) -> String {
        let mut text = match self {
            Self::String(text) => {
                Self::from(&text[..text.ceil_char_boundary(SHOWN_BYTES)]).to_string()
            }
            _ => self.to_string(),
        };
        if text.len() > SHOWN_BYTES {
            text.replace_range(text.floor_char_boundary(SHOWN_BYTES - 3).., "...");
        }
        format!("{} ({text})", self.kind())
    }

    /// As in `null (null) has no keys`.
    pub fn refuse<T>(&self, why: &str) -> Outcome<T> {
        fail(format!("{} {why}", self.described()))
    }

    pub fn refuse_with<T>(&self, other: &Self, why: &str) -> Outcome<T> {
        self.refuse(&format!("and {} {why}", other.described()))
    }

    /// What `.[]` gives.
    pub fn into_items(self) -> Outcome<Vec<Self>> {
        match self {
            Self::Array(items) => Ok(Rc::unwrap_or_clone(items)),
            Self::Object(map) => Ok(map.values().cloned().collect()),
            _ => fail(format!("Cannot iterate over {}", self.described())),
        }
    }

    /// A total order, in which NaN is below every other number.
    pub fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Bool(one), Self::Bool(other)) => one.cmp(other),
            (Self::Literal(one), Self::Literal(other)) if one.double == other.double => {
                one.order(other)
            }
            (Self::String(one), Self::String(other)) => one.cmp(other),
            (Self::Array(one), Self::Array(other)) => {
                first_difference(one.iter().zip(other.iter())).then(one.len().cmp(&other.len()))
            }
            (Self::Object(one), Self::Object(other)) => {
                let [one, other] = [sorted(one), sorted(other)];
                let keys = one.iter().map(|pair| pair.0).cmp(other.iter().map(|pair| pair.0));
                keys.then_with(|| first_difference(one.iter().zip(&other).map(|(a, b)| (a.1, b.1))))
            }
            _ => match self.as_number().zip(other.as_number()) {
                Some((one, other)) => {
                    one.partial_cmp(&other).unwrap_or_else(|| other.is_nan().cmp(&one.is_nan()))
                }
                None => self.rank().cmp(&other.rank()),
            },
        }
    }

    fn is_nan(&self) -> bool {
        self.as_number().is_some_and(f64::is_nan)
    }
}

fn first_difference<'a>(pairs: impl Iterator<Item = (&'a Value, &'a Value)>) -> Ordering {
    pairs.map(|(one, other)| one.order(other)).find(|it| it.is_ne()).unwrap_or(Ordering::Equal)
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Array(one), Self::Array(other)) => one == other,
            (Self::Object(one), Self::Object(other)) => one == other,
            _ => self.partial_cmp(other) == Some(Ordering::Equal),
        }
    }
}

impl PartialOrd for Value {
    /// In a comparison, NaN is even below itself.
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(if self.is_nan() && other.is_nan() { Ordering::Less } else { self.order(other) })
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        Style::default().write(&mut text, self);
        formatter.write_str(&text)
    }
}

macro_rules! conversions {
    ($($source:ty => |$it:ident| $value:expr,)*) => {
        $(impl From<$source> for Value {
            fn from($it: $source) -> Self {
                $value
            }
        })*
    };
}

conversions! {
    bool => |truth| Self::Bool(truth),
    f64 => |double| Self::Number(double),
    isize => |whole| Self::Number(whole as f64),
    usize => |whole| Self::Number(whole as f64),
    &str => |text| Self::String(text.into()),
    String => |text| Self::String(text.into()),
    Vec<Value> => |items| Self::Array(Rc::new(items)),
    Map => |map| Self::Object(Rc::new(map)),
    Range<Value> => |range| Self::object([
        ("start", range.start.unwrap_or_default()),
        ("end", range.end.unwrap_or_default()),
    ]),
}

impl FromIterator<Self> for Value {
    fn from_iter<T: IntoIterator<Item = Self>>(items: T) -> Self {
        Vec::from_iter(items).into()
    }
}

const NO_UPDATES: &str = "`rewrite` turns every update into a call";

impl ValT for Value {
    fn from_num(text: &str) -> Outcome {
        number::parse(text).ok_or_else(|| Error::str("Invalid numeric literal"))
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(pairs: I) -> Outcome {
        let pairs = pairs.into_iter().map(|(key, value)| match key {
            Self::String(key) => Ok((key, value)),
            _ => fail(format!("Cannot use {} as object key", key.described())),
        });
        pairs.collect::<Outcome<Map>>().map(Self::from)
    }

    fn key_values(self) -> BoxIter<'static, Outcome<(Self, Self)>> {
        match self {
            Self::Object(map) => Box::new((0..map.len()).filter_map(move |at| {
                let (key, value) = map.get_index(at)?;
                Some(Ok((Self::String(Rc::clone(key)), value.clone())))
            })),
            _ => Box::new(self.values().enumerate().map(|(at, item)| Ok((at.into(), item?)))),
        }
    }

    fn values(self) -> BoxIter<'static, Outcome> {
        match self.into_items() {
            Ok(items) => Box::new(items.into_iter().map(Ok)),
            Err(error) => box_once(Err(error)),
        }
    }

    fn index(self, key: &Self) -> Outcome {
        paths::index(&self, key)
    }

    fn range(self, range: Range<&Self>) -> Outcome {
        paths::slice(&self, range)
    }

    fn map_values<'a, I>(self, _: Opt, _: impl Fn(Self) -> I) -> ValX<'a, Self> {
        unreachable!("{NO_UPDATES}")
    }

    fn map_index<'a, I>(self, _: &Self, _: Opt, _: impl Fn(Self) -> I) -> ValX<'a, Self> {
        unreachable!("{NO_UPDATES}")
    }

    fn map_range<'a, I>(self, _: Range<&Self>, _: Opt, _: impl Fn(Self) -> I) -> ValX<'a, Self> {
        unreachable!("{NO_UPDATES}")
    }

    fn as_bool(&self) -> bool {
        self.is_true()
    }

    fn into_string(self) -> Self {
        if let Self::String(_) = self { self } else { self.to_string().into() }
    }
}
