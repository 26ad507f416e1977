//! `sort`, in the order of bytes.

use std::cmp::Ordering;

use bstr::ByteSlice;
use mortise_sdk::files::Target;
use mortise_sdk::process::OpenMode;

use super::context::lines;
use super::native::HARD_LINKS;
use super::options::number;
use super::{Job, Options, job};
use crate::{Bytes, runtime};

/// More than other utilities hold, because no buffer here has to grow.
const MAX_SORTED_BYTES: usize = 250 << 20;

/// A field and a byte within it, as they are written: from 1.
#[derive(Clone, Copy)]
struct Position {
    field: usize,
    byte: usize,
}

#[derive(Clone, Copy)]
struct Key {
    start: Position,
    /// Byte 0 is the end of the field.
    end: Option<Position>,
    separator: Option<u8>,
    is_numeric: bool,
    folds_case: bool,
    is_reversed: bool,
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n')
}

impl Key {
    /// `whole` is the key for a whole line, with the global options.
    fn parse(text: &[u8], whole: Self) -> Option<Self> {
        let mut letters = Bytes::new();
        let mut position = |text: &[u8], default_byte| {
            let (numbers, own) =
                text.split_at(text.find_not_byteset("0123456789.").unwrap_or(text.len()));
            letters.extend(own);
            let (field, byte) = numbers.split_once_str(".").unwrap_or((numbers, default_byte));
            Some(Position { field: number(field).filter(|&field| field > 0)?, byte: number(byte)? })
        };
        let (start, end) = match text.split_once_str(",") {
            Some((start, end)) => (position(start, b"1")?, Some(position(end, b"0")?)),
            None => (position(text, b"1")?, None),
        };
        let [is_numeric, folds_case, is_reversed] = b"nfr".map(|letter| letters.contains(&letter));
        let key = if letters.is_empty() {
            whole
        } else {
            Self { is_numeric, folds_case, is_reversed, ..whole }
        };
        (start.byte > 0 && letters.find_not_byteset("nfr").is_none()).then_some(Self {
            start,
            end,
            ..key
        })
    }

    /// Where the field that starts at `start` ends. Without `-t`, it has its leading blanks.
    fn field_end(&self, line: &[u8], start: usize) -> usize {
        let rest = &line[start..];
        let length = match self.separator {
            Some(separator) => rest.iter().position(|&byte| byte == separator),
            None => {
                let blanks = rest.iter().take_while(|byte| is_blank(byte)).count();
                rest[blanks..].iter().position(is_blank).map(|length| blanks + length)
            }
        };
        start + length.unwrap_or(rest.len())
    }

    fn of<'a>(&self, line: &'a [u8]) -> &'a [u8] {
        let next = |start, _| {
            (self.field_end(line, start) + usize::from(self.separator.is_some())).min(line.len())
        };
        let field_start =
            |position: Position| (1..position.field.min(line.len() + 2)).fold(0, next);
        let end = self.end.map_or(line.len(), |end| match end.byte {
            0 => self.field_end(line, field_start(end)),
            byte => field_start(end).saturating_add(byte).min(line.len()),
        });
        &line[field_start(self.start).saturating_add(self.start.byte - 1).min(end)..end]
    }

    fn compare(&self, one: &[u8], other: &[u8]) -> Ordering {
        let order = if self.is_numeric {
            Decimal::parse(one).compare(&Decimal::parse(other))
        } else if self.folds_case {
            one.iter().map(u8::to_ascii_uppercase).cmp(other.iter().map(u8::to_ascii_uppercase))
        } else {
            one.cmp(other)
        };
        if self.is_reversed { order.reverse() } else { order }
    }

    /// Where two ranks differ they are in the keys' order, which spares most comparisons.
    fn rank(&self, key: &[u8]) -> u64 {
        let rank = if self.is_numeric {
            let Decimal { is_negative, whole, .. } = Decimal::parse(key);
            let size = whole.iter().fold(0_i64, |size, digit| {
                size.saturating_mul(10).saturating_add((digit - b'0').into())
            });
            (1_u64 << 63).wrapping_add_signed(if is_negative { -size } else { size })
        } else {
            let byte = |at| {
                key.get(at).map_or(0, |byte: &u8| {
                    if self.folds_case { byte.to_ascii_uppercase() } else { *byte }
                })
            };
            u64::from_be_bytes(std::array::from_fn(byte))
        };
        if self.is_reversed { !rank } else { rank }
    }
}

/// Digits without the zeros that do not count.
struct Decimal<'a> {
    is_negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
}

impl<'a> Decimal<'a> {
    fn parse(text: &'a [u8]) -> Self {
        let split = |text: &'a [u8], takes: fn(&u8) -> bool| {
            text.split_at(text.iter().take_while(|byte| takes(byte)).count())
        };
        let text = split(text, is_blank).1;
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        let (whole, rest) = split(split(unsigned, |&digit| digit == b'0').1, u8::is_ascii_digit);
        let fraction = split(rest.strip_prefix(b".").unwrap_or_default(), u8::is_ascii_digit).0;
        let fraction = &fraction
            [..fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)];
        Self {
            is_negative: text.starts_with(b"-") && whole.len() + fraction.len() > 0,
            whole,
            fraction,
        }
    }

    fn compare(&self, other: &Self) -> Ordering {
        let size = (self.whole.len(), self.whole, self.fraction).cmp(&(
            other.whole.len(),
            other.whole,
            other.fraction,
        ));
        other.is_negative.cmp(&self.is_negative).then(if self.is_negative {
            size.reverse()
        } else {
            size
        })
    }
}

struct Line<'a> {
    rank: u64,
    first_key: &'a [u8],
    text: &'a [u8],
}

pub fn sort(arguments: &[Bytes]) -> Option<Job> {
    let known = "k|key= t|field-separator= o|output= n|numeric-sort r|reverse f|ignore-case u|unique s|stable z|zero-terminated";
    let options = Options::parse(arguments, known)?.or_stdin();
    let separator = match options.value("t") {
        Some(&[byte]) => Some(byte),
        Some(_) => return None,
        None => None,
    };
    let [is_numeric, folds_case, is_reversed, is_unique] =
        ["n", "f", "r", "u"].map(|name| options.has(name));
    let whole = Key {
        start: Position { field: 1, byte: 1 },
        end: None,
        separator,
        is_numeric,
        folds_case,
        is_reversed,
    };
    let mut keys: Vec<_> =
        options.values("k").map(|text| Key::parse(text, whole)).collect::<Option<_>>()?;
    let is_plain = keys.is_empty() && !is_numeric && !folds_case;
    keys.extend(keys.is_empty().then_some(whole));
    // Lines with equal keys go by their whole text.
    keys.extend((!is_plain && !is_unique && !options.has("s")).then_some(Key {
        is_numeric: false,
        folds_case: false,
        ..whole
    }));
    let delimiter = if options.has("z") { 0 } else { b'\n' };

    job(async move |context| {
        context.failure = 2;
        let output = options.value("o");
        if output.is_some_and(|name| context.shell.has_other_names(name)) {
            return context.hand_over(HARD_LINKS).await;
        }
        // Emptying an input would leave its lines only in memory, to be lost if the call ends.
        let is_input = |name: &&[u8]| {
            options.operands.iter().any(|input| context.directory.is_same_file(input, name))
        };
        let draft = output
            .filter(is_input)
            .and_then(|name| context.directory.draft(name, Target::Contents).ok());
        let (mut blocks, mut held, mut count) = (Vec::new(), 0, 0);
        for name in &options.operands {
            let Some(mut input) = context.open(name) else { return Ok(()) };
            while let Some(mut block) = context.read_lines(&mut input, delimiter).await? {
                block.shrink_to_fit();
                (held, count) = (
                    held + block.len(),
                    count + memchr::memchr_iter(delimiter, &block).count() + 1,
                );
                context.check_held(held + count * size_of::<Line>(), MAX_SORTED_BYTES)?;
                blocks.push(block);
            }
            if context.status != 0 {
                return Ok(());
            }
        }
        let mut all = Vec::with_capacity(count);
        all.extend(blocks.iter().flat_map(|block| lines(block, delimiter)).map(|text| {
            let first_key = keys[0].of(text);
            Line { rank: keys[0].rank(first_key), first_key, text }
        }));
        let compare = |one: &Line, other: &Line| {
            let later =
                keys[1..].iter().map(|key| key.compare(key.of(one.text), key.of(other.text)));
            keys[0].compare(one.first_key, other.first_key).then_with(|| {
                later.into_iter().find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
            })
        };
        all.sort_by(|one, other| one.rank.cmp(&other.rank).then_with(|| compare(one, other)));
        if is_unique {
            all.dedup_by(|next, kept| compare(kept, next).is_eq());
        }

        context.draft = draft;
        if let Some(name) = output.filter(|_| context.draft.is_none()) {
            match context.shell.open(name, OpenMode::Write) {
                Ok(file) => context.shell.set_stream(1, file),
                Err(error) => {
                    context.complain(format!("open failed: {}: {error}", name.as_bstr()));
                    return Ok(());
                }
            }
        }
        for line in all {
            context.out.extend_from_slice(line.text);
            context.out.push(delimiter);
            context.flush_if_full().await?;
        }
        context.flush().await?;
        if let Some((draft, name)) = context.draft.take().zip(output) {
            runtime::stop_if_late().await;
            let committed = context.directory.commit(draft, None);
            context.attempt("cannot replace", name, committed);
        }
        Ok(())
    })
}
