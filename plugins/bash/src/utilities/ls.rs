//! `ls`, one name a line. The long form needs owners, which WASI does not give.

use std::cmp::Reverse;
use std::io::ErrorKind::{NotFound, PermissionDenied};

use super::{Context, Job, Options, job};
use crate::builtins::test::apply_unary;
use crate::listing::Kind;
use crate::paths::join;
use crate::shell::{Flow, Shell};
use crate::{Bytes, runtime};

struct Entry {
    name: Bytes,
    path: Bytes,
    kind: Kind,
}

pub fn ls(arguments: &[Bytes]) -> Option<Job> {
    let mut options = Options::parse(
        arguments,
        "1 a|all A|almost-all d|directory F|classify p R|recursive r|reverse S t",
    )?;
    options.operands.extend(options.operands.is_empty().then(|| b".".into()));
    job(async move |context| {
        context.failure = 2;
        let mut named = Vec::new();
        for path in &options.operands {
            let follows = !options.has("d") && !options.has("F");
            // A link to a file, to nothing or to what is out of sight stands for itself.
            let found = match follows.then(|| context.directory.stat(path)) {
                Some(Ok(found)) if found.is_dir() => Ok(found),
                Some(Err(error)) if !matches!(error.kind(), NotFound | PermissionDenied) => {
                    Err(error)
                }
                _ => context.directory.lstat(path),
            };
            let kind = context.attempt("cannot access", path, found).as_ref().map(Kind::of);
            named.extend(kind.map(|kind| Entry { name: path.clone(), path: path.clone(), kind }));
        }
        sort(context, &options, &mut named);
        let (mut pending, files): (Vec<_>, Vec<_>) =
            named.into_iter().partition(|entry| entry.kind.is_dir() && !options.has("d"));
        print(context, &options, &files).await?;
        let mut is_first = files.is_empty();
        pending.reverse();
        while let Some(Entry { path, kind, .. }) = pending.pop() {
            let listed = context.directory.list(&path);
            let Some(mut names) = context.attempt("cannot open directory", &path, listed) else {
                continue;
            };
            if options.operands.len() > 1 || options.has("R") {
                context.line(
                    [if std::mem::take(&mut is_first) { &b""[..] } else { b"\n" }, &path, b":"]
                        .concat(),
                );
            }
            match options.last_of(&["a", "A"]) {
                Some("a") => names.extend([(b".".into(), kind), (b"..".into(), kind)]),
                Some(_) => {}
                None => names.retain(|(name, _)| !name.starts_with(b".")),
            }
            let mut entries: Vec<_> = names
                .into_iter()
                .map(|(name, kind)| Entry { path: join(&path, &name), name, kind })
                .collect();
            sort(context, &options, &mut entries);
            print(context, &options, &entries).await?;
            let is_entered = |entry: &Entry| {
                options.has("R") && entry.kind.is_dir() && !matches!(&entry.name[..], b"." | b"..")
            };
            pending.extend(entries.into_iter().rev().filter(is_entered));
            context.flush_if_due().await?;
            runtime::step().await;
        }
        Ok(())
    })
}

fn sort(context: &Context, options: &Options, entries: &mut [Entry]) {
    let order = options.last_of(&["S", "t"]);
    entries.sort_by_cached_key(|entry| {
        let measure = order.and_then(|order| {
            let found = context.directory.lstat(&entry.path).ok()?;
            Some(if order == "S" {
                found.len().into()
            } else {
                super::stat::modified(&found).as_nanos()
            })
        });
        (Reverse(measure), entry.name.clone())
    });
    if options.has("r") {
        entries.reverse();
    }
}

async fn print(context: &mut Context, options: &Options, entries: &[Entry]) -> Flow<()> {
    let marks = options.last_of(&["F", "p"]);
    for Entry { name, path, kind } in entries {
        let mark = match marks {
            Some(_) if kind.is_dir() => "/",
            Some("F") if kind.is_symlink() => "@",
            Some("F") if kind.is_special() => special_mark(&mut context.shell, path).await?,
            Some("F") if context.directory.mode(path).is_ok_and(|mode| mode & 0o111 != 0) => "*",
            _ => "",
        };
        context.line([name, mark.as_bytes()].concat());
    }
    Ok(())
}

/// WASI does not tell these kinds apart, so the native `test` does.
async fn special_mark(shell: &mut Shell, path: &[u8]) -> Flow<&'static str> {
    for (letter, mark) in [(b'p', "|"), (b'S', "=")] {
        if apply_unary(shell, letter, path).await? {
            return Ok(mark);
        }
    }
    Ok("")
}
