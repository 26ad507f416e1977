//! Files with more than one name, where a decision on the path says too little.
//!
//! Package managers link whole trees, so such files can be read, unless another of their names is
//! one that the tool may not read. They are never changed in place, since nothing says where the
//! other names are; replacing one changes only the name that was allowed.

use std::io;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use mortise_disk::Visit;
use mortise_policy::{Capability, Protection, Refusal};
use parking_lot::Mutex;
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
    links: mortise_disk::HardLinks,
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
        let mut scan = self.gate.plugin.hard_links.0.lock();
        // One scan serves a whole call, or a freshly linked tree would need one for each file.
        if stat.st_ctime >= scan.started && !self.scanned_links.replace(true) {
            *scan = Scan::run(&self.gate)?;
        }
        for other in scan.links.names_of(stat) {
            self.gate.check(&Capability::read(other)).map_err(|_| Errno::ACCESS)?;
        }
        Ok(())
    }
}

impl Scan {
    fn run(gate: &Gate) -> io::Result<Self> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        // File times come from a coarser clock, which can lag.
        let started = now.as_secs().cast_signed() - 1;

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

        let visit = |path: &Path, is_directory| match is_directory {
            _ if gate.clock.is_stopped() => Err(Errno::INTR.into()),
            // It is large, and has no file with two names.
            true if path == gate.run.undo_store => Ok(Visit::Skip),
            false if !is_barred(path) => Ok(Visit::Skip),
            _ => Ok(Visit::Take),
        };
        Ok(Self { started, links: mortise_disk::HardLinks::find(roots, visit)? })
    }
}
