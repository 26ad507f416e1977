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
    /// In words that may as well be about a page or a test.
    NotFound,
    /// A remote or a source that is a path.
    NoRepository,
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
    ("does not appear to be a git repository", Complaint::NoRepository),
    ("fatal: repository '", Complaint::NoRepository),
    ("not found", Complaint::NotFound),
    ("does not exist", Complaint::NotFound),
    ("cannot find", Complaint::NotFound),
    ("could not find", Complaint::NotFound),
];

pub(super) fn tested(paths: &[Bytes]) -> Vec<Lack> {
    paths.iter().filter_map(|path| explain("read", path)).map(Lack::from).collect()
}

pub(super) fn complained_of(ended @ &Ended { shell, output, .. }: &Ended<'_>) -> Vec<Lack> {
    // Otherwise the words may well be from a log that was only read.
    if shell.programs().is_empty() && !shell.clues.has_failed.get() {
        return Vec::new();
    }
    let complaints = output.lines().rev().filter_map(|line| {
        let lower = line.to_ascii_lowercase();
        let &(_, complaint) = COMPLAINTS.iter().find(|(words, _)| lower.contains(words))?;
        // Programs look for many files that they can do without.
        let is_refusal = matches!(complaint, Complaint::Closed | Complaint::ReadOnly);
        (is_refusal || shell.clues.has_failed.get()).then_some((line, complaint))
    });
    let explain = |(line, complaint)| explain_line(ended, line, complaint);
    complaints.take(MAX_LINES_READ).filter_map(explain).collect()
}

fn explain_line(
    &Ended { shell, script, .. }: &Ended<'_>,
    line: &str,
    complaint: Complaint,
) -> Option<Lack> {
    let paths = named_paths(line).filter_map(|it| shell.directory.absolute(it.as_bytes()).ok());
    let mut paths: Vec<_> = paths.map(|path| normalized(&path)).collect();
    // The jail shows the system's files, so there a missing file is just missing.
    paths.retain(|it| {
        matches!(complaint, Complaint::Closed | Complaint::ReadOnly) || !is_system(it)
    });
    let lower = line.to_ascii_lowercase();
    let makes_directory = lower.contains("mkdir") || lower.contains("create directory");
    let mut paths_in_order = paths.iter();
    // A copy or a move names its destination last.
    let writing = || {
        let denial = paths.iter().rev().find_map(|it| explain_writing(shell, it, makes_directory));
        denial.map(Lack::from)
    };
    match complaint {
        Complaint::ReadOnly => writing(),
        Complaint::Closed => {
            paths_in_order.find_map(|path| explain("read", path)).map(Lack::from).or_else(writing)
        }
        Complaint::Missing if makes_directory || lower.contains("create") => writing(),
        Complaint::NoRepository if script.contains(" push") => paths_in_order.find_map(|path| {
            Some(Lack { denial: explain("write", path), ..explain_missing(path)? })
        }),
        Complaint::Missing | Complaint::NoRepository => {
            paths_in_order.find_map(|path| explain_missing(path))
        }
        Complaint::NotFound => paths_in_order.find_map(|path| match is_listed(path) {
            true => explain("read", path).map(Lack::from),
            false => explain_missing(path).filter(|_| is_in_home(shell, path)),
        }),
    }
}

/// A hidden file is listed, though it cannot be opened.
fn is_listed(path: &[u8]) -> bool {
    let directory = Some(parent(path)).filter(|directory| explain("read", directory).is_none());
    let entries = directory.and_then(|directory| directory.to_path_lossy().read_dir().ok());
    entries.into_iter().flatten().flatten().any(|entry| entry.path() == path.to_path_lossy())
}

fn is_in_home(shell: &Shell, path: &[u8]) -> bool {
    shell.variables.text("HOME").is_some_and(|home| path.starts_with(home))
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
