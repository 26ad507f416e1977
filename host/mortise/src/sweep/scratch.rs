//! Removes the scratch space of runs that had no session, and of sessions that were deleted.
//!
//! Whoever uses scratch space holds a shared lock on the directory above it, called its holder here.

use std::fs::{self, DirEntry, File, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;
use std::time::Duration;

use mortise_log::OrLog;
use mortise_plugins::sha256;
use mortise_sandbox::Scratch;
use tempfile::TempDir;

use super::{WEEK, entries, has_name, is_older};
use crate::Home;
use crate::sessions::scratch_root;

/// In a holder, the directory of links to the sessions that have used it.
const SESSIONS: &str = "sessions";
/// A session that was moved away looks like one that was deleted, so this is long.
const MONTH: Duration = Duration::from_secs(30 * 24 * 3600);
const MAX_HEADER_BYTES: u64 = 64 << 10;

/// A private directory that is removed when dropped or, after a kill, by a later sweep.
pub fn temporary_directory() -> io::Result<TempDir> {
    let name = Scratch::random_name();
    let private = Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix(&name).rand_bytes(0).permissions(private).tempdir()
}

/// Notes that `session` has files in `holder`. A session can be anywhere, so only such a note can
/// show that it is gone. Scratch space with none is never removed.
pub(crate) fn record_session(holder: &Path, session: &Path) {
    let name = format!("{:.16}", sha256(session.as_os_str().as_encoded_bytes()));
    let link = holder.join(SESSIONS).join(name);
    if !link.is_symlink() && any_beneath(holder, |it| it.file_type().is_ok_and(|it| !it.is_dir())) {
        let noted = fs::create_dir_all(holder.join(SESSIONS)).and_then(|()| symlink(session, link));
        noted.or_warn("note which session uses scratch space");
    }
}

/// This user's holders in the system's temporary directory.
pub(super) fn temporary() -> impl Iterator<Item = DirEntry> {
    let user = rustix::process::geteuid().as_raw();
    entries(&std::env::temp_dir()).filter(move |entry| {
        has_name(entry, Scratch::NAME_START, 16, u8::is_ascii_hexdigit, "")
            && entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() == user)
    })
}

pub(super) fn remove_abandoned(home: &Home) {
    for holder in temporary().filter(|holder| is_untouched(holder, WEEK)) {
        if_unused(&holder.path(), remove_all);
    }
    let mut headers = None;
    for holder in entries(&scratch_root(home)).filter(|holder| is_older(holder, WEEK)) {
        // A fork shares its parent's scratch space, and leaves no note until it has had a prompt.
        let mut is_named = || {
            let name = holder.file_name().to_string_lossy().into_owned();
            let headers = headers.get_or_insert_with(|| read_headers(home));
            headers.as_ref().map_or(true, |all| all.iter().any(|header| header.contains(&name)))
        };
        if has_lost_its_sessions(&holder.path(), home)
            && is_untouched(&holder, MONTH)
            && !is_named()
        {
            if_unused(&holder.path(), remove_all);
        } else {
            if_unused(&holder.path(), remove_if_empty);
        }
    }
}

fn if_unused(holder: &Path, remove: fn(&Path)) {
    if let Ok(lock) = File::open(holder)
        && lock.try_lock().is_ok()
    {
        remove(holder);
    }
}

fn remove_all(holder: &Path) {
    fs::remove_dir_all(holder).or_warn(format_args!("remove {holder:?}"));
}

fn remove_if_empty(holder: &Path) {
    entries(holder).for_each(|space| _ = fs::remove_dir(space.path()));
    _ = fs::remove_dir(holder);
}

fn has_lost_its_sessions(holder: &Path, home: &Home) -> bool {
    // Elsewhere, a missing directory may be on a disk that is not mounted just now.
    let is_deleted = |session: &Path| {
        session.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound)
            && (session.starts_with(home.sessions()) || session.parent().is_some_and(Path::is_dir))
    };
    let mut links = entries(&holder.join(SESSIONS)).peekable();
    links.peek().is_some()
        && links.all(|link| fs::read_link(link.path()).is_ok_and(|session| is_deleted(&session)))
}

/// The first line of each session on any workspace's shelf, as text, since a newer Mortise may have
/// written it.
fn read_headers(home: &Home) -> io::Result<Vec<String>> {
    let mut headers = Vec::new();
    for shelf in fs::read_dir(home.sessions())? {
        let shelf = shelf?.path();
        if shelf == scratch_root(home) || !shelf.is_dir() {
            continue;
        }
        for file in fs::read_dir(shelf)? {
            let file = file?.path();
            if file.is_file() {
                let mut line = Vec::new();
                BufReader::new(File::open(file)?.take(MAX_HEADER_BYTES))
                    .read_until(b'\n', &mut line)?;
                headers.push(String::from_utf8_lossy(&line).into_owned());
            }
        }
    }
    Ok(headers)
}

fn is_untouched(holder: &DirEntry, time: Duration) -> bool {
    is_older(holder, time) && !any_beneath(&holder.path(), |entry| !is_older(entry, time))
}

/// Follows no link.
fn any_beneath(directory: &Path, is_wanted: impl Fn(&DirEntry) -> bool) -> bool {
    let mut pending = vec![directory.to_owned()];
    while let Some(directory) = pending.pop() {
        for entry in entries(&directory) {
            if is_wanted(&entry) {
                return true;
            }
            pending.extend(entry.file_type().is_ok_and(|it| it.is_dir()).then(|| entry.path()));
        }
    }
    false
}
