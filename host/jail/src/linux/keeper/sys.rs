//! The system calls that std and our build of rustix lack, made safe.
#![expect(unsafe_code)]

use std::ffi::{CStr, CString, c_int, c_long, c_ulong, c_void};
use std::io;
use std::mem::zeroed;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

fn check(result: impl Into<c_long>) -> io::Result<c_long> {
    Some(result.into()).filter(|&result| result >= 0).ok_or_else(io::Error::last_os_error)
}

fn new_file(result: impl Into<c_long>) -> io::Result<OwnedFd> {
    // SAFETY: callers pass what a call that opens a file has just returned.
    check(result).map(|fd| unsafe { OwnedFd::from_raw_fd(fd as c_int) })
}

/// Runs none of the embedding program's exit handlers.
pub(super) fn exit(code: c_int) -> ! {
    // SAFETY: no preconditions.
    unsafe { libc::_exit(code) }
}

/// Whether `address` belongs to the main executable rather than to a shared library.
pub(super) fn is_in_executable(address: *const c_void) -> bool {
    let base_of = |address| {
        // SAFETY: zeroes are a valid `Dl_info`, and `dladdr` only compares the address.
        unsafe {
            let mut info = zeroed();
            libc::dladdr(address, &raw mut info);
            info.dli_fbase
        }
    };
    // SAFETY: no preconditions.
    base_of(address) == base_of(unsafe { libc::getauxval(libc::AT_PHDR) } as *const c_void)
}

/// Call this before opening anything.
pub(super) fn close_inherited_files() -> io::Result<()> {
    // SAFETY: before `main`, nothing owns these.
    check(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) }).map(drop)
}

/// Returns in the child alone.
pub(super) fn continue_as_child() -> io::Result<()> {
    // SAFETY: the keeper has one thread.
    match check(unsafe { libc::fork() })? {
        0 => Ok(()),
        _ => exit(0),
    }
}

pub(super) fn before_exec(
    command: &mut Command,
    prepare: impl FnMut() -> io::Result<()> + Send + Sync + 'static,
) {
    // SAFETY: the keeper has one thread, so its fork can allocate and take locks.
    unsafe { command.pre_exec(prepare) };
}

pub(super) fn unshare(namespaces: c_int) -> io::Result<()> {
    // SAFETY: no pointers.
    check(unsafe { libc::unshare(namespaces) }).map(drop)
}

/// A file that becomes readable when a child ends.
pub(super) fn watch_children() -> io::Result<OwnedFd> {
    // SAFETY: the set is initialised before use, and outlives the calls.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&raw mut set);
        libc::sigaddset(&raw mut set, libc::SIGCHLD);
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_SETMASK, &raw const set, std::ptr::null_mut());
        new_file(libc::signalfd(-1, &raw const set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK))
    }
}

/// Blocked and ignored signals outlast `exec`.
pub(super) fn reset_signals() {
    // SAFETY: as in `watch_children`; the default action runs no code of ours.
    unsafe {
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGPIPE, libc::SIGTERM] {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut set = zeroed();
        libc::sigemptyset(&raw mut set);
        libc::sigprocmask(libc::SIG_SETMASK, &raw const set, std::ptr::null_mut());
    }
}

/// After this, `exec` drops every capability, even for user 0.
pub(super) fn give_up_root() -> io::Result<()> {
    let bits = (libc::SECBIT_NOROOT | libc::SECBIT_NOROOT_LOCKED) as c_ulong;
    // SAFETY: no pointers.
    check(unsafe { libc::prctl(libc::PR_SET_SECUREBITS, bits) }).map(drop)
}

pub(super) fn raise_loopback(socket: impl AsFd) -> io::Result<()> {
    // SAFETY: zeroes are a valid `ifreq`, which is what this request reads.
    unsafe {
        let mut request: libc::ifreq = zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        let socket = socket.as_fd().as_raw_fd();
        check(libc::ioctl(socket, libc::SIOCSIFFLAGS as _, &raw const request)).map(drop)
    }
}

/// Succeeds only while nobody else has the file open, and holds off whoever then tries.
pub(super) fn take_lease(file: impl AsFd) -> io::Result<()> {
    // SAFETY: no pointers.
    check(unsafe { libc::fcntl(file.as_fd().as_raw_fd(), libc::F_SETLEASE, libc::F_WRLCK) })
        .map(drop)
}

pub(super) fn mount(kind: &CStr, at: &str, flags: c_ulong, options: &str) -> io::Result<()> {
    let kind = kind.as_ptr();
    let at = CString::new(at)?;
    let options = CString::new(options)?;
    // SAFETY: all are C strings that outlive the call.
    check(unsafe { libc::mount(kind, at.as_ptr(), kind, flags, options.as_ptr().cast()) }).map(drop)
}

pub(super) fn pivot_root(new: &CStr, old: &CStr) -> io::Result<()> {
    // SAFETY: both are C strings.
    check(unsafe { libc::syscall(libc::SYS_pivot_root, new.as_ptr(), old.as_ptr()) }).map(drop)
}

pub(super) fn detach(mount: &Path) -> io::Result<()> {
    let mount = CString::new(mount.as_os_str().as_encoded_bytes())?;
    // SAFETY: a C string.
    check(unsafe { libc::umount2(mount.as_ptr(), libc::MNT_DETACH | libc::UMOUNT_NOFOLLOW) })
        .map(drop)
}

/// Moves to another mount namespace, and to its root.
pub(super) fn join_mounts(namespace: impl AsFd) -> io::Result<()> {
    // SAFETY: no pointers.
    check(unsafe { libc::setns(namespace.as_fd().as_raw_fd(), libc::CLONE_NEWNS) }).map(drop)
}

/// A copy of `source` and the mounts beneath it, which is not attached anywhere yet.
pub(super) fn copy_mounts(source: impl AsFd) -> io::Result<OwnedFd> {
    let flags = libc::OPEN_TREE_CLONE as c_int | libc::O_CLOEXEC;
    let flags = flags | libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
    let source = source.as_fd().as_raw_fd();
    // SAFETY: the path is a C string.
    new_file(unsafe { libc::syscall(libc::SYS_open_tree, source, c"".as_ptr(), flags) })
}

/// A new file system in memory, which is not attached anywhere yet.
pub(super) fn tmpfs(mode: &CStr) -> io::Result<OwnedFd> {
    const CLOEXEC: c_int = 1;
    const SET_STRING: c_int = 1;
    const CREATE: c_int = 6;
    let key = c"mode".as_ptr();
    let none = std::ptr::null::<c_void>();
    // SAFETY: each pointer is a C string, or null where the command takes none.
    unsafe {
        let context = new_file(libc::syscall(libc::SYS_fsopen, c"tmpfs".as_ptr(), CLOEXEC))?;
        let fd = context.as_raw_fd();
        check(libc::syscall(libc::SYS_fsconfig, fd, SET_STRING, key, mode.as_ptr(), 0))?;
        check(libc::syscall(libc::SYS_fsconfig, fd, CREATE, none, none, 0))?;
        new_file(libc::syscall(libc::SYS_fsmount, fd, CLOEXEC, 0))
    }
}

/// Adds `MOUNT_ATTR_*` flags to a mount, and with `AT_RECURSIVE` to those beneath it.
pub(super) fn restrict(mount: impl AsFd, attributes: u64, reach: c_int) -> io::Result<()> {
    let change = [attributes, 0, 0, 0];
    let mount = mount.as_fd().as_raw_fd();
    let flags = libc::AT_EMPTY_PATH | reach;
    let path = c"".as_ptr();
    let size = size_of_val(&change);
    // SAFETY: `struct mount_attr` is four such numbers, of which the first is the flags to set.
    check(unsafe { libc::syscall(libc::SYS_mount_setattr, mount, path, flags, &change, size) })
        .map(drop)
}

pub(super) fn attach(mount: impl AsFd, at: impl AsFd) -> io::Result<()> {
    let flags = libc::MOVE_MOUNT_F_EMPTY_PATH | libc::MOVE_MOUNT_T_EMPTY_PATH;
    let mount = mount.as_fd().as_raw_fd();
    let at = at.as_fd().as_raw_fd();
    let here = c"".as_ptr();
    // SAFETY: both paths are C strings.
    check(unsafe { libc::syscall(libc::SYS_move_mount, mount, here, at, here, flags) }).map(drop)
}

pub(super) fn replace_stream(number: usize, file: impl AsFd) -> io::Result<()> {
    // SAFETY: nothing owns a standard stream.
    check(unsafe { libc::dup2(file.as_fd().as_raw_fd(), number as c_int) }).map(drop)
}
