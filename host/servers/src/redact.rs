//! Keeps a server's keys out of what it says, and leaves the rest of that as it is.

use std::cmp::Reverse;

use serde_json::Value;

use crate::keys::{SCHEMES, logins};

/// A key is not met by chance if it has one of these lengths, with as many kinds of character.
const DISTINCTIVE: [(usize, usize); 3] = [(20, 1), (12, 2), (8, 3)];

/// What can stand between a name and its value.
const SEPARATORS: [char; 8] = [' ', '\t', '"', '\'', '\\', ':', '=', ','];

/// What a server was given that the model must not see.
#[derive(Clone, Default)]
pub(crate) struct Keys(Vec<Key>);

#[derive(Clone)]
struct Key {
    name: String,
    /// The name that the server knows it by.
    label: String,
    value: String,
}

impl Keys {
    pub(crate) fn add(&mut self, name: &str, label: &str, value: &str) {
        mortise_log::conceal(value);
        if !value.is_empty() {
            self.0.push(Key { name: name.into(), label: label.into(), value: value.into() });
            // One key can be a part of another.
            self.0.sort_by_key(|key| Reverse(key.value.len()));
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn redact(&self, text: &mut String) {
        for key in &self.0 {
            if text.contains(&key.value) {
                *text = key.without(text);
            }
        }
    }

    pub(crate) fn redact_json(&self, value: &mut Value) {
        match value {
            _ if self.is_empty() => {}
            Value::String(text) => self.redact(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    match self.0.iter().find(|key| *field == key.value && key.is_named(name)) {
                        Some(key) => *field = key.mark().into(),
                        None => self.redact_json(field),
                    }
                }
            }
            _ => {}
        }
    }
}

impl Key {
    fn mark(&self) -> String {
        format!("[redacted {}]", self.name)
    }

    /// One such as `postgres` is taken out only where it stands as the key.
    fn without(&self, text: &str) -> String {
        if self.is_distinctive() {
            return text.replace(&self.value, &self.mark());
        }
        let logins: Vec<_> = logins(text).map(|place| (place.start, place.end)).collect();
        let mut redacted = String::new();
        let mut done = 0;
        for (start, _) in text.match_indices(&self.value) {
            let end = start + self.value.len();
            if logins.binary_search(&(start, end)).is_ok()
                || (!text[end..].starts_with(is_in_word) && self.follows(&text[..start]))
            {
                redacted.extend([&text[done..start], &self.mark()]);
                done = end;
            }
        }
        redacted + &text[done..]
    }

    fn is_distinctive(&self) -> bool {
        let kinds: [fn(char) -> bool; 4] =
            [char::is_lowercase, char::is_uppercase, char::is_numeric, |c| {
                !c.is_alphanumeric() && !"-_. ".contains(c)
            }];
        let kinds = kinds.into_iter().filter(|kind| self.value.contains(*kind)).count();
        DISTINCTIVE.iter().any(|&(length, least)| self.value.len() >= length && kinds >= least)
    }

    /// Whether `before` ends in its name.
    fn follows(&self, before: &str) -> bool {
        let named = before.trim_end_matches(SEPARATORS);
        let name = &named[named.trim_end_matches(is_in_word).len()..];
        SCHEMES.iter().any(|scheme| before.ends_with(scheme))
            || (named.len() < before.len() && self.is_named(name))
    }

    /// One name is spelt `--api-key`, `API_KEY` and `apiKey`.
    fn is_named(&self, name: &str) -> bool {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(u8::is_ascii_alphanumeric).map(|it| it.to_ascii_lowercase())
        }
        let own = self.name.rsplit('.').next().unwrap_or_default();
        letters(name).next().is_some()
            && [own, &self.label].iter().any(|it| letters(it).eq(letters(name)))
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || "_-".contains(character)
}
