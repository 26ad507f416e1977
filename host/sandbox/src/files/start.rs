//! The directory that a program starts in, for one that never heard of Mortise.
//!
//! WASI's C library, which Rust's uses, starts in `/` and drops a path's leading slash, so `a/b` and
//! `/a/b` reach the host alike. Such a guest gets a second preopen, `.`, which that library prefers
//! and for which the host works out what was meant. Go goes by `$PWD`, and uses only `/`.

use std::io;
use std::path::{Component, Path, PathBuf};

use rustix::io::Errno;

use super::locate::{Ending, MAX_PATH_BYTES};
use super::{Files, names};

/// Each lookup goes through them all.
const MAX_MENTIONS: usize = 1024;

pub(crate) struct Start {
    directory: PathBuf,
    mentions: Vec<Mention>,
    stage: Stage,
}

/// An argument, taken as a path.
struct Mention {
    /// As the C library would pass it on.
    path: PathBuf,
    is_absolute: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    BeforeFirstPath,
    Guessing,
    /// The program began by changing to `$PWD`, so all its paths are absolute.
    InDirectory,
}

impl Start {
    /// `arguments` show how the paths that the program was given were spelt.
    pub(crate) fn new<'a>(directory: PathBuf, arguments: impl Iterator<Item = &'a str>) -> Self {
        let mentions = arguments
            .filter(|argument| argument.len() <= MAX_PATH_BYTES)
            .flat_map(|argument| [Some(argument), argument.split_once('=').map(|(_, value)| value)])
            .flatten()
            .filter(|text| !text.is_empty())
            .map(|text| Mention { path: bare(text), is_absolute: text.starts_with('/') })
            .take(MAX_MENTIONS)
            .collect();
        Self { directory, mentions, stage: Stage::BeforeFirstPath }
    }

    /// Whether the closest argument that is `path`, or a directory above it, was absolute.
    /// If it was given both ways, a guess could have a copy overwrite its own source.
    fn is_mentioned_as_absolute(&self, path: &Path) -> io::Result<Option<bool>> {
        let closest = |is_absolute: bool| {
            let spelt_so = self.mentions.iter().filter(|it| it.is_absolute == is_absolute);
            // `/` and `.` are above everything, and so say nothing of it.
            let above = spelt_so.filter(|it| match it.path.as_os_str().is_empty() {
                true => path.as_os_str().is_empty(),
                false => path.starts_with(&it.path),
            });
            above.map(|it| it.path.as_os_str().len()).max()
        };
        match (closest(true), closest(false)) {
            (None, None) => Ok(None),
            (absolute, relative) if absolute != relative => Ok(Some(absolute > relative)),
            (Some(0), _) => Ok(Some(false)),
            _ if self.directory.parent().is_none() => Ok(Some(true)),
            _ => Err(Errno::INVAL.into()),
        }
    }
}

impl Files {
    /// The directory that `path` is meant to start from: `/`, or the one that the program started in.
    pub(super) fn base_of(&mut self, path: &str) -> io::Result<PathBuf> {
        let root = PathBuf::from("/");
        let Some(start) = &mut self.start else { return Ok(root) };
        let path = bare(path);
        let mention = start.is_mentioned_as_absolute(&path);
        if start.stage == Stage::BeforeFirstPath {
            let is_move = matches!(mention, Ok(None)) && root.join(&path) == start.directory;
            start.stage = if is_move { Stage::InDirectory } else { Stage::Guessing };
        }
        if start.stage == Stage::InDirectory {
            return Ok(root);
        }
        let directory = start.directory.clone();
        let is_absolute = mention?.unwrap_or_else(|| self.looks_absolute(&path, &directory));
        Ok(if is_absolute { root } else { directory })
    }

    /// Of what the program may not see, this heeds only the names at the top of `/`.
    fn looks_absolute(&self, path: &Path, directory: &Path) -> bool {
        let Some(Component::Normal(first)) = path.components().next() else { return false };
        let root = Path::new("/");
        let place = |path: PathBuf| self.place(path, Ending::Name);
        let exists = |path: PathBuf| place(path).host.symlink_metadata().is_ok();
        if root.join(path).starts_with(directory) {
            return true;
        }
        if root.join(first).symlink_metadata().is_err() {
            return false;
        }
        let is_in_reach = self.is_revealed(&place(root.join(path)));
        if !exists(directory.join(first)) {
            // A lone name that is out of reach, such as `bin`, is one to make here.
            return is_in_reach || path != Path::new(first);
        }
        let here = place(directory.join(path));
        let stays_here = !path.components().any(|part| part == Component::ParentDir);
        is_in_reach && !(stays_here && self.is_revealed(&here) && exists(here.guest))
    }
}

/// Without any leading `/`, and without `.`.
fn bare(path: &str) -> PathBuf {
    let path = names::to_host(path);
    path.components()
        .filter(|part| !matches!(part, Component::RootDir | Component::CurDir))
        .collect()
}
