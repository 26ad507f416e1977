//! `cat`, `tac`, `nl` and `tee`.

use bstr::ByteSlice;
use mortise_sdk::process::OpenMode;

use super::context::push_number;
use super::native::HARD_LINKS;
use super::{Job, Options, job};
use crate::Bytes;

pub fn cat(arguments: &[Bytes]) -> Option<Job> {
    let options =
        Options::parse(arguments, "n|number A|show-all v|show-nonprinting e t T|show-tabs")?
            .or_stdin();
    let any = |names| options.last_of(names).is_some();
    let (numbers, ends, tabs) = (options.has("n"), any(&["A", "e"]), any(&["A", "t", "T"]));
    let controls = any(&["A", "v", "e", "t"]);
    job(async move |context| {
        context.is_prompt = true;
        let (mut number, mut at_start) = (0, true);
        for name in &options.operands {
            let Some(input) = context.open(name) else { continue };
            if context.is_output(&input)
                && context.directory.stat(name).is_ok_and(|file| file.len() > 0)
            {
                context.complain(format!("{}: input file is output file", name.as_bstr()));
                continue;
            }
            while let Some(bytes) = context.read(&input).await? {
                if options.given.is_empty() {
                    context.out = bytes;
                    continue;
                }
                for line in bytes.lines_with_terminator() {
                    let out = &mut context.out;
                    if std::mem::replace(&mut at_start, line.ends_with(b"\n")) && numbers {
                        number += 1;
                        push_number(out, number, 6);
                        out.push(b'\t');
                    }
                    if !(controls || tabs) {
                        out.extend_from_slice(line);
                        continue;
                    }
                    for &byte in line {
                        match byte {
                            b'\n' if ends => out.extend(b"$\n"),
                            b'\t' if tabs => show(byte, out),
                            b'\n' | b'\t' => out.push(byte),
                            _ if controls => show(byte, out),
                            _ => out.push(byte),
                        }
                    }
                }
            }
        }
        Ok(())
    })
}

fn show(byte: u8, out: &mut Bytes) {
    if !byte.is_ascii() {
        out.extend(b"M-");
    }
    match byte & 0x7f {
        low if low.is_ascii_control() => out.extend([b'^', low ^ 0x40]),
        low => out.push(low),
    }
}

pub fn tac(arguments: &[Bytes]) -> Option<Job> {
    let names = Options::parse(arguments, "")?.or_stdin().operands;
    job(async move |context| {
        for name in names {
            let text = context.read_all(&name).await?.unwrap_or_default();
            for line in text.lines_with_terminator().rev() {
                context.out.extend_from_slice(line);
                context.flush_if_full().await?;
            }
        }
        Ok(())
    })
}

pub fn nl(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(arguments, "b|body-numbering=")?.or_stdin();
    let style = options.value("b").unwrap_or(b"t");
    let numbers_empty = matches!(style, b"a" | b"t").then_some(style == b"a")?;
    job(async move |context| {
        let (mut number, mut in_body) = (0, true);
        let visit = |out: &mut Bytes, line: &[u8]| {
            // These start a page's header, body and footer.
            if matches!(line, br"\:\:\:" | br"\:\:" | br"\:") {
                (number, in_body) = (0, line == br"\:\:");
                return out.push(b'\n');
            }
            if in_body && (numbers_empty || !line.is_empty()) {
                number += 1;
                push_number(out, number, 6);
                out.push(b'\t');
            } else {
                out.extend(b"       ");
            }
            out.extend_from_slice(line);
            out.push(b'\n');
        };
        context.each_line(&options.operands, visit).await
    })
}

pub fn tee(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(arguments, "a|append")?;
    let mode = if options.has("a") { OpenMode::Append } else { OpenMode::Write };
    job(async move |context| {
        if context.any_has_other_names(&options.operands) {
            return context.hand_over(HARD_LINKS).await;
        }
        let mut files = Vec::new();
        for name in &options.operands {
            match context.shell.open(name, mode) {
                Ok(file) => files.push((name, file)),
                Err(error) => context.complain(format!("{}: {error}", name.as_bstr())),
            }
        }
        let Some(input) = context.open(b"-") else { return Ok(()) };
        while let Some(bytes) = context.read(&input).await? {
            context.write(&bytes).await?;
            for (name, file) in std::mem::take(&mut files) {
                match file.write(&bytes).await {
                    Ok(()) => files.push((name, file)),
                    Err(error) => context.complain(format!("{}: {error}", name.as_bstr())),
                }
            }
        }
        Ok(())
    })
}
