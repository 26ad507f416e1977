//! The rules in force, for showing to the user.

use std::fmt;

use mortise_policy::Capability;

pub(crate) const BUNDLED_PLUGINS: &str = "bundled plugins";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Permission {
    /// A plugin's name, or words such as `bundled plugins`.
    pub whom: String,
    pub capability: Capability,
    pub basis: Basis,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Default,
    /// By a flag or the config file.
    Allowed,
    Denied,
    ThisRun,
    Stored,
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Default => "by default",
            Self::Allowed => "allowed",
            Self::Denied => "denied",
            Self::ThisRun => "for this run",
            Self::Stored => "always",
        })
    }
}
