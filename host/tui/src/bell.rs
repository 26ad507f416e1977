//! Calls the user back to the terminal, if they have been away from it for long enough.

use std::time::{Duration, Instant};

use crate::tty;

pub struct Bell {
    /// `None` if it never rings.
    absence: Option<Duration>,
    last_key: Instant,
}

impl Bell {
    pub fn after(absence: Option<Duration>) -> Self {
        Self { absence, last_key: Instant::now() }
    }

    pub fn note_key(&mut self) {
        self.last_key = Instant::now();
    }

    pub fn ring_if_away(&self) {
        if self.absence.is_some_and(|absence| self.last_key.elapsed() >= absence) {
            // A terminal that has gone is noticed by the next frame.
            _ = tty::send("\x07");
        }
    }
}
