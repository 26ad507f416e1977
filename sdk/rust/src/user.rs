//! Talking to the user. Needs no capability: Mortise puts the plugin's name before all of it, and no
//! answer grants anything. The call's clock stops while a question is open.
//!
//! ```
//! // With nobody there, this is a no.
//! if user::confirm("Drop the table?") != Ok(true) {
//!     bail!("the user did not agree");
//! }
//! ```

use std::fmt;
use std::time::Duration;

use crate::bindings::user;

/// Why a question has no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoAnswer {
    /// As with `mortise -p` in a script.
    NobodyThere,
    /// The user closed this question, or an earlier one of the same call.
    Cancelled,
    TimedOut,
    /// The question could not be put, for this reason.
    Invalid(String),
}

/// Asks for yes or no.
pub fn confirm(question: &str) -> Result<bool, NoAnswer> {
    Question::new(question).confirm()
}

/// Gives the place of the chosen one, among 1 to 256 options of up to 200 characters.
pub fn choose(question: &str, options: &[impl AsRef<str>]) -> Result<usize, NoAnswer> {
    Question::new(question).choose(options)
}

/// Asks for a line of text.
pub fn input(question: &str) -> Result<String, NoAnswer> {
    Question::new(question).input()
}

/// Shows up to 4,000 characters. The model does not see them.
pub fn notify(text: &str) {
    user::notify(text);
}

/// Sets the plugin's item in the status line, which outlasts the call.
pub fn set_status(text: &str) {
    user::set_status(Some(text));
}

pub fn clear_status() {
    user::set_status(None);
}

/// A question of up to 2,000 characters, which can have a time limit.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Question<'a> {
    text: &'a str,
    seconds: Option<u32>,
}

impl<'a> Question<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, seconds: None }
    }

    /// Closes the question after this long, rounded up to whole seconds.
    pub fn within(self, limit: Duration) -> Self {
        // The cast saturates.
        Self { seconds: Some(limit.as_secs_f64().ceil() as u32), ..self }
    }

    /// Like [`confirm`].
    pub fn confirm(self) -> Result<bool, NoAnswer> {
        user::confirm(self.text, self.seconds).map_err(NoAnswer::of)
    }

    /// Like [`choose`].
    pub fn choose(self, options: &[impl AsRef<str>]) -> Result<usize, NoAnswer> {
        let place = user::choose(self.text, &crate::owned(options), self.seconds);
        place.map(|place| place as usize).map_err(NoAnswer::of)
    }

    /// Like [`input`].
    pub fn input(self) -> Result<String, NoAnswer> {
        user::input(self.text, self.seconds).map_err(NoAnswer::of)
    }
}

impl NoAnswer {
    fn of(cause: user::NoAnswer) -> Self {
        match cause {
            user::NoAnswer::NobodyThere => Self::NobodyThere,
            user::NoAnswer::Cancelled => Self::Cancelled,
            user::NoAnswer::TimedOut => Self::TimedOut,
            user::NoAnswer::Invalid(reason) => Self::Invalid(reason),
        }
    }
}

impl fmt::Display for NoAnswer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NobodyThere => f.write_str("nobody is there to answer"),
            Self::Cancelled => f.write_str("the user closed the question"),
            Self::TimedOut => f.write_str("the user did not answer in time"),
            Self::Invalid(reason) => write!(f, "the question cannot be asked: {reason}"),
        }
    }
}

impl std::error::Error for NoAnswer {}
