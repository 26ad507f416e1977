//! `wc`.

use bstr::ByteSlice;

use super::context::push_number;
use super::{Context, Job, Options, job};
use crate::Bytes;
use crate::shell::Flow;

/// In the order that they are printed.
const COLUMNS: [&str; 4] = ["l", "w", "m", "c"];

type Counts = [u64; 4];

pub fn wc(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(arguments, "l|lines w|words m|chars c|bytes")?;
    let shown = COLUMNS.map(|name| options.has(name) || (options.given.is_empty() && name != "m"));
    let is_named = !options.operands.is_empty();
    let names = options.or_stdin().operands;
    // GNU quotes such a name.
    names.iter().all(|name| !name.contains(&b'\n')).then_some(())?;
    job(async move |context| {
        let is_lone = names.len() == 1 && shown.iter().filter(|&&it| it).count() == 1;
        let width = if is_lone { 1 } else { width(context, &names) };
        let print = |context: &mut Context, counts: Counts, name: &[u8]| {
            for (count, _) in counts.into_iter().zip(shown).filter(|&(_, is_shown)| is_shown) {
                push_number(&mut context.out, count, width);
                context.out.push(b' ');
            }
            context.out.truncate(context.out.len() - usize::from(!is_named));
            context.line(if is_named { name } else { b"" });
        };
        let mut total = Counts::default();
        for name in &names {
            let Some(counts) = count(context, name, shown).await? else { continue };
            total.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
            print(context, counts, name);
        }
        if names.len() > 1 {
            print(context, total, b"total");
        }
        Ok(())
    })
}

/// Room for the files' total size, and at least 7 if one's size cannot be known.
fn width(context: &Context, names: &[Bytes]) -> usize {
    let (mut total, mut least) = (0, 1);
    for name in names {
        let path = if name == b"-" {
            context.shell.stream(0).ok().and_then(|it| it.path.clone())
        } else {
            Some(name.clone())
        };
        match path
            .filter(|path| !path.starts_with(b"/dev/"))
            .map(|path| context.directory.stat(&path))
        {
            Some(Ok(found)) if found.is_file() => total += found.len(),
            Some(Err(_)) => {}
            _ => least = 7,
        }
    }
    total.to_string().len().max(least)
}

async fn count(context: &mut Context, name: &[u8], shown: [bool; 4]) -> Flow<Option<Counts>> {
    let Some(input) = context.open(name) else {
        return Ok(context.directory.is_directory(name).then_some([0; 4]));
    };
    if shown == [false, false, false, true] && name != b"-" && !name.starts_with(b"/dev/") {
        return Ok(context.directory.stat(name).ok().map(|file| [0, 0, 0, file.len()]));
    }
    let [mut lines, mut words, mut characters, mut size] = Counts::default();
    let (mut in_word, mut unfinished) = (false, Bytes::new());
    while let Some(bytes) = context.read(&input).await? {
        size += bytes.len() as u64;
        lines += memchr::memchr_iter(b'\n', &bytes).count() as u64;
        if !shown[1] && !shown[2] {
            continue;
        }
        let text = [std::mem::take(&mut unfinished), bytes].concat();
        for chunk in ByteSlice::utf8_chunks(&text[..]) {
            for c in chunk.valid().chars() {
                characters += 1;
                // What cannot be printed neither starts a word nor ends one.
                let is_space = c.is_whitespace() || c == '\u{2060}';
                if matches!(c, '\t'..='\r')
                    || !(c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'))
                {
                    words += u64::from(!is_space && !in_word);
                    in_word = !is_space;
                }
            }
            if chunk.incomplete() {
                unfinished = chunk.invalid().into();
            }
        }
    }
    Ok(Some([lines, words, characters, size]))
}
