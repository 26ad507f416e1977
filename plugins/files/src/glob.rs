//! The globs that `find` and `grep` take.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use mortise_sdk::Result;

/// A relative glob matches the end of a path, so it can be meant from the workspace or from the
/// directory being searched. It never sees the directories above both.
pub struct Glob {
    matcher: GlobMatcher,
    is_absolute: bool,
    workspace: PathBuf,
    root: PathBuf,
}

impl Glob {
    pub fn new(pattern: &str, root: &Path, ignore_case: bool) -> Result<Self> {
        let (pattern, is_absolute) = (pattern.trim_end_matches('/'), pattern.starts_with('/'));
        let anywhere = format!("**/{}", pattern.trim_start_matches("./").trim_start_matches("**/"));
        let mut builder = GlobBuilder::new(if is_absolute { pattern } else { &anywhere });
        let matcher = builder
            .literal_separator(true)
            .case_insensitive(ignore_case)
            .build()?
            .compile_matcher();
        Ok(Self {
            matcher,
            is_absolute,
            workspace: std::env::current_dir()?,
            root: root.to_owned(),
        })
    }

    /// `path` is one that a walk from the root gave.
    pub fn matches(&self, path: &str) -> bool {
        match (self.is_absolute, path.starts_with('/')) {
            (true, _) => self.matcher.is_match(self.workspace.join(path)),
            (false, false) => self.matcher.is_match(path),
            (false, true) => (Path::new(path).strip_prefix(&self.workspace))
                .or_else(|_| Path::new(path).strip_prefix(&self.root))
                .is_ok_and(|rest| self.matcher.is_match(rest)),
        }
    }
}
