use std::path::Path;
use std::process::Command;

use super::Repository;

/// Each case starts from a repository `main` with one commit.
#[test]
fn a_repository_is_found_as_git_finds_it_and_a_pointer_is_believed_only_if_both_ends_agree() {
    // What is made, where the search starts, and then: the root, the claim, and what is verified.
    let cases = [
        ("mkdir main/a", "main/a", "main main/.git main/.git main/.git"),
        ("mkdir main/a; ln -s gone main/a/.git", "main/a", "main main/.git main/.git main/.git"),
        (
            "git -C main worktree add -q ../w",
            "w",
            "w main/.git/worktrees/w main/.git/worktrees/w main/.git",
        ),
        (
            "git clone -q main lib; git -C main -c protocol.file.allow=always submodule -q add ../lib",
            "main/lib",
            "main/lib main/.git/modules/lib main/.git/modules/lib main/.git/modules/lib",
        ),
        ("mkdir a; echo 'gitdir: ../main/.git' >a/.git", "a", "a main/.git"),
        ("mkdir a; ln -s ../main/.git a/.git", "a", "a main/.git"),
        ("git -C main worktree add -q ../w; cp -r w copy", "copy", "copy main/.git/worktrees/w"),
        ("git init -q --separate-git-dir \"$(printf 'd\\377')\" a", "a", "a d\u{fffd}"),
        ("mkdir a; mkfifo a/.git", "a", "a a/.git"),
    ];
    for (script, start, expected) in cases {
        let directory = tempfile::tempdir().unwrap();
        let top = directory.path().canonicalize().unwrap();
        let script = format!(
            "git init -q main; git -C main -c user.name=a -c user.email=a@b commit -qm a --allow-empty
            {script}"
        );
        let mut shell = Command::new("sh");
        shell.args(["-ec", &script]).current_dir(&top).env("GIT_CONFIG_GLOBAL", "/dev/null");
        assert!(shell.status().unwrap().success(), "{script}");

        let start = top.join(start);
        let repository = Repository::around(&start).unwrap();
        let verified = repository.verified_directories().map(|it| [it.own, it.common]);
        let found = [repository.root.to_owned(), repository.claimed_directory()];
        let short = |path: &Path| {
            path.canonicalize().unwrap().strip_prefix(&top).unwrap().display().to_string()
        };
        let found = found.iter().chain(verified.iter().flatten()).map(|path| short(path));
        assert_eq!(found.collect::<Vec<_>>().join(" "), expected, "{script}");
    }
}
