//! Splitting at `IFS`, and then globbing.

use super::{GLOB_SPECIALS, Piece, push_escaped};
use crate::pattern::characters;
use crate::shell::{Flow, Shell};
use crate::{Bytes, runtime};

pub(super) fn may_glob(text: &[u8]) -> bool {
    text.iter().any(|byte| matches!(byte, b'*' | b'?' | b'['))
}

/// The characters of `IFS`.
pub struct Separators(Bytes);

impl Separators {
    pub fn of(shell: &Shell) -> Self {
        Self(shell.variables.text("IFS").unwrap_or(b" \t\n").into())
    }

    pub fn has(&self, character: &[u8]) -> bool {
        match character {
            [byte @ ..0x80] => self.0.contains(byte),
            _ => characters(&self.0).any(|separator| separator == character),
        }
    }

    /// Runs of these count as one, and none makes an empty field.
    pub fn has_blank(&self, character: &[u8]) -> bool {
        matches!(character, b" " | b"\t" | b"\n") && self.has(character)
    }

    fn keeps_empty_items(&self) -> bool {
        self.0.first().is_some_and(|first| !first.is_ascii_whitespace())
    }

    /// What joins `$*`.
    pub fn first(&self) -> Bytes {
        characters(&self.0).next().unwrap_or_default().into()
    }
}

#[derive(Default)]
struct Field {
    text: Bytes,
    /// The stretches of `text` that were quoted.
    quoted: Vec<std::ops::Range<usize>>,
    may_glob: bool,
}

impl Field {
    fn push_unquoted(&mut self, text: &[u8]) {
        self.may_glob |= may_glob(text);
        self.text.extend(text);
    }

    fn exists(&self) -> bool {
        !self.text.is_empty() || !self.quoted.is_empty()
    }

    fn pattern(&self) -> Bytes {
        let (mut pattern, mut done) = (Bytes::new(), 0);
        for range in &self.quoted {
            pattern.extend(&self.text[done..range.start]);
            push_escaped(&mut pattern, &self.text[range.clone()], GLOB_SPECIALS);
            done = range.end;
        }
        pattern.extend(&self.text[done..]);
        pattern
    }
}

impl Shell {
    pub(super) fn split(
        &self,
        pieces: Vec<Piece>,
        emit: &mut dyn FnMut(Bytes) -> Flow<()>,
    ) -> Flow<()> {
        let mut field = Field::default();
        let mut finish = |field: &mut Field| {
            let field = std::mem::take(field);
            let globs = field.may_glob && !self.options.noglob;
            match if globs { self.glob(&field.pattern())? } else { None } {
                Some(paths) if !paths.is_empty() || self.options.nullglob => {
                    paths.into_iter().try_for_each(&mut *emit)
                }
                _ => emit(field.text),
            }
        };
        // A blank has just ended a field, so another separator beside it ends no second one.
        let mut after_blank = false;
        for piece in pieces {
            match piece {
                Piece::Bare(text) => field.push_unquoted(&text),
                Piece::Quoted(text) => {
                    field.quoted.push(field.text.len()..field.text.len() + text.len());
                    field.text.extend(text);
                }
                Piece::Gap(_) if field.exists() || Separators::of(self).keeps_empty_items() => {
                    finish(&mut field)?
                }
                Piece::Gap(_) => {}
                Piece::Expanded(text) => {
                    let separators = Separators::of(self);
                    for character in characters(&text) {
                        if runtime::runs_out(separators.0.len()) {
                            return Ok(());
                        } else if !separators.has(character) {
                            field.push_unquoted(character);
                        } else if field.exists() {
                            after_blank = separators.has_blank(character);
                            finish(&mut field)?;
                        } else if !separators.has_blank(character)
                            && !std::mem::take(&mut after_blank)
                        {
                            finish(&mut field)?;
                        }
                    }
                }
            }
        }
        if field.exists() {
            finish(&mut field)?;
        }
        Ok(())
    }
}
