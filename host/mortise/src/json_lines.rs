//! Reads the JSON Lines that a program sends.

use std::io::{BufRead, Read};

use anyhow::{Result, anyhow};
use mortise_core::check_json_width;
use serde_json::{Map, Value};

/// Room for a prompt with a dozen of the largest images.
const MAX_LINE_BYTES: usize = 64 << 20;

/// Gives the object on each line that is not blank, or why it is refused, until the input ends.
///
/// ```
/// let lines = mortise::JsonLines::new(&b"{}\n\nnonsense\n"[..]);
/// assert_eq!(lines.map(|line| line.is_ok()).collect::<Vec<_>>(), [true, false]);
/// ```
pub struct JsonLines<R> {
    input: R,
    /// A line that is too long is refused at once, and its rest passed over next time.
    is_cut: bool,
}

impl<R: BufRead> JsonLines<R> {
    pub fn new(input: R) -> Self {
        Self { input, is_cut: false }
    }
}

impl<R: BufRead> Iterator for JsonLines<R> {
    type Item = Result<Map<String, Value>>;

    fn next(&mut self) -> Option<Self::Item> {
        let Self { input, is_cut } = self;
        if std::mem::take(is_cut) {
            input.skip_until(b'\n').ok()?;
        }
        loop {
            let mut line = Vec::new();
            let length = input.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line).ok()?;
            *is_cut = length > MAX_LINE_BYTES && !line.ends_with(b"\n");
            let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
            match text {
                _ if length == 0 => return None,
                _ if *is_cut => {
                    let limit = MAX_LINE_BYTES >> 20;
                    return Some(Err(anyhow!("a line has at most {limit} MiB; send less at once")));
                }
                [] => {}
                _ => return Some(parse(text)),
            }
        }
    }
}

fn parse(line: &[u8]) -> Result<Map<String, Value>> {
    check_json_width(line)?;
    serde_json::from_slice(line).map_err(|error| {
        anyhow!("a command is a JSON object on one line: {:.500}", error.to_string())
    })
}
