//! Others who are changing the same file: Mortise's threads and processes, and other programs.

use std::fs::File;
use std::time::{Duration, Instant};

use rustix::fs::FlockOperation;
use rustix::io::Errno;

/// A commit holds the lock for milliseconds. Whoever holds it this long is some other program.
const LOCK_TIME: Duration = Duration::from_secs(2);

/// Ample for a save. A program that keeps the file open for longer is not waited for.
const SAVE_TIME: Duration = Duration::from_millis(100);

/// Keeps other commits from this file until it is closed, where its file system has locks.
pub(super) fn lock(file: &File) {
    let attempt = || rustix::fs::flock(file, FlockOperation::NonBlockingLockExclusive);
    wait_while(LOCK_TIME, || attempt() == Err(Errno::WOULDBLOCK));
}

/// Lets a save in place finish. Returns whether the file is now open for writing nowhere.
pub(super) fn wait_for_writers(file: &File) -> bool {
    wait_while(SAVE_TIME, || has_writer(file))
}

/// Linux grants a read lease only on a file that nobody has open for writing.
#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
pub(super) fn has_writer(file: &File) -> bool {
    use std::os::fd::AsRawFd;
    const F_SETSIG: libc::c_int = 10;
    // SAFETY: the descriptor is open, and these commands take an integer.
    let control = |command, value: libc::c_int| match unsafe {
        libc::fcntl(file.as_raw_fd(), command, value)
    } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error().kind()),
    };
    // A writer who comes during the lease raises a signal, and the default one ends the process.
    let leased = control(F_SETSIG, libc::SIGURG)
        .and_then(|()| control(libc::F_SETLEASE, libc::F_RDLCK))
        .and_then(|()| control(libc::F_SETLEASE, libc::F_UNLCK));
    leased == Err(std::io::ErrorKind::WouldBlock)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn has_writer(_: &File) -> bool {
    false
}

/// False if it gave up.
fn wait_while(limit: Duration, is_busy: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while is_busy() {
        if start.elapsed() > limit {
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}
