//! What a result shows of an output that is too long for it.
//!
//! Such an output is mostly noise, and a result is sent again with every later turn. So a model gets
//! far less than would fit: the start, which has the first error, and the end, which has the summary.

pub const HEAD_BYTES: usize = 2 << 10;
const HEAD_LINES: usize = 40;
const TAIL_BYTES: usize = 8 << 10;
const TAIL_LINES: usize = 200;

pub struct Excerpt {
    pub text: String,
    /// Says which lines those are.
    pub part: String,
}

impl Excerpt {
    /// `lines` counts those of the whole output, which starts with `head` and ends with `tail`.
    pub fn for_model(head: &str, tail: &str, lines: usize) -> Self {
        let end = Self::of_end(tail, lines, TAIL_LINES, TAIL_BYTES);
        let whole_lines = head.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let start: Vec<_> = whole_lines.take(HEAD_LINES).collect();
        if start.is_empty() {
            return end;
        }
        Self {
            text: format!("{}[…]\n{}", start.concat(), end.text),
            part: format!("lines 1-{} and {}", start.len(), end.part),
        }
    }

    pub fn of_end(tail: &str, lines: usize, max_lines: usize, max_bytes: usize) -> Self {
        let lengths = tail.split_inclusive('\n').rev().take(max_lines).scan(0, |length, line| {
            *length += line.len();
            (*length <= max_bytes).then_some(*length)
        });
        let (start, part) = match lengths.enumerate().last() {
            Some((others, length)) => {
                (tail.len() - length, format!("lines {}-{lines} of {lines}", lines - others))
            }
            None => (
                tail.ceil_char_boundary(tail.len().saturating_sub(max_bytes)),
                format!("the end of line {lines}"),
            ),
        };
        Self { text: tail[start..].trim_end_matches('\n').into(), part }
    }
}
