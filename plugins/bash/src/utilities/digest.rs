//! `md5sum`, `sha256sum` and `base64`.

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
                return context.write(&text).await;
            }
            for line in text.chunks(width) {
                context.line(line);
                context.flush_if_full().await?;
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
