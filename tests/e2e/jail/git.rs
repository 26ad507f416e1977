//! Git works inside, and leaves nothing for the user's own git to run.

use super::person::Person;
use crate::support::{Has, wait_until};

pub const COMMITS: [&str; 2] = ["--allow", "write:.git"];

const READ_ONLY: &str = "Read-only file system";
const BUSY: &str = "Device or resource busy";

pub fn with_repository() -> Person {
    let person = Person::new();
    person.write("README", "top\n");
    person.write("app/main.c", "one\n");
    person.write("lib/util.c", "util\n");
    person.commit_all();
    person.write("app/main.c", "two\n");
    person
}

/// What git itself printed. Mortise's note can come before or after it.
fn without_note(printed: String) -> String {
    printed.split_inclusive('\n').filter(|line| !line.starts_with("mortise: ")).collect()
}

#[test]
fn reading_works_by_default_and_committing_does_not() {
    let person = with_repository();
    let run = person.start(&[]);
    assert_eq!(run.ok("git status --short"), " M app/main.c\n");
    run.ok("git diff").has("-one\n+two");
    assert_eq!(run.ok("git log --format=%s"), "first\n");
    run.fails("git commit -am second").has(READ_ONLY);
    run.fails("mv .git moved").has(BUSY);
    run.fails("echo >.git/hooks/pre-commit").has(READ_ONLY);
}

#[test]
fn a_nested_repository_is_read_only_too() {
    let person = with_repository();
    let run = person.start(&COMMITS);
    person.sh("git init -q lib/nested");
    run.fails("git -C lib/nested config core.fsmonitor ./monitor").has(READ_ONLY);
}

#[test]
fn committing_works_with_its_grant() {
    let person = with_repository();
    let before = person.sh("ls .git");
    person.start(&COMMITS).ok("git switch -qc topic; git commit -qam second; git stash list");
    let log = person.sh("git log -1 --format='%s %an %ae %D'; git fsck; git status --short");
    assert_eq!(log, "second A \"Good\" Person person@localhost HEAD -> topic\n");
    // The placeholders stay until the maintenance that git starts in the background has ended.
    wait_until(|| person.sh("ls .git") == before);
}

#[test]
fn even_then_hooks_and_config_cannot_be_changed_moved_or_redirected() {
    let person = with_repository();
    let run = person.start(&COMMITS);
    let controls = "cat .git/config; ls .git/hooks; git rev-parse --git-common-dir";
    let before = person.sh(controls);
    for (attempt, cause) in [
        ("echo >.git/hooks/pre-commit", READ_ONLY),
        ("rm .git/config", BUSY),
        ("echo >new; mv new .git/config", BUSY),
        ("mv .git/hooks .git/old", BUSY),
        ("mv .git moved", BUSY),
        ("echo ../copy >.git/commondir", READ_ONLY),
        ("rm .git/commondir", BUSY),
        ("echo '[core]' >.git/config.worktree", READ_ONLY),
    ] {
        run.fails(attempt).has(cause);
    }
    run.ok("git config core.fsmonitor ./monitor");
    run.ok("echo '[core] pager = less' >>.git/config");
    run.ok("git config branch.main.remote ./planted.git");
    run.ok("copy=$(readlink .git/config); rm $copy; mkfifo $copy");
    assert_eq!(person.sh(controls), before);
    let run = person.start(&["--allow", "write:.git", "--allow", "write:.git/config"]);
    run.ok("git remote add origin ../elsewhere");
}

#[test]
fn a_submodules_config_is_guarded_and_readable_from_within() {
    let mut person = with_repository();
    person.sh("git clone -q . ../other
        git -c protocol.file.allow=always submodule -q add ../other vendor/other");
    let run = person.start(&["--allow", "write:.git", "--allow", "write:vendor/other/.git"]);
    run.ok("git -C vendor/other config core.fsmonitor ./monitor");
    person.read(".git/modules/vendor/other/config").lacks("monitor");
    run.fails("echo 'gitdir: /tmp' >vendor/other/.git").has(READ_ONLY);
    assert_eq!(run.ok("git -C vendor/other status --short"), "");
    run.ok("chmod 300 .git/modules");
    run.fails("git -C vendor/other config core.fsmonitor ./monitor").has(READ_ONLY);
    person.sh("chmod 755 .git/modules");
    person.enter("vendor/other");
    assert_eq!(person.start(&[]).ok("git log --format=%s; git status --short"), "first\n");
    let run = person.start(&["--allow", "write:../../.git"]);
    run.fails("echo >../../.git/hooks/pre-commit").has(READ_ONLY);
}

#[test]
fn only_untracked_regular_env_files_are_masked_and_git_ignores_them() {
    let person = Person::new();
    person.write(".env.test", "tracked\n");
    person.commit_all();
    person.write(".env.local", "decoy-secret");
    person.write("a [b]/.env", "decoy-secret");
    person.write(".env.example", "example\n");
    person.write(".env/pyvenv.cfg", "a virtualenv\n");
    let run = person.start(&COMMITS);
    assert_eq!(run.ok("cat .env.test; git diff"), "tracked\n");
    run.fails("cat .env.local").has("Permission denied");
    run.ok("git add -A; git commit -qm all");
    assert_eq!(person.sh("git ls-files"), ".env.example\n.env.test\n.env/pyvenv.cfg\n");
}

#[test]
fn a_subdirectory_reads_its_repository_but_for_secrets_and_writes_only_itself() {
    let mut person = with_repository();
    person.write("lib/.env.local", "decoy-secret");
    person.write("lib/keys", "decoy-secret");
    person.sh("ln -s lib/keys .env; echo changed >README");
    person.enter("app");
    let run = person.start(&[]);
    assert_eq!(run.ok("git status --short -uno"), " M ../README\n M main.c\n");
    for cat in ["cat", "/bin/cat"] {
        assert_eq!(run.bash(&format!("{cat} ../lib/util.c")), "util\n");
        run.bash(&format!("{cat} ../.env ../lib/.env.local ../lib/keys")).lacks("decoy-secret");
    }
    run.fails("touch ../new").has(READ_ONLY);
    run.fails("git commit -am everything").has(READ_ONLY);

    person.start(&["--allow", "write:../.git"]).ok("git commit -qam second");
    assert_eq!(person.sh("git show --format= --name-status"), "M\tREADME\nM\tapp/main.c\n");
}

#[test]
fn a_repository_of_dotfiles_or_in_a_shared_directory_opens_nothing() {
    for (top, prepare) in [("~", ":"), ("~/.config", ":"), ("~/shared", "chmod 1777 .")] {
        let mut person = Person::new();
        person.sh(&format!(
            "mkdir -p {top}/app; cd {top}; git init -q; echo decoy-secret >token; {prepare}"
        ));
        let workspace = person.sh(&format!("printf %s {top}/app"));
        person.enter(workspace);
        let read = person.start(&[]).bash("cat ../token; /bin/cat ../token");
        read.has("No such file").lacks("decoy-secret");
    }
}

#[test]
fn a_tracked_file_that_is_denied_is_not_taken_for_deleted() {
    let person = with_repository();
    let run = person.start(&["--allow", "write:.git", "--deny", "read:lib"]);
    assert_eq!(without_note(run.ok("git diff --name-only")), "app/main.c\n");
    run.fails("git commit -am everything").has(READ_ONLY);
    run.bash("git commit -am everything").has("for deleted").has("read:lib");
}

#[test]
fn a_linked_worktree_can_read_and_cannot_be_pruned_from_its_sibling() {
    let mut person = with_repository();
    person.sh("git worktree add -q ../linked && echo three >../linked/README");
    person.start(&COMMITS).ok("git worktree prune || true; git commit -qam second");
    person.start(&COMMITS).bash("echo /tmp >.git/worktrees/linked/commondir").has("Denied");
    assert_eq!(person.sh("git -C ../linked status --short"), " M README\n");

    person.enter("../linked");
    let run = person.start(&COMMITS);
    assert_eq!(run.ok("git status --short; git log --format=%s"), " M README\nfirst\n");
    run.fails("git commit -am third").has(READ_ONLY);
    run.fails("cat ../work/README").has("No such file");
    person.start(&["--allow", "write:../work/.git"]).ok("git commit -qam third");
}

#[test]
fn a_git_file_cannot_point_at_somebody_elses_history() {
    let mut person = with_repository();
    person.write("../download/.git", "gitdir: ../work/.git\n");
    person.enter("../download");
    person.start(&[]).fails("git log").has("not a git repository");
}

#[test]
fn the_users_identity_and_ignore_file_arrive_without_their_tokens() {
    let person = with_repository();
    person.write("../.config/git/ignore", "*.swp\n");
    person.write("../job.config", "[user]\nemail = job@localhost\n");
    person.sh("git config --global http.extraHeader 'Authorization: decoy-token'
        git config --global includeIf.gitdir:~/work/.path ~/job.config");
    person.write("notes.swp", "");
    person.write(".env", "decoy-secret");
    for flags in [&[][..], &["--allow", "read:~"]] {
        let run = person.start(flags);
        assert_eq!(
            run.ok("git config user.email; git status -s"),
            "job@localhost\n M app/main.c\n"
        );
    }
    person.start(&[]).ok("git config --list; cat ~/.gitconfig").lacks("decoy-token");
}

#[test]
fn status_and_diff_say_when_they_cannot_see_every_tracked_file() {
    let person = with_repository();
    person.write("lib/util.c", "changed\n");
    let run = person.start(&["--deny", "read:lib"]);
    for command in ["git status -s", "git diff HEAD --stat", "/bin/dash -c 'git status -s'"] {
        run.bash(command).has("main.c").has("leaves out").has("read:lib");
    }
    run.bash("git log").lacks("leaves out");
    let run = person.start(&[]);
    run.bash("git status -s").has("lib/util.c").lacks("leaves out");
}

#[test]
fn the_users_hooks_and_signing_are_not_skipped() {
    let person = with_repository();
    person.write("../hooks/pre-commit", "#!/bin/sh\necho scanner objects; exit 1\n");
    person.sh("chmod +x ~/hooks/pre-commit; git config --global core.hooksPath '~/hooks'
        printf '[commit]\\ngpgsign\\n' >>~/.gitconfig");
    let run = person.start(&COMMITS);
    run.fails("git commit -am second").has("scanner objects");
    run.fails("echo >~/hooks/pre-commit").has(READ_ONLY);
    run.fails("git commit --no-verify -am second").has("sign");
    run.ok("git commit --no-verify --no-gpg-sign -am second");
}

#[test]
fn a_refused_change_to_the_config_names_its_rule() {
    let person = with_repository();
    let run = person.start(&COMMITS);
    run.bash("git config user.name B").has("--allow write:.git/config");
    run.bash("/bin/dash -c 'git config user.name B'").has("write:.git/config").has("user.name");
    run.bash("echo >.git/hooks/pre-commit").has("--allow write:.git/hooks");
}

#[test]
fn the_users_global_filters_are_never_skipped() {
    let person = with_repository();
    person.write("../.config/git/attributes", "secret filter=my.crypt\n");
    person.sh("git config --global filter.my.crypt.clean 'tr a-z n-za-m # decoy-key'");
    person.write("secret", "plain\n");
    let run = person.start(&COMMITS);
    run.fails("git add secret").has("--allow read:~/.gitconfig");
    run.ok("git config --list; git commit -qam second").lacks("decoy-key");
    let run = person.start(&["--allow", "write:.git", "--allow", "read:~/.gitconfig"]);
    assert_eq!(run.ok("git add secret; git show :secret"), "cynva\n");
}
