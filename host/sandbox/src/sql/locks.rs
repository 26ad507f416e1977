//! Locks for SQLite that last until SQLite gives them up.
//!
//! Its usual POSIX locks belong to the process, and all of them go when any thread closes any
//! descriptor of the file, as a search does. Linux also has locks that belong to one open file, and
//! that other programs' POSIX locks respect. SQLite lets its system calls be replaced, so here each
//! connection takes those, as if it were a process of its own.

/// Call this before opening a connection.
#[cfg(not(target_os = "linux"))]
pub(crate) fn install() -> anyhow::Result<()> {
    Ok(())
}

#[cfg(target_os = "linux")]
pub(crate) use linux::install;

#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
mod linux {
    use std::ffi::{CStr, c_char, c_int, c_void};
    use std::sync::LazyLock;

    use rusqlite::ffi;

    /// Marks the files opened from now on, and means nothing to a regular file. A program that
    /// embeds Mortise may already have connections, and their locks must stay of one kind.
    const MARK: c_int = libc::O_NONBLOCK;

    /// Call this before opening a connection.
    pub(crate) fn install() -> anyhow::Result<()> {
        static IS_INSTALLED: LazyLock<bool> = LazyLock::new(|| {
            // `open` comes last, so that no file is marked before the others heed the mark.
            replace(c"fcntl", fcntl as *const ())
                && replace(c"fstat", fstat as *const ())
                && replace(c"open", open as *const ())
        });
        anyhow::ensure!(*IS_INSTALLED, "this build of SQLite cannot keep its locks");
        Ok(())
    }

    fn replace(name: &CStr, function: *const ()) -> bool {
        // SAFETY: the VFS is static, and SQLite calls each function with its namesake's arguments.
        unsafe {
            let vfs = ffi::sqlite3_vfs_find(c"unix".as_ptr());
            let function = std::mem::transmute::<*const (), ffi::sqlite3_syscall_ptr>(function);
            let set = vfs.as_ref().and_then(|vfs| vfs.xSetSystemCall);
            set.is_some_and(|set| set(vfs, name.as_ptr(), function) == ffi::SQLITE_OK)
        }
    }

    fn flags(file: c_int) -> c_int {
        // SAFETY: this command takes no argument, and fails on a bad descriptor.
        unsafe { libc::fcntl(file, libc::F_GETFL) }
    }

    unsafe extern "C" fn open(path: *const c_char, how: c_int, mode: c_int) -> c_int {
        // SAFETY: the arguments are SQLite's for the real call.
        unsafe {
            // SQLite has resolved the path of a database or its journal, so a link in it now was
            // put there since the gate judged it. Only temporary files are opened exclusively.
            let file = if how & (libc::O_NOFOLLOW | libc::O_EXCL) == libc::O_NOFOLLOW {
                let mut request: libc::open_how = std::mem::zeroed();
                request.flags = how as u64;
                request.mode = if how & libc::O_CREAT == 0 { 0 } else { mode as u64 & 0o7777 };
                request.resolve = libc::RESOLVE_NO_SYMLINKS;
                let size = size_of_val(&request);
                libc::syscall(libc::SYS_openat2, libc::AT_FDCWD, path, &request, size) as c_int
            } else {
                libc::open(path, how, mode)
            };
            // Not at the opening, which would then fail where it should wait for a lease.
            if file >= 0 {
                libc::fcntl(file, libc::F_SETFL, flags(file) | MARK);
            }
            file
        }
    }

    /// SQLite has one connection lock for all that it finds to have the same device and inode, and
    /// any other unlock. A device for each descriptor keeps connections apart.
    unsafe extern "C" fn fstat(file: c_int, stat: *mut libc::stat) -> c_int {
        // SAFETY: the arguments are SQLite's for the real call, which fills in `stat`.
        unsafe {
            let status = libc::fstat(file, stat);
            if status == 0 && flags(file) & MARK != 0 {
                (*stat).st_dev = libc::dev_t::MAX - file as libc::dev_t;
            }
            status
        }
    }

    /// The real one is variadic. On Linux such an argument travels as a fixed one does.
    unsafe extern "C" fn fcntl(file: c_int, command: c_int, argument: *mut c_void) -> c_int {
        let for_open_file = match command {
            libc::F_GETLK => Some(libc::F_OFD_GETLK),
            libc::F_SETLK => Some(libc::F_OFD_SETLK),
            libc::F_SETLKW => Some(libc::F_OFD_SETLKW),
            _ => None,
        };
        // SAFETY: the arguments are SQLite's for the real call, and a lock's points to a `flock`.
        unsafe {
            let Some(command) = for_open_file.filter(|_| flags(file) & MARK != 0) else {
                return libc::fcntl(file, command, argument);
            };
            (*argument.cast::<libc::flock>()).l_pid = 0;
            libc::fcntl(file, command, argument)
        }
    }
}
