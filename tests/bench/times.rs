//! Summing up repeated timings.

use std::time::Duration;

/// In milliseconds.
pub fn median(times: impl Iterator<Item = Duration>) -> f64 {
    let mut times: Vec<_> = times.collect();
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1000.0
}
