//! Files with more than one name, where a decision on the path says too little.
//!
//! Package managers link whole trees, so such files can be read, unless another of their names is
//! one that the tool may not read. They are never changed in place, since nothing says where the
//! other names are; replacing one changes only the name that was allowed.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, io};

use mortise_policy::{Capability, Protection, Refusal};
use rustix::fs::Stat;
use rustix::io::Errno;

use super::Files;
use super::locate::{Access, Place};
use super::operations::kind;
use crate::gate::Gate;

/// The hidden and denied files that have other names, in the workspace and the hidden directories.
#[derive(Default)]
pub(crate) struct HardLinks(Mutex<Scan>);

#[derive(Default)]
struct Scan {
    /// In seconds. A new link changes its file's ctime, so the scan holds for older files.
    started: i64,
    by_inode: HashMap<u64, Vec<PathBuf>>,
}

impl Files {
    pub(super) fn check_hard_links(
        &self,
        place: &Place,
        stat: &Stat,
        access: Access,
    ) -> io::Result<()> {
        if stat.st_nlink <= 1 || kind(stat).is_dir() {
            return Ok(());
        }
        if access == Access::Write {
            let reason = "it has other hard links, so changing it in place could change a file \
                          elsewhere; replace it instead";
            return self.forbid(Capability::write(&place.host), reason);
        }
        let mut scan = self.gate.plugin.hard_links.0.lock().unwrap_or_else(PoisonError::into_inner);
        // One scan serves a whole call, or a freshly linked tree would need one for each file.
        if stat.st_ctime >= scan.started && !self.scanned_links.replace(true) {
            *scan = Scan::run(&self.gate)?;
        }
        let is_same = |path: &&PathBuf| {
            rustix::fs::lstat(*path)
                .is_ok_and(|other| (other.st_dev, other.st_ino) == (stat.st_dev, stat.st_ino))
        };
        for other in scan.by_inode.get(&stat.st_ino).into_iter().flatten().filter(is_same) {
            self.gate.check(&Capability::read(other)).map_err(|_| Errno::ACCESS)?;
        }
        Ok(())
    }
}

impl Scan {
    fn run(gate: &Gate) -> io::Result<Self> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        // File times come from a coarser clock, which can lag.
        let mut scan = Self { started: now.as_secs().cast_signed() - 1, ..Self::default() };

        let mut policy = gate.policy().clone();
        policy.needs = vec![Capability::read("/")];
        let is_barred = |path: &Path| {
            matches!(
                policy.decide(&Capability::read(path)),
                Err(Refusal::Denied(_) | Refusal::Protected(_))
            )
        };
        let hidden = policy.protections.roots().filter(|&(root, protection)| {
            protection == Protection::Hidden && root != Path::new("/proc")
        });
        let roots = hidden.map(|(root, _)| root).chain([gate.run.workspace.as_path()]);

        let mut pending: Vec<_> = roots.map(|root| (root.to_owned(), root.is_dir())).collect();
        while let Some((path, is_directory)) = pending.pop() {
            if gate.clock.is_stopped() {
                return Err(Errno::INTR.into());
            }
            if is_directory {
                let entries = fs::read_dir(&path).into_iter().flatten().flatten();
                pending.extend(entries.map(|entry| {
                    (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()))
                }));
            } else if is_barred(&path)
                && let Ok(found) = fs::symlink_metadata(&path)
                && found.nlink() > 1
            {
                scan.by_inode.entry(found.ino()).or_default().push(path);
            }
        }
        Ok(scan)
    }
}
