//! What `--help`, `--list` and `--search` print.

use std::cmp::Reverse;

use serde_json::Value;

use super::offers::Tool;
use super::schema::{KINDS, Shape};

pub const USAGE: &str = "\
tool NAME --param value ...   call a tool; repeat a flag for a list, and give an object as JSON
tool NAME 'JSON'              the same with a JSON object, or with - for one on standard input
tool --json NAME ...          print {text, details, images, isError} in place of the text
tool NAME --help              its description and flags
tool --list                   the tools on offer
tool --search WORDS           those that match, the best first
The status is 1 if the tool fails, and 2 for a mistake in the command.
A tool takes relative paths from the workspace, whatever cd has done.";

const MAX_SUMMARY_BYTES: usize = 160;

/// A name, a tab and a first sentence for each.
pub fn list<'a>(tools: impl IntoIterator<Item = &'a Tool>) -> String {
    let line = |Tool { offer, .. }: &Tool| {
        let line = offer.description.trim_start().lines().next().unwrap_or_default();
        let sentence = line.find(". ").map_or(line, |end| &line[..=end]);
        format!(
            "{}\t{}\n",
            offer.name,
            &sentence[..sentence.floor_char_boundary(MAX_SUMMARY_BYTES)]
        )
    };
    tools.into_iter().map(line).collect()
}

/// The tools that have any of the words: first those with the most, then those with them in their names.
pub fn search<'a>(tools: &'a [Tool], words: &str) -> Vec<&'a Tool> {
    let words = words.to_lowercase();
    let count = |text: &str| {
        let text = text.to_lowercase();
        words.split_whitespace().filter(|&word| text.contains(word)).count()
    };
    let rank = |Tool { offer, .. }: &Tool| {
        (count(&format!("{} {}", offer.name, offer.description)), count(&offer.name))
    };
    let mut found: Vec<_> = tools.iter().map(|tool| (rank(tool), tool)).collect();
    found.retain(|((words, _), _)| *words > 0);
    found.sort_by_key(|&(rank, _)| Reverse(rank));
    found.into_iter().map(|(_, tool)| tool).collect()
}

pub fn describe(tool: &Tool) -> String {
    let parameters = Shape::of(tool.schema());
    let mut text = format!("tool {}: {}\n", tool.offer.name, tool.offer.description.trim());
    let mut takes_objects = false;
    for name in parameters.names() {
        let shape = parameters.property(name);
        let is_list = shape.is_only("array");
        let value = if is_list { shape.item(0) } else { shape.clone() };
        takes_objects |= value.takes("object") && !value.names().is_empty();
        let parts = [
            Some(flag_for(name)),
            (!shape.is_only("boolean")).then(|| placeholder(&value)),
            is_list.then(|| "(repeatable)".into()),
            parameters.requires(name).then(|| "(required)".into()),
            shape.default().map(|default| format!("(default {default})")),
            shape.description().map(|meaning| format!(" {}", meaning.replace('\n', " "))),
        ];
        text += &format!("\n  {}", parts.into_iter().flatten().collect::<Vec<_>>().join(" "));
    }
    if takes_objects {
        text += &format!("\n\nThe whole schema: {}", tool.offer.parameters);
    }
    text
}

/// `--ignore-case` for `ignoreCase` or `ignore_case`.
pub fn flag_for(name: &str) -> String {
    let mut flag = String::from("--");
    let mut previous = ' ';
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            flag.push('-');
        }
        flag.push(if letter == '_' { '-' } else { letter.to_ascii_lowercase() });
        previous = letter;
    }
    flag
}

/// What a flag's value can be, such as `INTEGER` or `asc|desc`.
pub fn placeholder(shape: &Shape<'_>) -> String {
    if shape.is_untyped() {
        return "VALUE".into();
    }
    let choices = shape.choices().filter(|choice| !choice.is_null()).map(|choice| match choice {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    });
    let mut forms: Vec<_> = choices.collect();
    if forms.is_empty() {
        let is_covered = |kind| kind == "integer" && shape.takes("number");
        let kinds = KINDS.into_iter().filter(|&kind| shape.takes(kind) && !is_covered(kind));
        forms.extend(kinds.map(|kind| match kind {
            "boolean" => "true|false".into(),
            "array" | "object" => format!("JSON-{}", kind.to_uppercase()),
            _ => kind.to_uppercase(),
        }));
    }
    forms.join("|")
}
