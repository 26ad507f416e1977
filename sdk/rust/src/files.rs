//! What `std::fs` cannot do under WASI, or does slowly. Links are followed.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::{Error, Result};

pub use crate::bindings::drafts::Target;
use crate::bindings::files::{self, Batch};
pub use crate::bindings::files::{Entry, EntryKind};
pub use crate::bindings::metadata::{Account, Details};
pub use crate::bindings::permissions::{Access, umask};
use crate::bindings::{drafts, folders, metadata, permissions};

/// Batches grow with what has been read, so that a short search holds little memory and a long one
/// wakes threads less often.
const GROWTH: usize = 32;
const MAX_BATCH_BYTES: usize = 1 << 20;
const MIN_BATCH_FILES: usize = 24;
const MAX_BATCH_FILES: usize = 256;
const BATCHES_AHEAD: usize = 6;

/// The permission bits, such as `0o755`.
pub fn mode(path: impl AsRef<Path>) -> Result<u32> {
    files::mode(&absolute(path)?).map_err(Error::msg)
}

/// What `ls -l` shows of a file. A final link is not followed.
pub fn details(path: impl AsRef<Path>) -> Result<Details> {
    metadata::describe(&absolute(path)?).map_err(Error::msg)
}

/// A file keeps a setuid or setgid bit that it has, and never gains one. A directory can.
pub fn set_mode(path: impl AsRef<Path>, mode: u32) -> Result<()> {
    files::set_mode(&absolute(path)?, mode).map_err(Error::msg)
}

/// Writes the whole file or, even after a crash or on a full disk, none of it. Keeps its mode.
pub fn replace(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
    files::replace(&absolute(path)?, contents.as_ref()).map_err(Error::msg)
}

/// Whether `path` exists, and both the system and the tool's rights allow `access`.
pub fn allows(path: impl AsRef<Path>, access: Access) -> bool {
    absolute(path).is_ok_and(|path| permissions::allows(&path, access))
}

/// A file's next contents, which land only if nobody else has changed it. Dropping a draft leaves
/// nothing behind. Errors are the system's own words, such as `Permission denied`.
///
/// ```no_run
/// # use mortise_sdk::files::Draft;
/// loop {
///     let draft = Draft::start("notes.txt")?;
///     draft.write(std::fs::read_to_string("notes.txt")?.to_uppercase())?;
///     if draft.commit()? {
///         break;
///     }
/// }
/// # Ok::<(), mortise_sdk::Error>(())
/// ```
pub struct Draft(pub(crate) drafts::Draft);

impl Draft {
    /// Notes what `path` holds, or that it is missing. Start before you read the file.
    pub fn start(path: impl AsRef<Path>) -> Result<Self> {
        Self::replacing(path, Target::Contents)
    }

    pub fn replacing(path: impl AsRef<Path>, target: Target) -> Result<Self> {
        drafts::Draft::start(&absolute(path)?, target).map(Self).map_err(Error::msg)
    }

    /// Appends all of `data`.
    pub fn write(&self, data: impl AsRef<[u8]>) -> Result<()> {
        self.0.write(data.as_ref()).map_err(Error::msg)
    }

    /// False, with nothing changed, if the file is no longer as it was at the start.
    pub fn commit(self) -> Result<bool> {
        drafts::Draft::commit(self.0, None).map_err(Error::msg)
    }

    /// Like [`Self::commit`], and the old file goes on under the name `backup`.
    pub fn commit_with_backup(self, backup: impl AsRef<Path>) -> Result<bool> {
        drafts::Draft::commit(self.0, Some(&absolute(backup)?)).map_err(Error::msg)
    }
}

/// The room that is left on the disk that holds `/tmp`, which may also hold the session.
pub fn free_scratch_bytes() -> Result<u64> {
    crate::bindings::scratch::free_bytes().map_err(Error::msg)
}

/// A whole directory, in no order.
pub fn entries(directory: impl AsRef<Path>) -> Result<Vec<Entry>> {
    files::entries(&absolute(directory)?).map_err(Error::msg)
}

/// An open directory. It is the quickest way through a tree, above all in a [`crew`](crate::crew).
pub struct Folder(folders::Folder);

impl Folder {
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        folders::Folder::open(&absolute(path)?).map(Self).map_err(Error::msg)
    }

    /// A link is not followed.
    pub fn open_child(&self, name: &str) -> Result<Self> {
        self.0.open_child(name).map(Self).map_err(Error::msg)
    }

    /// In the order of their names.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        self.0.entries().map_err(Error::msg)
    }

    /// `None` for a file that is large, linked, special, missing or refused. Open that one with
    /// `std::fs`, which reads it or says why not.
    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        self.0.read(name)
    }
}

/// Pairs each path with its file's contents, which the host reads ahead on other threads.
///
/// A file that is large, linked, special, missing or refused comes with `None`. Open that one with
/// `std::fs`, which reads it or says why not.
pub fn read_ahead<P: AsRef<Path>>(
    paths: impl IntoIterator<Item = P>,
) -> impl Iterator<Item = (P, Option<Vec<u8>>)> {
    let (mut paths, mut ahead) = (paths.into_iter().fuse(), VecDeque::new());
    let directory = std::env::current_dir().unwrap_or_default();
    let (mut count, mut files_read) = (MIN_BATCH_FILES, 0);
    let batches = std::iter::from_fn(move || {
        while ahead.len() < BATCHES_AHEAD {
            let some: Vec<_> = paths.by_ref().take(count).collect();
            if some.is_empty() {
                break;
            }
            let whole = some.iter().map(|path| directory.join(path).to_string_lossy().into_owned());
            let batch = Batch::start(&whole.collect::<Vec<_>>());
            ahead.push_back((some, batch));
        }
        let (some, batch) = ahead.pop_front()?;
        let contents = batch.map(Batch::finish).unwrap_or_default();
        let bytes: usize = contents.iter().flatten().map(Vec::len).sum();
        let fitting = MAX_BATCH_BYTES / (1 + bytes / some.len());
        files_read += some.len();
        count = fitting.min(files_read / GROWTH).clamp(MIN_BATCH_FILES, MAX_BATCH_FILES);
        Some(some.into_iter().zip(contents.into_iter().chain(std::iter::repeat(None))))
    });
    batches.flatten()
}

/// Unlike `std::path::absolute`, keeps a final `/.`, which asks for a directory.
pub(crate) fn absolute(path: impl AsRef<Path>) -> Result<String> {
    let path = path.as_ref();
    anyhow::ensure!(!path.as_os_str().is_empty(), "the path is empty");
    Ok(std::env::current_dir()?.join(path).to_string_lossy().into_owned())
}
