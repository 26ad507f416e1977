//! `read` and `mapfile`.

use super::declare::identifier;
use super::{Call, integer};
use crate::Bytes;
use crate::expand::Separators;
use crate::pattern::characters;
use crate::shell::{Flow, Shell, Stop, sizes};

/// Splitting takes 12 bytes for each character.
const MAX_LINE_BYTES: usize = 16 << 20;

fn delimiter(call: &Call) -> u8 {
    call.value(b'd').map_or(b'\n', |text| text.first().copied().unwrap_or(0))
}

/// A character of the line, and whether a backslash protects it.
type Character<'a> = (&'a [u8], bool);

pub(super) async fn read(shell: &mut Shell, call: &Call<'_>) -> Flow {
    let descriptor = call.value(b'u').map_or(Some(0), |text| integer(text)?.try_into().ok());
    let input = shell.stream(descriptor.unwrap_or(usize::MAX)).map_err(Stop::Abandon)?;
    let (mut line, is_raw) = (Bytes::new(), call.has(b'r'));
    let is_complete = loop {
        let read = input.read_until(delimiter(call), &mut line, MAX_LINE_BYTES).await;
        sizes::check(line.len(), MAX_LINE_BYTES, "a line for `read`")?;
        if !read.map_err(Stop::Abandon)? {
            break false;
        }
        if is_raw || line.iter().rev().skip(1).take_while(|&&byte| byte == b'\\').count() % 2 == 0 {
            line.pop();
            break true;
        }
    };
    line.retain(|&byte| byte != 0);

    let (mut all, mut source) = (Vec::with_capacity(line.len()), characters(&line));
    while let Some(character) = source.next() {
        match character {
            b"\\" if !is_raw => {
                all.extend(source.next().filter(|next| next != b"\n").map(|next| (next, true)))
            }
            _ => all.push((character, false)),
        }
    }
    let splitter = Splitter(Separators::of(shell));
    let mut rest = splitter.skip_blanks(&all);
    if let Some(array) = call.value(b'a') {
        let fields = std::iter::from_fn(|| (!rest.is_empty()).then(|| splitter.field(&mut rest)));
        shell.set_array(identifier(array)?, fields)?;
    } else if let Some((last, others)) = call.operands.split_last() {
        for name in others {
            shell.set(identifier(name)?, splitter.field(&mut rest))?;
        }
        shell.set(identifier(last)?, splitter.remainder(rest))?;
    } else {
        shell.set("REPLY", text(&all))?;
    }
    Ok(u8::from(!is_complete))
}

fn text(characters: &[Character]) -> Bytes {
    bstr::concat(characters.iter().map(|(bytes, _)| bytes))
}

struct Splitter(Separators);

impl Splitter {
    fn is_blank(&self, &(character, is_protected): &Character) -> bool {
        !is_protected && self.0.has_blank(character)
    }

    fn separates(&self, &(character, is_protected): &Character) -> bool {
        !is_protected && self.0.has(character)
    }

    fn skip_blanks<'a>(&self, rest: &'a [Character<'a>]) -> &'a [Character<'a>] {
        &rest[rest.iter().take_while(|it| self.is_blank(it)).count()..]
    }

    /// Takes a field and the separator after it.
    fn field<'a>(&self, rest: &mut &'a [Character<'a>]) -> Bytes {
        let (field, after) =
            rest.split_at(rest.iter().take_while(|it| !self.separates(it)).count());
        *rest = match self.skip_blanks(after) {
            [next, after @ ..] if self.separates(next) => self.skip_blanks(after),
            after => after,
        };
        text(field)
    }

    /// What the last name gets: all that is left, but of a single field not its separator.
    fn remainder<'a>(&self, rest: &'a [Character<'a>]) -> Bytes {
        let mut after = rest;
        let field = self.field(&mut after);
        if after.is_empty() {
            field
        } else {
            text(&rest[..rest.iter().rposition(|it| !self.is_blank(it)).map_or(0, |last| last + 1)])
        }
    }
}

pub(super) async fn mapfile(shell: &mut Shell, call: &Call<'_>) -> Flow {
    let all = async { shell.stream(0)?.read_all().await }.await.map_err(Stop::Abandon)?;
    sizes::check_value(all.len())?;
    let delimiter = delimiter(call);
    let lines = all.split_inclusive(|&byte| byte == delimiter).map(|line| {
        let line = line.strip_suffix(&[delimiter]).filter(|_| call.has(b't')).unwrap_or(line);
        line.iter().copied().take_while(|&byte| byte != 0).collect()
    });
    shell
        .set_array(call.operands.first().map_or(Ok("MAPFILE"), |name| identifier(name))?, lines)?;
    Ok(0)
}
