//! The globs that `find` and `grep` take.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use mortise_sdk::Result;
use mortise_text::names::as_typed;

/// A relative glob matches the end of a path, so it can be meant from the workspace or from the
/// directory being searched. It never sees the directories above both.
pub struct Glob {
    matcher: GlobMatcher,
    /// For a pattern that would be typed in another way.
    typed: Option<GlobMatcher>,
    is_absolute: bool,
    workspace: PathBuf,
    root: PathBuf,
}

impl Glob {
    pub fn new(pattern: &str, root: &Path, ignore_case: bool) -> Result<Self> {
        let (pattern, is_absolute) = (pattern.trim_end_matches('/'), pattern.starts_with('/'));
        let anywhere = format!("**/{}", pattern.trim_start_matches("./").trim_start_matches("**/"));
        let compile = |pattern: &str| {
            let mut builder = GlobBuilder::new(pattern);
            builder.literal_separator(true).case_insensitive(ignore_case);
            builder.build().map(|glob| glob.compile_matcher())
        };
        let pattern = if is_absolute { pattern } else { &anywhere };
        let typed = Some(as_typed(pattern)).filter(|typed| typed != pattern);
        Ok(Self {
            matcher: compile(pattern)?,
            typed: typed.and_then(|typed| compile(&typed).ok()),
            is_absolute,
            workspace: std::env::current_dir()?,
            root: root.to_owned(),
        })
    }

    /// `path` is one that a walk from the root gave. It also matches as it would be typed.
    pub fn matches(&self, path: &str) -> bool {
        self.matches_with(&self.matcher, path) || {
            let typed = as_typed(path);
            (matches!(typed, Cow::Owned(_)) || self.typed.is_some())
                && self.matches_with(self.typed.as_ref().unwrap_or(&self.matcher), &typed)
        }
    }

    fn matches_with(&self, matcher: &GlobMatcher, path: &str) -> bool {
        match (self.is_absolute, path.starts_with('/')) {
            (true, _) => matcher.is_match(self.workspace.join(path)),
            (false, false) => matcher.is_match(path),
            (false, true) => (Path::new(path).strip_prefix(&self.workspace))
                .or_else(|_| Path::new(path).strip_prefix(&self.root))
                .is_ok_and(|rest| matcher.is_match(rest)),
        }
    }
}
