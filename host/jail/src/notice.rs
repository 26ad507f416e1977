//! What the jail did of its own accord, which the user and the model must hear of.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use mortise_policy::Capability;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Notice {
    /// A new repository could have made git run something.
    SetAside {
        work_tree: OsString,
        /// The files and settings at fault.
        hazards: Vec<String>,
        /// Why git could not be made to refuse it.
        failure: Option<String>,
    },
    /// A program was ended, because a new secret could not be masked for it.
    Stopped { secret: OsString, failure: String },
    /// The program compares a work tree with its index, and takes the tracked files in this place,
    /// which it cannot see, for unchanged.
    Unseen { place: OsString },
    /// Git is about to fail, since it may not write while it cannot see the tracked files here.
    Frozen { place: OsString },
    /// A program changed these keys in its copy of a repository's config, and they stayed there.
    SettingsDropped { file: OsString, keys: Vec<String> },
    /// Not even the harmless keys could be taken from that copy.
    SettingsLost { file: OsString, failure: String },
    /// A program made a `commondir`, which was set aside unless there is a failure.
    Redirected { file: OsString, failure: Option<String> },
}

impl Notice {
    /// What the notice is about.
    pub fn path(&self) -> PathBuf {
        match self {
            Self::SetAside { work_tree, .. } => Path::new(work_tree).join(".git"),
            Self::Stopped { secret, .. } => secret.into(),
            Self::Unseen { place } | Self::Frozen { place } => place.into(),
            Self::SettingsDropped { file, .. }
            | Self::SettingsLost { file, .. }
            | Self::Redirected { file, .. } => file.into(),
        }
    }

    /// What the program was kept from.
    pub fn capability(&self) -> Capability {
        match self {
            Self::SetAside { .. }
            | Self::SettingsDropped { .. }
            | Self::SettingsLost { .. }
            | Self::Redirected { .. } => Capability::write(self.path()),
            Self::Stopped { .. } | Self::Unseen { .. } | Self::Frozen { .. } => {
                Capability::read(self.path())
            }
        }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SetAside { work_tree, hazards, failure } => {
                let hazards = hazards.join(", ");
                write!(
                    f,
                    "this repository appeared while a program ran, and could make the user's own \
                     git run something through {hazards}. "
                )?;
                match failure {
                    Some(failure) => write!(
                        f,
                        "It could NOT be set aside ({failure}), so nobody should run git there \
                         before checking those"
                    ),
                    None => write!(
                        f,
                        "It is set aside, whole, and git refuses it until the user runs \
                         `mortise trust {}`",
                        quoted(&work_tree.to_string_lossy())
                    ),
                }
            }
            Self::Stopped { failure, .. } => write!(
                f,
                "it appeared while a program ran and could not be masked ({failure}), so the \
                 program was ended; start it again"
            ),
            Self::Unseen { .. } => {
                f.write_str("git leaves out unstaged changes that it cannot read")
            }
            Self::Frozen { .. } => f.write_str(
                "the repository stays read-only, since git would take the tracked files that it \
                 cannot read for deleted",
            ),
            Self::SettingsDropped { keys, .. } => write!(
                f,
                "the change to {} was not kept. Without this capability, a program can change \
                 only its branches' settings",
                keys.join(", ")
            ),
            Self::SettingsLost { failure, .. } => {
                write!(f, "the program's changes to it could not be kept ({failure})")
            }
            Self::Redirected { failure, .. } => {
                f.write_str("it would have the user's own git obey another config, ")?;
                match failure {
                    Some(failure) => write!(
                        f,
                        "and could NOT be set aside ({failure}), so nobody should run git there \
                         before removing it"
                    ),
                    None => f.write_str("so it was set aside"),
                }
            }
        }
    }
}

/// One word for a shell, with nothing in it that a terminal would obey.
fn quoted(text: &str) -> String {
    let text = text.replace(char::is_control, "?");
    match text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c)) {
        true => text,
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
