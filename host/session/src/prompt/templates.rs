//! Prompt templates: `/NAME ARGUMENTS` stands for the file `NAME.md`, filled in.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{Library, MAX_INPUT_BYTES, files};

impl Library {
    /// Each template's name and file.
    pub(super) fn templates(&self) -> Vec<(String, PathBuf)> {
        let (mut templates, mut names) = (Vec::new(), HashSet::new());
        for path in self.template_directories.iter().flat_map(|directory| files::entries(directory))
        {
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let is_markdown = path.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("md"));
            if !is_markdown {
                tracing::debug!(?path, "skipped: a template's name ends in .md");
            } else if !names.insert(name.clone()) {
                tracing::debug!(?path, "skipped: an earlier template has its name");
            } else {
                templates.push((name, path));
            }
        }
        templates
    }
}

/// One pass, so that a `$1` in an argument stays as it was typed. Arguments that the template has
/// no place for are added at its end rather than lost.
pub(super) fn fill(mut template: &str, typed: &str) -> Result<String> {
    let arguments = split(typed);
    let (mut text, mut has_places) = (String::new(), false);
    while let Some((before, rest)) = template.split_once('$') {
        let place = place(rest, &arguments);
        has_places |= place.is_some();
        let (value, rest) = place.unwrap_or_else(|| ("$".into(), rest));
        text.extend([before, &value]);
        template = rest;
        ensure!(
            text.len() <= MAX_INPUT_BYTES,
            "it is over {} once filled in; give it shorter arguments",
            files::size(MAX_INPUT_BYTES)
        );
    }
    text += template;
    Ok(if has_places || typed.is_empty() { text } else { format!("{text}\n\n{typed}") })
}

/// The value of the placeholder that `text` starts with, after its `$`, and the text that follows.
fn place<'a>(text: &'a str, arguments: &[String]) -> Option<(String, &'a str)> {
    let value = |name: &str| match name {
        "@" | "ARGUMENTS" => Some(arguments.join(" ")),
        _ => Some(
            arguments.get(name.parse::<usize>().ok()?.checked_sub(1)?).cloned().unwrap_or_default(),
        ),
    };
    let Some(braced) = text.strip_prefix('{') else {
        let digits = text.bytes().take_while(u8::is_ascii_digit).count();
        let word = ["@", "ARGUMENTS"].into_iter().find(|word| text.starts_with(word));
        let (name, rest) = text.split_at(word.map_or(digits, str::len));
        return Some((value(name)?, rest));
    };
    // Placeholders do not nest, so no search for the end of one goes past the next.
    let (inside, _) = braced.split("${").next()?.split_once('}')?;
    let rest = &braced[inside.len() + 1..];
    let value = match (inside.split_once(":-"), inside.strip_prefix("@:")) {
        (Some((name, default)), _) => {
            Some(value(name)?).filter(|it| !it.is_empty()).unwrap_or(default.into())
        }
        (None, Some(range)) => {
            let (start, count) =
                range.split_once(':').map_or((range, None), |(start, count)| (start, Some(count)));
            let count = count.map_or(Ok(usize::MAX), str::parse).ok()?;
            let chosen =
                arguments.iter().skip(start.parse::<usize>().ok()?.saturating_sub(1)).take(count);
            chosen.cloned().collect::<Vec<_>>().join(" ")
        }
        (None, None) => value(inside)?,
    };
    Some((value, rest))
}

/// Words, or phrases in quotes. This is prose and not shell: an apostrophe within a word, or a
/// quote that is never closed, is just text.
pub fn split(mut text: &str) -> Vec<String> {
    let mut words = Vec::new();
    loop {
        text = text.trim_start();
        if text.is_empty() {
            return words;
        }
        let word;
        (word, text) = first_word(text);
        words.push(word);
    }
}

pub(super) fn first_word(text: &str) -> (String, &str) {
    let quoted = text.chars().next().filter(|c| matches!(c, '"' | '\'')).and_then(|quote| {
        let inside = &text[1..];
        let (end, _) =
            inside.match_indices(quote).find(|&(at, _)| !inside[..at].ends_with('\\'))?;
        Some((inside[..end].replace(&format!("\\{quote}"), &quote.to_string()), &inside[end + 1..]))
    });
    quoted.unwrap_or_else(|| {
        let (word, rest) = text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()));
        (word.into(), rest)
    })
}
