//! Finds `{{secret:NAME}}` in a header, a query, a form or JSON, and puts the secret in its place.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use mortise_policy::is_name;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, utf8_percent_encode};
use serde::de::IgnoredAny;

/// A placeholder is short and its secret may not be.
pub(super) const MAX_PLACEHOLDERS: usize = 16;
pub(super) const LONGEST_OPENING: usize = "%7B%7Bsecret%3A".len();

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

const MALFORMED: &str = "its placeholder is malformed; write {{secret:NAME}}, with letters, \
                         digits, _, - and . in the name";
const NOT_WHOLE: &str = "in a query or a body, a placeholder must be the whole value of a field, \
                         so that text which is passed on cannot draw a secret in";

/// `{{secret:`, with any of its signs percent-encoded, since libraries differ in which they encode.
static OPENINGS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let braces = ["{", "%7B", "%7b"];
    let pairs = braces.into_iter().flat_map(|one| braces.map(|other| format!("{one}{other}")));
    let all = pairs.flat_map(|pair| [":", "%3A", "%3a"].map(|it| format!("{pair}secret{it}")));
    AhoCorasick::new(all).expect("a few short words fit in an automaton")
});

/// A placeholder that cannot be filled, and so stops its request.
#[derive(Clone, Debug)]
pub(super) struct Unfilled {
    pub(super) name: String,
    pub(super) cause: String,
}

/// Refuses `text` for `cause` if it has a placeholder.
pub(super) fn refuse_any(text: &[u8], cause: &str) -> Result<(), Unfilled> {
    OPENINGS.find(text).map_or(Ok(()), |found| Err(unfilled(&text[found.start()..], cause)))
}

/// `text` starts at the placeholder.
fn unfilled(text: &[u8], cause: &str) -> Unfilled {
    let start: Vec<u8> = percent_decode(text).take(200).collect();
    Unfilled { name: parse(&start).map_or("?", |(name, _)| name).into(), cause: cause.into() }
}

pub(super) fn too_many(name: &str) -> Unfilled {
    let cause = format!("a request can name secrets {MAX_PLACEHOLDERS} times at most");
    Unfilled { name: name.into(), cause }
}

/// The name in the placeholder that `text` starts with, and the placeholder's length.
fn parse(text: &[u8]) -> Option<(&str, usize)> {
    let rest = text.strip_prefix(b"{{secret:")?;
    let length = memchr::memmem::find(rest, b"}}")?;
    let name = str::from_utf8(&rest[..length]).ok().filter(|name| is_name(name))?;
    Some((name, text.len() - rest.len() + length + 2))
}

/// Text with gaps for secrets.
pub(super) struct Template {
    text: Vec<u8>,
    /// In order, each with its secret's name.
    gaps: Vec<(Range<usize>, String)>,
    escape: fn(&str) -> String,
}

impl Template {
    /// A header's value, in which a placeholder can stand anywhere.
    pub(super) fn header(text: &[u8]) -> Result<Option<Self>, Unfilled> {
        Self::of(text, str::to_owned, |start| {
            let (name, length) = parse(&text[start..]).ok_or(MALFORMED)?;
            Ok((length, name.into()))
        })
    }

    /// A URL's query, or a form.
    pub(super) fn form(text: &[u8]) -> Result<Option<Self>, Unfilled> {
        Self::of(text, percent_encoded, |start| {
            let is_separator = |byte: &u8| *byte == b'&';
            let value = text[start..].split(is_separator).next().unwrap_or_default();
            let decoded: Vec<u8> = percent_decode(value).collect();
            let (name, length) = parse(&decoded).ok_or(MALFORMED)?;
            let before = text[..start].rsplit(is_separator).next().unwrap_or_default();
            let is_value = before.strip_suffix(b"=").is_some_and(|field| !field.contains(&b'='));
            (is_value && length == decoded.len())
                .then(|| (value.len(), name.into()))
                .ok_or(NOT_WHOLE)
        })
    }

    pub(super) fn json(text: &[u8]) -> Result<Option<Self>, Unfilled> {
        let is_valid = LazyLock::new(|| serde_json::from_slice::<IgnoredAny>(text).is_ok());
        Self::of(text, json_escaped, |start| {
            if !*is_valid {
                return Err("the body is not valid JSON, so its placeholder cannot be filled");
            }
            let (name, length) = parse(&text[start..]).ok_or(MALFORMED)?;
            // In valid JSON, a quote before `{` either opens a string or is escaped.
            let opens = text[..start].ends_with(b"\"") && !text[..start].ends_with(b"\\\"");
            let after = text[start + length..].strip_prefix(b"\"");
            let is_value = after.is_some_and(|after| !after.trim_ascii_start().starts_with(b":"));
            (opens && is_value).then(|| (length, name.into())).ok_or(NOT_WHOLE)
        })
    }

    /// `judge` is given where a placeholder starts, and says how long it is and what it names.
    fn of(
        text: &[u8],
        escape: fn(&str) -> String,
        judge: impl Fn(usize) -> Result<(usize, String), &'static str>,
    ) -> Result<Option<Self>, Unfilled> {
        let mut gaps = Vec::new();
        for start in OPENINGS.find_iter(text).map(|found| found.start()) {
            let (length, name) = judge(start).map_err(|cause| unfilled(&text[start..], cause))?;
            if gaps.len() == MAX_PLACEHOLDERS {
                return Err(too_many(&name));
            }
            gaps.push((start..start + length, name));
        }
        Ok((!gaps.is_empty()).then(|| Self { text: text.to_vec(), gaps, escape }))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.gaps.iter().map(|(_, name)| name.as_str())
    }

    /// `secrets` has each of [`Self::names`].
    pub(super) fn fill(&self, secrets: &BTreeMap<String, String>) -> Vec<u8> {
        let mut filled = self.text.clone();
        for (gap, name) in self.gaps.iter().rev() {
            filled.splice(gap.clone(), (self.escape)(&secrets[name]).into_bytes());
        }
        filled
    }
}

pub(super) fn percent_encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(super) fn json_escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
