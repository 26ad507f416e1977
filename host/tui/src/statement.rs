//! What a question shows, wherever it is asked: all of the call and of those that it is beneath, and
//! all that the call asks for. Nothing is cut, and nothing in it is invisible or can push the
//! rest out of view unnoticed.

use mortise::driver::PermissionRequest;
use mortise::{Answer, Question, ToolCall, Wanted};
use serde_json::Value;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Longer runs are counted instead of drawn.
const MAX_SPACES: usize = 32;
const MAX_BLANK_LINES: usize = 2;

/// Letters and symbols that are drawn as nothing: the Hangul fillers, and Braille's blank.
const BLANKS: [char; 5] = ['\u{115f}', '\u{1160}', '\u{3164}', '\u{ffa0}', '\u{2800}'];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Heading,
    /// An argument's name, with its value if that is one line.
    Argument,
    /// One line of an argument that has several.
    Line,
    Capability,
    Warning,
    Remark,
}

/// A line for each part. What is asked for comes last, next to the answers.
pub fn of(PermissionRequest { question, callers }: &PermissionRequest) -> Vec<(Part, String)> {
    let Question { plugin, tool, call, wanted, occasion, command, .. } = question;
    let mut lines = Vec::new();
    for caller in callers {
        lines.push((Part::Heading, format!("Beneath this call of {}:", caller.name)));
        lines.extend(arguments_of(caller, None));
    }
    // The command is shown once, next to the answers.
    let arguments = call.as_ref().map(|call| (call, arguments_of(call, command.as_deref())));
    if let Some((call, arguments)) = arguments.filter(|(_, arguments)| !arguments.is_empty()) {
        lines.push((Part::Heading, format!("In this call of {}:", call.name)));
        lines.extend(arguments);
    }
    lines.extend(occasion.iter().flat_map(|it| it.lines()).map(|it| (Part::Remark, it.into())));
    lines.push((Part::Heading, format!("The tool {tool}, of the plugin {plugin}, asks for:")));
    for Wanted { capability, warning } in wanted {
        lines.push((Part::Capability, capability.clone()));
        lines.extend(command.iter().flat_map(|it| lines_of(it)).map(|line| (Part::Line, line)));
        lines.extend(warning.iter().map(|it| (Part::Warning, format!("careful: {it}"))));
    }
    if let Some(directory) = &question.directory {
        lines.push((Part::Remark, format!("The directory around it is {directory}")));
    }
    if question.is_shared {
        lines.push((Part::Remark, "A lasting yes holds for all the bundled tools.".into()));
    }
    lines.into_iter().map(|(part, text)| (part, spelt_out(&text))).collect()
}

/// What an answer is offered as, and recorded as.
pub fn wording(answer: &Answer) -> (&'static str, &'static str) {
    match answer {
        Answer::Once => ("Allow once", "Allowed once."),
        Answer::Run => ("Allow until Mortise exits", "Allowed until Mortise exits."),
        Answer::Always => ("Allow always", "Allowed always."),
        Answer::DirectoryForRun => (
            "Allow the directory until Mortise exits",
            "Allowed the directory until Mortise exits.",
        ),
        Answer::DirectoryAlways => ("Allow the directory always", "Allowed the directory always."),
        Answer::Empty => ("Let programs see it as empty", "Programs see it as empty from now on."),
        Answer::NoBecause(_) => ("Deny, and say why", "Denied."),
        Answer::No => ("Deny", "Denied."),
    }
}

/// `text` on one line, with each invisible character as its escape, and a long gap as its size.
pub fn spelt_out(text: &str) -> String {
    let characters: Vec<char> = text.replace('\t', "    ").chars().collect();
    let mut spelt = String::with_capacity(text.len());
    for run in characters.chunk_by(|&a, &b| a == ' ' && b == ' ') {
        match run {
            [c] if is_invisible(*c) => spelt.extend(c.escape_default()),
            _ if run.len() > MAX_SPACES => spelt += &format!(" [{} spaces] ", run.len()),
            _ => spelt.extend(run),
        }
    }
    spelt
}

/// The rows that `text` takes at a terminal that wraps it.
pub fn height(text: &str, columns: usize) -> usize {
    text.lines().map(|line| line.width().div_ceil(columns).max(1)).sum()
}

fn arguments_of(call: &ToolCall, shown_later: Option<&str>) -> Vec<(Part, String)> {
    let mut lines = Vec::new();
    for (name, value) in &call.arguments {
        match value {
            Value::String(text) if Some(text.as_str()) == shown_later => {}
            Value::String(text) if text.contains('\n') => {
                lines.push((Part::Argument, format!("{name}:")));
                lines.extend(lines_of(text).into_iter().map(|line| (Part::Line, line)));
            }
            Value::String(text) => lines.push((Part::Argument, format!("{name}: {text}"))),
            other => lines.push((Part::Argument, format!("{name}: {other}"))),
        }
    }
    lines
}

fn lines_of(text: &str) -> Vec<String> {
    let all: Vec<&str> = text.split_terminator('\n').collect();
    let is_blank = |line: &str| line.trim_matches([' ', '\t']).is_empty();
    let mut lines = Vec::new();
    for run in all.chunk_by(|a, b| is_blank(a) && is_blank(b)) {
        if run.len() > MAX_BLANK_LINES {
            lines.push(format!("[{} blank lines]", run.len()));
        } else {
            lines.extend(run.iter().map(|&line| line.to_owned()));
        }
    }
    lines
}

/// The vowel signs of some scripts have no width, but are plain to see.
fn is_invisible(c: char) -> bool {
    let is_unseen = c.width().is_none_or(|width| width == 0) && !c.is_alphabetic();
    is_unseen || c.is_control() || (c.is_whitespace() && c != ' ') || BLANKS.contains(&c)
}
