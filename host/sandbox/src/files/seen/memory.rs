//! What the caller has seen of files, from all its calls so far.

use std::collections::HashMap;

use mortise_core::{Evidence, Message, Sighting};
use parking_lot::Mutex;

use crate::bindings::seen::Sight;

/// Past this, the older half is forgotten.
const MAX_FILES: usize = 20_000;

/// Separate runs of lines in one file.
const MAX_RUNS: usize = 64;

const ALL_LINES: (u64, u64) = (1, u64::MAX);

/// In a conversation this is worked out from the model's context. For any other caller it is what
/// the calls of this process have shown.
#[derive(Default)]
pub struct Seen(Mutex<Memory>);

#[derive(Default)]
struct Memory {
    files: HashMap<String, Known>,
    is_conversation: bool,
    sightings: usize,
}

struct Known {
    version: String,
    /// First and last lines, in order, with a gap between each run and the next.
    runs: Vec<(u64, u64)>,
    /// The number of its latest sighting.
    latest: usize,
}

impl Seen {
    /// Starts again from what a model had before it when it made the calls that follow.
    pub fn recall(&self, context: &[Message]) {
        let mut memory = Memory { is_conversation: true, ..Memory::default() };
        for message in context {
            if let Message::ToolResult(message) = message {
                message.result.seen.iter().for_each(|sighting| memory.add(sighting));
            }
        }
        *self.0.lock() = memory;
    }

    /// Takes in a finished call. A model wrote all the calls of a reply before it saw any result,
    /// so until its next reply only its own changes count.
    pub(crate) fn add(&self, sightings: &[Sighting]) {
        let mut memory = self.0.lock();
        for sighting in sightings {
            if !(memory.is_conversation && matches!(sighting.evidence, Evidence::Shown { .. })) {
                memory.add(sighting);
            }
        }
    }

    pub(super) fn knows(&self, path: &str) -> bool {
        self.0.lock().files.contains_key(path)
    }

    pub(super) fn sight(&self, path: &str, version: &str) -> Sight {
        let memory = self.0.lock();
        match memory.files.get(path) {
            None if memory.is_conversation => Sight::Unseen,
            None => Sight::Unknown,
            Some(known) if known.version != version => Sight::Stale,
            Some(known) if known.runs == [ALL_LINES] => Sight::Whole,
            Some(_) => Sight::Part,
        }
    }
}

impl Memory {
    fn add(&mut self, Sighting { path, version, evidence }: &Sighting) {
        let runs_of = |version: &str| {
            let known = self.files.get(path).filter(|known| known.version == version);
            known.map(|known| known.runs.clone())
        };
        let runs = match evidence {
            Evidence::Made => vec![ALL_LINES],
            Evidence::Shown { first, last } => {
                with_run(runs_of(version).unwrap_or_default(), (*first, last.unwrap_or(u64::MAX)))
            }
            Evidence::Changed { from } => match runs_of(from) {
                Some(runs) if runs == [ALL_LINES] => runs,
                // The lines may have moved.
                Some(_) => Vec::new(),
                None => return,
            },
        };
        self.sightings += 1;
        let known = Known { version: version.clone(), runs, latest: self.sightings };
        self.files.insert(path.clone(), known);
        if self.files.len() > MAX_FILES {
            let mut ages: Vec<_> = self.files.values().map(|known| known.latest).collect();
            let middle = *ages.select_nth_unstable(MAX_FILES / 2).1;
            self.files.retain(|_, known| known.latest > middle);
        }
    }
}

fn with_run(mut runs: Vec<(u64, u64)>, (first, last): (u64, u64)) -> Vec<(u64, u64)> {
    runs.extend((first <= last).then_some((first.max(1), last)));
    runs.sort_unstable();
    runs.dedup_by(|next, run| {
        let is_joined = next.0 <= run.1.saturating_add(1);
        if is_joined {
            run.1 = run.1.max(next.1);
        }
        is_joined
    });
    runs.truncate(MAX_RUNS);
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_seen_longest_ago_are_forgotten() {
        let seen = Seen::default();
        let see = |path: String| {
            seen.add(&[Sighting { path, version: "1".into(), evidence: Evidence::Made }]);
        };
        for number in 0..3 * MAX_FILES {
            see(number.to_string());
            see("favourite".into());
        }
        assert!(seen.0.lock().files.len() <= MAX_FILES);
        assert!(seen.knows("favourite") && seen.knows(&(3 * MAX_FILES - 9000).to_string()));
        assert!(!seen.knows("0"));
    }
}
