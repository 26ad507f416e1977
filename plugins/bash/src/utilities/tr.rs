//! `tr`, which in GNU works on bytes.

use bstr::ByteSlice;

use super::{Job, Options, job};
use crate::Bytes;
use crate::escapes::{control, digits};
use crate::pattern::class;

fn take(rest: &mut &[u8]) -> Option<u8> {
    match *rest.split_off_first()? {
        b'\\' if let Some(value) = digits(rest, 8, 3) => value.try_into().ok(),
        b'\\' => rest.split_off_first().map(|&letter| control(letter).unwrap_or(letter)),
        byte => Some(byte),
    }
}

fn set(mut rest: &[u8]) -> Option<Bytes> {
    let mut bytes = Bytes::new();
    while !rest.is_empty() {
        if let Some((name, after)) = rest.strip_prefix(b"[:").and_then(|it| it.split_once_str(":]"))
        {
            let holds = class(name)?;
            bytes.extend((0..0x80_u8).filter(|&byte| holds(byte.into())));
            rest = after;
            continue;
        }
        // `[=c=]` and `[c*n]`.
        if rest.starts_with(b"[") && rest.find_byteset("=*").is_some() {
            return None;
        }
        let low = take(&mut rest)?;
        let is_range = matches!(rest, [b'-', _, ..]);
        rest = &rest[usize::from(is_range)..];
        bytes.extend(
            low..=if is_range { take(&mut rest).filter(|&high| high >= low)? } else { low },
        );
    }
    Some(bytes)
}

pub fn tr(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(arguments, "+c|C|complement d|delete s|squeeze-repeats")?;
    let (deletes, squeezes) = (options.has("d"), options.has("s"));
    let (mut from, to) = match (&options.operands[..], deletes, squeezes) {
        ([from], true, false) | ([from], false, true) => (set(from)?, None),
        ([from, to], false, _) | ([from, to], true, true) => {
            let is_case = |set: &[u8]| matches!(set, b"[:upper:]" | b"[:lower:]");
            let has_odd_class = to.contains_str("[:") && !(is_case(from) && is_case(to));
            if has_odd_class || (options.has("c") && from.contains_str("[:") && set(to)?.len() > 1)
            {
                return None;
            }
            (set(from)?, Some(set(to)?))
        }
        _ => return None,
    };
    if options.has("c") {
        from = (0..=u8::MAX).filter(|byte| !from.contains(byte)).collect();
    }
    let mut becomes: [Option<u8>; 256] = std::array::from_fn(|byte| Some(byte as u8));
    for (index, &byte) in from.iter().enumerate() {
        becomes[usize::from(byte)] = match &to {
            _ if deletes => None,
            Some(to) => Some(*to.get(index).or(to.last())?),
            None => Some(byte),
        };
    }
    let squeezed: [bool; 256] = std::array::from_fn(|byte| {
        squeezes && to.as_ref().unwrap_or(&from).contains(&(byte as u8))
    });
    job(async move |context| {
        let (Some(input), mut last) = (context.open(b"-"), None) else { return Ok(()) };
        while let Some(mut bytes) = context.read(&input).await? {
            if deletes || squeezes {
                bytes.retain_mut(|byte| {
                    let Some(new) = becomes[usize::from(*byte)] else { return false };
                    *byte = new;
                    last.replace(new) != Some(new) || !squeezed[usize::from(new)]
                });
            } else {
                bytes
                    .iter_mut()
                    .for_each(|byte| *byte = becomes[usize::from(*byte)].unwrap_or(*byte));
            }
            context.out.extend(bytes);
        }
        Ok(())
    })
}
