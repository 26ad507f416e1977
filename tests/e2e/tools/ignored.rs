//! Which files a search passes over.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use serde_json::json;

use crate::support::{Ran, User, seeded};

const DIRECTORIES: [&str; 5] = [".", "a", "a/b", "a/b/c", "b"];

fn files(user: &User, root: &str) -> BTreeSet<String> {
    let found = user.call("grep", json!({ "pattern": "^text", "path": root })).ok();
    found.lines().filter_map(|line| Some(line.strip_suffix(":1: text")?.to_owned())).collect()
}

#[test]
fn ignore_files_rank_as_they_do_for_ripgrep() {
    let pattern = select(vec![
        "x", "!x", "*.log", "!y.log", "/x", "!/y.log", "b/x", "c/", "!c", "/b", "**/c/x", "*/y.*",
    ]);
    let file = select(vec![".ignore", ".gitignore", ".gitignore", ".git/info/exclude"]);
    let rules = prop::collection::vec((select(&DIRECTORIES[..]), file, pattern), 1..12);
    let run = TestRunner::new(seeded(25)).run(&rules, |rules| {
        let user = User::new();
        user.write(".git/HEAD", "");
        for directory in DIRECTORIES {
            user.write(format!("{directory}/x"), "text");
            user.write(format!("{directory}/y.log"), "text");
        }
        for (directory, file, pattern) in rules {
            let path = user.path(format!("{directory}/{file}"));
            let before = std::fs::read_to_string(&path).unwrap_or_default();
            user.write(path, format!("{before}{pattern}\n"));
        }
        let rg = ["--hidden", "--glob", "!.git", "--files-with-matches", "^text", "."];
        let listed = Ran::of(user.program("rg").args(rg)).stdout;
        let mut theirs: BTreeSet<_> =
            listed.lines().map(|path| path.trim_start_matches("./").to_owned()).collect();
        prop_assert_eq!(&files(&user, "."), &theirs);
        // A directory that is named is searched even if it is ignored.
        theirs.retain(|path| path.starts_with("a/b/"));
        if !theirs.is_empty() {
            prop_assert_eq!(files(&user, "a/b"), theirs);
        }
        Ok(())
    });
    run.unwrap();
}

#[test]
fn an_ignore_file_counts_however_it_was_saved() {
    let user = User::new();
    user.write(".gitignore", b"\xef\xbb\xbfa\r\n# caf\xe9\r\n[\r\nb\r\n");
    for name in ["a", "b", "c"] {
        user.write(name, "text");
    }
    assert_eq!(files(&user, "."), ["c".to_owned()].into());
}

#[test]
fn a_worktree_takes_its_exclusions_from_its_repository() {
    let user = User::new();
    user.write("main/.git/info/exclude", "a\n");
    user.write("main/.git/worktrees/side/commondir", "../..\n");
    user.write("side/.git", "gitdir: ../main/.git/worktrees/side\n");
    user.write("side/a", "text");
    user.write("side/b", "text");
    assert_eq!(files(&user, "."), ["side/b".to_owned()].into());
}
