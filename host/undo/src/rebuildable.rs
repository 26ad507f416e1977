//! Recognises the directories that are not worth keeping.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use rustix::fs::OFlags;

use crate::scan::{names, open_at};

const CACHE_TAG: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// All that the tools which make a virtualenv put at its top. With more, it is somebody's project.
const VIRTUALENV: [&str; 10] = [
    ".gitignore",
    ".lock",
    "CACHEDIR.TAG",
    "bin",
    "etc",
    "include",
    "lib",
    "lib64",
    "pyvenv.cfg",
    "share",
];

/// Whether a build or an install makes this directory again.
pub(crate) fn is_rebuildable(path: &Path, directory: &File) -> bool {
    let open = |name: &str| open_at(directory, name.as_ref(), OFlags::RDONLY);
    let is_tag = |mut file: File| {
        let mut start = [0; CACHE_TAG.len()];
        file.read_exact(&mut start).is_ok() && start == CACHE_TAG
    };
    let holds_nothing_else = || {
        let is_known = |name: &OsString| VIRTUALENV.iter().any(|known| name == known);
        // A handle of its own, since the caller has yet to list this one.
        open(".").and_then(|it| names(&it)).is_ok_and(|names| names.iter().all(is_known))
    };
    path.ends_with("node_modules")
        || path.ends_with("__pycache__")
        || open("CACHEDIR.TAG").is_ok_and(is_tag)
        || (open("pyvenv.cfg").is_ok() && holds_nothing_else())
}
