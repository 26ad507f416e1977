//! From a binding or a path to a file that SQLite can open: the user's own, or an import.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use mortise_policy::{Capability, Refusal};
use mortise_tables::{
    Cache, Export, Exports, Import, MAX_TABLES, ShouldStop, Stamp, Warning, is_export_name,
    is_sqlite,
};
use rustix::fs::{Access, Dir, Mode, OFlags};

use crate::bindings::files::{self, EntryKind};
use crate::files::{describe, names};
use crate::gate::Gate;
use crate::guest::Guest;

/// Never waits, as opening a FIFO would.
const READ: OFlags = OFlags::RDONLY.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

/// What the caller may read, open.
pub(super) struct Found {
    /// Free of links.
    path: PathBuf,
    exports: Exports,
    /// The files of a directory that the caller may not have.
    left_out: Vec<Warning>,
    is_bound: bool,
}

pub(super) struct LocalFile {
    /// Free of links.
    pub(super) path: PathBuf,
    pub(super) reading: Reading,
    pub(super) warnings: Vec<Warning>,
    pub(super) import: Option<Import>,
    /// Of a file that is read with no lock, and of its log.
    stamps: Option<[Option<Stamp>; 2]>,
}

/// To read a database in WAL mode, SQLite makes a log and an index of it beside the file. The
/// directory may be read-only, and a right to read makes no files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    Locked,
    /// The file holds everything.
    Alone,
    /// There is a log, and its index is made in memory.
    WithLog,
}

impl Guest {
    pub(super) async fn find_by_path(&mut self, path: &str) -> Result<Found> {
        let place = self.files.locate(path).map_err(plain)?;
        let right = Capability::read(&place.host);
        self.gate.require(&right).await.map_err(|denial| anyhow!("{denial}"))?;
        let mut left_out = Vec::new();
        let exports = match self.files.open_regular(place.guest.as_os_str(), OFlags::RDONLY) {
            Err(error) if error.kind() == io::ErrorKind::IsADirectory => {
                let entries = files::Host::entries(self, names::to_guest(place.guest.as_os_str()));
                let entries = entries.map_err(anyhow::Error::msg)?.into_iter();
                let entries = entries.filter(|entry| entry.kind != EntryKind::Directory);
                open_all(entries.map(|entry| entry.name), &mut left_out, |name| {
                    let path = place.guest.join(names::to_host(name));
                    self.files.open_regular(path.as_os_str(), OFlags::RDONLY).map_err(plain)
                })?
            }
            file => {
                Exports::File(Export { name: file_name(&place.host), file: file.map_err(plain)? })
            }
        };
        Ok(Found { path: place.host, exports, left_out, is_bound: false })
    }
}

/// A plugin never sees the path, so no error shows it.
pub(super) fn find_bound_file(path: &Path) -> Result<Found> {
    let open = || {
        let real = fs::canonicalize(path)?;
        Ok((regular(rustix::fs::open(&real, READ, Mode::empty())?.into())?, real))
    };
    let (file, real) = open().map_err(plain).context("its file cannot be opened")?;
    let exports = Exports::File(Export { name: file_name(path), file });
    Ok(Found { path: real, exports, left_out: Vec::new(), is_bound: true })
}

/// Tools may be able to write in it, so no link is followed, and the user's denials hold.
pub(super) fn find_bound_directory(path: &Path, gate: &Gate) -> Result<Found> {
    let open = || {
        let handle = mortise_disk::open_directory(path)?;
        let directory = rustix::fs::openat(handle, ".", READ, Mode::empty())?;
        let mut entries = Vec::new();
        for entry in Dir::read_from(&directory)? {
            entries.push(names::to_guest(OsStr::from_bytes(entry?.file_name().to_bytes())));
        }
        Ok((directory, entries))
    };
    let (directory, entries) = open().map_err(plain).context("its directory cannot be opened")?;

    let mut policy = gate.policy().clone();
    policy.needs = vec![Capability::read("/")];
    let mut left_out = Vec::new();
    let exports = open_all(entries.into_iter(), &mut left_out, |name| {
        let name = names::to_host(name);
        // A rule or protection on the whole directory yields to its binding.
        if let Err(refusal @ (Refusal::Denied(_) | Refusal::Protected(_))) =
            policy.decide(&Capability::read(path.join(&name)))
        {
            let of_directory = policy.decide(&Capability::read(path)).err();
            ensure!(of_directory == Some(refusal), "the user's rules keep it from tools");
        }
        let file = rustix::fs::openat(&directory, &name, READ | OFlags::NOFOLLOW, Mode::empty());
        ensure!(!matches!(file, Err(rustix::io::Errno::LOOP)), "it is a symbolic link");
        file.map_err(io::Error::from).and_then(|file| regular(file.into())).map_err(plain)
    })?;
    Ok(Found { path: path.to_owned(), exports, left_out, is_bound: true })
}

fn open_all(
    entries: impl Iterator<Item = String>,
    left_out: &mut Vec<Warning>,
    mut open: impl FnMut(&str) -> Result<File>,
) -> Result<Exports> {
    let mut names: Vec<_> = entries.filter(|name| is_export_name(name)).collect();
    ensure!(!names.is_empty(), "the directory holds no CSV, TSV, XLSX or JSON Lines file");
    ensure!(
        names.len() <= MAX_TABLES,
        "the directory holds over the limit of {MAX_TABLES} exports; name one of them"
    );
    names.sort();
    let mut exports = Vec::new();
    for name in names {
        match open(&name) {
            Ok(file) => exports.push(Export { name, file }),
            Err(cause) => left_out.push(Warning::left_out(&name, cause)),
        }
    }
    ensure!(!exports.is_empty(), "{}", left_out[0].text);
    Ok(Exports::Directory(exports))
}

impl Found {
    pub(super) fn prepare(self, cache: &Cache, should_stop: ShouldStop<'_>) -> Result<LocalFile> {
        let Self { path, exports, left_out: mut warnings, is_bound } = self;
        if let Exports::File(export) = &exports
            && is_sqlite(export)?
        {
            // Before the look for a log, so that a writer that comes in between is noticed.
            let found = stamps(&path);
            let reading = Reading::of(&path, &export.file, is_bound);
            let stamps = Some(found).filter(|_| reading != Reading::Locked);
            stamps.into_iter().flatten().flatten().for_each(Stamp::settle);
            return Ok(LocalFile { path, reading, warnings, import: None, stamps });
        }
        let mut import = cache.import(&path, &exports, should_stop)?;
        warnings.append(&mut import.warnings);
        let path = fs::canonicalize(&import.path)?;
        Ok(LocalFile {
            path,
            reading: Reading::Alone,
            warnings,
            import: Some(import),
            stamps: None,
        })
    }
}

impl LocalFile {
    /// With no lock to keep writers out, what was read counts only if none came.
    pub(super) fn check_unchanged(&self) -> Result<()> {
        ensure!(
            self.stamps.is_none_or(|before| before == stamps(&self.path)),
            "the database changed while it was being read; ask again"
        );
        Ok(())
    }
}

impl Reading {
    fn of(path: &Path, file: &File, is_bound: bool) -> Self {
        const WAL_VERSION_AT: u64 = 19;
        let mut version = [0];
        let is_wal = file.read_exact_at(&mut version, WAL_VERSION_AT).is_ok() && version == [2];
        let size = |suffix| fs::symlink_metadata(beside(path, suffix)).ok().map(|it| it.len());
        let can_write = |directory| rustix::fs::access(directory, Access::WRITE_OK).is_ok();
        if !is_wal || (is_bound && path.parent().is_some_and(can_write)) {
            return Self::Locked;
        }
        match (size("-wal"), size("-shm")) {
            (Some(_), Some(_)) => Self::Locked,
            (Some(1..), None) => Self::WithLog,
            _ => Self::Alone,
        }
    }
}

fn stamps(path: &Path) -> [Option<Stamp>; 2] {
    let stamp = |suffix| Some(Stamp::of(&fs::symlink_metadata(beside(path, suffix)).ok()?));
    [stamp(""), stamp("-wal").map(Stamp::of_contents)]
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn regular(file: File) -> io::Result<File> {
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn plain(error: io::Error) -> anyhow::Error {
    anyhow::Error::msg(describe(error))
}
