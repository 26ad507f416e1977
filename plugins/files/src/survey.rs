//! Visiting all of a tree that is not ignored, on every core, with the findings in one walk's order.

use std::path::{Path, absolute};
use std::vec;

use mortise_sdk::crew::{self, Shift};
use mortise_sdk::files::EntryKind;
use mortise_sdk::{Result, check};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::listing::{Listing, show};
use crate::walk::{Entry, Stretch, Walk};

/// In entries. A call to the host costs as much as looking at a name does.
const CHECK_IN_EVERY: usize = 4;

/// Each instance has one, which goes through some stretches of the tree.
pub trait Visitor {
    type Finding: Serialize + DeserializeOwned;

    fn start_stretch(&mut self);

    /// Whether to treat the entry as an ignored one.
    fn leaves_out(&self, _entry: &Entry) -> bool {
        false
    }

    fn visit(&mut self, entry: &Entry, walk: &Walk) -> Option<Self::Finding>;

    /// Whether this stretch alone has given more than can be shown.
    fn is_full(&self) -> bool;
}

/// Yields the findings, and keeps track of what the walk passed over before them.
pub struct Survey<Finding> {
    met: std::iter::Flatten<vec::IntoIter<Vec<Met<Finding>>>>,
    /// The directories that could not be listed.
    pub unreadable: Vec<String>,
    links: Vec<String>,
    is_all_ignored: bool,
}

#[derive(Serialize, Deserialize)]
enum Met<Finding> {
    Found(Finding),
    Link(String),
    Unreadable(String),
}

impl<Finding: Serialize + DeserializeOwned> Survey<Finding> {
    pub fn of(root: &Path, visitor: &mut impl Visitor<Finding = Finding>) -> Result<Self> {
        let mut walk = Walk::new(root);
        let mut started = Ok(());
        let mut is_all_ignored = false;
        let stretches = crew::run(None, |stretch, shift| {
            match stretch {
                Some(stretch) => walk.resume(stretch),
                None => {
                    started = walk.start(root);
                    is_all_ignored = walk.is_all_ignored();
                }
            }
            visit_all(&mut walk, visitor, shift)
        })?;
        started?;
        let met = stretches.into_iter().flatten();
        Ok(Self { met, unreadable: Vec::new(), links: Vec::new(), is_all_ignored })
    }

    /// Names the linked directories that a search did not enter, and says so if it found nothing only
    /// because there was nothing left to search.
    pub fn note_what_was_passed_over(&self, listing: &mut Listing) {
        let (mut linked, mut unreachable) = (Vec::new(), Vec::new());
        for link in &self.links {
            // Asked first, since a look at what the tool may not read is a denial on the receipt.
            if absolute(link).is_ok_and(|it| check(&format!("read:{}", it.display())).is_err()) {
                unreachable.push(show(link).into_owned());
            } else if Path::new(link).is_dir() {
                linked.push(show(link).into_owned());
            }
        }
        listing.note_some("Linked directories are not searched, unless given as path", &linked);
        listing.note_some("Links to places that need a grant are not searched", &unreachable);
        if self.is_all_ignored {
            listing.note(
                "All that is here is ignored. ls shows it, and grep searches a file that you name."
                    .into(),
            );
        }
    }
}

impl<Finding> Iterator for Survey<Finding> {
    type Item = Finding;

    fn next(&mut self) -> Option<Finding> {
        loop {
            match self.met.next()? {
                Met::Found(finding) => return Some(finding),
                Met::Link(path) => self.links.push(path),
                Met::Unreadable(path) => self.unreadable.push(show(&path).into_owned()),
            }
        }
    }
}

fn visit_all<V: Visitor>(
    walk: &mut Walk,
    visitor: &mut V,
    shift: &mut Shift<Option<Stretch>>,
) -> Vec<Met<V::Finding>> {
    let mut met = Vec::new();
    visitor.start_stretch();
    for count in 0_usize.. {
        let Some(entry) = walk.next() else { break };
        if entry.is_ignored || visitor.leaves_out(&entry) {
            continue;
        }
        if entry.kind == EntryKind::Link {
            met.push(Met::Link(entry.path.clone()));
        }
        met.extend(visitor.visit(&entry, walk).map(Met::Found));
        if visitor.is_full() {
            shift.make_last();
            break;
        }
        if entry.is_directory() && walk.enter(&entry).is_err() {
            met.push(Met::Unreadable(entry.path));
        }
        if count % CHECK_IN_EVERY == 0 && !shift.check_in(|| walk.split().map(Some)) {
            break;
        }
    }
    met
}
