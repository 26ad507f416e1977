//! Says what the sandbox kept from a script, and how to get it. The jail refuses in the kernel,
//! where the host cannot see it, so often the only evidence is what a program printed.

mod files;
mod surroundings;

use std::cell::{Cell, RefCell};

use mortise_sdk::asking::{self, Denial, Standing};
use serde_json::json;

use crate::Bytes;
use crate::shell::Shell;

const MAX_EXPLAINED: usize = 5;

/// What happened in a script that its output and its status may not show.
#[derive(Default)]
pub struct Clues {
    /// A native program ended with an error, or real bash or a job may hide one that did.
    pub has_failed: Cell<bool>,
    /// Paths that a test took for missing, and that may only be out of sight.
    tested: RefCell<Vec<Bytes>>,
}

impl Clues {
    pub fn note_test(&self, path: Bytes) {
        let mut tested = self.tested.borrow_mut();
        if tested.len() < MAX_EXPLAINED && !tested.contains(&path) {
            tested.push(path);
        }
    }
}

/// One thing that the script lacked.
struct Lack {
    /// What makes sense of the denial, or stands for one.
    remark: Option<String>,
    denial: Option<Denial>,
}

impl From<Denial> for Lack {
    fn from(denial: Denial) -> Self {
        Self { remark: None, denial: Some(denial) }
    }
}

/// A script that has ended.
pub struct Ended<'a> {
    pub shell: &'a Shell,
    pub script: &'a str,
    pub needs: &'a [String],
    pub output: &'a str,
    /// What the result says of how it ended, if it failed.
    pub ending: Option<&'a str>,
}

pub fn notes(ended: &Ended<'_>) -> Vec<String> {
    let Ended { shell, needs, output, ending, .. } = *ended;
    // A script that sent its complaints to /dev/null and went on can do without those files.
    let is_noticed = ending.is_some() || output.contains("Permission denied");
    let mut refused = asking::take_denials();
    refused.retain(|denial| is_noticed || denial.capability.starts_with("net:"));

    let found = (refused.into_iter().map(Lack::from))
        .chain(files::tested(&shell.clues.tested.borrow()))
        .chain(files::complained_of(ended))
        .chain(surroundings::lacks(ended));
    let mut notes = shell.unseen.borrow().clone();
    let mut denied: Vec<Denial> = Vec::new();
    for Lack { remark, denial } in found {
        let is_known = |new: &Denial| {
            let wider = new.capability.replacen("read:", "write:", 1);
            denied.iter().any(|it| it.capability == new.capability || it.capability == wider)
        };
        if denied.len() == MAX_EXPLAINED || denial.as_ref().is_some_and(is_known) {
            continue;
        }
        let message = denial.as_ref().map(|denial| denial.message.clone());
        let is_said =
            |it: &String| output.contains(it) || ending.is_some_and(|end| end.contains(it));
        let note = remark.into_iter().chain(message.filter(|it| !is_said(it)));
        let note = note.collect::<Vec<_>>().join(" ");
        if !note.is_empty() && !notes.contains(&note) {
            notes.push(note);
        }
        denied.extend(denial);
    }
    notes.extend(retry(needs, &denied));
    notes
}

/// With the earlier `needs`, which may have been allowed only once.
fn retry(needs: &[String], denied: &[Denial]) -> Option<String> {
    let askable = denied.iter().filter(|denial| denial.standing == Standing::Askable);
    let new: Vec<_> = askable.map(|denial| &denial.capability).collect();
    (!new.is_empty()).then(|| {
        let all: Vec<_> = needs.iter().chain(new).collect();
        format!(
            "If the job needs that, run it again with \"needs\":{}, to ask the user.",
            json!(all)
        )
    })
}
