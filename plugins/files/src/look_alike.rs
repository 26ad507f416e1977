//! Finds the file that a path was meant for, when its name has what a model cannot see or type.

use std::fmt::Write;
use std::path::{Path, PathBuf, absolute};

use mortise_sdk::{check, files};
use mortise_text::names::look_alikes;

/// Nothing, if `path` is there.
pub fn find(path: &Path) -> Vec<PathBuf> {
    if is_there(path) {
        return Vec::new();
    }
    // Asked first, so that a look where the tool may not read leaves no denial on the receipt.
    let may_read = |path: &Path| {
        absolute(path).is_ok_and(|path| check(&format!("read:{}", path.display())).is_ok())
    };
    let list = |directory: &Path| {
        let entries = may_read(directory).then(|| files::entries(directory).ok()).flatten();
        entries.into_iter().flatten().map(|entry| entry.name).collect()
    };
    look_alikes(path, &|path| may_read(path) && is_there(path), &list)
}

fn is_there(path: &Path) -> bool {
    !path.symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}

/// As a JSON string, in which what cannot be seen is an escape.
pub fn spelt_out(path: &Path) -> String {
    let mut spelt = String::new();
    for c in serde_json::Value::from(path.to_string_lossy()).to_string().chars() {
        if c.is_ascii() || c.escape_debug().len() == 1 {
            spelt.push(c);
        } else {
            c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(spelt, "\\u{unit:04x}"));
        }
    }
    spelt
}
