//! Between the system's types and those of `wasi:filesystem`.

use std::io;

use rustix::fs::{FileType, OFlags, Stat, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT};
use rustix::io::Errno;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, DescriptorStat, DescriptorType, ErrorCode, MetadataHashValue, NewTimestamp,
    OpenFlags,
};

use crate::files::operations::kind;

/// wasmtime's table, with the codes that it leaves out.
pub(super) fn error_code(error: &io::Error) -> ErrorCode {
    match Errno::from_io_error(error) {
        Some(Errno::XDEV) => ErrorCode::CrossDevice,
        Some(Errno::ROFS) => ErrorCode::ReadOnly,
        Some(Errno::DQUOT) => ErrorCode::Quota,
        Some(Errno::TXTBSY) => ErrorCode::TextFileBusy,
        _ => error.into(),
    }
}

pub(super) fn open_flags(open: OpenFlags, access: DescriptorFlags) -> OFlags {
    let mut flags =
        match (access.contains(DescriptorFlags::READ), access.contains(DescriptorFlags::WRITE)) {
            (true, true) => OFlags::RDWR,
            (false, true) => OFlags::WRONLY,
            (_, false) => OFlags::RDONLY,
        };
    flags.set(OFlags::CREATE, open.contains(OpenFlags::CREATE));
    flags.set(OFlags::EXCL, open.contains(OpenFlags::EXCLUSIVE));
    flags.set(OFlags::TRUNC, open.contains(OpenFlags::TRUNCATE));
    flags.set(OFlags::DIRECTORY, open.contains(OpenFlags::DIRECTORY));
    let synced = DescriptorFlags::FILE_INTEGRITY_SYNC | DescriptorFlags::DATA_INTEGRITY_SYNC;
    flags.set(OFlags::SYNC, access.intersects(synced));
    flags
}

pub(super) fn descriptor_type(kind: FileType) -> DescriptorType {
    match kind {
        FileType::RegularFile => DescriptorType::RegularFile,
        FileType::Directory => DescriptorType::Directory,
        FileType::Symlink => DescriptorType::SymbolicLink,
        FileType::CharacterDevice => DescriptorType::CharacterDevice,
        FileType::BlockDevice => DescriptorType::BlockDevice,
        // The standard adapter traps on `socket`, which would fail a whole listing.
        FileType::Fifo | FileType::Socket | FileType::Unknown => DescriptorType::Unknown,
    }
}

// The widths of `Stat`'s fields differ between systems, hence `as _`.
pub(super) fn descriptor_stat(stat: Stat) -> DescriptorStat {
    let time = |seconds: i64, nanoseconds| {
        Some(Datetime { seconds: seconds.try_into().ok()?, nanoseconds })
    };
    DescriptorStat {
        type_: descriptor_type(kind(&stat)),
        link_count: stat.st_nlink as _,
        size: stat.st_size as _,
        data_access_timestamp: time(stat.st_atime as _, stat.st_atime_nsec as _),
        data_modification_timestamp: time(stat.st_mtime as _, stat.st_mtime_nsec as _),
        status_change_timestamp: time(stat.st_ctime as _, stat.st_ctime_nsec as _),
    }
}

pub(super) fn identity(stat: Stat) -> MetadataHashValue {
    inode_identity(stat.st_dev as _, stat.st_ino as _)
}

/// C libraries make the inode number from `lower` alone, so the device goes into it too.
pub(super) fn inode_identity(device: u64, inode: u64) -> MetadataHashValue {
    MetadataHashValue { lower: inode ^ device.rotate_right(24), upper: device }
}

pub(super) fn timestamps(access: NewTimestamp, modification: NewTimestamp) -> Timestamps {
    let time = |new| match new {
        NewTimestamp::NoChange => Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        NewTimestamp::Now => Timespec { tv_sec: 0, tv_nsec: UTIME_NOW },
        NewTimestamp::Timestamp(at) => Timespec {
            tv_sec: at.seconds.try_into().unwrap_or(i64::MAX),
            tv_nsec: at.nanoseconds.into(),
        },
    };
    Timestamps { last_access: time(access), last_modification: time(modification) }
}
