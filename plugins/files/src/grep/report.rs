//! From what was found in each file to the result, which says what could not be searched in full.

use serde::{Deserialize, Serialize};

use crate::listing::Listing;

pub const MAX_LINE_CHARS: usize = 500;

#[derive(Serialize, Deserialize)]
pub struct Searched {
    /// As it is shown.
    pub name: String,
    pub lines: Vec<Line>,
    pub remark: Option<Remark>,
}

/// With its number, its text, and whether that was cut. As a tuple it is the shortest JSON.
#[derive(Serialize, Deserialize)]
pub struct Line(pub Role, pub u64, pub String, pub bool);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Before,
    Match,
    After,
}

#[derive(Serialize, Deserialize)]
pub enum Remark {
    /// It was searched as far as a NUL.
    Binary,
    UnparsedDocument,
    Unreadable,
    /// The name of one that is not UTF-8.
    Encoding(String),
}

pub struct Report {
    pub listing: Listing,
    limit: usize,
    found: usize,
    binary: Vec<String>,
    unparsed: Vec<String>,
    unreadable: Vec<String>,
    other_encoding: Vec<String>,
}

impl Report {
    pub fn new(limit: usize) -> Self {
        Self {
            listing: Listing::new(),
            limit,
            found: 0,
            binary: Vec::new(),
            unparsed: Vec::new(),
            unreadable: Vec::new(),
            other_encoding: Vec::new(),
        }
    }

    /// False once nothing more can be shown.
    pub fn add(&mut self, Searched { name, lines, remark }: Searched) -> bool {
        let found_before = self.found;
        let has_room = lines.into_iter().all(|line| self.add_line(&name, line));
        let has_matches = self.found > found_before;
        match remark {
            Some(Remark::Encoding(encoding)) if has_matches => {
                self.other_encoding.push(format!("{name} ({encoding})"));
            }
            // The search may have stopped before it came to these.
            _ if !has_room => {}
            Some(Remark::Binary) if has_matches => self.note_cut_short(&name),
            Some(Remark::Binary) => self.binary.push(name),
            Some(Remark::UnparsedDocument) => self.unparsed.push(name),
            Some(Remark::Unreadable) => self.unreadable.push(name),
            Some(Remark::Encoding(_)) | None => {}
        }
        has_room
    }

    /// For the one file that the model asked for.
    pub fn add_named(&mut self, file: Searched) {
        self.add(file);
        if let Some(name) = self.binary.pop() {
            self.note_cut_short(&name);
        }
    }

    pub fn finish(mut self, unreadable_directories: &[String]) -> Listing {
        self.unreadable.extend_from_slice(unreadable_directories);
        let mut listing = self.listing;
        if self.found == 0 {
            listing.note_some("Skipped for their NUL bytes", &self.binary);
        }
        listing
            .note_some("Documents are searched only by path or glob, so not these", &self.unparsed);
        listing.note_some("Could not be read", &self.unreadable);
        listing.note_some("Not UTF-8", &self.other_encoding);
        listing
    }

    fn add_line(&mut self, name: &str, Line(role, number, text, is_cut): Line) -> bool {
        if self.found == self.limit && role != Role::After {
            self.listing.note_limit(self.limit, "matches");
            return false;
        }
        if is_cut {
            self.listing.note(format!("Lines are cut to {MAX_LINE_CHARS} characters, at each …."));
        }
        self.found += usize::from(role == Role::Match);
        let separator = if role == Role::Match { ':' } else { '-' };
        let fits = self.listing.push(&format!("{name}{separator}{number}{separator} {text}"));
        if !fits && role != Role::Match {
            self.listing.note("Less context leaves more room for the matches.".into());
        }
        fits
    }

    fn note_cut_short(&mut self, name: &str) {
        self.listing.note(format!("{name} has NUL bytes, so it was not searched to its end. `grep -a` in bash searches all of it."));
    }
}
