//! A file's mode, owner and extended attributes.

use std::fs::File;
use std::io;

use mortise_log::OrLog;
use mortise_undo::Reach;
use rustix::fs::{Gid, Mode, Uid, XattrFlags};
use rustix::io::Errno;

use super::Files;
use super::locate::{Access, Place};
use super::operations::kind;
use super::version::Existing;

/// The bits that make a program run as its owner or group.
pub(super) const SET_ID: Mode = Mode::SUID.union(Mode::SGID);

/// Linux's limit on one attribute, and on the list of their names.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

impl Files {
    pub(super) fn set_mode(&mut self, place: &Place, mode: Mode) -> io::Result<()> {
        self.change(place, Reach::Name, |files, entry| {
            mortise_disk::change_mode(&entry.parent, &entry.name, |stat| {
                if kind(stat).is_dir() {
                    return Ok(mode);
                }
                files.require_regular(place, stat)?;
                files.check_hard_links(place, stat, Access::Write)?;
                let gained = SET_ID - Mode::from_raw_mode(stat.st_mode);
                Ok(mode - gained)
            })
        })
    }
}

/// Gives a finished file the old one's mode and, as far as this user may, its owner and its
/// extended attributes, which hold access lists. Writing afterwards would clear setuid.
pub(super) fn take_after(new: &File, old: &Existing) -> io::Result<()> {
    let mut mode = Mode::from_raw_mode(old.stat.st_mode);
    // Under another owner or group, a bit would be a new power.
    if rustix::fs::fchown(new, None, Some(Gid::from_raw(old.stat.st_gid))).is_err() {
        mode -= Mode::SGID;
    }
    if rustix::fs::fchown(new, Some(Uid::from_raw(old.stat.st_uid)), None).is_err() {
        mode -= Mode::SUID;
    }
    if let Some(old) = &old.file {
        copy_extended(old, new);
    }
    Ok(rustix::fs::fchmod(new, mode)?)
}

fn copy_extended(old: &File, new: &File) {
    // The directory's default access list may let in more people than the old file did.
    let removed = rustix::fs::fremovexattr(new, "system.posix_acl_access");
    if !matches!(removed, Err(Errno::NODATA | Errno::NOTSUP)) {
        removed.or_warn("take a directory's access list off a file");
    }
    let mut names = Vec::with_capacity(MAX_ATTRIBUTE_BYTES);
    rustix::fs::flistxattr(old, rustix::buffer::spare_capacity(&mut names))
        .or_debug("list a file's attributes");
    // The system takes a program's capabilities away when it is written to.
    let is_kept = |name: &&[u8]| !matches!(*name, b"" | b"security.capability");
    for name in names.split(|&byte| byte == 0).filter(is_kept) {
        let mut value = Vec::with_capacity(MAX_ATTRIBUTE_BYTES);
        if rustix::fs::fgetxattr(old, name, rustix::buffer::spare_capacity(&mut value)).is_ok() {
            rustix::fs::fsetxattr(new, name, &value, XattrFlags::empty())
                .or_warn(format_args!("keep a file's attribute {}", name.escape_ascii()));
        }
    }
}
