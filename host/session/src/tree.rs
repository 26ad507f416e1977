//! Where each entry is in the log, and which one it follows. Entries themselves stay on disk.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;

use anyhow::Result;
use mortise_core::{Usage, random};

use crate::Header;
use crate::format::{Kind, OPENING, Outline};
use crate::log::{Log, READ_BYTES};

/// Far more than a header, and little enough to refuse any other file at once.
const MAX_HEADER_BYTES: u64 = 64 << 10;

#[derive(Default)]
pub(crate) struct Tree {
    /// In file order, so a parent comes before its children.
    pub(crate) nodes: Vec<Node>,
    by_id: HashMap<String, usize>,
    /// Of every branch: all of it was paid for.
    pub(crate) usage: Usage,
}

pub(crate) struct Node {
    pub(crate) id: String,
    pub(crate) parent: Option<usize>,
    pub(crate) kind: Kind,
    pub(crate) span: Range<u64>,
}

/// What reading a file found.
#[derive(Default)]
pub(crate) struct Scan {
    /// `None` if the file is empty, or was torn in its first line.
    pub(crate) header: Option<Header>,
    pub(crate) tree: Tree,
    /// The numbers of the lines that cannot be read.
    pub(crate) damaged: Vec<usize>,
    /// Where a last line starts that was never finished.
    pub(crate) torn_at: Option<u64>,
    /// The last line is whole but for its line feed.
    pub(crate) lacks_newline: bool,
}

impl Scan {
    /// Reads a newly opened log, stopping early once `is_enough`.
    pub(crate) fn of(log: &Log, is_enough: fn(&Node) -> bool) -> Result<Self> {
        let (Some(file), length) = (&log.file, log.length) else { return Ok(Self::default()) };
        let mut lines = BufReader::with_capacity(READ_BYTES, file.take(length));
        let (mut scan, mut line) = (Self::default(), Vec::new());
        let mut at = (&mut lines).take(MAX_HEADER_BYTES).read_until(b'\n', &mut line)? as u64;
        let is_ours = line.starts_with(OPENING) || OPENING.starts_with(&line);
        match Header::parse(&line) {
            Ok(header) => scan.header = Some(header),
            Err(_) if is_ours && at == length && !line.ends_with(b"\n") => {
                return Ok(Self { torn_at: (at > 0).then_some(0), ..scan });
            }
            Err(error) => return Err(error),
        }

        for number in 2.. {
            scan.lacks_newline = scan.torn_at.is_none() && !line.ends_with(b"\n");
            line.clear();
            if lines.read_until(b'\n', &mut line)? == 0
                || scan.tree.nodes.last().is_some_and(is_enough)
            {
                break;
            }
            // After a power cut, what was lost can read as zeros in front of a good line.
            let zeros = line.iter().take_while(|&&byte| byte == 0).count();
            let span = at + zeros as u64..at + line.len() as u64;
            let outline = str::from_utf8(&line[zeros..]).map(serde_json::from_str::<Outline<'_>>);
            match outline {
                Ok(Ok(outline)) => {
                    scan.damaged.extend((zeros > 0).then_some(number));
                    scan.tree.add_read(outline, span);
                }
                _ if !line.ends_with(b"\n") => scan.torn_at = Some(at),
                _ if line.trim_ascii().is_empty() => {}
                _ => scan.damaged.push(number),
            }
            at += line.len() as u64;
        }
        Ok(scan)
    }
}

impl Tree {
    /// An entry whose parent was lost follows the entry before it, so that damage to one line
    /// does not cut off all that came earlier.
    fn add_read(&mut self, outline: Outline<'_>, span: Range<u64>) {
        let previous = self.last();
        let parent = outline.parent_id.as_deref().and_then(|id| match previous {
            Some(previous) if self.nodes[previous].id == id => Some(previous),
            _ => self.find(id).or(previous),
        });
        let (kind, usage) = (outline.kind(), outline.usage());
        self.add(Node { id: outline.id, parent, kind, span }, usage);
    }

    pub(crate) fn add(&mut self, node: Node, usage: Usage) -> usize {
        self.usage += usage;
        self.by_id.insert(node.id.clone(), self.nodes.len());
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    pub(crate) fn find(&self, id: &str) -> Option<usize> {
        self.by_id.get(id).copied()
    }

    pub(crate) fn last(&self) -> Option<usize> {
        self.nodes.len().checked_sub(1)
    }

    pub(crate) fn new_id(&self) -> String {
        loop {
            let id = format!("{:08x}", random() >> 32);
            if self.find(&id).is_none() {
                return id;
            }
        }
    }

    /// From the root to `leaf`.
    pub(crate) fn branch(&self, leaf: Option<usize>) -> Vec<usize> {
        let mut branch: Vec<_> = std::iter::successors(leaf, |&at| self.nodes[at].parent).collect();
        branch.reverse();
        branch
    }
}
