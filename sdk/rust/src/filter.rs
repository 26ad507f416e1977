//! A command component as a reader of its output.

use std::io::{self, Read};

use anyhow::{Error, Result};

use crate::process::{Channel, Child, Command, Program, pipe, spawn, wait};

const CHUNK_BYTES: usize = 64 << 10;
const MAX_ERROR_BYTES: usize = 4096;

/// One of the [`commands`](crate::process::commands), fed `input`. Reading gives its output as that
/// comes, and then an error with what it said if it failed. Dropping this ends it.
pub struct Filter<R> {
    name: String,
    child: Child,
    input: R,
    /// Taken from `input`, and not yet by the command.
    unsent: Vec<u8>,
    stdin: Option<Channel>,
    stdout: Channel,
    stderr: Channel,
    /// Held open so that `stdout` and `stderr` are ready only when they have bytes.
    _writing_ends: [Channel; 2],
    said: Vec<u8>,
}

impl<R: Read> Filter<R> {
    pub fn start(name: &str, input: R) -> Result<Self> {
        let (fed, stdin) = pipe().map_err(Error::msg)?;
        let (stdout, out) = pipe().map_err(Error::msg)?;
        let (stderr, err) = pipe().map_err(Error::msg)?;
        let command = Command {
            program: Program::Component(name.into()),
            arguments: vec![name.into()],
            environment: Vec::new(),
            directory: b"/".into(),
            stdin: &fed,
            stdout: &out,
            stderr: &err,
        };
        Ok(Self {
            name: name.into(),
            child: spawn(&command).map_err(|cause| Error::msg(format!("{name}: {cause}")))?,
            input,
            unsent: Vec::new(),
            stdin: Some(stdin),
            stdout,
            stderr,
            _writing_ends: [out, err],
            said: Vec::new(),
        })
    }

    fn feed(&mut self) -> io::Result<()> {
        let Some(stdin) = &self.stdin else { return Ok(()) };
        if self.unsent.is_empty() {
            self.input.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut self.unsent)?;
        }
        match stdin.write(&self.unsent) {
            Ok(count) if !self.unsent.is_empty() => drop(self.unsent.drain(..count as usize)),
            // The input is at its end, or the command wants no more.
            _ => self.stdin = None,
        }
        Ok(())
    }

    fn failure(&self, status: u8) -> io::Error {
        io::Error::other(match String::from_utf8_lossy(&self.said).trim() {
            "" => format!("{} ended with status {status}", self.name),
            said => said.into(),
        })
    }
}

impl<R: Read> Read for Filter<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            // Asked first, so that all that an ended command printed is in the pipes.
            let status = self.child.status();
            if let Some(bytes) = self.stdout.read(buffer.len() as u32).map_err(io::Error::other)? {
                return bytes.as_slice().read(buffer);
            }
            while let Some(bytes) =
                self.stderr.read(CHUNK_BYTES as u32).map_err(io::Error::other)?
            {
                self.said.extend(bytes);
                self.said.truncate(MAX_ERROR_BYTES);
            }
            match status {
                Some(0) => return Ok(0),
                Some(status) => return Err(self.failure(status)),
                None => self.feed()?,
            }
            let writable: Vec<_> = self.stdin.iter().collect();
            wait(&[&self.stdout, &self.stderr], &writable, &[&self.child], u32::MAX);
        }
    }
}
