//! `head` and `tail`.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use super::context::{Input, MAX_HELD_BYTES, quoted};
use super::options::number;
use super::{Context, Job, Options, job};
use crate::Bytes;
use crate::paths::to_wasi;
use crate::shell::Flow;
use crate::stream::CHUNK_BYTES;

/// A number of lines or of bytes.
#[derive(Clone, Copy)]
struct Amount {
    count: usize,
    in_lines: bool,
}

impl Amount {
    /// Counts off the start of `bytes`, and returns how long that is.
    fn take_from(&mut self, bytes: &[u8]) -> usize {
        let available =
            if self.in_lines { memchr::memchr_iter(b'\n', bytes).count() } else { bytes.len() };
        let length = match self.count {
            count if count > available => bytes.len(),
            count if count == 0 || !self.in_lines => count,
            count => memchr::memchr_iter(b'\n', bytes).nth(count - 1).map_or(0, |at| at + 1),
        };
        self.count = self.count.saturating_sub(available);
        length
    }

    /// Where the last this much of `bytes` starts.
    fn start_of_last(self, bytes: &[u8]) -> usize {
        if !self.in_lines || self.count == 0 {
            return bytes.len().saturating_sub(self.count);
        }
        let body = bytes.strip_suffix(b"\n").unwrap_or(bytes);
        memchr::memrchr_iter(b'\n', body).nth(self.count - 1).map_or(0, |at| at + 1)
    }
}

pub fn head(arguments: &[Bytes]) -> Option<Job> {
    prepare(arguments, true)
}

pub fn tail(arguments: &[Bytes]) -> Option<Job> {
    prepare(arguments, false)
}

fn prepare(arguments: &[Bytes], is_head: bool) -> Option<Job> {
    let mut arguments = arguments.to_vec();
    if let [first, rest @ ..] = &mut arguments[..] {
        match &first[..] {
            [b'-', b'0'..=b'9', ..] if is_head || rest.len() <= 1 => first.insert(1, b'n'),
            [b'+', ..] => return None,
            _ => {}
        }
    }
    let options = Options::parse(&arguments, "n|lines= c|bytes= q|quiet v|verbose")?.or_stdin();
    let unit = options.last_of(&["n", "c"]).unwrap_or("n");
    let (sign, digits) = match options.value(unit).unwrap_or(b"10") {
        [sign @ (b'-' | b'+'), digits @ ..] => (*sign, digits),
        digits => (0, digits),
    };
    let amount = Amount { count: number(digits)?, in_lines: unit == "n" };
    let has_headers =
        options.last_of(&["q", "v"]).map_or(options.operands.len() > 1, |name| name == "v");
    // GNU's tail then opens nothing.
    if !is_head && sign != b'+' && amount.count == 0 {
        return None;
    }
    job(async move |context| {
        let mut gap = "";
        for name in &options.operands {
            let opened = context.try_open(name);
            if has_headers && (opened.is_ok() || context.directory.is_directory(name)) {
                let shown: &[u8] = if name == b"-" { b"standard input" } else { name };
                context.line(
                    [std::mem::replace(&mut gap, "\n").as_bytes(), b"==> ", shown, b" <=="]
                        .concat(),
                );
            }
            match (opened, is_head, sign) {
                (Err(error), ..) if context.directory.is_directory(name) => {
                    context.complain(format!("error reading {}: {error}", quoted(name)))
                }
                (Err(error), ..) => {
                    context.complain(format!("cannot open {} for reading: {error}", quoted(name)))
                }
                (Ok(input), true, b'-') => split_at_last(context, &input, amount, true).await?,
                (Ok(input), true, _) => first(context, &input, amount).await?,
                (Ok(input), false, b'+') => {
                    after(
                        context,
                        &input,
                        Amount { count: amount.count.saturating_sub(1), ..amount },
                    )
                    .await?
                }
                (Ok(input), false, _) => match input
                    .stream
                    .path
                    .as_ref()
                    .filter(|_| name != b"-")
                    .map(|path| end_of_file(path, amount))
                {
                    Some(Ok(end)) => context.out.extend(end),
                    _ => split_at_last(context, &input, amount, false).await?,
                },
            }
        }
        Ok(())
    })
}

async fn first(context: &mut Context, input: &Input, mut amount: Amount) -> Flow<()> {
    while amount.count > 0
        && let Some(bytes) = context.read(input).await?
    {
        let length = amount.take_from(&bytes);
        context.out.extend_from_slice(&bytes[..length]);
        // For bytes, GNU's head reads no more than it needs, even from a pipe.
        if amount.in_lines {
            input.leave(bytes.len() - length)
        } else {
            input.stream.put_back(bytes[length..].into())
        }
    }
    Ok(())
}

async fn after(context: &mut Context, input: &Input, mut skipped: Amount) -> Flow<()> {
    while let Some(bytes) = context.read(input).await? {
        context.out.extend_from_slice(&bytes[skipped.take_from(&bytes)..]);
    }
    Ok(())
}

/// Prints what comes before the last `amount`, or else that.
async fn split_at_last(
    context: &mut Context,
    input: &Input,
    amount: Amount,
    wants_start: bool,
) -> Flow<()> {
    let (mut held, mut kept) = (Bytes::new(), 0);
    loop {
        let bytes = context.read(input).await?;
        held.extend_from_slice(bytes.as_deref().unwrap_or_default());
        context.check_held(held.len(), MAX_HELD_BYTES)?;
        // Only once it has doubled, or a large amount would be searched again for each chunk.
        if held.len() > 2 * kept || bytes.is_none() {
            let start = amount.start_of_last(&held);
            context.out.extend_from_slice(&held[..if wants_start { start } else { 0 }]);
            held.drain(..start);
            kept = held.len();
        }
        if bytes.is_none() {
            context.out.extend(if wants_start { Bytes::new() } else { held });
            return Ok(());
        }
    }
}

/// Reads ever more of the file's end, until that holds enough.
fn end_of_file(path: &[u8], amount: Amount) -> io::Result<Bytes> {
    if path == b"/dev/null" {
        return Ok(Bytes::new());
    }
    let mut file = File::open(to_wasi(path))?;
    let (size, mut reach) = (file.metadata()?.len(), CHUNK_BYTES as u64);
    loop {
        let mut end = Bytes::new();
        file.seek(SeekFrom::Start(size.saturating_sub(reach)))?;
        file.read_to_end(&mut end)?;
        match amount.start_of_last(&end) {
            0 if size.min(reach * 4) > MAX_HELD_BYTES as u64 => {
                return Err(io::ErrorKind::OutOfMemory.into());
            }
            0 if reach < size => reach *= 4,
            start => return Ok(end.split_off(start)),
        }
    }
}
