//! `env`, `printenv` and `xargs`.

use std::cell::{Cell, RefCell};

use bstr::ByteSlice;
use mortise_sdk::process::OpenMode;

use super::context::{MAX_HELD_BYTES, lines};
use super::{Context, Job, Options, job};
use crate::Bytes;
use crate::runtime::{self, Task};
use crate::shell::variables::Variables;
use crate::shell::{Flow, Runnable, Shell};

/// What GNU's xargs puts on one command line.
const MAX_COMMAND_BYTES: usize = 128 << 10;
/// What holding an item takes, beyond its text.
const ITEM_BYTES: usize = 32;

fn list(context: &mut Context) {
    for (name, value) in context.shell.variables.exported() {
        context.line([name, value].join(&b'='));
    }
}

pub fn printenv(arguments: &[Bytes]) -> Option<Job> {
    let names = Options::parse(arguments, "")?.operands;
    job(async move |context| {
        if names.is_empty() {
            list(context);
        }
        for name in names {
            match context
                .shell
                .variables
                .exported()
                .into_iter()
                .find(|(exported, _)| *exported == name)
            {
                Some((_, value)) => context.line(value),
                None => context.status = 1,
            }
        }
        Ok(())
    })
}

pub fn env(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(arguments, "+i|ignore-environment u|unset=")
        .filter(|it| it.operands.first().is_none_or(|first| first != b"-"))?;
    job(async move |context| {
        let variables = &mut context.shell.variables;
        *variables = if options.has("i") { Variables::default() } else { variables.inherited() };
        options.values("u").for_each(|name| variables.unset(&name.to_str_lossy()));
        if variables.get("PATH").is_none() {
            variables.entry("PATH").set(b"/bin:/usr/bin".into());
        }
        let mut words = &options.operands[..];
        while let Some((name, value)) = words.first().and_then(|word| word.split_once_str("=")) {
            variables.export(&name.to_str_lossy(), value.into());
            words = &words[1..];
        }
        match words {
            [] => list(context),
            words => context.status = context.shell.execute(words).await?,
        }
        Ok(())
    })
}

/// The items of `text`, and whether every quote was closed. With `by_line`, blanks do not split.
fn items(text: &[u8], by_line: bool) -> (Vec<Bytes>, bool) {
    let (mut items, mut item, mut rest) = (Vec::new(), None::<Bytes>, text);
    while let Some(&byte) = rest.split_off_first() {
        match byte {
            b' ' | b'\t' | b'\r' | 0x0b | 0x0c if item.is_none() => {}
            b' ' | b'\t' if !by_line => items.extend(item.take()),
            b'\n' => items.extend(item.take()),
            b'\\' => item.get_or_insert_default().extend(rest.split_off_first()),
            b'\'' | b'"' => {
                let Some(end) = rest.find_byteset([byte, b'\n']).filter(|&end| rest[end] == byte)
                else {
                    return (items, false);
                };
                item.get_or_insert_default().extend(&rest[..end]);
                rest = &rest[end + 1..];
            }
            _ => item.get_or_insert_default().push(byte),
        }
    }
    items.extend(item.filter(|last| !last.is_empty()));
    (items, true)
}

/// Puts as many items after `start` as fit.
pub fn batches(start: &[Bytes], items: Vec<Bytes>, most: usize) -> Vec<Vec<Bytes>> {
    let size = |words: &[Bytes]| words.iter().map(|word| word.len() + 1).sum::<usize>();
    let (mut commands, mut used) = (Vec::<Vec<Bytes>>::new(), 0);
    for item in items {
        used += item.len() + 1;
        match commands.last_mut() {
            Some(words) if used <= MAX_COMMAND_BYTES && words.len() - start.len() < most => {
                words.push(item)
            }
            _ => {
                used = size(start) + item.len() + 1;
                commands.push([start, &[item]].concat());
            }
        }
    }
    commands
}

pub fn xargs(arguments: &[Bytes]) -> Option<Job> {
    let mut options = Options::parse(
        arguments,
        "+0|null d|delimiter= n|max-args= I= r|no-run-if-empty P|max-procs=",
    )?;
    options.operands.extend(options.operands.is_empty().then(|| b"echo".into()));
    let most = options
        .number("n", usize::MAX)
        .filter(|&most| most > 0 && !(options.has("I") && options.has("n")))?;
    let workers: usize = options.number("P", 1).filter(|workers| (1..=16).contains(workers))?;
    let delimiter = match options.value("d") {
        None => options.has("0").then_some(0),
        Some(br"\n") => Some(b'\n'),
        Some(&[byte]) => Some(byte),
        Some(_) => return None,
    };
    job(async move |context| {
        let text = context.read_all(b"-").await?.unwrap_or_default();
        let ends = text.iter().filter(|&&byte| byte <= b' ' || Some(byte) == delimiter).count();
        context.check_held(
            ends.saturating_mul(ITEM_BYTES).saturating_add(text.len()),
            MAX_HELD_BYTES,
        )?;
        let (items, is_closed) = match delimiter {
            Some(delimiter) => (lines(&text, delimiter).map(Bytes::from).collect(), true),
            None => items(&text, options.has("I")),
        };
        let words = &options.operands;
        let commands = match options.value("I") {
            Some(mark) => {
                let fill = |item: &Bytes| {
                    words
                        .iter()
                        .enumerate()
                        .map(
                            |(at, word)| {
                                if at == 0 { word.clone() } else { word.replace(mark, item) }
                            },
                        )
                        .collect()
                };
                items.iter().map(fill).collect()
            }
            None if items.is_empty() && is_closed && !options.has("r") => vec![words.clone()],
            None => batches(words, items, most),
        };
        if let Ok(nothing) = context.shell.open(b"/dev/null", OpenMode::Read) {
            context.shell.set_stream(0, nothing);
        }
        context.status = run_all(&context.shell, commands, workers).await?;
        if matches!(context.status, 124 | 125) {
            let how = if context.status == 124 {
                "exited with status 255; aborting"
            } else {
                "terminated by a signal"
            };
            context.warn(format!("{}: {how}", words[0].as_bstr()));
        }
        if !is_closed {
            context.complain("unmatched quote; by default quotes are special to xargs unless you use the -0 option");
        }
        Ok(())
    })
}

async fn run_all(shell: &Shell, commands: Vec<Vec<Bytes>>, workers: usize) -> Flow {
    let (queue, status) = (RefCell::new(commands.into_iter()), Cell::new(0));
    let next = || queue.borrow_mut().next().filter(|_| status.get() <= 123);
    let work = async || {
        while let Some(words) = next() {
            runtime::step().await;
            let runnable = shell.resolve(&words)?;
            let is_missing = matches!(runnable, Runnable::Missing);
            status.set(status.get().max(match shell.start(runnable, &words).await? {
                0 => 0,
                _ if is_missing => 127,
                255 => 124,
                // The signals that end programs in practice. Git, for one, exits with 129 itself.
                130..=132 | 134..=137 | 139 | 141 | 143 => 125,
                _ => 123,
            }));
        }
        Ok(())
    };
    runtime::together((0..workers).map(|_| Box::pin(work()) as Task<Flow<()>>).collect()).await?;
    Ok(status.get())
}
