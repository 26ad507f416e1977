//! `$name` and `${...}`.

use bstr::ByteSlice;

use super::{Piece, Purpose, Separators};
use crate::escapes::single_quoted;
use crate::pattern::{Pattern, beyond, characters};
use crate::shell::sizes::{self, MAX_VALUE_BYTES};
use crate::shell::variables::{Key, Variable};
use crate::shell::{Flow, Shell, Stop};
use crate::syntax::{Lacks, Operation, Parameter, Subscript, Word, as_name, check_variable};
use crate::{Bytes, runtime};

impl Shell {
    pub fn lookup(&self, name: &str, key: Option<&Key>) -> Option<Bytes> {
        match (name, name.parse::<usize>()) {
            ("?", _) => Some(self.status.to_string().into()),
            ("#", _) => Some(self.arguments.len().to_string().into()),
            (_, Ok(0)) => Some(b"bash".into()),
            (_, Ok(position)) => self.arguments.get(position - 1).cloned(),
            _ => self.variables.get(name)?.get(key).cloned(),
        }
    }

    pub(super) async fn parameter(
        &mut self,
        parameter: &Parameter,
        quoted: bool,
        purpose: Purpose,
        out: &mut Vec<Piece>,
    ) -> Flow<()> {
        let Parameter { name, subscript, operation } = parameter;
        let key = match subscript {
            Subscript::One(word) => {
                Some(self.text(word).await.and_then(|text| self.key(name, text))?)
            }
            _ => None,
        };
        if matches!(key, Some(Key::Index(..0))) {
            self.fail(1, format!("{name}: bad array subscript")).await?;
        }
        let is_list = matches!(subscript, Subscript::All { .. });
        let is_positional = matches!(&**name, "@" | "*");
        let items =
            || self.variables.get(name).map(Variable::items).unwrap_or_default().into_iter();
        let mut values: Vec<Bytes> = match operation {
            Operation::Length
                if is_list
                    && !is_positional
                    && self.options.nounset
                    && self.variables.get(name).is_none() =>
            {
                return Err(Stop::Abandon(format!("{name}: unbound variable")));
            }
            Operation::Length if is_list => {
                let count = if is_positional {
                    self.arguments.len()
                } else {
                    self.variables.get(name).map_or(0, Variable::count)
                };
                out.push(Piece::expanded(count.to_string().into(), quoted));
                return Ok(());
            }
            Operation::Keys => items()
                .map(|(key, _)| match key {
                    Key::Index(index) => index.to_string().into(),
                    Key::Name(name) => name,
                })
                .collect(),
            _ if is_positional => self.arguments.iter().cloned().collect(),
            _ if is_list => items().map(|(_, value)| value.clone()).collect(),
            _ => self.lookup(name, key.as_ref()).into_iter().collect(),
        };
        if runtime::runs_out(values.iter().map(|value| value.len() + 1).sum()) {
            return Ok(());
        }

        if let Operation::IfUnset { action, or_empty, word } = operation {
            let is_missing = values.is_empty()
                || (*or_empty && self.counts_as_empty(parameter, &values, quoted, purpose));
            match (action, is_missing) {
                (b'+', true) if is_list => values.truncate(1),
                (b'+', true) => values.clear(),
                (b'+', false) | (b'-', true) => {
                    return self.alternative(word, quoted, purpose, out).await;
                }
                (b'=', true) => {
                    values = vec![self.text(word).await?];
                    let name = as_name(name.as_bytes()).ok_or_else(|| {
                        Stop::Abandon(format!("${name}: cannot assign in this way"))
                    })?;
                    self.set_element(name, key, values[0].clone(), false)?;
                }
                (b'?', true) => {
                    let usual =
                        if *or_empty { "parameter null or not set" } else { "parameter not set" };
                    let message =
                        if word.is_empty() { usual.into() } else { self.text(word).await? };
                    return Err(Stop::Fatal(format!("{name}: {}", message.as_bstr())));
                }
                _ => {}
            }
        } else if values.is_empty() && !is_list && self.options.nounset {
            return Err(Stop::Fatal(format!("{name}: unbound variable")));
        } else if !matches!(operation, Operation::Value) {
            Box::pin(self.transform(parameter, &mut values)).await?;
        }

        let gap = match subscript {
            Subscript::All { joined: true } => Separators::of(self).first(),
            _ => b" ".into(),
        };
        if !is_list || (quoted && matches!(subscript, Subscript::All { joined: true })) {
            let text =
                if values.len() == 1 { values.swap_remove(0) } else { values.join(&gap[..]) };
            out.push(Piece::expanded(text, quoted));
            return Ok(());
        }
        for (index, value) in values.into_iter().enumerate() {
            out.extend((index > 0).then(|| Piece::Gap(gap.clone())));
            out.push(Piece::expanded(value, quoted));
        }
        Ok(())
    }

    /// Whether the colon of `${name:-word}` takes these values for none.
    fn counts_as_empty(
        &self,
        parameter: &Parameter,
        values: &[Bytes],
        quoted: bool,
        purpose: Purpose,
    ) -> bool {
        if !values.iter().all(Bytes::is_empty) {
            return false;
        }
        let Subscript::All { joined } = parameter.subscript else { return true };
        let has_no_gaps = joined && Separators::of(self).first().is_empty();
        match (quoted, purpose) {
            (false, Purpose::Fields) => values.len() == 1,
            (false, Purpose::Value) => has_no_gaps && parameter.name == "*",
            _ => values.len() == 1 || has_no_gaps,
        }
    }

    /// The `word` of `${name:-word}`, whose plain text is split like any other expansion's.
    async fn alternative(
        &mut self,
        word: &Word,
        quoted: bool,
        purpose: Purpose,
        out: &mut Vec<Piece>,
    ) -> Flow<()> {
        let mut pieces = vec![Piece::expanded(Bytes::new(), quoted)];
        self.pieces(word, purpose, &mut pieces).await?;
        out.extend(pieces.into_iter().map(|piece| match piece {
            Piece::Bare(text) => Piece::Expanded(text),
            piece => piece,
        }));
        Ok(())
    }

    async fn transform(&mut self, parameter: &Parameter, values: &mut Vec<Bytes>) -> Flow<()> {
        let mut each = |change: &dyn Fn(&[u8]) -> Bytes| {
            values.iter_mut().for_each(|value| *value = change(value))
        };
        match &parameter.operation {
            Operation::Value | Operation::Keys | Operation::IfUnset { .. } => {}
            Operation::Length => {
                *values = vec![characters(&values.concat()).count().to_string().into()]
            }
            Operation::Indirect => {
                *values = self.indirect(&parameter.name, values.pop())?.into_iter().collect()
            }
            Operation::Quote => each(&single_quoted),
            Operation::Case { upper, all } => each(&|text| change_case(text, *upper, *all)),
            Operation::Trim { at_end, longest, pattern } => {
                let pattern = Pattern::new(&self.pattern(pattern).await?);
                each(&|text| {
                    let length = pattern.matched(text, *at_end, *longest).unwrap_or(0);
                    beyond(text, length, *at_end).into()
                });
            }
            Operation::Replace { place, pattern, with } => {
                let (pattern, with) = (
                    self.pattern(pattern).await?,
                    self.joined(with, Purpose::Operand, b"\\&").await?,
                );
                if !pattern.is_empty() || matches!(place, Some(b'#' | b'%')) {
                    let pattern = Pattern::new(&pattern);
                    let mut held = 0;
                    for value in values {
                        *value = replace(value, &pattern, *place, &with);
                        held += value.len();
                        sizes::check_value(held)?;
                    }
                }
            }
            Operation::Slice { offset, length } => {
                let offset = self.number(offset).await?;
                let length = match length {
                    Some(word) => Some(self.number(word).await?),
                    None => None,
                };
                self.slice(parameter, offset, length, values)?;
            }
        }
        Ok(())
    }

    fn indirect(&self, name: &str, target: Option<Bytes>) -> Flow<Option<Bytes>> {
        let target =
            target.ok_or_else(|| Stop::Abandon(format!("{name}: invalid indirect expansion")))?;
        let target = target.to_str_lossy();
        if as_name(target.as_bytes()).is_none() && target.parse::<usize>().is_err() {
            return Err(Lacks(format!("indirect expansion of `{target}`")).into());
        }
        check_variable(&target)?;
        match self.lookup(&target, None) {
            None if self.options.nounset => Err(Stop::Fatal(format!("!{name}: unbound variable"))),
            value => Ok(value),
        }
    }

    fn slice(
        &self,
        parameter: &Parameter,
        offset: i64,
        length: Option<i64>,
        values: &mut Vec<Bytes>,
    ) -> Flow<()> {
        let negative =
            || Stop::Abandon(format!("{}: substring expression < 0", length.unwrap_or(0)));
        let from_start = |offset: i64, count: i64| if offset < 0 { offset + count } else { offset };
        if !matches!(parameter.subscript, Subscript::All { .. }) {
            let text = values.concat();
            let count = characters(&text).count() as i64;
            let start = from_start(offset, count);
            values.clear();
            if (0..=count).contains(&start) {
                let length = length.map_or(count, |length| from_start(length, count - start));
                let length = usize::try_from(length.min(count)).map_err(|_| negative())?;
                values.push(bstr::concat(characters(&text).skip(start as usize).take(length)));
            }
            return Ok(());
        }
        // An array's offset is an index, and indexes can have gaps.
        let skipped = match self.variables.get(&parameter.name) {
            Some(array) if !array.is_associative() => {
                let start = from_start(offset, array.end());
                let is_before = |(key, _): &&(Key, _)| matches!(key, Key::Index(index) if *index < start || start < 0);
                array.items().iter().filter(is_before).count()
            }
            Some(_) => return Err(Lacks("a slice of an associative array".into()).into()),
            None => {
                values.splice(..0, matches!(&*parameter.name, "@" | "*").then(|| b"bash".into()));
                usize::try_from(from_start(offset, values.len() as i64)).unwrap_or(usize::MAX)
            }
        };
        values.drain(..skipped.min(values.len()));
        if let Some(length) = length.filter(|_| !values.is_empty()) {
            values.truncate(
                usize::try_from(length.min(values.len() as i64)).map_err(|_| negative())?,
            );
        }
        Ok(())
    }
}

/// One character for one, as the C library does it: `ß` stays.
pub fn change_case(text: &[u8], upper: bool, all: bool) -> Bytes {
    let mut out = Bytes::with_capacity(text.len());
    for (index, character) in characters(text).enumerate() {
        let valid = character.to_str().ok().filter(|_| all || index == 0);
        let changed = valid.map(|it| if upper { it.to_uppercase() } else { it.to_lowercase() });
        out.extend(
            changed
                .as_ref()
                .filter(|it| it.chars().count() == 1)
                .map_or(character, String::as_bytes),
        );
    }
    out
}

fn replace(mut text: &[u8], pattern: &Pattern, place: Option<u8>, with: &[u8]) -> Bytes {
    let mut out = Bytes::new();
    while let Some(found) = match place {
        _ if runtime::runs_out(with.len()) || out.len() > MAX_VALUE_BYTES => None,
        Some(b'#') => pattern.matched(text, false, true).map(|length| 0..length),
        Some(b'%') => {
            pattern.matched(text, true, true).map(|length| text.len() - length..text.len())
        }
        _ => pattern.find(text),
    } {
        out.extend(&text[..found.start]);
        let mut rest = with;
        while let Some(&byte) = rest.split_off_first() {
            match (byte, rest) {
                (b'\\', [b'\\' | b'&', ..]) => out.extend(rest.split_off_first()),
                (b'&', _) => out.extend(&text[found.clone()]),
                _ => out.push(byte),
            }
        }
        // A pattern that can match nothing is all stars, and takes the whole text.
        text = &text[found.end..];
        if place != Some(b'/') || text.is_empty() {
            break;
        }
    }
    out.extend(text);
    out
}
