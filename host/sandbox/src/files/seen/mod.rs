//! `mortise:plugin/seen`: what one call lets the model know of files.

mod memory;

use std::collections::VecDeque;
use std::io;

use memchr::memmem;
use mortise_core::{Evidence, Sighting};
use parking_lot::{Mutex, MutexGuard};
use rustix::fs::Stat;

pub use self::memory::Seen;
use super::locate::{Access, Place};
use super::streams::read_at;
use super::version::{MISSING, Stamp, version_holding, version_of};
use super::{Files, names};
use crate::bindings::seen::{self, Lines, Sight};
use crate::guest::Guest;

/// The files that a call used last. Any of them can be marked, and is looked for in the result.
const MAX_USED: usize = 32;

/// For one call. Whatever is left out counts as not seen.
const MAX_SIGHTINGS: usize = 256;

/// The version of a file that changed while it was being read. No file has it.
const TORN: &str = "torn";

/// What a call and its commands have noted so far.
#[derive(Default)]
pub(crate) struct Sightings(Mutex<Notes>);

impl Sightings {
    /// Takes over what a nested call changed. What that call was shown, the model was not.
    pub(crate) fn adopt_changes(&self, nested: &[Sighting]) {
        let sightings = &mut self.0.lock().sightings;
        let changes = nested.iter().filter(|it| !matches!(it.evidence, Evidence::Shown { .. }));
        sightings.extend(changes.take(MAX_SIGHTINGS.saturating_sub(sightings.len())).cloned());
    }
}

#[derive(Default)]
struct Notes {
    used: VecDeque<(Place, Use)>,
    sightings: Vec<Sighting>,
}

#[derive(Clone)]
enum Use {
    Read(Stamp),
    Written,
    Committed { version: String },
}

impl Files {
    pub(super) fn note_opening(&self, place: &Place, stat: &Stat, access: Access) {
        let is_write = access == Access::Write;
        self.note_use(place, if is_write { Use::Written } else { Use::Read(Stamp::of(stat)) });
    }

    pub(super) fn note_commit(&self, place: &Place, version: String, evidence: Evidence) {
        self.note_use(place, Use::Committed { version: version.clone() });
        self.note(place, version, evidence);
    }

    /// The model need not read again a file that it has itself removed.
    pub(super) fn note_removal(&self, place: &Place) {
        if self.gate.seen().knows(&self.key(place)) {
            self.note(place, MISSING.into(), Evidence::Made);
        }
    }

    /// Ends the call's notes. `shown` is the text of its result, and `arguments` their JSON.
    pub(crate) fn sightings(&mut self, shown: &[&str], arguments: &str) -> Vec<Sighting> {
        let used = std::mem::take(&mut self.notes().used);
        for (place, how) in used {
            let key = self.key(&place);
            let is_mark = |noted: &Sighting| {
                noted.path == key && matches!(noted.evidence, Evidence::Shown { .. })
            };
            if !self.notes().sightings.iter().any(is_mark) {
                self.note_if_quoted(&place, &how, shown, arguments);
            }
        }
        let sightings = std::mem::take(&mut self.notes().sightings);
        self.gate.seen().add(&sightings);
        sightings
    }

    /// Notes a file that the call printed whole, as `cat` does, or wrote from its arguments, as a
    /// here-document does.
    fn note_if_quoted(&mut self, place: &Place, how: &Use, shown: &[&str], arguments: &str) {
        match how {
            Use::Read(stamp) => {
                let longest = shown.iter().map(|text| text.len()).max().unwrap_or(0);
                if stamp.size <= longest as u64 + 1
                    && let Some((contents, now)) = self.short_text(place, longest + 1)
                    && now == *stamp
                    && shown.iter().any(|text| has_lines(text, &contents))
                {
                    let whole = Evidence::Shown { first: 1, last: None };
                    self.note(place, version_holding(contents.as_bytes()), whole);
                }
            }
            Use::Written => {
                if let Some((contents, _)) = self.short_text(place, arguments.len())
                    && let Ok(json) = serde_json::to_string(without_last_break(&contents))
                    && arguments.contains(&json[1..json.len() - 1])
                {
                    self.note(place, version_holding(contents.as_bytes()), Evidence::Made);
                }
            }
            Use::Committed { .. } => {}
        }
    }

    /// All of a file that is text of up to `max_bytes`, and not blank.
    fn short_text(&mut self, place: &Place, max_bytes: usize) -> Option<(String, Stamp)> {
        let found = self.existing(place).ok()??;
        let size = usize::try_from(found.stamp().size).ok().filter(|&size| size <= max_bytes)?;
        let bytes = read_at(found.file.as_ref()?, size, 0).ok()?;
        let text = String::from_utf8(bytes).ok()?;
        (text.len() == size && !text.trim().is_empty()).then(|| (text, found.stamp()))
    }

    fn mark(&mut self, place: &Place, Lines { first, last }: Lines) -> io::Result<()> {
        self.permit(place, Access::Read)?;
        let how = self.notes().used.iter().find(|(used, _)| used.host == place.host).cloned();
        let shown = Evidence::Shown { first, last };
        let (version, evidence) = match how.map(|(_, how)| how) {
            None => (MISSING.into(), shown),
            Some(Use::Committed { version }) if (first, last) == (1, None) => {
                (version, Evidence::Made)
            }
            Some(Use::Committed { version }) => (version, shown),
            Some(Use::Written) => (version_of(self.existing(place)?.as_ref())?, shown),
            Some(Use::Read(stamp)) => match self.existing(place)? {
                Some(found) => {
                    let version = found.version()?;
                    // After the hashing, so that the version is of what the tool read.
                    let is_same = Stamp::of(&self.stat(place)?) == stamp;
                    (if is_same { version } else { TORN.into() }, shown)
                }
                None => (TORN.into(), shown),
            },
        };
        self.note(place, version, evidence);
        Ok(())
    }

    fn sight(&mut self, place: &Place) -> io::Result<Sight> {
        let version = version_of(self.existing(place)?.as_ref())?;
        Ok(self.gate.seen().sight(&self.key(place), &version))
    }

    fn note_use(&self, place: &Place, how: Use) {
        let used = &mut self.notes().used;
        used.retain(|(earlier, _)| earlier.host.as_os_str() != place.host.as_os_str());
        if used.len() == MAX_USED {
            used.pop_front();
        }
        used.push_back((place.clone(), how));
    }

    fn note(&self, place: &Place, version: String, evidence: Evidence) {
        let sightings = &mut self.notes().sightings;
        if sightings.len() < MAX_SIGHTINGS {
            sightings.push(Sighting { path: self.key(place), version, evidence });
        }
    }

    fn key(&self, place: &Place) -> String {
        let relative = place.host.strip_prefix(&self.gate.run.workspace);
        names::to_guest(relative.unwrap_or(&place.host).as_os_str())
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.gate.sightings.0.lock()
    }
}

fn without_last_break(text: &str) -> &str {
    text.strip_suffix('\n').unwrap_or(text)
}

/// Whether `lines` stand in `text` as lines of their own.
fn has_lines(text: &str, lines: &str) -> bool {
    let lines = without_last_break(lines);
    let text = text.as_bytes();
    memmem::find_iter(text, lines).any(|start| {
        matches!(text[..start], [] | [.., b'\n'])
            && matches!(text[start + lines.len()..], [] | [b'\n', ..])
    })
}

impl seen::Host for Guest {
    fn mark(&mut self, path: String, lines: Lines) -> Result<(), String> {
        self.files.at(&path, |files, place| files.mark(place, lines))
    }

    fn status(&mut self, path: String) -> Result<Sight, String> {
        self.files.at(&path, Files::sight)
    }
}
