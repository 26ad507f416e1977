//! The files that `grep` reads.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use mortise_sdk::files::read_ahead;

use crate::Bytes;
use crate::paths::{Directory, base_name, join, reason, trimmed};
use crate::pattern::Pattern;
use crate::utilities::Options;

pub struct File {
    pub path: Bytes,
    /// By the walk, and not named as an operand.
    pub was_found: bool,
    /// Why this directory could not be listed.
    pub unlisted: Option<String>,
    /// Where to read it ahead from. Empty for an operand, which may be a pipe or a device.
    located: PathBuf,
}

impl AsRef<Path> for File {
    fn as_ref(&self) -> &Path {
        &self.located
    }
}

/// Each file, with its contents if they were read ahead.
pub fn files(
    options: &Options,
    directory: Directory,
) -> Box<dyn Iterator<Item = (File, Option<Bytes>)>> {
    let (is_recursive, filter) = (options.has("r"), Filter::new(options));
    // Each path, whether it is a directory, and whether the walk found it.
    let mut pending: Vec<_> = (options.operands.iter().rev())
        .map(|path| {
            (path.clone(), path != b"-" && is_recursive && directory.is_directory(path), false)
        })
        .collect();
    if pending.is_empty() {
        pending.push((if is_recursive { Bytes::new() } else { b"-".into() }, is_recursive, false));
    }
    let walk = std::iter::from_fn(move || {
        loop {
            let (path, is_directory, was_found) = pending.pop()?;
            let is_named = !path.is_empty() && (was_found || path != b"-");
            if is_named && filter.skips(&path, is_directory, was_found) {
                continue;
            }
            if !is_directory {
                let located = was_found.then(|| directory.locate(&path).ok()).flatten();
                let located = located.unwrap_or_default();
                return Some(File { path, was_found, unlisted: None, located });
            }
            match directory.list(if path.is_empty() { b"." } else { &path }) {
                Ok(entries) => pending.extend(
                    (entries.iter().rev().filter(|(_, kind)| kind.is_dir() || kind.is_file()))
                        .map(|(name, kind)| (join(trimmed(&path), name), kind.is_dir(), true)),
                ),
                Err(error) => {
                    let unlisted = Some(reason(&error));
                    return Some(File { path, was_found, unlisted, located: PathBuf::new() });
                }
            }
        }
    });
    if is_recursive { Box::new(read_ahead(walk)) } else { Box::new(walk.map(|file| (file, None))) }
}

/// `--include`, `--exclude` and `--exclude-dir`.
struct Filter(Vec<(&'static str, Pattern)>);

impl Filter {
    fn new(options: &Options) -> Self {
        let given = options.given.iter().filter(|(name, _)| name.contains("clude"));
        Self(
            given
                .map(|(name, glob)| {
                    (*name, Pattern::new(if *name == "exclude-dir" { trimmed(glob) } else { glob }))
                })
                .collect(),
        )
    }

    /// The last pattern that matches decides. If none does, a first `--include` leaves the file out.
    fn skips(&self, path: &[u8], is_directory: bool, was_found: bool) -> bool {
        let mut rules = self.0.iter().filter(|(name, _)| (*name == "exclude-dir") == is_directory);
        let matches = |pattern: &Pattern| match was_found {
            true => pattern.matches(base_name(path)),
            false => {
                pattern.matches(path)
                    || path.find_iter("/").any(|slash| pattern.matches(&path[slash + 1..]))
            }
        };
        match rules.clone().rfind(|(_, pattern)| matches(pattern)) {
            Some((name, _)) => *name != "include",
            None => rules.next().is_some_and(|(name, _)| *name == "include"),
        }
    }
}
