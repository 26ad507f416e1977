//! From a word to its text, its pattern or its fields.

mod arithmetic;
mod fields;
mod glob;
mod parameter;

use bstr::ByteSlice;
use mortise_sdk::process::OpenMode;

pub use self::fields::Separators;
pub use self::parameter::change_case;
use crate::Bytes;
use crate::runtime::{self, Task};
use crate::shell::sizes::{self, ITEM_BYTES};
use crate::shell::{Flow, Shell};
use crate::syntax::{Command, Expansion, Kind, Lacks, List, Part, Redirect, Target, Word};

/// A stretch of an expanded word. Where it came from decides what may still happen to it.
enum Piece {
    /// Globbed, but not split.
    Bare(Bytes),
    Quoted(Bytes),
    /// Split and globbed.
    Expanded(Bytes),
    /// Between the items of `$@`. Where there are no fields, it stands for this text.
    Gap(Bytes),
}

/// What a word is expanded for. Bash judges a list of empty items differently in each.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Fields,
    /// An assignment or a here-string.
    Value,
    Operand,
}

impl Piece {
    fn bytes(&self) -> &[u8] {
        let (Self::Bare(text) | Self::Quoted(text) | Self::Expanded(text) | Self::Gap(text)) = self;
        text
    }

    /// With a backslash before those of `specials` that were quoted.
    fn push_to(self, out: &mut Bytes, specials: &[u8]) {
        match self {
            Self::Quoted(text) if !specials.is_empty() => push_escaped(out, &text, specials),
            Self::Bare(text) | Self::Quoted(text) | Self::Expanded(text) | Self::Gap(text) => {
                out.extend(text)
            }
        }
    }

    fn expanded(text: Bytes, quoted: bool) -> Self {
        if quoted { Self::Quoted(text) } else { Self::Expanded(text) }
    }
}

const GLOB_SPECIALS: &[u8] = b"\\*?[]!^-";
const REGEX_SPECIALS: &[u8] = b"\\*?[^$.|(){+";

fn push_escaped(out: &mut Bytes, text: &[u8], specials: &[u8]) {
    for &byte in text {
        out.extend(specials.contains(&byte).then_some(b'\\'));
        out.push(byte);
    }
}

impl Shell {
    pub async fn fields(&mut self, words: &[Word]) -> Flow<Vec<Bytes>> {
        let mut fields = Vec::new();
        let mut held = 0;
        for word in words {
            match &word[..] {
                [Part::Quoted(text)] => fields.push(text.clone()),
                [Part::Bare(text)] if !fields::may_glob(text) => fields.push(text.clone()),
                _ => {
                    let mut pieces = Vec::new();
                    self.pieces(word, Purpose::Fields, &mut pieces).await?;
                    self.split(pieces, &mut |field| {
                        held += field.len() + ITEM_BYTES;
                        fields.push(field);
                        sizes::check_words(held)
                    })?;
                }
            }
        }
        runtime::stop_if_late().await;
        Ok(fields)
    }

    pub async fn text(&mut self, word: &Word) -> Flow<Bytes> {
        self.joined(word, Purpose::Operand, b"").await
    }

    /// What is assigned, or fed to a command as a here-document or here-string.
    pub async fn value(&mut self, word: &Word) -> Flow<Bytes> {
        self.joined(word, Purpose::Value, b"").await
    }

    /// The word of a `case`, where bash puts a control character for some empty items of `"$@"`.
    pub async fn subject(&mut self, word: &Word) -> Flow<Bytes> {
        let mut pieces = Vec::new();
        self.pieces(word, Purpose::Operand, &mut pieces).await?;
        let is_empty_item = |pair: &[Piece]| matches!(pair, [Piece::Gap(_), Piece::Quoted(item)] | [Piece::Quoted(item), Piece::Gap(_)] if item.is_empty());
        if pieces.windows(2).any(is_empty_item) {
            return Err(Lacks("`case` on a quoted list with an empty item".into()).into());
        }
        join(pieces, b"").await
    }

    pub async fn pattern(&mut self, word: &Word) -> Flow<Bytes> {
        self.joined(word, Purpose::Operand, GLOB_SPECIALS).await
    }

    pub async fn regex(&mut self, word: &Word) -> Flow<Bytes> {
        let (mut pieces, mut regex) = (Vec::new(), Bytes::new());
        self.pieces(word, Purpose::Operand, &mut pieces).await?;
        let mut is_in_brackets = false;
        for piece in pieces {
            let start = regex.len();
            // Within brackets a backslash would be one more member.
            piece.push_to(&mut regex, if is_in_brackets { b"" } else { REGEX_SPECIALS });
            let added = regex[start..].replace(r"\[", "").replace(":]", "");
            is_in_brackets =
                added.rfind_byteset("[]").map_or(is_in_brackets, |at| added[at] == b'[');
        }
        Ok(regex)
    }

    async fn joined(&mut self, word: &Word, purpose: Purpose, specials: &[u8]) -> Flow<Bytes> {
        let mut pieces = Vec::new();
        self.pieces(word, purpose, &mut pieces).await?;
        join(pieces, specials).await
    }

    fn pieces<'a>(
        &'a mut self,
        word: &'a [Part],
        purpose: Purpose,
        out: &'a mut Vec<Piece>,
    ) -> Task<'a, Flow<()>> {
        Box::pin(async move {
            let mut held = 0;
            for part in word {
                match part {
                    Part::Bare(text) => out.push(Piece::Bare(text.clone())),
                    Part::Quoted(text) => out.push(Piece::Quoted(text.clone())),
                    Part::Home => {
                        out.push(Piece::Quoted(self.variables.text("HOME").unwrap_or(b"~").into()))
                    }
                    Part::Expansion { quoted, of } => {
                        self.descend(1)?;
                        let start = out.len();
                        let expanded = self.expansion(of, *quoted, purpose, out).await;
                        self.ascend(1);
                        expanded?;
                        held += out[start..].iter().map(|piece| piece.bytes().len()).sum::<usize>();
                        sizes::check_value(held)?;
                    }
                }
            }
            Ok(())
        })
    }

    async fn expansion(
        &mut self,
        of: &Expansion,
        quoted: bool,
        purpose: Purpose,
        out: &mut Vec<Piece>,
    ) -> Flow<()> {
        let text = match of {
            Expansion::Parameter(parameter) => {
                return self.parameter(parameter, quoted, purpose, out).await;
            }
            Expansion::QuotedList(word) => return self.quoted_list(word, purpose, out).await,
            Expansion::Command(list) => Box::pin(self.substitute(list)).await?,
            Expansion::Arithmetic(word) => self.number(word).await?.to_string().into(),
        };
        out.push(Piece::expanded(text, quoted));
        Ok(())
    }

    /// A list with no items takes the quotes with it, if all else within them is empty.
    async fn quoted_list(
        &mut self,
        word: &Word,
        purpose: Purpose,
        out: &mut Vec<Piece>,
    ) -> Flow<()> {
        let start = out.len();
        let mut has_no_items = false;
        let mut held = 0;
        for part in word.chunks(1) {
            let before = out.len();
            self.pieces(part, purpose, out).await?;
            has_no_items |= out.len() == before;
            held += out[before..].iter().map(|piece| piece.bytes().len()).sum::<usize>();
            sizes::check_value(held)?;
        }
        if has_no_items && held == 0 {
            out.truncate(start);
        }
        Ok(())
    }

    async fn number(&mut self, word: &Word) -> Flow<i64> {
        let text = self.text(word).await?;
        self.calculate(&text)
    }

    async fn substitute(&mut self, list: &List) -> Flow<Bytes> {
        let (status, mut output) = if let Some(path) = file_to_read(list) {
            let path = self.text(path).await?;
            match async { self.open(&path, OpenMode::Read)?.read_all().await }.await {
                Ok(contents) => sizes::check_value(contents.len()).map(|()| (0, contents))?,
                Err(error) => {
                    (self.fail(1, format!("{}: {error}", path.as_bstr())).await?, Bytes::new())
                }
            }
        } else {
            let mut shell = self.clone();
            shell.options.errexit = false;
            let (reader, task) = shell.piped(list)?;
            reader.collect(task).await?
        };
        (self.substituted, self.status) = (Some(status), status);
        if output.contains(&0) {
            output.retain(|&byte| byte != 0);
            self.fail(0, "warning: command substitution: ignored null byte in input").await?;
        }
        output.truncate(output.rfind_not_byteset("\n").map_or(0, |last| last + 1));
        Ok(output)
    }
}

async fn join(pieces: Vec<Piece>, specials: &[u8]) -> Flow<Bytes> {
    let mut joined = Bytes::with_capacity(pieces.iter().map(|piece| piece.bytes().len()).sum());
    pieces.into_iter().for_each(|piece| piece.push_to(&mut joined, specials));
    runtime::stop_if_late().await;
    Ok(joined)
}

/// `$(<file)`.
fn file_to_read(list: &List) -> Option<&Word> {
    if let [chain] = &list[..]
        && let [pipeline] = &chain[..]
        && let [Command { kind: Kind::Simple(simple), redirects, .. }] = &pipeline.stages[..]
        && let [Redirect { descriptor: 0, target: Target::Read(path) }] = &redirects[..]
    {
        return Some(path).filter(|_| simple.words.is_empty() && simple.assignments.is_empty());
    }
    None
}
