//! What steps changed, as a unified diff in git's form.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use similar::TextDiff;

use super::{History, Step};
use crate::state::{Change, State, Unkept};

/// A larger file is only named.
const MAX_COMPARED_BYTES: u64 = 4 << 20;
/// Past this, further files are only named.
const MAX_DIFF_BYTES: usize = 16 << 20;
/// After this, a file's diff is right but not the shortest.
const COMPARING_TIME: Duration = Duration::from_secs(1);

impl History {
    /// The net effect of `steps`, which are the oldest first. A file that somebody else changed
    /// between two of them has an entry for each side of that change.
    pub fn diff(&self, steps: &[&Step]) -> String {
        let mut spans = BTreeMap::<&Path, Vec<(&State, &State)>>::new();
        for Change { path, before, after, .. } in steps.iter().flat_map(|step| &step.changes) {
            let spans = spans.entry(path).or_default();
            match spans.last_mut().filter(|(_, end)| end.is_same(before)) {
                Some((_, end)) => *end = after,
                None => spans.push((before, after)),
            }
        }
        let mut text = String::new();
        let mut paths = spans.iter().peekable();
        while let Some((path, spans)) = paths.next() {
            let has_entries = paths.peek().is_some_and(|(next, _)| next.starts_with(path));
            let in_git = path
                .ancestors()
                .skip(1)
                .any(|it| it.file_name().is_some_and(mortise_git::is_git_name));
            for (before, after) in spans.iter().filter(|(before, after)| !before.is_same(after)) {
                let has_file =
                    [before, after].iter().any(|it| matches!(it, State::File(_) | State::Link(_)));
                let is_mode = before.is_directory() && after.is_directory();
                if has_file && !in_git {
                    self.compare(&mut text, path, before, after);
                } else if has_file || is_mode || !has_entries {
                    self.name_only(&mut text, path, before, after);
                }
            }
        }
        text
    }

    /// For what a patch cannot say. `git apply` passes over such a line.
    fn name_only(&self, text: &mut String, path: &Path, before: &State, after: &State) {
        let (verb, state) = match (before, after) {
            (State::Missing, _) => ("Created", after),
            (_, State::Missing) => ("Deleted", before),
            _ => ("Changed", after),
        };
        let slash = if state.is_directory() { "/" } else { "" };
        _ = writeln!(text, "{verb} {}{slash}", quoted("", self.store.shorten(path)));
    }

    fn compare(&self, text: &mut String, path: &Path, before: &State, after: &State) {
        let path = self.store.shorten(path);
        let [a, b] = ["a/", "b/"].map(|side| quoted(side, path.strip_prefix("/").unwrap_or(path)));
        _ = writeln!(text, "diff --git {a} {b}");
        let modes = [before, after].map(git_mode);
        _ = match modes {
            [None, Some(mode)] => writeln!(text, "new file mode {mode:o}"),
            [Some(mode), None] => writeln!(text, "deleted file mode {mode:o}"),
            [Some(old), Some(new)] if old != new => {
                writeln!(text, "old mode {old:o}\nnew mode {new:o}")
            }
            _ => Ok(()),
        };
        if !before.is_lost_in(after) {
            return;
        }
        let old_name = if modes[0].is_some() { &a } else { "/dev/null" };
        let new_name = if modes[1].is_some() { &b } else { "/dev/null" };
        if text.len() >= MAX_DIFF_BYTES {
            _ = writeln!(text, "Not shown, since the diff is over {} MiB", MAX_DIFF_BYTES >> 20);
            return;
        }
        _ = match [before, after].map(|state| self.text_of(state)) {
            [Ok(Some(old)), Ok(Some(new))] => {
                let diff = TextDiff::configure().timeout(COMPARING_TIME).diff_lines(&old, &new);
                write!(text, "{}", diff.unified_diff().header(old_name, new_name))
            }
            [Err(why), _] | [_, Err(why)] => writeln!(text, "Not shown, since {why}"),
            _ => writeln!(text, "Binary files {old_name} and {new_name} differ"),
        };
    }

    /// `None` if it is not text.
    fn text_of(&self, state: &State) -> Result<Option<String>, Unkept> {
        let bytes = match state {
            State::File(file) if file.fingerprint.size > MAX_COMPARED_BYTES => {
                return Err(Unkept::TooLarge);
            }
            State::File(file) => self
                .store
                .root
                .read(&file.contents?, file.fingerprint.size)
                .map_err(|_| Unkept::Expired)?,
            State::Link(target) => target.as_bytes().to_vec(),
            _ => Vec::new(),
        };
        Ok(String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')))
    }
}

fn git_mode(state: &State) -> Option<u32> {
    match state {
        State::File(file) => Some(0o100_000 | file.attributes.mode),
        State::Link(_) => Some(0o120_000),
        _ => None,
    }
}

/// In quotes, with octal escapes, if it is not plain text on one line.
fn quoted(prefix: &str, path: &Path) -> String {
    let is_plain =
        |name: &&str| !name.contains(|c: char| c.is_control() || matches!(c, '"' | '\\'));
    if let Some(name) = path.to_str().filter(is_plain) {
        return format!("{prefix}{name}");
    }
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if !matches!(byte, b'"' | b'\\') => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{prefix}{}\"", path.as_os_str().as_bytes().iter().map(escape).collect::<String>())
}
