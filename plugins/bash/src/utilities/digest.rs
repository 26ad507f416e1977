//! `md5sum`, `sha256sum`, `base64` and `cmp`.

use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::ByteSlice;
use sha2::Digest;

use super::{Job, Options, job};
use crate::Bytes;

pub fn sum<D: Digest>(arguments: &[Bytes]) -> Option<Job> {
    let names = Options::parse(arguments, "")?.or_stdin().operands;
    // GNU escapes these.
    names.concat().find_byteset("\\\n\r").is_none().then_some(())?;
    job(async move |context| {
        for name in names {
            let (Some(input), mut hasher) = (context.open(&name), D::new()) else { continue };
            while let Some(bytes) = context.read(&input).await? {
                hasher.update(bytes);
            }
            context.line([hex::encode(hasher.finalize()).as_bytes(), b"  ", &name].concat());
        }
        Ok(())
    })
}

pub fn base64(arguments: &[Bytes]) -> Option<Job> {
    let options = Options::parse(arguments, "d|decode w|wrap=")
        .filter(|it| it.operands.len() <= 1)?
        .or_stdin();
    let width: usize = options.number("w", 76)?;
    job(async move |context| {
        let Some(mut bytes) = context.read_all(&options.operands[0]).await? else { return Ok(()) };
        if !options.has("d") {
            let text = BASE64_STANDARD.encode(bytes).into_bytes();
            if width == 0 {
                context.out = text;
            } else {
                text.chunks(width).for_each(|line| context.line(line));
            }
            return Ok(());
        }
        bytes.retain(|&byte| byte != b'\n');
        // Four at a time, as GNU prints all that comes before an error, and allows padding within.
        for group in bytes.chunks(4) {
            let digits = &group[..group
                .iter()
                .take_while(|c| c.is_ascii_alphanumeric() || b"+/".contains(c))
                .count()];
            let padded: Bytes = digits.iter().chain(b"AAAA").take(4).copied().collect();
            context.out.extend(
                BASE64_STANDARD
                    .decode(padded)
                    .iter()
                    .flatten()
                    .take(digits.len().saturating_sub(1)),
            );
            if group.len() < 4
                || digits.len() < 2
                || group[digits.len()..].iter().any(|&byte| byte != b'=')
            {
                context.complain("invalid input");
                return Ok(());
            }
        }
        Ok(())
    })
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
