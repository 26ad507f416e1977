//! Reads a session file once, for its tree and for any damage.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Result, ensure};

use crate::Header;
use crate::format::{MAX_LINE_BYTES, OPENING, Outline};
use crate::log::{Log, READ_BYTES};
use crate::tree::{Node, Tree};

/// Far more than a header, and little enough to refuse any other file at once.
const MAX_HEADER_BYTES: u64 = 64 << 10;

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
        let length = log.length;
        let unsaved = log.unsaved.lock();
        let bytes: Box<dyn Read> = match &log.file {
            Some(file) => Box::new(file.take(length)),
            None => Box::new(&unsaved[..]),
        };
        let mut lines = BufReader::with_capacity(READ_BYTES, bytes);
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
            if (&mut lines).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line)? == 0
                || scan.tree.nodes.last().is_some_and(is_enough)
            {
                break;
            }
            ensure!(
                line.len() < MAX_LINE_BYTES,
                "its line {number} is over {} MiB, which no entry is; remove that line",
                MAX_LINE_BYTES >> 20
            );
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
