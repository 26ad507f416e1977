//! Reading a directory straight from WASI. The C library looks each entry up to give it an inode
//! number, which takes most of a walk's time.

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{DescriptorFlags, DescriptorType, ErrorCode, OpenFlags, PathFlags};

use crate::Bytes;
use crate::paths::from_wasi;

#[derive(Clone, Copy)]
pub struct Kind(DescriptorType);

impl Kind {
    pub fn of(found: &Metadata) -> Self {
        Self(match found {
            _ if found.is_dir() => DescriptorType::Directory,
            _ if found.is_file() => DescriptorType::RegularFile,
            _ if found.is_symlink() => DescriptorType::SymbolicLink,
            _ => DescriptorType::Unknown,
        })
    }

    pub fn is_dir(self) -> bool {
        self.0 == DescriptorType::Directory
    }

    pub fn is_file(self) -> bool {
        self.0 == DescriptorType::RegularFile
    }

    pub fn is_symlink(self) -> bool {
        self.0 == DescriptorType::SymbolicLink
    }
}

/// `path` is absolute.
pub fn list(path: &Path) -> io::Result<Vec<(Bytes, Kind)>> {
    // The C library has the words for an error.
    read(path).map_err(|code| fs::read_dir(path).err().unwrap_or_else(|| io::Error::other(code)))
}

fn read(path: &Path) -> Result<Vec<(Bytes, Kind)>, ErrorCode> {
    let (root, _) = get_directories().pop().ok_or(ErrorCode::NoEntry)?;
    let (path, follow) = (format!(".{}", path.display()), PathFlags::SYMLINK_FOLLOW);
    let directory = root.open_at(follow, &path, OpenFlags::DIRECTORY, DescriptorFlags::READ)?;
    let stream = directory.read_directory()?;
    let entries = std::iter::from_fn(|| stream.read_directory_entry().transpose());
    entries.map(|entry| entry.map(|entry| (from_wasi(entry.name), Kind(entry.type_)))).collect()
}
