//! What a running utility reads from and writes to.

use std::fmt::Display;
use std::io;
use std::rc::Rc;

use bstr::ByteSlice;
use mortise_sdk::files::Draft;
use mortise_sdk::process::OpenMode;

use crate::escapes::single_quoted;
use crate::listing::Kind;
use crate::paths::{Directory, reason};
use crate::shell::{Flow, PIPE_CLOSED, Shell, Stop};
use crate::stream::{BROKEN_PIPE, CHUNK_BYTES, Stream};
use crate::{Bytes, runtime};

const HELD_BACK_BYTES: usize = 4096;
/// What a utility may hold in one piece. A buffer that doubles can take four times its size.
pub const MAX_HELD_BYTES: usize = 100 << 20;
/// `cp`, `rm`, `chmod` and `diff` recurse, so this keeps them within the stack.
const MAX_TREE_DEPTH: usize = 128;

pub struct Context {
    pub shell: Shell,
    pub directory: Directory,
    /// Written by the next [`flush`](Self::flush).
    pub out: Bytes,
    pub status: u8,
    /// The status after a complaint.
    pub failure: u8,
    /// Output keeps up with input. Otherwise a little is held back, as by the C library, which
    /// decides whether `grep | head -1` meets a closed pipe.
    pub is_prompt: bool,
    /// Takes the output in place of standard output.
    pub draft: Option<Draft>,
    pub(super) name: String,
    pub(super) arguments: Vec<Bytes>,
    /// Each complaint, and how much of `out` comes before it.
    complaints: Vec<(usize, String)>,
}

/// A name as GNU's messages give it.
pub fn quoted(name: &[u8]) -> String {
    if name.contains(&b'\'')
        && name.is_ascii()
        && name.iter().all(|c| c.is_ascii_alphanumeric() || b"' %+,-./:@_".contains(c))
    {
        return format!("\"{}\"", name.as_bstr());
    }
    let stretches = name.chunk_by(|one, next| one.is_ascii_control() == next.is_ascii_control());
    let text =
        if name.is_empty() { b"''".into() } else { bstr::concat(stretches.map(single_quoted)) };
    text.to_str_lossy().into_owned()
}

impl Context {
    pub fn new(words: &[Bytes], shell: Shell) -> Self {
        Self {
            is_prompt: shell.stream(1).is_ok_and(|stream| stream.is_shown.get()),
            directory: shell.directory.clone(),
            shell,
            out: Bytes::new(),
            status: 0,
            failure: 1,
            draft: None,
            name: words[0].to_str_lossy().into_owned(),
            arguments: words[1..].into(),
            complaints: Vec::new(),
        }
    }

    pub fn line(&mut self, text: impl AsRef<[u8]>) {
        self.out.extend_from_slice(text.as_ref());
        self.out.push(b'\n');
    }

    pub fn warn(&mut self, message: impl Display) {
        self.complaints.push((self.out.len(), format!("{}: {message}\n", self.name)));
    }

    pub fn complain(&mut self, message: impl Display) {
        self.warn(message);
        self.status = self.failure;
    }

    /// Complains of an error as in `cannot remove 'name': why`.
    pub fn attempt<T>(&mut self, failed_to: &str, name: &[u8], result: io::Result<T>) -> Option<T> {
        result
            .map_err(|error| {
                self.complain(format!("{failed_to} {}: {}", quoted(name), reason(&error)))
            })
            .ok()
    }

    /// Lists a directory for a utility that calls itself for each one within.
    pub fn enter(&self, path: &[u8]) -> io::Result<Vec<(Bytes, Kind)>> {
        if runtime::is_out_of_time() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        if memchr::memchr_iter(b'/', path).count() >= MAX_TREE_DEPTH {
            let name = &self.name;
            return Err(io::Error::other(format!(
                "the built-in {name} goes at most {MAX_TREE_DEPTH} directories deep. Use /usr/bin/{name}."
            )));
        }
        self.directory.list(path)
    }

    pub async fn flush(&mut self) -> Flow<()> {
        let mut done = 0;
        for (end, complaint) in std::mem::take(&mut self.complaints) {
            self.write(&self.out[done..end]).await?;
            _ = self.shell.write(2, complaint.as_bytes()).await;
            done = end;
        }
        let written = self.write(&self.out[done..]).await;
        self.out.clear();
        written
    }

    pub async fn flush_if_full(&mut self) -> Flow<()> {
        if self.out.len() >= CHUNK_BYTES { self.flush().await } else { Ok(()) }
    }

    /// Goes ahead of anything in `out`.
    pub async fn write(&self, bytes: &[u8]) -> Flow<()> {
        let written = match &self.draft {
            Some(draft) => {
                runtime::step().await;
                bytes
                    .chunks(CHUNK_BYTES)
                    .try_for_each(|chunk| draft.write(chunk))
                    .map_err(|error| error.to_string())
            }
            None => self.shell.write(1, bytes).await,
        };
        match written {
            Ok(()) => Ok(()),
            Err(error) if error == BROKEN_PIPE => Err(Stop::Exit(PIPE_CLOSED)),
            Err(error) => {
                _ = self
                    .shell
                    .write(2, format!("{}: write error: {error}\n", self.name).as_bytes())
                    .await;
                Err(Stop::Exit(self.failure))
            }
        }
    }

    /// `-` is standard input.
    pub fn try_open(&self, name: &[u8]) -> Result<Input, String> {
        let stream =
            if name == b"-" { self.shell.stream(0) } else { self.shell.open(name, OpenMode::Read) };
        Ok(Input::new(stream?, name))
    }

    pub fn open(&mut self, name: &[u8]) -> Option<Input> {
        self.try_open(name)
            .map_err(|error| self.complain(format!("{}: {error}", name.as_bstr())))
            .ok()
    }

    /// Reading the file that one is writing might never end.
    pub fn is_output(&self, input: &Input) -> bool {
        let output = self.shell.stream(1).ok().and_then(|stream| stream.path.clone());
        let paths =
            output.as_ref().filter(|path| *path != b"/dev/null").zip(input.stream.path.as_ref());
        paths.is_some_and(|(output, input)| self.directory.is_same_file(output, input))
    }

    pub async fn flush_if_due(&mut self) -> Flow<()> {
        if self.is_prompt || self.out.len() >= HELD_BACK_BYTES {
            self.flush().await
        } else {
            Ok(())
        }
    }

    /// The next bytes, after writing what is due.
    pub async fn read(&mut self, input: &Input) -> Flow<Option<Bytes>> {
        self.flush_if_due().await?;
        let read = input.stream.read().await;
        let bytes =
            read.map_err(|error| self.complain(format!("{}: {error}", input.name.as_bstr())));
        Ok(bytes.ok().filter(|bytes| !bytes.is_empty()))
    }

    /// The next whole lines. Only the input's last may lack its `delimiter`.
    pub async fn read_lines(&mut self, input: &mut Input, delimiter: u8) -> Flow<Option<Bytes>> {
        while let Some(mut bytes) = self.read(input).await? {
            let Some(last) = memchr::memrchr(delimiter, &bytes) else {
                input.partial.extend(bytes);
                self.check_held(input.partial.len(), MAX_HELD_BYTES)?;
                continue;
            };
            let mut block = std::mem::replace(&mut input.partial, bytes.split_off(last + 1));
            if block.is_empty() {
                return Ok(Some(bytes));
            }
            block.extend(bytes);
            return Ok(Some(block));
        }
        Ok(Some(std::mem::take(&mut input.partial)).filter(|block| !block.is_empty()))
    }

    /// Calls `visit` with each line of the files, without its line break.
    pub async fn each_line(
        &mut self,
        names: &[Bytes],
        mut visit: impl FnMut(&mut Bytes, &[u8]),
    ) -> Flow<()> {
        for name in names {
            let Some(mut input) = self.open(name) else { continue };
            while let Some(block) = self.read_lines(&mut input, b'\n').await? {
                lines(&block, b'\n').for_each(|line| visit(&mut self.out, line));
            }
        }
        Ok(())
    }

    /// `None` if the file cannot be opened.
    pub async fn read_all(&mut self, name: &[u8]) -> Flow<Option<Bytes>> {
        let (Some(input), mut all) = (self.open(name), Bytes::new()) else { return Ok(None) };
        while let Some(bytes) = self.read(&input).await? {
            all.extend(bytes);
            self.check_held(all.len(), MAX_HELD_BYTES)?;
        }
        Ok(Some(all))
    }

    /// Refuses in words before the sandbox's limit on memory ends the call.
    pub fn check_held(&self, bytes: usize, most: usize) -> Flow<()> {
        if bytes <= most {
            return Ok(());
        }
        let (name, limit) = (&self.name, most >> 20);
        Err(Stop::Refused(format!(
            "The script was stopped here: the built-in {name} holds at most {limit} MiB. Use /usr/bin/{name}."
        )))
    }
}

pub struct Input {
    pub stream: Rc<Stream>,
    /// The start of a line whose end has not come yet.
    pub partial: Bytes,
    name: Bytes,
}

impl Input {
    pub fn new(stream: Rc<Stream>, name: &[u8]) -> Self {
        Self { stream, partial: Bytes::new(), name: name.into() }
    }

    /// Leaves a file just after what was used, for the next command.
    pub fn leave(&self, unused: usize) {
        self.stream.rewind(unused + self.partial.len());
    }
}

/// Without their delimiters.
pub fn lines(mut block: &[u8], delimiter: u8) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let end = memchr::memchr(delimiter, block).or((!block.is_empty()).then_some(block.len()))?;
        let line = &block[..end];
        block = block.get(end + 1..).unwrap_or_default();
        Some(line)
    })
}

/// Much faster than `write!`, which matters once a line.
pub fn push_number(out: &mut Bytes, mut number: u64, width: usize) {
    let (mut digits, mut start) = ([b' '; 20], 20);
    while start == digits.len() || number > 0 {
        start -= 1;
        digits[start] = b'0' + (number % 10) as u8;
        number /= 10;
    }
    out.extend_from_slice(&digits[start.min(digits.len().saturating_sub(width))..]);
}
