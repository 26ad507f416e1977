//! Small things that sessions, providers and front ends must all do alike.

use std::hash::{BuildHasher, RandomState};

use serde::Serialize;

/// One record of JSON Lines, with its LF. Some readers also break lines at U+2028 and U+2029.
pub fn json_line(record: &impl Serialize) -> String {
    let mut line = serde_json::to_string(record).expect("records have only string keys");
    for (separator, escape) in [("\u{2028}", "\\u2028"), ("\u{2029}", "\\u2029")] {
        if line.contains(separator) {
            line = line.replace(separator, escape);
        }
    }
    line + "\n"
}

/// For ids and jitter, not for secrets.
pub fn random() -> u64 {
    RandomState::new().hash_one(0)
}
