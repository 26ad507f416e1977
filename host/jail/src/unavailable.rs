//! Why a machine has no jail, and what would give it one.

use std::fmt;
use std::path::Path;

const APPARMOR: &str = include_str!("../../../packaging/apparmor");

/// The places that [`APPARMOR`] names for the executable.
const INSTALLED: &str = "/usr/{,local/}bin/mortise";

const INSTALL_APPARMOR: &str = "mortise doctor --print apparmor | sudo tee /etc/apparmor.d/mortise \
    && sudo apparmor_parser -r /etc/apparmor.d/mortise";

/// A seccomp profile under which a container can hold a jail.
pub const SECCOMP_PROFILE: &str = include_str!("../../../packaging/seccomp.json");

/// An AppArmor profile that lets the executable at this real path make a jail.
pub fn apparmor_profile(executable: &Path) -> String {
    let mut pattern = String::new();
    for &byte in executable.as_os_str().as_encoded_bytes() {
        // By its number, no byte can be a wildcard or end the string.
        match byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) {
            true => pattern.push(byte.into()),
            false => pattern.push_str(&format!("\\x{byte:02x}")),
        }
    }
    APPARMOR.replace(INSTALLED, &pattern)
}

/// All that stands in the way of a jail, so that one change of the machine can cure it.
/// It is displayed on one line, with the cures.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unavailable {
    /// Never empty.
    pub obstacles: Vec<Obstacle>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Obstacle {
    NotLinux,
    OldKernel {
        release: String,
    },
    /// This sysctl is 0.
    Sysctl {
        name: &'static str,
        /// A value that would serve.
        wanted: u32,
    },
    /// Ubuntu's `kernel.apparmor_restrict_unprivileged_userns`.
    AppArmorRestriction,
    /// An AppArmor profile confines Mortise, as Docker's does.
    AppArmorProfile {
        name: String,
        /// Whether a process with no profile would meet [`Self::AppArmorRestriction`].
        is_restricted: bool,
    },
    Seccomp,
    /// Parts of `/proc` are mounted over, so the kernel gives out no other.
    MaskedProc,
    /// Mortise itself runs in a jail.
    Jailed,
    /// What failed, for no reason that is known.
    Unknown(String),
}

impl Obstacle {
    pub fn cure(&self) -> String {
        match self {
            Self::NotLinux => "run Mortise in a Linux container or virtual machine".into(),
            Self::OldKernel { .. } => "upgrade the kernel".into(),
            Self::Sysctl { name, wanted } => format!(
                "run `echo {name}={wanted} | sudo tee -a /etc/sysctl.d/99-mortise.conf && sudo \
                 sysctl -p /etc/sysctl.d/99-mortise.conf`"
            ),
            Self::AppArmorRestriction => {
                format!("run `{INSTALL_APPARMOR}`, and start Mortise again")
            }
            Self::AppArmorProfile { is_restricted: true, .. } => format!(
                "on the container's host run `{INSTALL_APPARMOR}`, and start the container with \
                 `--security-opt apparmor=mortise`"
            ),
            Self::AppArmorProfile { is_restricted: false, .. } => {
                "start the container with `--security-opt apparmor=unconfined`".into()
            }
            Self::Seccomp => "run `mortise doctor --print seccomp >seccomp.json`, and start the \
                container with `--security-opt seccomp=seccomp.json`"
                .into(),
            Self::MaskedProc => "start the container with `--security-opt systempaths=unconfined` \
                (in Podman, `unmask=/proc/*`), as a user other than root"
                .into(),
            Self::Jailed => "run it outside that jail".into(),
            Self::Unknown(_) => {
                "see whether `dmesg` or the audit log names a security module that refused it"
                    .into()
            }
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotLinux => write!(f, "it needs Linux, and this is {}", std::env::consts::OS),
            Self::OldKernel { release } => {
                write!(f, "it needs Linux 5.12 or later, and this is {release}")
            }
            Self::Sysctl { name, .. } => {
                write!(f, "it needs a user namespace and others within it, and {name} is 0")
            }
            Self::AppArmorRestriction => {
                f.write_str("AppArmor gives a user namespace only to programs that have a profile")
            }
            Self::AppArmorProfile { name, .. } => {
                write!(f, "the AppArmor profile {name} forbids mounts")
            }
            Self::Seccomp => {
                f.write_str("a seccomp filter, such as Docker's, refuses namespaces or mounts")
            }
            Self::MaskedProc => f.write_str("parts of /proc are masked, as in a container"),
            Self::Jailed => f.write_str("this Mortise runs in the jail of another"),
            Self::Unknown(failure) => f.write_str(failure),
        }
    }
}

impl From<Obstacle> for Unavailable {
    fn from(obstacle: Obstacle) -> Self {
        Self { obstacles: vec![obstacle] }
    }
}

impl fmt::Display for Unavailable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let told = self.obstacles.iter().map(|it| format!("{it}: the user can {}", it.cure()));
        f.write_str(&told.collect::<Vec<_>>().join("; also, "))
    }
}
