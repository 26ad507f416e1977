//! Names the rule behind a native program's complaint. The jail refuses in the kernel, where the
//! host cannot see it, so the only evidence is what the program printed.

use bstr::ByteSlice;
use mortise_sdk::check;

use crate::paths::normalized;
use crate::shell::{Shell, is_system};
use crate::{Bytes, utilities};

pub const MAX_EXPLAINED: usize = 3;
const MAX_LINES_READ: usize = 50;

/// Each complaint, and the rights whose lack may have caused it. The jail hides by leaving out.
const COMPLAINTS: &[(&str, &[&str])] = &[
    ("read-only file system", &["write"]),
    ("permission denied", &["read", "write"]),
    ("operation not permitted", &["write"]),
    ("device or resource busy", &["write"]),
    ("no such file or directory", &["read"]),
    ("directory nonexistent", &["write"]),
];

pub fn denials(shell: &Shell, output: &str) -> Vec<String> {
    let mut denials = shell.unseen.borrow().clone();
    let ran_programs = !shell.programs().is_empty();
    // Otherwise the words may well be from a log that was only read.
    let is_own = |line: &str| {
        let speaker = line.split(':').next().unwrap_or_default();
        line.ends_with("Permission denied")
            && (matches!(speaker, "bash" | "jq") || utilities::exists(speaker.as_bytes()))
    };
    let lines = output.lines().rev().filter(|line| ran_programs || is_own(line));
    let complaints = lines.filter_map(|line| {
        let lower = line.to_ascii_lowercase();
        COMPLAINTS
            .iter()
            .find(|(words, _)| lower.contains(words))
            .map(|&(words, rights)| (line, words, rights))
    });
    for (line, complaint, rights) in complaints.take(MAX_LINES_READ) {
        let paths =
            named_paths(line).filter_map(|path| shell.directory.absolute(path.as_bytes()).ok());
        // The jail shows the system's files, so there a missing file is just missing.
        let paths = paths
            .map(|path| normalized(&path))
            .flat_map(|path| [repository_or(path.clone()), path])
            .filter(|path| !complaint.starts_with("no such") || !is_system(path));
        let wanted = paths
            .flat_map(|path| rights.iter().map(move |right| format!("{right}:{}", path.as_bstr())));
        if let Some(denial) =
            wanted.filter_map(|wanted| check(&wanted).err()).next().map(|denial| denial.to_string())
            && !denials.contains(&denial)
        {
            denials.push(denial);
        }
    }
    denials.truncate(MAX_EXPLAINED);
    denials
}

/// Git needs all of `.git`, and not just the lock file that it met first.
fn repository_or(mut path: Bytes) -> Bytes {
    path.truncate(path.find("/.git/").map_or(path.len(), |at| at + "/.git".len()));
    path
}

/// What is in quotes, and then the words that look like paths. The first word names the program.
fn named_paths(line: &str) -> impl Iterator<Item = &str> {
    let quoted = line.split(['\'', '"', '`', '‘', '’']).skip(1).step_by(2);
    let words = line
        .split_whitespace()
        .skip(1)
        .map(|word| word.trim_matches([':', ',', '\'', '"', '`', '(', ')']));
    quoted.chain(words.filter(|word| word.contains(['/', '.'])))
}
