//! `cut` and `paste`.

use std::ops::Range;

use bstr::ByteSlice;

use super::context::lines;
use super::options::number;
use super::{Job, Options, job};
use crate::Bytes;
use crate::escapes::control;

/// From 0, in order, and not overlapping.
fn ranges(list: &[u8]) -> Option<Vec<Range<usize>>> {
    let range = |item: &[u8]| {
        let (first, last) = item.split_once_str("-").unwrap_or((item, item));
        let bound = |text: &[u8], open| if text.is_empty() { Some(open) } else { number(text) };
        let range = bound(first, 1_usize)?.checked_sub(1)?..bound(last, usize::MAX)?;
        (!range.is_empty() && first.len() + last.len() > 0).then_some(range)
    };
    let mut ranges: Vec<_> = list.split_str(",").map(range).collect::<Option<_>>()?;
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        (next.start <= kept.end).then(|| kept.end = kept.end.max(next.end)).is_some()
    });
    Some(ranges)
}

pub fn cut(arguments: &[Bytes]) -> Option<Job> {
    // GNU's `-c` counts bytes too.
    let options =
        Options::parse(arguments, "b|c|bytes|characters= f|fields= d|delimiter= s|only-delimited")?
            .or_stdin();
    let [list] = options.values("b").chain(options.values("f")).collect::<Vec<_>>()[..] else {
        return None;
    };
    let (ranges, by_field, only_delimited) = (ranges(list)?, options.has("f"), options.has("s"));
    let &[delimiter] = options.value("d").unwrap_or(b"\t") else { return None };
    if delimiter == b'\n' || (!by_field && options.given.len() > 1) {
        return None;
    }
    let end = ranges.last()?.end;
    job(async move |context| {
        let visit = |out: &mut Bytes, line: &[u8]| {
            if !by_field {
                let part = |range: &Range<usize>| {
                    &line[range.start.min(line.len())..range.end.min(line.len())]
                };
                ranges.iter().for_each(|range| out.extend_from_slice(part(range)));
            } else if line.contains(&delimiter) {
                let fields = line.split(|&byte| byte == delimiter).take(end).enumerate();
                let chosen =
                    fields.filter(|(index, _)| ranges.iter().any(|range| range.contains(index)));
                for (count, (_, field)) in chosen.enumerate() {
                    out.extend((count > 0).then_some(delimiter));
                    out.extend_from_slice(field);
                }
            } else if only_delimited {
                return;
            } else {
                out.extend_from_slice(line);
            }
            out.push(b'\n');
        };
        context.each_line(&options.operands, visit).await
    })
}

/// Only with `-s`, and one delimiter.
pub fn paste(arguments: &[Bytes]) -> Option<Job> {
    let options =
        Options::parse(arguments, "s|serial d|delimiters=").filter(|it| it.has("s"))?.or_stdin();
    let delimiter = match options.value("d").unwrap_or(b"\t") {
        [b'\\', letter @ (b'n' | b't')] => control(*letter)?,
        [byte] if *byte != b'\\' => *byte,
        _ => return None,
    };
    job(async move |context| {
        for name in &options.operands {
            let (Some(mut input), mut gap) = (context.open(name), None) else { continue };
            while let Some(block) = context.read_lines(&mut input, b'\n').await? {
                for line in lines(&block, b'\n') {
                    context.out.extend(gap.replace(delimiter));
                    context.out.extend_from_slice(line);
                }
            }
            context.line("");
        }
        Ok(())
    })
}
