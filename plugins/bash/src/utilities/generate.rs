//! The utilities that read nothing: `seq`, `yes`, `sleep`, `echo` and `printf`.

use std::time::Duration;

use bstr::ByteSlice;

use super::context::push_number;
use super::{Job, Options, job};
use crate::stream::CHUNK_BYTES;
use crate::syntax::zero_padded;
use crate::{Bytes, builtins, runtime};

/// Only of integers.
pub fn seq(arguments: &[Bytes]) -> Option<Job> {
    let is_negative = |word: &Bytes| matches!(word[..], [b'-', b'0'..=b'9', ..]);
    let (start, rest) =
        arguments.split_at(arguments.iter().position(is_negative).unwrap_or(arguments.len()));
    let options = Options::parse(start, "+s|separator= w|equal-width")?;
    let texts: Vec<_> = options
        .operands
        .iter()
        .chain(rest)
        .map(|text| {
            text.to_str().ok().filter(|it| {
                !it.starts_with(['+', '-'])
                    || it[1..].starts_with(|c| c != '0') && !options.has("w")
            })
        })
        .collect::<Option<_>>()?;
    let (first, step, last) = match texts[..] {
        [last] => ("1", "1", last),
        [first, last] => (first, "1", last),
        [first, step, last] => (first, step, last),
        _ => return None,
    };
    let width = if options.has("w") { first.len().max(last.len()) } else { 0 };
    let (first, step, last): (i64, i64, i64) =
        (first.parse().ok()?, step.parse().ok().filter(|&step| step != 0)?, last.parse().ok()?);
    job(async move |context| {
        let values = std::iter::successors(Some(first), |value| value.checked_add(step));
        let (separator, mut is_first) = (options.value("s").unwrap_or(b"\n"), true);
        for value in
            values.take_while(|&value| if step > 0 { value <= last } else { value >= last })
        {
            if !std::mem::take(&mut is_first) {
                context.out.extend_from_slice(separator);
            }
            match u64::try_from(value) {
                Ok(value) if width == 0 => push_number(&mut context.out, value, 0),
                _ => context.out.extend(zero_padded(value, width)),
            }
            if context.out.len() >= CHUNK_BYTES {
                context.flush().await?;
            }
        }
        context.out.extend((!is_first).then_some(b'\n'));
        Ok(())
    })
}

pub fn yes(arguments: &[Bytes]) -> Option<Job> {
    let words = Options::parse(arguments, "")?.operands;
    job(async move |context| {
        let line =
            [if words.is_empty() { b"y".into() } else { words.join(&b' ') }, b"\n".into()].concat();
        let block = line.repeat(CHUNK_BYTES.div_ceil(line.len()));
        loop {
            context.write(&block).await?;
        }
    })
}

pub fn sleep(arguments: &[Bytes]) -> Option<Job> {
    let [text] = arguments else { return None };
    let seconds: f64 = text.strip_suffix(b"s").unwrap_or(text).to_str().ok()?.parse().ok()?;
    let duration = Duration::try_from_secs_f64(seconds.min(1e9))
        .ok()
        .filter(|_| !text.starts_with(b"-") && !seconds.is_nan())?;
    job(async move |_| {
        runtime::sleep(duration).await;
        Ok(())
    })
}

fn printing(text: Bytes) -> Option<Job> {
    job(async move |context| context.write(&text).await)
}

/// The program differs from the builtin in its escapes.
pub fn echo(arguments: &[Bytes]) -> Option<Job> {
    let differs = arguments.first().is_some_and(|first| first.starts_with(b"-") && first != b"-n");
    printing(builtins::echo(arguments)).filter(|_| !differs)
}

pub fn printf(arguments: &[Bytes]) -> Option<Job> {
    let (pattern, arguments) = arguments.split_first()?;
    let differs = pattern.starts_with(b"-")
        || !pattern.contains(&b'%')
        || ["%q", "%b", r"\c", r"\'"].iter().any(|it| pattern.contains_str(it));
    let (text, invalid) = builtins::format(pattern, arguments).ok()?;
    printing(text).filter(|_| !differs && invalid.is_empty())
}
