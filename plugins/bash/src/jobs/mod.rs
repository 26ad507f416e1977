//! Jobs: what a call leaves running, and `jobs`, `wait` and `kill` for the calls after it.
//!
//! Only real bash has `&`, and it has exited by the time that a job is made. So a job is all that one
//! call left behind, whether by `&` or as a daemon, and its output is that call's pipe.

mod commands;
pub mod handover;
pub mod notes;
mod request;

pub use self::commands::{has_read, run};
pub use self::request::Request;

pub fn is_command(name: &[u8]) -> bool {
    matches!(name, b"jobs" | b"wait" | b"kill")
}

/// The start of `line`, up to its last `&` that puts a command in the background.
fn up_to_ampersand(line: &str) -> Option<&str> {
    let is_alone = |&(at, _): &(usize, &str)| {
        !line[..at].ends_with(['&', '>', '<', '|', '\\'])
            && line[at + 1..].chars().next().is_none_or(|c| c.is_whitespace() || c == ')')
    };
    line.rmatch_indices('&').find(is_alone).map(|(at, _)| &line[..=at])
}
