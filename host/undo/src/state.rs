//! What a path holds at one moment. These types are part of the stored format.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A SHA-256.
pub(crate) type Hash = [u8; 32];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum State {
    #[default]
    Missing,
    Directory(Attributes),
    Link(OsString),
    File(FileState),
    /// A special file, or a directory that is not looked into.
    LeftOut(Unkept),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Attributes {
    pub(crate) mode: u32,
    pub(crate) owner: u32,
    pub(crate) group: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileState {
    pub(crate) attributes: Attributes,
    pub(crate) fingerprint: Fingerprint,
    pub(crate) contents: Result<Hash, Unkept>,
}

/// Stands for contents that were not read. It stays with a file that is moved. Files out of one
/// archive can share their size and time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub(crate) size: u64,
    /// In nanoseconds since 1970.
    pub(crate) modified: i64,
    pub(crate) inode: u64,
}

/// Why the store does not have something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unkept {
    Hidden,
    Rebuildable,
    /// A `.git` that calls may not write.
    Repository,
    Special,
    TooLarge,
    Unreadable,
    NoRoom,
    Expired,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Change {
    #[serde(with = "any_path")]
    pub(crate) path: PathBuf,
    pub(crate) before: State,
    pub(crate) after: State,
    /// The user may have made it, and not the agent.
    pub(crate) is_doubtful: bool,
}

impl State {
    /// Times and owners do not count.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Directory(a), Self::Directory(b)) => a.mode == b.mode,
            (Self::File(a), Self::File(b)) => {
                a.attributes.mode == b.attributes.mode && a.has_same_contents(b)
            }
            _ => self == other,
        }
    }

    /// Like [`Self::is_same`], but a file that was not read may be a restored copy of the other.
    pub(crate) fn is_alike(&self, other: &Self) -> bool {
        let outline = |file: &FileState| {
            (file.attributes.mode, file.fingerprint.size, file.fingerprint.modified)
        };
        match self.file().zip(other.file()) {
            Some((a, b)) if a.contents.is_err() || b.contents.is_err() => outline(a) == outline(b),
            _ => self.is_same(other),
        }
    }

    pub(crate) fn file(&self) -> Option<&FileState> {
        if let Self::File(file) = self { Some(file) } else { None }
    }

    pub(crate) fn hash(&self) -> Option<Hash> {
        self.file()?.contents.ok()
    }

    pub(crate) fn unkept(&self) -> Option<Unkept> {
        match self {
            Self::File(file) => file.contents.err(),
            Self::LeftOut(why) => Some(*why),
            _ => None,
        }
    }

    pub(crate) fn is_directory(&self) -> bool {
        matches!(self, Self::Directory(_))
    }

    /// Whether going from this to `next` loses what this holds, and not only its mode.
    pub(crate) fn is_lost_in(&self, next: &Self) -> bool {
        !self.file().zip(next.file()).is_some_and(|(old, new)| old.has_same_contents(new))
    }
}

impl FileState {
    pub(crate) fn has_same_contents(&self, other: &Self) -> bool {
        match (self.contents, other.contents) {
            (Ok(a), Ok(b)) => a == b,
            _ => self.fingerprint == other.fingerprint,
        }
    }
}

impl Change {
    /// Whether there is anything to tell of or take back. What is left out counts only when it goes.
    pub(crate) fn matters(&self) -> bool {
        match (&self.before, &self.after) {
            (State::Missing | State::Directory(_) | State::LeftOut(_), State::LeftOut(_))
            | (State::LeftOut(_), State::Directory(_))
            | (State::LeftOut(Unkept::Special), State::Missing) => false,
            (before, after) => !before.is_same(after),
        }
    }
}

impl fmt::Display for Unkept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hidden => "it may hold secrets",
            Self::Rebuildable => "a build makes it again",
            Self::Repository => "it is a repository that tools may not write",
            Self::Special => "it is a device, pipe or socket",
            Self::TooLarge => "it is too large",
            Self::Unreadable => "it cannot be read",
            Self::NoRoom => "the disk that holds the store is full",
            Self::Expired => "the store has dropped it, for its age or for room",
        })
    }
}

/// serde's own form of a path takes only UTF-8.
pub(crate) mod any_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(crate) fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(to)
    }

    pub(crate) fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(from).map(Into::into)
    }
}
