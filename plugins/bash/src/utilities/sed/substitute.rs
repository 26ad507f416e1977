//! `s///`.

use super::script::escaped_byte;
use crate::Bytes;
use crate::expand::change_case;
use crate::regex::{Regex, Subject};
use crate::utilities::context::MAX_HELD_BYTES;

enum Part {
    Text(Bytes),
    Group(usize),
    /// `U`, `L` or `E` for what follows, and `u` or `l` for its first character.
    Case(u8),
}

pub struct Substitution {
    regex: Regex,
    replacement: Vec<Part>,
    uses_groups: bool,
    /// The first match to replace.
    nth: u64,
    is_global: bool,
    pub prints: bool,
}

impl Substitution {
    pub fn new(regex: Regex, mut source: &[u8], nth: u64, flags: &[u8]) -> Option<Self> {
        let mut replacement = Vec::new();
        while let Some(&byte) = source.split_off_first() {
            let part = match byte {
                b'&' => Part::Group(0),
                b'\\' if let Some(byte) = escaped_byte(&mut source)? => Part::Text(vec![byte]),
                b'\\' => match *source.split_off_first()? {
                    digit @ b'0'..=b'9' => Part::Group(
                        Some(usize::from(digit - b'0')).filter(|&group| group < regex.groups())?,
                    ),
                    letter @ (b'U' | b'L' | b'E' | b'u' | b'l') => Part::Case(letter),
                    other => Part::Text(vec![other]),
                },
                _ => Part::Text(vec![byte]),
            };
            match (replacement.last_mut(), part) {
                (Some(Part::Text(text)), Part::Text(more)) => text.extend(more),
                (_, part) => replacement.push(part),
            }
        }
        let uses_groups = replacement.iter().any(|part| matches!(part, Part::Group(1..)));
        Some(Self {
            regex,
            replacement,
            uses_groups,
            nth,
            is_global: flags.contains(&b'g'),
            prints: flags.contains(&b'p'),
        })
    }

    /// Says whether anything was replaced. If so, `out` holds the new text.
    pub fn apply(&self, text: &[u8], out: &mut Bytes) -> bool {
        out.clear();
        let subject = self.regex.subject(text);
        let (mut from, mut copied, mut count, mut last_end) = (0, 0, 0, None);
        while let Some(found) = (from <= text.len()).then(|| subject.find(from)).flatten() {
            from = found.end
                + if found.is_empty() { bstr::decode_utf8(&text[found.end..]).1.max(1) } else { 0 };
            // An empty match right after another does not count.
            if last_end.replace(found.end) == Some(found.end) {
                continue;
            }
            count += 1;
            if count >= self.nth {
                out.extend_from_slice(&text[copied..found.start]);
                copied = found.end;
                self.replace(&subject, text, found, out);
                // The editor refuses a text this long.
                if !self.is_global || out.len() > MAX_HELD_BYTES {
                    break;
                }
            }
        }
        if count >= self.nth {
            out.extend_from_slice(&text[copied..]);
        }
        count >= self.nth
    }

    fn replace(
        &self,
        subject: &Subject,
        text: &[u8],
        found: std::ops::Range<usize>,
        out: &mut Bytes,
    ) {
        let groups = if self.uses_groups { subject.groups(found.clone()) } else { Vec::new() };
        let (mut all_upper, mut first_upper) = (None, None);
        for part in &self.replacement {
            let piece = match part {
                Part::Text(piece) => piece,
                Part::Group(0) => &text[found.clone()],
                Part::Group(group) => {
                    groups.get(*group).cloned().flatten().map_or(&[][..], |span| &text[span])
                }
                Part::Case(letter @ (b'u' | b'l')) => {
                    first_upper = Some(*letter == b'u');
                    continue;
                }
                Part::Case(letter) => {
                    all_upper = (*letter != b'E').then_some(*letter == b'U');
                    continue;
                }
            };
            let start = out.len();
            out.extend_from_slice(piece);
            for (upper, all) in
                [(all_upper, true), (first_upper.take_if(|_| !piece.is_empty()), false)]
            {
                if let Some(upper) = upper {
                    let changed = change_case(&out.split_off(start), upper, all);
                    out.extend(changed);
                }
            }
        }
    }
}
