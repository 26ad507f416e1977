//! `mortise:plugin/permissions`: what the system lets the user do with files.

use std::io;

use mortise_policy::Capability;
use rustix::fs::{Access as Right, AtFlags};

use super::Files;
use super::locate::{Access, Entry};
use crate::bindings::permissions;
use crate::guest::Guest;

impl permissions::Host for Guest {
    fn umask(&mut self) -> u32 {
        umask()
    }

    fn allows(&mut self, path: String, access: permissions::Access) -> bool {
        self.files.allows(&path, access).unwrap_or(false)
    }
}

impl Files {
    /// A question is no attempt, so a no leaves no denial on the receipt.
    fn allows(&mut self, path: &str, access: permissions::Access) -> io::Result<bool> {
        let place = self.locate(path)?;
        let (right, needed) = match access {
            permissions::Access::Read => (Right::READ_OK, Capability::read(&place.host)),
            permissions::Access::Write => (Right::WRITE_OK, Capability::write(&place.host)),
            permissions::Access::Execute => (Right::EXEC_OK, Capability::read(&place.host)),
        };
        let Entry { parent, name } = self.reach(&place, Access::Look)?;
        let is_granted = self.gate.policy().allows(&needed);
        Ok(is_granted && rustix::fs::accessat(parent, name, right, AtFlags::empty()).is_ok())
    }
}

/// The system call can only swap the mask, and other threads make files meanwhile.
#[cfg(target_os = "linux")]
fn umask() -> u32 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let digits = status.lines().find_map(|line| line.strip_prefix("Umask:"));
    digits.and_then(|digits| u32::from_str_radix(digits.trim(), 8).ok()).unwrap_or(0o077)
}

#[cfg(not(target_os = "linux"))]
fn umask() -> u32 {
    static MASK: std::sync::LazyLock<u32> = std::sync::LazyLock::new(|| {
        let mask = rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
        rustix::process::umask(mask);
        mask.as_raw_mode().into()
    });
    *MASK
}
