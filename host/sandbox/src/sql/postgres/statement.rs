//! Recognises `EXPLAIN` and `SHOW`, which only read but cannot be cursors.
//!
//! The server is sent the parts that were recognised and not the text that they came in, so it
//! cannot take the statement for another kind.

pub(super) struct Report<'a> {
    pub(super) text: String,
    /// What follows `EXPLAIN` and its options.
    pub(super) explained: Option<&'a str>,
}

impl<'a> Report<'a> {
    pub(super) fn of(statement: &'a str) -> Option<Self> {
        if let Some(rest) = after("show", statement) {
            return Some(Self { text: format!("SHOW {rest}"), explained: None });
        }
        let mut rest = after("explain", statement)?;
        let mut text = "EXPLAIN".to_owned();
        if let Some((options, query)) = options(rest) {
            text += &format!(" ({options})");
            rest = query;
        }
        for option in ["analyze", "analyse", "verbose"] {
            if let Some(query) = after(option, rest) {
                text += &format!(" {option}");
                rest = query;
            }
        }
        Some(Self { text: format!("{text} {rest}"), explained: Some(rest) })
    }
}

/// A list in brackets, unless it is the start of a query, and what follows it.
fn options(text: &str) -> Option<(&str, &str)> {
    let (list, rest) = from_first_token(text).strip_prefix('(')?.split_once(')')?;
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c.is_whitespace() || "_,'".contains(c);
    let is_closed = list.matches('\'').count() % 2 == 0;
    let is_query = ["select", "table", "with"].iter().any(|word| after(word, list).is_some());
    (list.chars().all(is_plain) && is_closed && !is_query).then_some((list, rest))
}

/// What follows `keyword`, if that is the first word of `text`.
fn after<'a>(keyword: &str, text: &'a str) -> Option<&'a str> {
    let (word, rest) = from_first_token(text).split_at_checked(keyword.len())?;
    let goes_on = rest.starts_with(|c: char| c.is_alphanumeric() || c == '_' || c == '$');
    (word.eq_ignore_ascii_case(keyword) && !goes_on).then_some(rest)
}

/// Passes over spaces and comments, which nest.
fn from_first_token(mut text: &str) -> &str {
    let mut depth = 0;
    loop {
        text = text.trim_start();
        if let Some(rest) = text.strip_prefix("/*") {
            depth += 1;
            text = rest;
        } else if depth == 0 {
            let Some(comment) = text.strip_prefix("--") else { return text };
            text = comment.trim_start_matches(|c| c != '\n' && c != '\r');
        } else if let Some(rest) = text.strip_prefix("*/") {
            depth -= 1;
            text = rest;
        } else {
            let Some(first) = text.chars().next() else { return text };
            text = &text[first.len_utf8()..];
        }
    }
}
