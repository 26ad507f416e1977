//! From how a path is spelt to the file that it means. Rules are about the second.

use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};

/// Linux's limit on the links in one lookup.
const MAX_LINKS: usize = 40;

/// The questions that resolution has for the file system. Both get link-free absolute paths.
pub trait Disk {
    /// The target of `path`, if it is a link that should be followed.
    fn read_link(&mut self, path: &Path) -> Option<PathBuf>;

    /// Fails if `..` cannot lead out of `directory`.
    fn leave(&mut self, directory: &Path) -> io::Result<()>;
}

/// Resolves an absolute path as the kernel would, except that the file need not exist.
/// Gives `None` for a loop of links.
pub fn resolve(
    path: &Path,
    follow_last: bool,
    disk: &mut impl Disk,
) -> io::Result<Option<PathBuf>> {
    let mut resolved = PathBuf::from("/");
    let mut pending = reversed_steps(path);
    let mut links = 0;
    while let Some(step) = pending.pop() {
        if step == ".." {
            disk.leave(&resolved)?;
            resolved.pop();
            continue;
        }
        resolved.push(step);
        if (follow_last || !pending.is_empty())
            && let Some(target) = disk.read_link(&resolved)
        {
            links += 1;
            if links > MAX_LINKS {
                return Ok(None);
            }
            resolved.pop();
            if target.is_absolute() {
                resolved = PathBuf::from("/");
            }
            pending.extend(reversed_steps(&target));
        }
    }
    Ok(Some(resolved))
}

fn reversed_steps(path: &Path) -> Vec<OsString> {
    let steps =
        path.components().filter(|c| matches!(c, Component::Normal(_) | Component::ParentDir));
    steps.rev().map(|step| step.as_os_str().to_owned()).collect()
}
