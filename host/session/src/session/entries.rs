//! What a session holds besides the context: its entries as they are stored, their times, and its name.

use std::io;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::Deserialize;

use super::Session;
use crate::format::{Entry, Kind, Named};

const MAX_NAME_CHARACTERS: usize = 200;

pub struct StoredEntry<'a> {
    pub id: &'a str,
    /// The place, among all the entries, of the one that it follows.
    pub parent: Option<usize>,
    /// Its line in the file.
    pub json: String,
}

impl Session {
    /// Those of every branch, oldest first, from the one at the place `start`.
    pub fn entries(&self, start: usize) -> impl Iterator<Item = io::Result<StoredEntry<'_>>> {
        let mut reader = self.log.reader();
        self.tree.nodes.iter().skip(start).map(move |node| {
            let json = reader.line(&node.span)?.trim_end().to_owned();
            Ok(StoredEntry { id: &node.id, parent: node.parent, json })
        })
    }

    /// Among all the entries.
    pub fn place_of(&self, id: &str) -> Option<usize> {
        self.tree.find(id)
    }

    /// When each message of the context was written, in milliseconds since 1970. One that the
    /// history does not hold, such as a summary, has the time of the message before it, or else
    /// of the session's start.
    pub fn context_times(&self) -> Vec<i64> {
        #[derive(Deserialize)]
        struct Stamped<'a> {
            timestamp: &'a str,
        }
        let milliseconds = |text: &str| Some(text.parse::<Timestamp>().ok()?.as_millisecond());
        let mut reader = self.log.reader();
        let mut time_of = |at: usize| {
            let line = reader.line(&self.tree.nodes[at].span).ok()?;
            milliseconds(serde_json::from_str::<Stamped<'_>>(line).ok()?.timestamp)
        };
        let mut latest = milliseconds(&self.header.timestamp).unwrap_or_default();
        let times = self.context.sources.iter().map(|source| {
            latest = source.node.and_then(&mut time_of).unwrap_or(latest);
            latest
        });
        times.collect()
    }

    /// The latest that it was given, on any branch.
    pub fn name(&self) -> Option<String> {
        let node = self.tree.nodes.iter().rfind(|node| node.kind == Kind::Name)?;
        let named = serde_json::from_str(self.log.reader().line(&node.span).ok()?);
        named.ok().map(|Named { name }| name)
    }

    pub fn set_name(&mut self, name: &str) -> Result<()> {
        let name = name.trim().to_owned();
        ensure!(
            (1..=MAX_NAME_CHARACTERS).contains(&name.chars().count()),
            "a session's name has 1 to {MAX_NAME_CHARACTERS} characters"
        );
        Ok(self.write(&Entry::SessionInfo(Named { name })).map(drop)?)
    }
}
