//! `cmp`, and `diff -q`. Which lines `diff` shows is a matter of its heuristics, so that is native.

use std::collections::BTreeSet;
use std::io;

use bstr::ByteSlice;

use super::{Context, Job, Options, job};
use crate::paths::{base_name, join, reason};
use crate::shell::Flow;
use crate::{Bytes, runtime};

pub fn diff(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(arguments, "q|brief r|recursive").filter(|it| it.has("q"))?;
    let names = <[Bytes; 2]>::try_from(options.operands.clone()).ok()?;
    names.iter().all(|name| name != b"-" && !name.starts_with(b"/dev/")).then_some(())?;
    job(async move |context| {
        context.failure = 2;
        let [one, other] = names;
        // A file is compared with the one of its name in a directory.
        let names = match [&one, &other].map(|name| context.directory.is_directory(name)) {
            [true, false] => [join(&one, base_name(&other)), other],
            [false, true] => [one.clone(), join(&other, base_name(&one))],
            _ => [one, other],
        };
        compare(context, names, true, options.has("r")).await
    })
}

fn report(context: &mut Context, words: &[&[u8]]) {
    context.line(words.concat());
    context.status = context.status.max(1);
}

fn complain(context: &mut Context, name: &[u8], error: &io::Error) {
    context.complain(format!("{}: {}", name.as_bstr(), reason(error)));
}

async fn compare(
    context: &mut Context,
    names: [Bytes; 2],
    enters: bool,
    is_recursive: bool,
) -> Flow<()> {
    runtime::step().await;
    let directory = context.directory.clone();
    let stat = |name: &Bytes| directory.stat(name).map_err(|error| complain(context, name, &error));
    let [Ok(first), Ok(second)] = names.each_ref().map(stat) else { return Ok(()) };
    let [one, other] = &names;
    match (first.is_dir(), second.is_dir()) {
        _ if directory.is_same_file(one, other) => {}
        (true, true) if !enters => {
            context.line([b"Common subdirectories: ", &one[..], b" and ", other].concat())
        }
        (true, true) => {
            let list =
                |name: &Bytes| context.enter(name).map_err(|error| complain(context, name, &error));
            let [Ok(left), Ok(right)] = names.each_ref().map(list) else { return Ok(()) };
            let [left, right] = [left, right]
                .map(|entries| entries.into_iter().map(|(name, _)| name).collect::<BTreeSet<_>>());
            for name in left.union(&right) {
                match (left.contains(name), right.contains(name)) {
                    (true, true) => {
                        let names = [join(one, name), join(other, name)];
                        Box::pin(compare(context, names, is_recursive, is_recursive)).await?
                    }
                    (is_left, _) => report(
                        context,
                        &[b"Only in ", if is_left { one } else { other }, b": ", name],
                    ),
                }
            }
        }
        (false, false) => {
            if first.len() != second.len() || difference(context, &names).await?.is_some() {
                report(context, &[b"Files ", one, b" and ", other, b" differ"]);
            }
        }
        _ => {
            let [first, second] =
                [&first, &second].map(|found| super::stat::kind(found).as_bytes());
            report(
                context,
                &[b"File ", one, b" is a ", first, b" while file ", other, b" is a ", second],
            );
        }
    }
    Ok(())
}

pub fn cmp(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(arguments, "s|quiet|silent")
        .filter(|it| it.operands.len() == 2 && it.operands[0] != it.operands[1])?;
    job(async move |context| {
        let (names, is_quiet) = (&options.operands, options.has("s"));
        context.failure = 2;
        if is_quiet && names.iter().any(|name| context.try_open(name).is_err()) {
            context.status = 2;
            return Ok(());
        }
        let Some(Difference { same, line_breaks, last, shorter }) =
            difference(context, names).await?
        else {
            return Ok(());
        };
        context.status = context.status.max(1);
        let line = line_breaks + 1;
        match shorter {
            _ if is_quiet => {}
            None => {
                let place = format!(" differ: byte {}, line {line}", same + 1);
                context.line([&names[0][..], b" ", &names[1], place.as_bytes()].concat());
            }
            Some(shorter) => {
                let place = match last {
                    None => "which is empty".into(),
                    Some(b'\n') => format!("after byte {same}, line {line_breaks}"),
                    Some(_) => format!("after byte {same}, in line {line}"),
                };
                context.warn(format!("EOF on {} {place}", names[shorter].as_bstr()));
            }
        }
        Ok(())
    })
}

/// What two files share before they part.
#[derive(Default)]
struct Difference {
    same: u64,
    line_breaks: u64,
    last: Option<u8>,
    /// Which of them ends there.
    shorter: Option<usize>,
}

/// `None` if the two files are equal, or one cannot be opened.
async fn difference(context: &mut Context, names: &[Bytes]) -> Flow<Option<Difference>> {
    let Some(one) = context.open(&names[0]) else { return Ok(None) };
    let Some(other) = context.open(&names[1]) else { return Ok(None) };
    let (mut unused, mut found) = ([Bytes::new(), Bytes::new()], Difference::default());
    loop {
        for (bytes, input) in unused.iter_mut().zip([&one, &other]) {
            if bytes.is_empty() {
                *bytes = context.read(input).await?.unwrap_or_default();
            }
        }
        let [left, right] = &unused;
        let same = left.iter().zip(right).take_while(|(left, right)| left == right).count();
        if same == 0 {
            found.shorter = unused.iter().position(Bytes::is_empty);
            return Ok((left != right).then_some(found));
        }
        found.same += same as u64;
        found.line_breaks += memchr::memchr_iter(b'\n', &left[..same]).count() as u64;
        found.last = Some(left[same - 1]);
        unused.iter_mut().for_each(|bytes| drop(bytes.drain(..same)));
    }
}
