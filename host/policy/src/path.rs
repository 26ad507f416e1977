//! The paths that `read:` and `write:` name, and how they compare.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use unicode_normalization::UnicodeNormalization;

/// A file, or a directory with all that is beneath it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Tree {
    Any,
    At(PathBuf),
}

impl Tree {
    fn root(&self) -> &Path {
        match self {
            Self::Any => Path::new("/"),
            Self::At(path) => path,
        }
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        *self == Self::Any || within(bytes(other.root()), bytes(self.root()))
    }

    pub(crate) fn covers_any_spelling(&self, other: &Self) -> bool {
        *self == Self::Any || Folded::new(other.root()).is_within(&Folded::new(self.root()))
    }

    pub(crate) fn depth(&self) -> usize {
        self.root().components().count()
    }
}

impl FromStr for Tree {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "*" => Ok(Self::Any),
            "" => Err("name a file or directory, . for the workspace, or * for any"),
            _ if text.contains('\0') => Err("a path cannot hold a NUL"),
            _ => Ok(Self::At(text.into())),
        }
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("*"),
            Self::At(path) => path.display().fmt(f),
        }
    }
}

/// A path without the differences that some disks ignore: case, Unicode composition, and the
/// invisible characters that HFS+ drops. Refusals compare these; grants compare exact bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Folded(String);

impl Folded {
    pub(crate) fn new(path: &Path) -> Self {
        let text = path.to_string_lossy();
        if text.is_ascii() {
            return Self(text.to_ascii_lowercase());
        }
        let invisible = |c: &char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
        // Going through upper case also folds letters such as the long s.
        let letters = text.nfd().filter(|c| !invisible(c)).flat_map(char::to_uppercase);
        Self(letters.flat_map(char::to_lowercase).collect())
    }

    pub(crate) fn is_within(&self, root: &Self) -> bool {
        within(self.0.as_bytes(), root.0.as_bytes())
    }

    /// Each name in the path, with the depth of the tree that it ends.
    pub(crate) fn names(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.0.split('/')).skip(1)
    }
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

/// `Path::starts_with` for normal paths, without parsing them: a search asks this for every file.
fn within(path: &[u8], root: &[u8]) -> bool {
    path.strip_prefix(root)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(b"/") || root == b"/")
}
