//! The paths that `read:` and `write:` name, and how they compare.

use std::borrow::Cow;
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
        *self == Self::Any || within(bytes(other.root()), bytes(self.root()), <[u8]>::eq)
    }

    pub(crate) fn covers_any_spelling(&self, other: &Self) -> bool {
        *self == Self::Any || Folded::new(other.root()).is_within(&Folded::new(self.root()))
    }

    pub(crate) fn depth(&self) -> usize {
        depth(self.root())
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
///
/// An ASCII path is borrowed as it is, so every comparison has to ignore ASCII case.
pub(crate) struct Folded<'a>(Cow<'a, [u8]>);

impl<'a> Folded<'a> {
    pub(crate) fn new(path: &'a Path) -> Self {
        if bytes(path).is_ascii() {
            return Self(bytes(path).into());
        }
        let invisible = |c: &char| matches!(c, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}');
        let text = path.to_string_lossy();
        // Going through upper case also folds letters such as the long s.
        let letters = text.nfd().filter(|c| !invisible(c)).flat_map(char::to_uppercase);
        Self(letters.flat_map(char::to_lowercase).collect::<String>().into_bytes().into())
    }

    pub(crate) fn into_owned(self) -> Folded<'static> {
        Folded(self.0.into_owned().into())
    }

    pub(crate) fn is_within(&self, root: &Folded<'_>) -> bool {
        within(&self.0, &root.0, <[u8]>::eq_ignore_ascii_case)
    }

    /// Each name in the path, with the depth of the tree that it ends.
    pub(crate) fn names(&self) -> impl Iterator<Item = (usize, &[u8])> {
        (1..).zip(self.0.split(|&byte| byte == b'/')).skip(1)
    }

    pub(crate) fn last_name(&self) -> &[u8] {
        self.0.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }
}

/// The root counts as one, and so does each name.
pub(crate) fn depth(path: &Path) -> usize {
    let names = bytes(path).split(|&byte| byte == b'/').filter(|name| !name.is_empty());
    usize::from(path.has_root()) + names.count()
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

/// `Path::starts_with` for normal paths, without parsing them: a search asks this for every file.
fn within(path: &[u8], root: &[u8], is_same: impl Fn(&[u8], &[u8]) -> bool) -> bool {
    path.split_at_checked(root.len()).is_some_and(|(start, rest)| {
        (matches!(rest, [] | [b'/', ..]) || root == b"/") && is_same(start, root)
    })
}
