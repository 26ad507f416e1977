//! Taking back what tools did to files.

mod conversation;
mod early;
mod files;
mod many_files;
mod random;
mod store;
mod survival;
mod users_work;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use mortise_plugins::sha256;
use serde_json::json;

use crate::support::model::calls;
use crate::support::{Called, User};

/// Each path beneath a directory, with its kind, its mode, and its contents or target.
type Tree = BTreeMap<PathBuf, String>;

fn tree(top: &Path) -> Tree {
    let mut tree = Tree::new();
    let mut pending = vec![top.to_owned()];
    while let Some(directory) = pending.pop() {
        for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
            let found = path.symlink_metadata().unwrap();
            let holds = match found.file_type() {
                kind if kind.is_symlink() => format!("{:?}", path.read_link().unwrap()),
                kind if kind.is_file() && found.len() < 100 => {
                    format!("{:?}", String::from_utf8_lossy(&fs::read(&path).unwrap()))
                }
                kind if kind.is_file() => sha256(&fs::read(&path).unwrap()),
                _ => String::new(),
            };
            tree.insert(
                path.strip_prefix(top).unwrap().into(),
                format!("{:o} {holds}", found.mode()),
            );
            pending.extend(found.is_dir().then_some(path));
        }
    }
    tree
}

#[track_caller]
fn assert_tree(user: &User, expected: &Tree, when: &str) {
    let found = tree(&user.workspace);
    let paths: BTreeSet<_> = found.keys().chain(expected.keys()).collect();
    let differences: Vec<_> = (paths.into_iter())
        .filter(|&path| found.get(path) != expected.get(path))
        .map(|path| format!("{path:?}: {:?}, and not {:?}", found.get(path), expected.get(path)))
        .collect();
    assert!(differences.is_empty(), "{when}:\n{}", differences.join("\n"));
}

/// A script that a native shell runs.
fn native(script: &str) -> String {
    format!("/bin/dash -c '{}'", script.replace('\'', r"'\''"))
}

fn bash(user: &User, command: &str) -> Called {
    user.call("bash", json!({ "command": command }))
}

/// A model's reply that runs `command`.
fn runs(command: &str) -> String {
    calls(&[("bash", json!({ "command": command }))])
}

/// Over the size that is copied ahead of need. It is mostly a hole, so it is quick to make.
fn write_large(path: &Path, start: &str) {
    fs::write(path, start).unwrap();
    fs::File::options().write(true).open(path).unwrap().set_len(65 << 20).unwrap();
}

/// Runs `command`, and sees that an undo and a redo each give the tree back.
#[track_caller]
fn round_trip(user: &User, command: &str) -> Called {
    let before = tree(&user.workspace);
    let called = bash(user, command);
    called.ok();
    let after = tree(&user.workspace);
    assert_ne!(before, after, "{command}");
    for (direction, expected) in [("undo", &before), ("redo", &after), ("undo", &before)] {
        user.run(&[direction]).succeeded();
        assert_tree(user, expected, &format!("after the {direction} of {command}"));
    }
    called
}
