//! Commands that the host answers, for the programs of one call.
//!
//! A service is a directory of the host's own, with a socket and a script for each command. Only
//! the programs that are started with the service have it mounted. Each script runs the
//! [client](client), which is this same executable.

pub(super) mod client;
mod invocation;

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use mortise_log::OrLog;
use parking_lot::Mutex;
use tokio::net::UnixListener;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};

pub use self::invocation::Invocation;
use super::keeper;
use super::wire::{Mount, Step};

/// Where a program has its service. Beneath `/dev` it covers nothing that a rule could name.
pub(super) const MOUNT_POINT: &str = "/dev/served";

const COMMANDS: &str = "bin";
const CLIENT: &str = "client";
const SOCKET: &str = "socket";

/// Invocations that are being read or wait to be accepted. The rest wait in the kernel.
const MAX_QUEUED: usize = 16;

/// No call lasts this long, so such a directory was left by a host that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// Dropping it takes the commands away, also from programs that are still running.
pub struct Service {
    directory: Directory,
    executable: PathBuf,
    queue: Mutex<mpsc::Receiver<Invocation>>,
    /// Holds a byte for each invocation in the queue.
    waiting: UnixStream,
    listener: AbortHandle,
}

impl Service {
    /// `parent` is a directory that no program can see, and each of `names` is a plain file name.
    /// This must be called in the context of a tokio runtime.
    pub fn start(parent: &Path, names: &[String]) -> io::Result<Self> {
        keeper::check_takeover()?;
        let executable = std::env::current_exe()?;
        if !executable.exists() {
            return Err(io::Error::other(
                "Mortise's executable was replaced, so it needs a restart",
            ));
        }
        let directory = Directory::create(parent)?;
        let socket = directory.fill(&executable, names)?;
        let (waiting, bell) = UnixStream::pair()?;
        waiting.set_nonblocking(true)?;
        let (sender, queue) = mpsc::channel(MAX_QUEUED);
        let listener = tokio::spawn(listen(socket, sender, bell.into())).abort_handle();
        Ok(Self { directory, executable, queue: queue.into(), waiting, listener })
    }

    /// The next invocation, if one waits.
    pub fn accept(&self) -> Option<Invocation> {
        (&self.waiting).read_exact(&mut [0]).ok()?;
        self.queue.lock().try_recv().ok()
    }

    /// The directory that holds the commands, for the `PATH` of a program inside or outside the jail.
    pub(crate) fn commands(&self, is_jailed: bool) -> PathBuf {
        if is_jailed { MOUNT_POINT.as_ref() } else { self.directory.0.as_path() }.join(COMMANDS)
    }

    pub(super) fn mounts(&self) -> [Step; 2] {
        let read_only = |source: &Path, at| Step {
            at,
            mount: Mount::Host { source: source.to_owned(), writable: false },
            create: false,
        };
        [
            read_only(&self.directory.0, MOUNT_POINT.into()),
            read_only(&self.executable, Path::new(MOUNT_POINT).join(CLIENT)),
        ]
    }
}

/// Readable while an invocation waits.
impl AsFd for Service {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.waiting.as_fd()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.listener.abort();
    }
}

async fn listen(socket: UnixListener, queue: mpsc::Sender<Invocation>, bell: Arc<UnixStream>) {
    let mut readers = JoinSet::new();
    while let Ok(place) = queue.clone().reserve_owned().await {
        while readers.try_join_next().is_some() {}
        let Ok((connection, _)) = socket.accept().await else {
            // The host is out of descriptors, until some other invocation ends.
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        let bell = Arc::clone(&bell);
        readers.spawn(async move {
            place.send(Invocation::read(connection).await?);
            (&*bell).write_all(&[0])
        });
    }
}

/// Free of links, and removed when dropped.
struct Directory(PathBuf);

impl Directory {
    fn create(parent: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
        for entry in fs::read_dir(parent)?.flatten() {
            let made = entry.metadata().and_then(|found| found.modified());
            if made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)) {
                drop(Self(entry.path()));
            }
        }
        let path = parent.canonicalize()?.join(format!("{:016x}", getrandom::u64()?));
        DirBuilder::new().mode(0o700).create(&path)?;
        Ok(Self(path))
    }

    fn fill(&self, executable: &Path, names: &[String]) -> io::Result<UnixListener> {
        let commands = self.0.join(COMMANDS);
        fs::create_dir(&commands)?;
        for name in names {
            let mut script = File::options();
            script.write(true).create(true).truncate(true).mode(0o700);
            script.open(commands.join(name))?.write_all(client::script().as_bytes())?;
        }
        // In the jail the executable is mounted over this link.
        symlink(executable, self.0.join(CLIENT))?;
        // A socket's address holds only about a hundred bytes.
        let directory = File::open(&self.0)?;
        UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET}", directory.as_raw_fd()))
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        // What stays is of no use without its listener, and a later service removes it.
        fs::remove_dir_all(&self.0).or_debug(format_args!("remove {}", self.0.display()));
    }
}
