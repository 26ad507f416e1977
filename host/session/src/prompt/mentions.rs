//! Finds the files that a user names with `@`, as people type their names.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use mortise_text::decode;
use mortise_text::names::look_alikes;

use super::{Input, files, templates};

/// No path is longer, so the search for the end of one stops here.
pub(super) const MAX_PATH_BYTES: usize = 4096;
/// How far past its first space a name without quotes is followed.
const MAX_NAME_BYTES: usize = 255;
/// A name that is not there as typed costs a listing of its directory.
const MAX_SEARCHES: usize = 32;

const IMAGE_EXTENSIONS: [&str; 5] = ["gif", "jpeg", "jpg", "png", "webp"];

impl Input {
    /// Each argument of a command line that is `@PATH` names a file, and the rest are the text.
    pub fn from_arguments(arguments: Vec<impl Into<OsString>>) -> Self {
        let is_alone = arguments.len() == 1;
        let mut files = Vec::new();
        let mut words = Vec::new();
        for argument in arguments.into_iter().map(Into::into) {
            let name = argument.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes);
            match name.and_then(|name| file_argument(name, is_alone)) {
                Some(path) => files.push(path),
                None => words.push(argument),
            }
        }
        // Decoded together, since a word alone says little of its encoding.
        let text = decode(words.join(OsStr::new(" ")).as_bytes()).text.into_owned();
        Self { text, files, ..Self::default() }
    }
}

/// With a space in it, an argument may also be a prompt that starts with a mention.
fn file_argument(name: &OsStr, is_alone: bool) -> Option<PathBuf> {
    // A shell expands a tilde only at the start of a word.
    let path = match (name.as_bytes().strip_prefix(b"~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(OsStr::from_bytes(rest)),
        _ => name.into(),
    };
    let name = &*name.to_string_lossy();
    let is_file = match name.contains(char::is_whitespace) {
        false => !name.is_empty(),
        true => (!is_alone && spaced_name(name) == Some(name)) || locate(&path).is_some(),
    };
    is_file.then_some(path)
}

/// The file at `path`, or the only one whose name would be typed alike. macOS puts a narrow space
/// before the AM or PM of a screenshot's name.
pub(super) fn locate(path: &Path) -> Option<PathBuf> {
    if path.exists() {
        return Some(path.into());
    }
    let list = |directory: &Path| {
        let entries = files::entries(directory);
        entries.iter().filter_map(|entry| Some(entry.file_name()?.to_str()?.into())).collect()
    };
    let [found] = look_alikes(path, &Path::exists, &list).try_into().ok()?;
    Some(found)
}

/// Each `@path` in `text`, with or without quotes and punctuation after it. An `Err` is one that
/// is plainly meant as a file, but is not there.
pub(super) fn mentions<'a>(
    text: &'a str,
    workspace: &'a Path,
) -> impl Iterator<Item = Result<PathBuf, PathBuf>> + 'a {
    let mut end = 0;
    let mut searches = 0;
    text.match_indices('@').filter_map(move |(at, _)| {
        let before = text[..at].chars().next_back();
        if at < end || before.is_some_and(|c| !c.is_whitespace() && c != '(') {
            return None;
        }
        let near = &text[at + 1..text.floor_char_boundary(at + MAX_PATH_BYTES)];
        let (word, rest) = templates::first_word(near);
        end = at + 1 + near.len() - rest.len();
        let mut names = [&word, bare(&word)].into_iter();
        if let Some(name) = names.find(|name| workspace.join(name).is_file()) {
            return Some(Ok(name.into()));
        }
        if searches == MAX_SEARCHES {
            return None;
        }

        let is_quoted = near.starts_with(['"', '\'']);
        let typed = if is_quoted { &word } else { spaced_name(near).unwrap_or(bare(&word)) };
        // A terminal escapes the spaces of a file that is dropped on it.
        let name = PathBuf::from(typed.replace("\\ ", " "));
        let is_meant = has_image_name(&name)
            || (has_extension(typed) && (is_quoted || typed.contains("\\ ")))
            || (typed.contains(' ') && text.trim().strip_prefix('@') == Some(typed));
        if !is_meant && !typed.contains(' ') && !has_extension(typed) {
            return None;
        }
        searches += 1;
        match locate(&workspace.join(&name)).filter(|found| found.is_file()) {
            Some(found) => {
                let within = found.strip_prefix(workspace).ok().filter(|_| name.is_relative());
                Some(Ok(within.unwrap_or(&found).into()))
            }
            None => is_meant.then_some(Err(name)),
        }
    })
}

/// The words that `text` starts with, up to the first with an extension, unless that is the first.
fn spaced_name(text: &str) -> Option<&str> {
    let first = text.find(char::is_whitespace).filter(|&end| end > 0)?;
    let line = text[..text.floor_char_boundary(first + MAX_NAME_BYTES)].lines().next()?;
    let ends = line.match_indices(char::is_whitespace).map(|(at, _)| at).chain([line.len()]);
    let name = ends.map(|end| bare(&line[..end])).find(|name| has_extension(name))?;
    (name.len() > first && !name.contains(" @")).then_some(name)
}

fn bare(word: &str) -> &str {
    word.trim_end_matches(|c: char| !c.is_alphanumeric())
}

fn has_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| {
        extension.len() <= 5
            && extension.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && extension.bytes().any(|byte| byte.is_ascii_alphabetic())
    })
}

pub(super) fn has_image_name(path: &Path) -> bool {
    let extension = path.extension().and_then(OsStr::to_str).unwrap_or_default();
    IMAGE_EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension))
}
