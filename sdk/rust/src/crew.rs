//! Using every core. Needs nothing.
//!
//! When a core is idle, the work gives away the end of what it has left, and the host runs the tool
//! again, as a helper, to take that part. So whatever comes before [`run`] is done again in each
//! helper, and should change nothing.
//!
//! ```no_run
//! # fn is_prime(_: u64) -> bool { true }
//! let counts = mortise_sdk::crew::run(2..10_000_000_u64, |mut left, shift| {
//!     let mut count = 0;
//!     while let Some(number) = left.next() {
//!         count += u64::from(is_prime(number));
//!         shift.check_in(|| {
//!             let middle = left.start.midpoint(left.end);
//!             Some(middle..std::mem::replace(&mut left.end, middle))
//!         });
//!     }
//!     count
//! })?;
//! let primes: u64 = counts.iter().sum();
//! # mortise_sdk::Result::Ok(())
//! ```

use std::marker::PhantomData;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::bindings::crew::{self, Advice};

/// Helpers join a call's first [`run`], so any later one works alone.
static HAS_RUN: AtomicBool = AtomicBool::new(false);

/// Does `work` on the `whole`, and on each part that it shares, and gives the outcomes in order.
///
/// In a helper it gives an error at the end, for the tool to return. Nobody sees that one.
pub fn run<Part, Outcome>(
    whole: Part,
    mut work: impl FnMut(Part, &mut Shift<Part>) -> Outcome,
) -> Result<Vec<Outcome>>
where
    Part: Serialize + DeserializeOwned,
    Outcome: Serialize + DeserializeOwned,
{
    let is_alone = HAS_RUN.swap(true, Relaxed);
    let is_helper = !is_alone && crew::is_helper();
    let mut outcomes = Vec::new();
    if !is_helper {
        let mut shift = Shift { is_alone, ..Shift::new() };
        outcomes.push(work(whole, &mut shift));
        if !shift.has_shared {
            return Ok(outcomes);
        }
        // The first outcome has no need to leave this instance.
        crew::finish(&[], shift.is_last);
    }
    while let Some(part) = crew::take() {
        let mut shift = Shift::new();
        let outcome = work(serde_json::from_slice(&part)?, &mut shift);
        crew::finish(&serde_json::to_vec(&outcome)?, shift.is_last);
    }
    ensure!(!is_helper, "this helper's work is done");
    for outcome in crew::outcomes().into_iter().skip(1) {
        outcomes.push(serde_json::from_slice(&outcome)?);
    }
    Ok(outcomes)
}

/// The work on one part.
pub struct Shift<Part> {
    is_alone: bool,
    has_shared: bool,
    is_last: bool,
    part: PhantomData<Part>,
}

impl<Part: Serialize> Shift<Part> {
    fn new() -> Self {
        Self { is_alone: false, has_shared: false, is_last: false, part: PhantomData }
    }

    /// Call this often. If a core is idle, `split` can cut off the end of what is left, and give it.
    /// False if the work can stop, because an earlier part was the last.
    ///
    /// # Panics
    ///
    /// If the part cannot be JSON.
    pub fn check_in(&mut self, split: impl FnOnce() -> Option<Part>) -> bool {
        let advice = if self.is_alone { Advice::GoOn } else { crew::advise() };
        if advice == Advice::Share
            && let Some(part) = split()
        {
            crew::share(&serde_json::to_vec(&part).expect("a part can be JSON"));
            self.has_shared = true;
        }
        advice != Advice::Stop
    }

    /// Drops the parts after this one, as a search does when it has found enough.
    pub fn make_last(&mut self) {
        self.is_last = true;
    }
}
