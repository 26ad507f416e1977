//! Names the rule behind a native program's complaint about a file.

use bstr::ByteSlice;
use mortise_sdk::asking::{self, Denial};

use super::{Ended, Lack};
use crate::Bytes;
use crate::paths::{normalized, parent};
use crate::shell::{Shell, is_system};

const MAX_LINES_READ: usize = 50;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Complaint {
    /// The jail hides by leaving out.
    Missing,
    Closed,
    ReadOnly,
}

const COMPLAINTS: &[(&str, Complaint)] = &[
    ("read-only file system", Complaint::ReadOnly),
    ("operation not permitted", Complaint::ReadOnly),
    ("device or resource busy", Complaint::ReadOnly),
    ("directory nonexistent", Complaint::ReadOnly),
    ("permission denied", Complaint::Closed),
    ("no such file or directory", Complaint::Missing),
];

pub(super) fn tested(paths: &[Bytes]) -> Vec<Lack> {
    paths.iter().filter_map(|path| explain("read", path)).map(Lack::from).collect()
}

pub(super) fn complained_of(&Ended { shell, output, .. }: &Ended<'_>) -> Vec<Lack> {
    // Otherwise the words may well be from a log that was only read.
    if shell.programs().is_empty() && !shell.clues.has_failed.get() {
        return Vec::new();
    }
    let complaints = output.lines().rev().filter_map(|line| {
        let lower = line.to_ascii_lowercase();
        let &(_, complaint) = COMPLAINTS.iter().find(|(words, _)| lower.contains(words))?;
        // Programs look for many files that they can do without.
        (complaint != Complaint::Missing || shell.clues.has_failed.get())
            .then_some((line, complaint))
    });
    let explain_line = |(line, complaint)| {
        let paths = named_paths(line).filter_map(|it| shell.directory.absolute(it.as_bytes()).ok());
        { paths }.find_map(|path| explain_path(shell, &normalized(&path), line, complaint))
    };
    complaints.take(MAX_LINES_READ).filter_map(explain_line).collect()
}

fn explain_path(shell: &Shell, path: &[u8], line: &str, complaint: Complaint) -> Option<Lack> {
    let lower = line.to_ascii_lowercase();
    let makes_directory = lower.contains("mkdir") || lower.contains("create directory");
    let writing = || explain_writing(shell, path, makes_directory).map(Lack::from);
    match complaint {
        Complaint::ReadOnly => writing(),
        Complaint::Closed => explain("read", path).map(Lack::from).or_else(writing),
        // The jail shows the system's files, so there a missing file is just missing.
        Complaint::Missing if is_system(path) => None,
        Complaint::Missing if makes_directory || lower.contains("create") => writing(),
        Complaint::Missing => explain_missing(path),
    }
}

fn explain_missing(path: &[u8]) -> Option<Lack> {
    let spelt = path.to_str_lossy();
    let Some(denial) = explain("read", path) else {
        let real = asking::real_path(&spelt).filter(|real| *real != spelt)?;
        let remark = format!("{spelt} leads through a link that programs do not see. Use {real}.");
        return Some(Lack { remark: Some(remark), denial: None });
    };
    let real = denial.capability.trim_start_matches("read:");
    let remark = match spelt.ends_with(real) {
        true => format!("Programs do not see {spelt}, whether or not it exists."),
        false => format!("{spelt} leads through a link, to where programs do not see."),
    };
    Some(Lack { remark: Some(remark), denial: Some(denial) })
}

/// A program can be given only what exists, so to make a file it needs the directory. A final slash
/// has `needs` make that.
fn explain_writing(shell: &Shell, path: &[u8], is_directory: bool) -> Option<Denial> {
    let own = explain("write", path)?;
    let above = parent(path);
    let is_too_wide = shell.variables.text("HOME").is_none_or(|home| home.starts_with(above));
    let mut denial = match explain("write", above) {
        // All of a `.git` is one capability already.
        Some(directory) if directory.capability == own.capability => return Some(own),
        Some(directory) if !is_directory && !is_too_wide => directory,
        _ if is_directory => own,
        _ => return Some(own),
    };
    if !denial.capability.ends_with('.') && !denial.capability.ends_with(".git") {
        denial.capability.push('/');
    }
    Some(denial)
}

fn explain(right: &str, path: &[u8]) -> Option<Denial> {
    asking::explain(&format!("{right}:{}", path.as_bstr()))
}

/// What is in quotes, and then the words that look like paths. The first word names the program.
/// A path that was shortened to fit a line names nothing.
fn named_paths(line: &str) -> impl Iterator<Item = &str> {
    let quoted = line.split(['\'', '"', '`', '‘', '’']).skip(1).step_by(2);
    let words = line
        .split_whitespace()
        .skip(1)
        .map(|word| word.trim_matches([':', ',', '\'', '"', '`', '(', ')']));
    let paths = quoted.chain(words.filter(|word| word.contains(['/', '.'])));
    paths.filter(|path| !path.contains("...") && !path.contains('…') && !path.contains("://"))
}
