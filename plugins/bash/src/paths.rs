//! Paths as bytes, which is how a shell has them, and the way from those to WASI's.

use std::fs::{self, Metadata};
use std::io;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use bstr::ByteSlice;
use mortise_sdk::files::{self, Access, Details, Draft, Target};
use rustix::fs::{AtFlags, CWD, FileType, Timespec, Timestamps, UTIME_NOW};

use crate::Bytes;
use crate::listing::{self, Kind};

/// The host passes a byte `b` that is not UTF-8 as U+10FE00 + `b`.
const FIRST_ESCAPE: u32 = 0x10_FE00;

fn escaped_byte(c: char) -> Option<u8> {
    u8::try_from(u32::from(c).checked_sub(FIRST_ESCAPE)?).ok().filter(|byte| !byte.is_ascii())
}

pub fn to_wasi(path: &[u8]) -> PathBuf {
    if path.is_ascii() {
        return path.to_str_lossy().into_owned().into();
    }
    let mut text = String::with_capacity(path.len());
    for (start, end, c) in path.char_indices() {
        if c.len_utf8() == end - start && escaped_byte(c).is_none() && path[start..end].is_utf8() {
            text.push(c);
        } else {
            let escape = |byte: &u8| char::from_u32(FIRST_ESCAPE + u32::from(*byte));
            text.extend(path[start..end].iter().filter_map(escape));
        }
    }
    text.into()
}

pub fn from_wasi(path: impl AsRef<std::ffi::OsStr>) -> Bytes {
    if path.as_ref().is_ascii() {
        return path.as_ref().as_encoded_bytes().into();
    }
    let mut bytes = Bytes::new();
    for c in path.as_ref().to_string_lossy().chars() {
        match escaped_byte(c) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

pub fn join(directory: &[u8], name: &[u8]) -> Bytes {
    let slash: &[u8] = if directory.is_empty() || directory.ends_with(b"/") { b"" } else { b"/" };
    [directory, slash, name].concat()
}

/// Without its final slashes, unless that is all it has.
pub fn trimmed(path: &[u8]) -> &[u8] {
    &path[..path.rfind_not_byteset("/").map_or(path.len().min(1), |last| last + 1)]
}

pub fn base_name(path: &[u8]) -> &[u8] {
    match trimmed(path) {
        b"/" => b"/",
        path => &path[path.rfind_byte(b'/').map_or(0, |slash| slash + 1)..],
    }
}

pub fn parent(path: &[u8]) -> &[u8] {
    let path = trimmed(path);
    path.rfind_byte(b'/').map_or(b".", |slash| trimmed(&path[..=slash]))
}

/// An absolute path without `.` and `..`, going by its text alone.
pub fn normalized(path: &[u8]) -> Bytes {
    let mut names = Vec::new();
    for name in path.split_str("/") {
        match name {
            b"" | b"." => {}
            b".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    [b"/", &names.join(&b'/')[..]].concat()
}

/// The GNU C library's words for an error.
pub fn reason(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "No such file or directory".into(),
        io::ErrorKind::CrossesDevices => "Invalid cross-device link".into(),
        _ => {
            let text = error.to_string();
            let words = text.split(" (os error").next().unwrap_or_default();
            match words.rsplit(": ").next().unwrap_or_default() {
                "Symbolic link loop" => "Too many levels of symbolic links".into(),
                "Filename too long" => "File name too long".into(),
                words => words.into(),
            }
        }
    }
}

/// A working directory. Each subshell has its own, so the C library's cannot serve.
#[derive(Clone, Default)]
pub struct Directory {
    /// With no links in it.
    pub path: std::rc::Rc<[u8]>,
    /// Another directory may have taken its name, and must not be mistaken for it.
    pub is_gone: bool,
}

impl Directory {
    pub fn at(path: &[u8]) -> Self {
        Self { path: path.into(), is_gone: false }
    }

    /// An empty path names nothing. It must never come to mean this directory.
    pub fn absolute(&self, path: &[u8]) -> io::Result<Bytes> {
        match path {
            [] => Err(io::ErrorKind::NotFound.into()),
            [b'/', ..] => Ok(path.into()),
            _ if !self.is_gone => Ok(join(&self.path, path)),
            [b'.', b'.', rest @ ..] if matches!(rest, [] | [b'/', ..]) => {
                Ok([parent(&self.path), rest].concat())
            }
            _ => Err(io::ErrorKind::NotFound.into()),
        }
    }

    pub fn locate(&self, path: &[u8]) -> io::Result<PathBuf> {
        Ok(to_wasi(&self.absolute(path)?))
    }

    pub fn stat(&self, path: &[u8]) -> io::Result<Metadata> {
        fs::metadata(self.locate(path)?)
    }

    pub fn lstat(&self, path: &[u8]) -> io::Result<Metadata> {
        fs::symlink_metadata(self.locate(path)?)
    }

    pub fn is_directory(&self, path: &[u8]) -> bool {
        self.stat(path).is_ok_and(|found| found.is_dir())
    }

    /// In the order that the file system gives.
    pub fn list(&self, path: &[u8]) -> io::Result<Vec<(Bytes, Kind)>> {
        listing::list(&self.locate(path)?)
    }

    pub fn link_target(&self, path: &[u8]) -> io::Result<Bytes> {
        fs::read_link(self.locate(path)?).map(from_wasi)
    }

    /// With every link followed.
    pub fn real(&self, path: &[u8]) -> io::Result<Bytes> {
        fs::canonicalize(self.locate(path)?).map(from_wasi)
    }

    /// With every link followed but a last one.
    pub fn entry(&self, path: &[u8]) -> Option<Bytes> {
        self.real(parent(path)).ok().map(|above| join(&above, base_name(path)))
    }

    /// A final slash leads through no link here.
    pub fn create_directory(&self, path: &[u8]) -> io::Result<()> {
        fs::create_dir(self.locate(trimmed(path))?)
    }

    pub fn mode(&self, path: &[u8]) -> io::Result<u32> {
        files::mode(self.locate(path)?).map_err(io::Error::other)
    }

    /// Of a link itself.
    pub fn details(&self, path: &[u8]) -> io::Result<Details> {
        files::details(self.locate(path)?).map_err(io::Error::other)
    }

    pub fn set_mode(&self, path: &[u8], mode: u32) -> io::Result<()> {
        files::set_mode(self.locate(path)?, mode).map_err(io::Error::other)
    }

    /// To those of `like`, or to now.
    pub fn set_times(&self, path: &[u8], like: Option<&Metadata>) -> io::Result<()> {
        let time = |time: Option<io::Result<SystemTime>>| match time
            .and_then(|it| it.ok()?.duration_since(UNIX_EPOCH).ok())
        {
            Some(since) => {
                Timespec { tv_sec: since.as_secs() as _, tv_nsec: since.subsec_nanos() as _ }
            }
            None => Timespec { tv_sec: 0, tv_nsec: UTIME_NOW },
        };
        let times = Timestamps {
            last_access: time(like.map(Metadata::accessed)),
            last_modification: time(like.map(Metadata::modified)),
        };
        Ok(rustix::fs::utimensat(CWD, self.locate(path)?, &times, AtFlags::empty())?)
    }

    /// Equal for two names of one file. Links are followed.
    pub fn identity(&self, path: &[u8]) -> Option<u64> {
        // The C library gives a link's own number even when it follows the link.
        rustix::fs::stat(to_wasi(&self.real(path).ok()?)).ok().map(|stat| stat.st_ino)
    }

    /// Whether a file has more than one name. Links are followed.
    pub fn is_hard_linked(&self, path: &[u8]) -> bool {
        let found = self.locate(path).and_then(|path| Ok(rustix::fs::stat(path)?));
        found.is_ok_and(|found| {
            found.st_nlink > 1 && FileType::from_raw_mode(found.st_mode).is_file()
        })
    }

    /// Whether both the system and this tool's rights allow it.
    pub fn allows(&self, path: &[u8], access: Access) -> bool {
        self.locate(path).is_ok_and(|path| files::allows(path, access))
    }

    pub fn draft(&self, path: &[u8], target: Target) -> io::Result<Draft> {
        Draft::replacing(self.locate(path)?, target).map_err(io::Error::other)
    }

    /// Puts a draft in its file's place. The old file goes on as `backup`.
    pub fn commit(&self, draft: Draft, backup: Option<&[u8]>) -> io::Result<()> {
        let landed = match backup {
            Some(backup) => draft.commit_with_backup(self.locate(backup)?),
            None => draft.commit(),
        };
        match landed.map_err(io::Error::other)? {
            true => Ok(()),
            false => {
                Err(io::Error::other("something else changed it meanwhile, so run this again"))
            }
        }
    }

    pub fn is_same_file(&self, one: &[u8], other: &[u8]) -> bool {
        self.identity(one).is_some_and(|one| Some(one) == self.identity(other))
    }
}
