//! Slash commands, which the user runs.
//!
//! ```
//! /// Has the model review a branch.
//! #[command(argument_hint = "BRANCH", complete = branches)]
//! fn review(branch: &str) -> Result<Reply> {
//!     Ok(Reply::prompt(format!("Review the changes on {branch}.")))
//! }
//!
//! fn branches(_before: &str) -> Result<Vec<&'static str>> {
//!     Ok(vec!["main", "next"])
//! }
//! ```

use serde::Serialize;

/// What comes of a command. It can also return a string, for [`Reply::text`], or `()`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Reply {
    /// Markdown for the user. The model does not see it.
    pub text: Option<String>,
    /// A prompt to run.
    pub prompt: Option<String>,
}

impl Reply {
    pub fn text(markdown: impl Into<String>) -> Self {
        Self { text: Some(markdown.into()), prompt: None }
    }

    pub fn prompt(prompt: impl Into<String>) -> Self {
        Self { text: None, prompt: Some(prompt.into()) }
    }
}

impl From<()> for Reply {
    fn from((): ()) -> Self {
        Self::default()
    }
}

impl From<String> for Reply {
    fn from(markdown: String) -> Self {
        Self::text(markdown)
    }
}

impl From<&str> for Reply {
    fn from(markdown: &str) -> Self {
        Self::text(markdown)
    }
}

/// A word that could come next. Mortise keeps those that match what the user has typed of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Completion {
    pub label: String,
    /// Shown beside it.
    pub detail: Option<String>,
}

impl Completion {
    pub fn new(label: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { label: label.into(), detail: Some(detail.into()) }
    }
}

impl From<String> for Completion {
    fn from(label: String) -> Self {
        Self { label, detail: None }
    }
}

impl From<&str> for Completion {
    fn from(label: &str) -> Self {
        label.to_owned().into()
    }
}
