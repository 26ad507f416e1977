use std::ffi::OsString;

use super::CommandLine;

fn parsed(line: &str) -> CommandLine {
    let words: Vec<OsString> = shlex::split(line).unwrap().into_iter().map(Into::into).collect();
    let mut parsed = CommandLine::parse(&words, &[]).unwrap();
    parsed.expand_aliases(&[]);
    parsed
}

#[test]
fn each_command_names_what_it_writes() {
    let cases = [
        (
            "",
            "status; diff; log -p; --version; --help commit; commit -h; branch; branch -vva; \
            branch --list 'a*'; branch --contains HEAD; branch --sort -committerdate; tag; \
            tag -l 'v*'; tag -n5 v1; stash list; stash show -p; remote -v; remote show origin; \
            config user.name; config --get-regexp a b; config get a.b; config --global a.b c; \
            config --type bool a.b; worktree list; submodule status; reflog; add -n .; \
            push --dry-run; symbolic-ref --short HEAD; lfs ls-files; clean -fd; apply a.patch; \
            -c alias.status=commit status; -c 'alias.a=!git commit' a; -c alias.a=a a; unknown",
        ),
        (
            "Data",
            "add .; --no-pager -C a -c x.y=z fetch; branch a; branch -m b; branch -dr o/a; \
            branch --set-upstream-to=o/a; tag -a v1 -m -l; switch -qc a; checkout -b a; reset; \
            restore --staged ../a; rm --cached a; stash drop; config branch.a.remote o; push -u o a",
        ),
        ("Data, CommitHook", "commit -nm --dry-run; -c 'alias.CI=-p commit -m \"a b\"' ci"),
        (
            "Data, WorkTree",
            "checkout a; switch -; switch -c a b; stash; stash pop; stash -m list; merge a; \
            reset --hard; restore :/; pull",
        ),
        ("Data, Path(\"a\")", "checkout HEAD -- a; restore -s HEAD a; rm -r a; stash push -- a"),
        ("Data, Control(\"config\")", "config a.b c; config unset a.b; remote add o ../a"),
        ("Data, NewWorktree(\"../a\")", "worktree add -qb b ../a main"),
        ("Data, OldWorktree(\"a\")", "worktree remove --force a"),
    ];
    for (expected, lines) in cases {
        for line in lines.split("; ") {
            let targets = parsed(&format!("/usr/bin/git {line}")).targets();
            assert_eq!(format!("{targets:?}"), format!("[{expected}]"), "{line}");
        }
    }
}

#[test]
fn the_options_before_the_verb_say_where() {
    let line = parsed("git -C /a -C b --git-dir=c --work-tree d add -C e");
    assert_eq!(line.directory.to_str(), Some("/a/b"));
    assert_eq!([line.git_directory, line.work_tree], [Some("c".into()), Some("d".into())]);
}
