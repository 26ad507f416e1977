//! The bytes of a session: a private, locked, append-only file, or memory.

use std::fs::{DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use mortise_log::OrLog;
use parking_lot::{Mutex, MutexGuard};

/// Lines are read in file order, so each read brings the next ones too.
pub(crate) const READ_BYTES: usize = 256 << 10;

pub(crate) struct Log {
    pub(crate) path: Option<PathBuf>,
    /// Made at the first append, so that a session in which nothing was said leaves nothing.
    pub(crate) file: Option<File>,
    pub(crate) unsaved: Unsaved,
    pub(crate) length: u64,
    /// A write failed, and may have left part of a line.
    is_torn: bool,
    /// The file has changed since the last sync.
    is_dirty: bool,
    /// Directories that have gained the file, or a directory on the way to it, since the last sync.
    dirty_directories: Vec<PathBuf>,
}

/// What is not in a file. Clones share it.
#[derive(Clone)]
pub(crate) struct Unsaved(Arc<Mutex<Vec<u8>>>);

impl Unsaved {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock()
    }
}

impl Log {
    pub(crate) fn new(path: Option<PathBuf>, header: String) -> Self {
        let length = header.len() as u64;
        Self {
            path,
            file: None,
            unsaved: Unsaved(Arc::new(Mutex::new(header.into()))),
            length,
            is_torn: false,
            is_dirty: false,
            dirty_directories: Vec::new(),
        }
    }

    /// Takes the file for this process alone, until the log is dropped or the process dies.
    pub(crate) fn lock(path: &Path) -> Result<Self> {
        let file = open(path, OpenOptions::new().append(true).create(true))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!(
                    "another Mortise has it open; close that one, or use --fork to work on a copy"
                )
            }
            locked => locked?,
        }
        let mut log = Self::of(path, file)?;
        // This run may have made the file, or one that was killed before it could sync.
        log.dirty_directories = directories_to_sync(path);
        Ok(log)
    }

    /// For reading, even while another process appends.
    pub(crate) fn peek(path: &Path) -> Result<Self> {
        Self::of(path, open(path, &mut OpenOptions::new())?)
    }

    /// The same, for a log that may have no file.
    pub(crate) fn peek_at(path: Option<&Path>, unsaved: &Unsaved) -> Result<Self> {
        let bytes = unsaved.lock().clone();
        match path {
            Some(path) if bytes.is_empty() => Self::peek(path),
            _ => Ok(Self::new(path.map(PathBuf::from), String::from_utf8(bytes)?)),
        }
    }

    fn of(path: &Path, file: File) -> Result<Self> {
        let mut log = Self::new(Some(std::path::absolute(path)?), String::new());
        log.length = file.metadata()?.len();
        log.file = Some(file);
        Ok(log)
    }

    /// One write, so that the kernel has it all before this returns. Gives where it went.
    pub(crate) fn append(&mut self, bytes: &[u8]) -> io::Result<Range<u64>> {
        match (&mut self.file, &self.path) {
            (Some(file), _) => {
                if self.is_torn {
                    file.set_len(self.length)?;
                }
                self.is_torn = false;
                if let Err(error) = file.write_all(bytes) {
                    self.is_torn = file.set_len(self.length).is_err();
                    return Err(explain(error, self.path.as_deref().unwrap_or(Path::new(""))));
                }
            }
            (None, Some(path)) => {
                self.dirty_directories = directories_to_sync(path);
                let mut unsaved = self.unsaved.lock();
                self.file = Some(create(path, &[&unsaved, bytes].concat())?);
                unsaved.clear();
            }
            (None, None) => self.unsaved.lock().extend(bytes),
        }
        self.is_dirty = true;
        let start = self.length;
        self.length += bytes.len() as u64;
        Ok(start..self.length)
    }

    /// Waits until the disk itself has what was appended, on another thread.
    pub(crate) async fn sync(&mut self) -> io::Result<()> {
        let Some(file) = self.file.as_ref().filter(|_| self.is_dirty) else { return Ok(()) };
        let file = file.try_clone()?;
        let directories = std::mem::take(&mut self.dirty_directories);
        self.is_dirty = false;
        let sync = move || {
            file.sync_data()?;
            // Some file systems cannot sync a directory, and one may be closed to reading.
            for directory in directories {
                File::open(directory).and_then(|it| it.sync_all()).or_debug("sync a directory");
            }
            Ok(())
        };
        tokio::task::spawn_blocking(sync).await?
    }

    /// Moves all from `start` on to the end of another file, and gives that file's path.
    pub(crate) fn set_aside(&mut self, start: u64) -> Result<PathBuf> {
        let aside = self.path.clone().unwrap_or_default().with_added_extension("torn");
        // Whoever supplied the session may have put a link beside it.
        ensure!(
            aside.symlink_metadata().map_or(true, |found| found.is_file()),
            "its unfinished last line belongs in {}, which is not a regular file; remove that",
            aside.display()
        );
        let tail = [self.reader().bytes(start..self.length)?, b"\n"].concat();
        OpenOptions::new().append(true).create(true).mode(0o600).open(&aside)?.write_all(&tail)?;
        self.file.iter().try_for_each(|file| file.set_len(start))?;
        self.length = start;
        Ok(aside)
    }

    pub(crate) fn make_private(&self) -> io::Result<()> {
        self.file.iter().try_for_each(|file| file.set_permissions(Permissions::from_mode(0o600)))
    }

    pub(crate) fn reader(&self) -> Reader<'_> {
        Reader { log: self, start: 0, window: Vec::new() }
    }
}

impl Drop for Log {
    /// Closing is not enough: a program that another thread is starting shares the lock until it
    /// has been loaded.
    fn drop(&mut self) {
        _ = self.file.as_ref().map(File::unlock);
    }
}

fn open(path: &Path, options: &mut OpenOptions) -> Result<File> {
    // Opening a pipe would block, and a device would swallow the history.
    ensure!(path.is_file() || !path.exists(), "it is not a regular file");
    Ok(options.read(true).mode(0o600).open(path)?)
}

/// The directory of `file`, and each one above it that has to gain a directory for that to exist.
fn directories_to_sync(file: &Path) -> Vec<PathBuf> {
    let file = std::path::absolute(file).unwrap_or_default();
    let missing = file.ancestors().skip(1).take_while(|directory| !directory.exists()).count();
    file.ancestors().skip(1).take(missing + 1).map(Path::to_owned).collect()
}

/// Says what a failed write has cost, and what to do.
fn explain(error: io::Error, path: &Path) -> io::Error {
    let is_full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
    let remedy = if is_full { "Make room on that disk" } else { "Mend that" };
    let message = format!(
        "{}: {error}. It holds all but the latest message. {remedy}, and go on with the session",
        path.display()
    );
    io::Error::new(error.kind(), message)
}

fn create(path: &Path, contents: &[u8]) -> io::Result<File> {
    let directory = path.parent().unwrap_or(path);
    let in_place = |error: io::Error| {
        io::Error::new(
            error.kind(),
            format!("{}: {error}; --no-session runs without", path.display()),
        )
    };
    DirBuilder::new().recursive(true).mode(0o700).create(directory).map_err(in_place)?;
    let mut options = OpenOptions::new();
    options.read(true).append(true).create_new(true).mode(0o600);
    let mut file = options.open(path).map_err(in_place)?;
    file.lock()?;
    file.write_all(contents).inspect_err(|_| _ = std::fs::remove_file(path)).map_err(in_place)?;
    Ok(file)
}

pub(crate) struct Reader<'a> {
    log: &'a Log,
    start: u64,
    window: Vec<u8>,
}

impl Reader<'_> {
    pub(crate) fn bytes(&mut self, span: Range<u64>) -> io::Result<&[u8]> {
        let Some(file) = &self.log.file else {
            self.log.unsaved.lock()[span.start as usize..span.end as usize]
                .clone_into(&mut self.window);
            return Ok(&self.window);
        };
        if span.start < self.start || span.end > self.start + self.window.len() as u64 {
            let end = span.end.max(span.start + READ_BYTES as u64).min(self.log.length);
            self.window.resize((end - span.start) as usize, 0);
            self.start = span.start;
            file.read_exact_at(&mut self.window, span.start)?;
        }
        Ok(&self.window[(span.start - self.start) as usize..(span.end - self.start) as usize])
    }

    pub(crate) fn line(&mut self, span: &Range<u64>) -> io::Result<&str> {
        str::from_utf8(self.bytes(span.clone())?).map_err(io::Error::other)
    }
}
