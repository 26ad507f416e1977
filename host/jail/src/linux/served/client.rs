//! A served command as its program sees it: a process that passes on arguments, streams and a status.
//!
//! Like the keeper, it takes over before `main`.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::SendFlags;

use super::invocation::{EXIT, MAX_REQUEST_BYTES};
use super::{CLIENT, SOCKET};
use crate::platform::wire;

/// Set for the client alone, to the path of its script.
const MARKER: &str = "MORTISE_SERVED_COMMAND";

/// As `env` and `timeout` report a failure of their own.
const FAILED: u8 = 125;

const CHUNK_BYTES: usize = 64 << 10;

pub(super) fn script() -> String {
    format!("#!/bin/sh\n{MARKER}=$0 exec \"${{0%/*}}/../{CLIENT}\" \"$@\"\n")
}

/// The status to exit with, if this process is a client.
pub(in crate::platform) fn run() -> Option<u8> {
    let script: OsString = std::env::var_os(MARKER)?;
    let script = Path::new(&script);
    Some(ask(script).and_then(relay).unwrap_or_else(|error| {
        let cause = match error.kind() {
            ErrorKind::UnexpectedEof
            | ErrorKind::ConnectionRefused
            | ErrorKind::ConnectionReset
            | ErrorKind::NotFound => "the call that offered this command has ended".into(),
            _ => error.to_string(),
        };
        _ = writeln!(io::stderr(), "{}: {cause}", script.file_name().unwrap_or_default().display());
        FAILED
    }))
}

fn ask(script: &Path) -> io::Result<UnixStream> {
    fill_closed_streams()?;
    let directory = std::env::current_dir().unwrap_or_default();
    let name = script.file_name().unwrap_or_default();
    // Before `main`, std knows the arguments only under glibc.
    let line = std::fs::read("/proc/self/cmdline")?;
    let arguments = line.strip_suffix(&[0]).unwrap_or(&line).split(|&byte| byte == 0).skip(1);
    let fields = [directory.as_os_str().as_bytes(), name.as_bytes()].into_iter().chain(arguments);
    let request = fields.collect::<Vec<_>>().join(&0);
    let length = u32::try_from(request.len()).ok().filter(|&length| length <= MAX_REQUEST_BYTES);
    let length = length.ok_or(ErrorKind::ArgumentListTooLong)?;

    // A socket's address holds only about a hundred bytes.
    std::env::set_current_dir(script.with_file_name(".."))?;
    let host = UnixStream::connect(SOCKET)?;
    send(host.as_fd(), &[&length.to_be_bytes()[..], &request].concat())
        .map_err(|_| ErrorKind::ConnectionReset)?;
    Ok(host)
}

/// Otherwise a socket would get the number of a standard stream.
fn fill_closed_streams() -> io::Result<()> {
    loop {
        let nothing = File::open("/dev/null")?;
        if nothing.as_raw_fd() > 2 {
            return Ok(());
        }
        _ = nothing.into_raw_fd();
    }
}

/// Passes on output until the host gives a status.
fn relay(mut host: UnixStream) -> io::Result<u8> {
    let mut outputs: Vec<(u8, OwnedFd)> = Vec::new();
    let mut buffer = vec![0; CHUNK_BYTES];
    loop {
        // The host's socket is looked at first and served last, so no output is left behind a status.
        let watched = [host.as_fd()].into_iter().chain(outputs.iter().rev().map(|it| it.1.as_fd()));
        let mut watched: Vec<_> =
            watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        retry_on_intr(|| poll(&mut watched, None))?;
        if let Some(at) = watched[1..].iter().rev().position(|fd| !fd.revents().is_empty()) {
            let (number, source) = &outputs[at];
            match (read(source.as_fd(), &mut buffer)?, number) {
                (0, _) => drop(outputs.remove(at)),
                (count, 1) => write(io::stdout().as_fd(), &buffer[..count])?,
                (count, _) => write(io::stderr().as_fd(), &buffer[..count])?,
            }
            continue;
        }
        let number = next_byte(&mut host)?;
        if number == EXIT {
            return next_byte(&mut host);
        }
        let stream = wire::receive_files(&host)?.pop().ok_or(ErrorKind::InvalidData)?;
        if number == 0 {
            std::thread::Builder::new().spawn(move || feed(&stream))?;
        } else {
            outputs.push((number, stream));
        }
    }
}

fn next_byte(host: &mut UnixStream) -> io::Result<u8> {
    let mut byte = [0];
    host.read_exact(&mut byte).map(|()| byte[0])
}

fn feed(host: &OwnedFd) {
    let mut buffer = vec![0; CHUNK_BYTES];
    while let Ok(count @ 1..) = read(io::stdin().as_fd(), &mut buffer)
        && send(host.as_fd(), &buffer[..count]).is_ok()
    {}
}

fn read(from: BorrowedFd<'_>, buffer: &mut [u8]) -> io::Result<usize> {
    when_ready(from, PollFlags::IN, || rustix::io::read(from, &mut *buffer))
}

/// A closed pipe ends the process, as it does any other command.
fn write(to: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[when_ready(to, PollFlags::OUT, || rustix::io::write(to, bytes))?..];
    }
    Ok(())
}

fn send(host: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[retry_on_intr(|| rustix::net::send(host, bytes, SendFlags::NOSIGNAL))?..];
    }
    Ok(())
}

/// A parent such as Node hands down streams that do not block.
fn when_ready(
    stream: BorrowedFd<'_>,
    event: PollFlags,
    mut transfer: impl FnMut() -> Result<usize, Errno>,
) -> io::Result<usize> {
    loop {
        match retry_on_intr(&mut transfer) {
            Err(Errno::AGAIN) => {
                retry_on_intr(|| poll(&mut [PollFd::new(&stream, event)], None))?;
            }
            done => return Ok(done?),
        }
    }
}
