//! Which tools a script names for its native programs, judged by its text alone.
//!
//! The text may be in any language, such as Python in a here-document. A tool is named by
//! `tool NAME`, with only blanks, quotes, commas and brackets between the two words.

use std::collections::BTreeMap;
use std::rc::Rc;

use bstr::ByteSlice;

use super::NAME;
use super::offers::is_name_part;
use crate::syntax::{Word, literal};

/// What follows the word `tool`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Mention {
    /// A tool's name or an option.
    Word(String),
    /// A name that is known only as the script runs, as in `tool $name` or `["tool", name]`.
    Computed,
}

pub struct Mentions {
    source: String,
    counts: BTreeMap<Mention, usize>,
}

impl Mentions {
    /// `own` are the commands that the built-in shell runs itself, which lend programs nothing.
    /// `None` if no program is meant to run `tool`.
    pub fn of(source: &str, own: &[Rc<[Word]>]) -> Option<Self> {
        let mut counts = BTreeMap::new();
        for start in source.as_bytes().find_iter(NAME) {
            let is_joined = source[..start].ends_with(|it| is_name_part(it) || "./$".contains(it));
            if let Some(mention) = written(&source[start + NAME.len()..]).filter(|_| !is_joined) {
                *counts.entry(mention).or_insert(0_usize) += 1;
            }
        }
        if counts.is_empty() {
            return None;
        }
        for mention in own.iter().filter_map(|words| parsed(words)) {
            counts.entry(mention).and_modify(|count| *count = count.saturating_sub(1));
        }
        counts.retain(|_, count| *count > 0);
        (!counts.is_empty()).then(|| Self { source: source.into(), counts })
    }

    pub fn names(&self, name: &str) -> bool {
        // `bash` is a common word in scripts, and as a tool it leads to all the others.
        let could_be_computed = name != "bash" && self.counts.contains_key(&Mention::Computed);
        self.counts.contains_key(&Mention::Word(name.into()))
            || (could_be_computed && self.source.split(|it| !is_name_part(it)).any(|it| it == name))
    }

    pub fn browses(&self) -> bool {
        self.names("--list") || self.names("--search")
    }
}

/// What the text after the word `tool` mentions.
fn written(text: &str) -> Option<Mention> {
    let (mention, rest) = next_word(text)?;
    match mention {
        Mention::Word(option) if option == "--json" => Some(next_word(rest)?.0),
        mention => Some(mention),
    }
}

fn next_word(text: &str) -> Option<(Mention, &str)> {
    const QUOTES: [char; 2] = ['"', '\''];
    let rest = text.trim_start_matches(|it: char| it.is_whitespace() || "\"',([\\".contains(it));
    let gap = &text[..text.len() - rest.len()];
    let is_line_over = gap.contains('\n') && !gap.contains([',', '(', '[', '\\']);
    if gap.is_empty() || is_line_over {
        return None;
    }
    let after = rest.trim_start_matches(is_name_part);
    let word = &rest[..rest.len() - after.len()];
    // In a list or a call, a word with no quotes is a variable.
    let is_variable = gap.starts_with(QUOTES) && gap.contains(',') && !gap.ends_with(QUOTES);
    if is_variable || after.starts_with(['$', '`', '{', '%', '*', '+']) {
        return Some((Mention::Computed, after));
    }
    match word {
        "" => (gap.starts_with(QUOTES) && after.starts_with(']'))
            .then_some((Mention::Computed, after)),
        _ => Some((Mention::Word(word.into()), after)),
    }
}

/// What a command mentions, if it is `tool`.
fn parsed(words: &[Word]) -> Option<Mention> {
    let mut words = words.iter().map(literal);
    words.next()?.filter(|name| name == NAME)?;
    let name = words.find(|word| word.as_deref() != Some(b"--json"))?;
    Some(name.map_or(Mention::Computed, |name| Mention::Word(name.to_str_lossy().into_owned())))
}
