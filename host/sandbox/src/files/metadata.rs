//! `mortise:plugin/metadata`: what `ls -l` shows of a file.

use std::collections::HashMap;
use std::io;

use super::locate::{Access, Entry};
use super::{Files, describe};
use crate::bindings::metadata::{self, Account, Details};
use crate::guest::Guest;

/// The names that this call has looked up, since each look-up reads a file or asks a server.
#[derive(Default)]
pub(super) struct Accounts {
    users: HashMap<u32, Option<String>>,
    groups: HashMap<u32, Option<String>>,
}

impl metadata::Host for Guest {
    fn describe(&mut self, path: String) -> Result<Details, String> {
        self.files.details(&path).map_err(describe)
    }
}

impl Files {
    #[allow(clippy::unnecessary_cast, reason = "the widths of these fields differ between systems")]
    fn details(&mut self, path: &str) -> io::Result<Details> {
        let place = self.locate_name(path)?;
        let entry = self.reach(&place, Access::Look)?;
        let stat = entry.stat()?;
        let attributes = attribute_names(&entry);
        let has =
            |start: &[u8]| attributes.split(|&byte| byte == 0).any(|it| it.starts_with(start));
        Ok(Details {
            mode: stat.st_mode as u32,
            links: stat.st_nlink as u64,
            owner: self.accounts.user(stat.st_uid),
            group: self.accounts.group(stat.st_gid),
            size: stat.st_size as u64,
            blocks: stat.st_blocks as u64,
            modified_seconds: stat.st_mtime as i64,
            modified_nanoseconds: stat.st_mtime_nsec as u32,
            has_acl: has(b"system.posix_acl_"),
            has_context: has(b"security.selinux"),
        })
    }
}

impl Accounts {
    fn user(&mut self, id: u32) -> Account {
        let look_up = || Some(uzers::get_user_by_uid(id)?.name().to_string_lossy().into_owned());
        Account { id, name: self.users.entry(id).or_insert_with(look_up).clone() }
    }

    fn group(&mut self, id: u32) -> Account {
        let look_up = || Some(uzers::get_group_by_gid(id)?.name().to_string_lossy().into_owned());
        Account { id, name: self.groups.entry(id).or_insert_with(look_up).clone() }
    }
}

/// Each ends in a NUL. A file system without extended attributes gives none.
#[cfg(target_os = "linux")]
fn attribute_names(entry: &Entry) -> Vec<u8> {
    use std::os::fd::AsRawFd;
    use std::path::Path;

    let path = Path::new(&format!("/proc/self/fd/{}", entry.parent.as_raw_fd())).join(&entry.name);
    let mut names = vec![0; rustix::fs::llistxattr_query(&path).unwrap_or(0)];
    if !names.is_empty() {
        let length = rustix::fs::llistxattr(&path, &mut names[..]).unwrap_or(0);
        names.truncate(length);
    }
    names
}

#[cfg(not(target_os = "linux"))]
fn attribute_names(_: &Entry) -> Vec<u8> {
    Vec::new()
}
