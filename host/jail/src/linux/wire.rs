//! What the host and the keeper say to each other.
//!
//! The host opens each request by passing a new socket, and any files that go with it, over the
//! control socket. The request and its answer then travel on the new one. The other way, the
//! control socket carries the keeper's notices.

use std::ffi::OsString;
use std::fmt;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Notice;

/// A request's socket and three standard streams.
const FILES_SPACE: usize = rustix::cmsg_space!(ScmRights(4));

/// The modification time, in seconds, that marks a placeholder which nobody has written to.
pub(super) const PLACEHOLDER_TIME: i64 = 1;

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// After the answer, the socket is the program's [`crate::Child`]. The keeper closes it when
    /// the last of the program's descendants has ended.
    Spawn(Box<Spawn>),
    /// A TCP socket in the jail's network, which follows the answer.
    Socket { is_v6: bool },
    /// The jail's `/proc`, which follows the answer.
    Processes,
    /// The answer is that of [`crate::Jail::activity`].
    Activity,
    /// The answer is the TCP ports that are listened on inside.
    Ports,
    /// The answer is the [`Findings`].
    Survey(Places),
    /// Answered at once. The keeper then reads ahead for a later survey, until the next request.
    BeginSurvey(Places),
}

/// A survey finds what is anywhere in `trees`, and directly in `directories`.
#[derive(Serialize, Deserialize)]
pub(super) struct Places {
    pub(super) trees: Vec<OsString>,
    pub(super) directories: Vec<OsString>,
}

pub(super) type Answer = Result<(), Failure>;

/// The keeper's first word.
pub(super) type Start = Result<(), (Stage, Failure)>;

/// What a keeper makes as it starts, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Stage {
    Namespaces,
    Identity,
    Mounts,
    Proc,
    Rest,
}

pub(super) type Findings = Vec<(OsString, Found)>;

/// What is protected by its name or kind, wherever it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Found {
    /// Named like a `.env` file. The policy says whether it holds a secret.
    Env,
    Git,
    Socket,
    Unlistable,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Spawn {
    pub(super) program: Program,
    pub(super) layout: Layout,
    pub(super) workspace: Workspace,
}

/// What the keeper needs in order to judge the files that appear while a program runs.
#[derive(Serialize, Deserialize)]
pub(super) struct Workspace {
    pub(super) surveyed: Vec<OsString>,
    /// What the layout was planned from.
    pub(super) found: Findings,
    /// The files that the program cannot read, in directories that it can.
    pub(super) closed: Vec<OsString>,
    /// The `.env` files that a rule of the user's opens.
    pub(super) open: Vec<OsString>,
    /// The paths that the user named in a rule that allows writing.
    pub(super) granted: Vec<OsString>,
    pub(super) repositories: Repositories,
    pub(super) scratch: Option<OsString>,
    #[serde(with = "any_path")]
    pub(super) trust_records: PathBuf,
}

/// What the keeper has to do for git.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Repositories {
    /// Where the workspace's own keeps its history, which may be outside it.
    pub(super) own: Option<OsString>,
    /// The `.git`s that the program can write whole, and that are judged as if it had made them.
    pub(super) still_new: Vec<OsString>,
    /// The configs of which the program gets a copy to write.
    pub(super) configs: Vec<OsString>,
    /// The files that must not come to exist, and that nothing can stand in for.
    pub(super) absent: Vec<OsString>,
}

impl Workspace {
    pub(super) fn may_write_git(&self) -> bool {
        let mut writable = self.granted.iter().chain(&self.repositories.still_new);
        writable.any(|path| Path::new(path).iter().any(|name| name == ".git"))
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Program {
    #[serde(with = "any_path")]
    pub(super) file: PathBuf,
    pub(super) arguments: Vec<OsString>,
    pub(super) environment: Vec<(OsString, OsString)>,
    #[serde(with = "any_path")]
    pub(super) directory: PathBuf,
    /// For each standard stream, the file inside to read in its place.
    pub(super) reopen: [Option<OsString>; 3],
}

/// One program's file system.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Layout {
    pub(super) placeholders: Vec<Placeholder>,
    /// The host's paths that cannot be moved, replaced or deleted.
    pub(super) pins: Vec<OsString>,
    /// Parents come first.
    pub(super) steps: Vec<Step>,
}

impl Layout {
    /// The kernel refuses a program in silence, so this is all that can tell the user why.
    pub(super) fn log(&self) {
        for Step { at, mount, .. } in &self.steps {
            if matches!(mount, Mount::Mask | Mount::Empty { listable: false }) {
                tracing::debug!(path = ?at, "closed to the program");
            } else {
                tracing::trace!(path = ?at, "shown to the program: {mount}");
            }
        }
    }
}

/// Something to mount on, which is made on the host and lasts as long as a program needs it.
#[derive(Serialize, Deserialize)]
pub(super) struct Placeholder {
    #[serde(with = "any_path")]
    pub(super) path: PathBuf,
    /// `None` for a directory.
    pub(super) contents: Option<Vec<u8>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Step {
    #[serde(with = "any_path")]
    pub(super) at: PathBuf,
    pub(super) mount: Mount,
    /// The parent is the jail's own, so that the way to `at` has to be made, and can be.
    pub(super) create: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Mount {
    Host {
        #[serde(with = "any_path")]
        source: PathBuf,
        writable: bool,
    },
    /// A writable directory that only jails use, so that its sockets are theirs. Made if missing.
    Private(#[serde(with = "any_path")] PathBuf),
    /// The host's directory of the same name, with changes kept in `store`.
    Overlay {
        #[serde(with = "any_path")]
        store: PathBuf,
        /// The files at its top whose names start with one of these are left out.
        withheld: Vec<String>,
    },
    /// A directory or link that the keeper has made for this program, in its own root.
    Kept {
        #[serde(with = "any_path")]
        source: PathBuf,
        writable: bool,
    },
    /// Writable, and gone when the program is.
    Temporary,
    /// A directory that holds only what later steps put there.
    Empty {
        listable: bool,
    },
    /// A file that cannot be opened.
    Mask,
    Directory,
    /// Made with these contents, or mounted over the file that is there.
    File(Vec<u8>),
    Link(#[serde(with = "any_path")] PathBuf),
}

impl fmt::Display for Mount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Host { writable: true, .. } => "writable",
            Self::Host { writable: false, .. } => "read-only",
            Self::Private(_) | Self::Kept { .. } => "private",
            Self::Overlay { .. } => "overlay",
            Self::Temporary => "temporary",
            Self::Empty { listable: true } | Self::Directory => "empty",
            Self::Empty { listable: false } => "closed",
            Self::Mask => "masked",
            Self::File(_) => "generated",
            Self::Link(_) => "link",
        })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Failure {
    /// Completes "cannot …". `None` where the program itself would not start.
    pub(super) action: Option<String>,
    pub(super) errno: i32,
}

impl Failure {
    pub(super) fn of(error: &io::Error) -> Self {
        Self { action: None, errno: error.raw_os_error().unwrap_or(libc::EINVAL) }
    }

    /// Whether files have changed since the layout was planned.
    pub(super) fn is_stale(&self) -> bool {
        self.action.is_some() && [libc::ENOENT, libc::ENOTDIR, libc::ELOOP].contains(&self.errno)
    }
}

impl From<Failure> for io::Error {
    fn from(Failure { action, errno }: Failure) -> Self {
        let error = Self::from_raw_os_error(errno);
        match action {
            Some(action) => Self::other(format!("cannot {action}: {error}")),
            None => error,
        }
    }
}

pub(super) trait During<T> {
    fn during(self, action: impl fmt::Display) -> Result<T, Failure>;
}

impl<T, E: Into<io::Error>> During<T> for Result<T, E> {
    fn during(self, action: impl fmt::Display) -> Result<T, Failure> {
        self.map_err(|error| Failure {
            action: Some(action.to_string()),
            ..Failure::of(&error.into())
        })
    }
}

pub(super) fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
    to.write_all(&[&body.len().to_ne_bytes()[..], &body].concat())
}

pub(super) fn receive<T: DeserializeOwned>(mut from: impl Read) -> io::Result<T> {
    let mut length = [0; size_of::<usize>()];
    from.read_exact(&mut length)?;
    let mut body = vec![0; usize::from_ne_bytes(length)];
    from.read_exact(&mut body)?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}

pub(super) fn send_files(to: &UnixStream, files: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); FILES_SPACE];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(files));
    let byte = [IoSlice::new(&[0])];
    retry_on_intr(|| rustix::net::sendmsg(to, &byte, &mut control, SendFlags::NOSIGNAL))?;
    Ok(())
}

/// Fails once the other side has gone.
pub(super) fn receive_files(from: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); FILES_SPACE];
    let mut byte = [0];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut into = [IoSliceMut::new(&mut byte)];
    retry_on_intr(|| rustix::net::recvmsg(from, &mut into, &mut control, RecvFlags::CMSG_CLOEXEC))?;
    match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(files)) => Ok(files.collect()),
        _ => Err(Errno::PIPE.into()),
    }
}

/// A message this short goes whole or not at all.
pub(super) fn send_notice(to: &UnixStream, notice: &Notice, flags: SendFlags) -> io::Result<()> {
    let mut message = Vec::new();
    send(&mut message, notice)?;
    retry_on_intr(|| rustix::net::send(to, &message, flags | SendFlags::NOSIGNAL))?;
    Ok(())
}

pub(super) fn receive_notices(from: &UnixStream, flags: RecvFlags) -> Vec<Notice> {
    let mut told = Vec::new();
    let mut part = [0; 4096];
    while let Ok((count @ 1.., _)) = retry_on_intr(|| rustix::net::recv(from, &mut part, flags)) {
        told.extend(&part[..count]);
    }
    let mut unread = told.as_slice();
    std::iter::from_fn(|| receive(&mut unread).ok()).collect()
}

/// serde's own form of a path is limited to UTF-8.
mod any_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(super) fn serialize<S: Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(to)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(from).map(PathBuf::from)
    }
}
