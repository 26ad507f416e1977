//! All that Mortise knows of git. It never runs git, whose config can run programs, and it trusts
//! none of git's files, which a program or a download may have written.

mod command;
mod config;
mod config_copy;
mod controls;
#[cfg(target_os = "linux")]
pub mod doubtful;
mod file;
mod index;
mod repository;
mod settings;
mod tracked;
mod trust;
mod user_config;

use std::ffi::OsString;

pub use self::command::{CommandLine, Target};
pub use self::config::{RiskyLine, risky_lines};
pub use self::config_copy::{Taken, take_changes};
pub use self::controls::{Control, controls};
pub use self::index::{Entry, Index, PartialIndex};
pub use self::repository::{Directories, Repository, Worktree, is_git_name};
pub use self::settings::MAX_CONFIG_BYTES;
pub use self::tracked::TrackedEnvFiles;
pub use self::trust::{Trusted, trust};
pub use self::user_config::{ConfigSources, Generated, UserConfig, ignore_line};

/// Whether these look like the arguments of `git status` or `git diff`, or of a shell that runs one.
pub fn compares_work_tree(arguments: &[OsString]) -> bool {
    let arguments = arguments.iter().map(|argument| argument.as_encoded_bytes());
    let mut words = arguments.flat_map(|text| text.split(|byte| !byte.is_ascii_alphanumeric()));
    words.any(|word| word == b"git") && words.any(|word| word == b"status" || word == b"diff")
}
