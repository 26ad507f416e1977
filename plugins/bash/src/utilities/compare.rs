//! `cmp`, and `diff -q`. Which lines `diff` shows is a matter of its heuristics, so that is native.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use super::{Context, Job, Options, job};
use crate::Bytes;
use crate::paths::{base_name, join, reason};
use crate::shell::Flow;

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

async fn compare(
    context: &mut Context,
    names: [Bytes; 2],
    enters: bool,
    is_recursive: bool,
) -> Flow<()> {
    let directory = context.directory.clone();
    let mut checked =
        |name: &[u8], error| context.complain(format!("{}: {}", name.as_bstr(), reason(&error)));
    let [Ok(first), Ok(second)] =
        names.each_ref().map(|name| directory.stat(name).map_err(|error| checked(name, error)))
    else {
        return Ok(());
    };
    let [one, other] = &names;
    match (first.is_dir(), second.is_dir()) {
        _ if directory.is_same_file(one, other) => {}
        (true, true) if !enters => {
            context.line([b"Common subdirectories: ", &one[..], b" and ", other].concat())
        }
        (true, true) => {
            let list = |name: &Bytes| directory.list(name).map_err(|error| checked(name, error));
            let [Ok(left), Ok(right)] = names.each_ref().map(list) else { return Ok(()) };
            let [left, right] = [left, right]
                .map(|entries| entries.into_iter().map(|(name, _)| name).collect::<BTreeSet<_>>());
            for name in left.union(&right) {
                match (left.contains(name), right.contains(name)) {
                    (true, true) => {
                        Box::pin(compare(
                            context,
                            [join(one, name), join(other, name)],
                            is_recursive,
                            is_recursive,
                        ))
                        .await?
                    }
                    (is_left, _) => report(
                        context,
                        &[b"Only in ", if is_left { one } else { other }, b": ", name],
                    ),
                }
            }
        }
        (false, false) => {
            if first.len() != second.len()
                || context.read_all(one).await? != context.read_all(other).await?
            {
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
        let Some(one) = context.read_all(&names[0]).await? else { return Ok(()) };
        let Some(other) = context.read_all(&names[1]).await? else { return Ok(()) };
        context.status = u8::from(one != other);
        let same = one.iter().zip(&other).take_while(|(one, other)| one == other).count();
        let line = memchr::memchr_iter(b'\n', &one[..same]).count() + 1;
        if is_quiet || one == other {
            return Ok(());
        }
        if same < one.len().min(other.len()) {
            context.line(
                [
                    &names[0][..],
                    b" ",
                    &names[1],
                    format!(" differ: byte {}, line {line}", same + 1).as_bytes(),
                ]
                .concat(),
            );
            return Ok(());
        }
        let place = match one[..same].last() {
            None => "which is empty".into(),
            Some(b'\n') => format!("after byte {same}, line {}", line - 1),
            Some(_) => format!("after byte {same}, in line {line}"),
        };
        context.warn(format!("EOF on {} {place}", names[usize::from(same < one.len())].as_bstr()));
        Ok(())
    })
}
