//! For a failure that the work can go on after.

use std::fmt::Display;
use std::panic::Location;

/// `action` completes "cannot …".
pub trait OrLog<T> {
    /// Where the user loses something by the failure.
    fn or_warn(self, action: impl Display) -> Option<T>;

    /// Where the failure is ordinary, and may explain something else.
    fn or_debug(self, action: impl Display) -> Option<T>;
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    #[track_caller]
    fn or_warn(self, action: impl Display) -> Option<T> {
        let caller = Location::caller();
        self.map_err(|error| warn(&action, &error, caller)).ok()
    }

    #[track_caller]
    fn or_debug(self, action: impl Display) -> Option<T> {
        let caller = Location::caller();
        self.map_err(|error| debug(&action, &error, caller)).ok()
    }
}

// These are not generic, so that the binary holds each once.

#[cold]
fn warn(action: &dyn Display, error: &dyn Display, at: &Location<'_>) {
    tracing::warn!(target: "mortise", %at, "cannot {action}: {error:#}");
}

#[cold]
fn debug(action: &dyn Display, error: &dyn Display, at: &Location<'_>) {
    tracing::debug!(target: "mortise", %at, "cannot {action}: {error:#}");
}
