//! Regular expressions, in the Perl dialect of Oniguruma that jq uses.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use fancy_regex::{Captures, Regex, RegexBuilder};

use super::Builtin;
use crate::console;
use crate::value::{Hasher, Outcome, Value, fail};

const MAX_KEPT: usize = 64;

/// POSIX classes, which Oniguruma takes to cover all of Unicode.
const CLASSES: &[(&str, &str)] = &[
    ("[:alnum:]", r"\p{Alphabetic}\d"),
    ("[:alpha:]", r"\p{Alphabetic}"),
    ("[:blank:]", r"\p{Zs}\t"),
    ("[:cntrl:]", r"\p{Cc}"),
    ("[:digit:]", r"\d"),
    ("[:graph:]", r"[^\s\p{Cc}\p{Cn}]"),
    ("[:lower:]", r"\p{Lowercase}"),
    ("[:print:]", r"[^\p{Cc}\p{Cn}]"),
    ("[:punct:]", r"\p{P}\p{S}"),
    ("[:space:]", r"\s"),
    ("[:upper:]", r"\p{Uppercase}"),
    ("[:word:]", r"\w"),
];

pub fn builtins() -> Vec<Builtin> {
    vec![
        native!("test", |text, [pattern, flags]| {
            Ok(Search::new(&text, &pattern, &flags)?.matches().next().is_some().into())
        }),
        native!("_match", |text, [pattern, flags]| {
            let search = Search::new(&text, &pattern, &flags)?;
            let mut offsets = Offsets { text: search.text, bytes: 0, characters: 0 };
            Ok(search
                .matches()
                .map(|found| describe(&search.regex, &found, &mut offsets))
                .collect())
        }),
        // The text before, between and after the matches.
        native!("_gaps", |text, [pattern, flags]| {
            let search = Search::new(&text, &pattern, &flags)?;
            let mut gaps = Vec::new();
            let mut from = 0;
            for found in search.matches().filter_map(|found| found.get(0)) {
                gaps.push(search.text[from..found.start()].into());
                from = found.end();
            }
            gaps.push(search.text[from..].into());
            Ok(gaps.into())
        }),
    ]
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Recipe {
    pattern: Rc<str>,
    flags: String,
    /// `$` matches before such a line break too, which takes the slower engine.
    ends_in_line_break: bool,
}

thread_local!(static COMPILED: RefCell<HashMap<Recipe, Rc<Regex>, Hasher>> = RefCell::default());

struct Search<'t> {
    text: &'t str,
    regex: Rc<Regex>,
    is_global: bool,
}

impl<'t> Search<'t> {
    fn new(text: &'t Value, pattern: &Value, flags: &Value) -> Outcome<Self> {
        let Value::String(text) = text else {
            return text.refuse("cannot be matched, as it is not a string");
        };
        let Value::String(pattern) = pattern else { return pattern.refuse("is not a string") };
        let flags = match flags {
            Value::Null => "",
            Value::String(flags) => flags,
            _ => return flags.refuse("is not a string"),
        };
        if !flags.chars().all(|flag| "gilmnpsx".contains(flag)) {
            return fail(format!("{flags} is not a valid modifier string"));
        }
        let recipe = Recipe {
            pattern: Rc::clone(pattern),
            flags: flags.into(),
            ends_in_line_break: text.ends_with('\n'),
        };
        let regex = COMPILED.with_borrow_mut(|compiled| {
            if compiled.len() > MAX_KEPT {
                compiled.clear();
            }
            Rc::clone(compiled.entry(recipe).or_insert_with_key(|it| Rc::new(it.compile())))
        });
        Ok(Self { text, regex, is_global: flags.contains('g') })
    }

    /// Unlike in Rust, an empty match may come straight after another match.
    fn matches(&self) -> impl Iterator<Item = Captures<'t, str>> {
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let found = self.regex.captures_from_pos(self.text, next.take()?);
            let found = found.unwrap_or_else(|error| {
                console::lacks(&format!("the room to match this regular expression: {error}"))
            })?;
            let whole = found.get(0)?;
            let step = match whole.as_str() {
                "" => self.text[whole.end()..].chars().next().map(char::len_utf8),
                _ => Some(0),
            };
            next = step.filter(|_| self.is_global).map(|step| whole.end() + step);
            Some(found)
        })
    }
}

impl Recipe {
    fn compile(&self) -> Regex {
        let has = |flags: &[char]| self.flags.contains(flags);
        if has(&['l']) {
            console::lacks("the flag `l` for regular expressions");
        }
        let built = RegexBuilder::new(&self.translated())
            .case_insensitive(has(&['i']))
            .ignore_whitespace(has(&['x']))
            .dot_matches_new_line(has(&['m', 'p']))
            .find_not_empty(has(&['n']))
            .build();
        built.unwrap_or_else(|error| {
            console::lacks(&format!(
                "support for the regular expression {:?}: {error}",
                self.pattern
            ))
        })
    }

    /// Spells out what the two dialects write alike and mean differently.
    fn translated(&self) -> String {
        let mut out = String::new();
        let mut rest = &*self.pattern;
        // Where the items of the open class start in `out`.
        let mut class = None;
        while let Some(c) = rest.chars().next() {
            let mut length = c.len_utf8();
            match (c, class) {
                ('\\', _) => {
                    let escaped = rest[1..].chars().next();
                    length += escaped.map_or(0, char::len_utf8);
                    match escaped {
                        Some(plain @ ('<' | '>' | 'h' | 'H')) => out.push(plain),
                        _ => out.push_str(&rest[..length]),
                    }
                }
                ('[', Some(_)) if rest.starts_with("[:") => {
                    let name = rest.find(":]").map_or("[", |end| &rest[..end + 2]);
                    out.push_str(CLASSES.iter().find(|it| it.0 == name).map_or(name, |it| it.1));
                    length = name.len();
                }
                ('[', None) => {
                    length += usize::from(rest.starts_with("[^"));
                    out.push_str(&rest[..length]);
                    class = Some(out.len());
                }
                (']', Some(start)) if out.len() > start => {
                    out.push(c);
                    class = None;
                }
                ('[' | ']' | '&' | '~' | ' ' | '#', Some(_)) => out.extend(['\\', c]),
                ('$', None) if self.ends_in_line_break => out.push_str(r"(?:$|(?=\n\z))"),
                _ => out.push(c),
            }
            rest = &rest[length..];
        }
        out
    }
}

/// Turns offsets in bytes into offsets in characters, counting on from the last one.
struct Offsets<'t> {
    text: &'t str,
    bytes: usize,
    characters: usize,
}

impl Offsets<'_> {
    fn of(&mut self, bytes: usize) -> Value {
        let between = self.text[self.bytes.min(bytes)..self.bytes.max(bytes)].chars().count();
        self.characters =
            if bytes < self.bytes { self.characters - between } else { self.characters + between };
        self.bytes = bytes;
        self.characters.into()
    }
}

/// The order of the keys is jq's, which depends on the case.
fn describe(regex: &Regex, found: &Captures<str>, offsets: &mut Offsets) -> Value {
    let whole = found.get(0).expect("a match has a whole");
    let groups = regex.capture_names().zip(found.iter()).skip(1).map(|(name, group)| {
        let name = ("name", name.map(Value::from).unwrap_or_default());
        let group = if whole.as_str().is_empty() { Some(whole) } else { group };
        let offset = ("offset", group.map_or(Value::from(-1.0), |it| offsets.of(it.start())));
        let string = ("string", group.map(|it| it.as_str().into()).unwrap_or_default());
        let length = group.map_or(0, |it| it.as_str().chars().count());
        match length {
            0 => Value::object([offset, string, ("length", length.into()), name]),
            _ => Value::object([offset, ("length", length.into()), string, name]),
        }
    });
    let groups = groups.collect();
    Value::object([
        ("offset", offsets.of(whole.start())),
        ("length", whole.as_str().chars().count().into()),
        ("string", whole.as_str().into()),
        ("captures", groups),
    ])
}
