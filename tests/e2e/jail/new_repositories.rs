//! A repository that appears while a program runs is either left whole, or refused by git.

use serde_json::json;

use super::person::Person;
use super::run::Run;
use crate::support::{Called, Has, Ran, wait_until};

/// What is planted leaves this file, in the home directory, if it runs outside.
const PLANT: &str = "touch ~/planted; false";

const REFUSAL: &str = "set-aside-until-you-run-mortise-trust";

const SERVER: &str = "sleep 600 >/dev/null 2>&1 & until pidof sleep; do :; done";

/// Makes `~/mine`, which stores its secret encrypted, and has a hook and a submodule.
const ENCRYPTING: &str = "git init -q ~/library; git -C ~/library commit -q --allow-empty -m one
    git init -q ~/mine; cd ~/mine; echo 'secret filter=crypt' >.gitattributes; echo one >secret
    git config filter.crypt.clean 'tr a-z n-za-m'; git config filter.crypt.smudge 'tr a-z n-za-m'
    git -c protocol.file.allow=always submodule -q add ~/library; git -C library config alias.st status
    printf '#!/bin/sh\\necho hooked\\n' >.git/hooks/post-commit; chmod +x .git/hooks/post-commit
    git add .; git commit -qm one; sleep 0.05";

/// The user's own git, in each of these directories.
fn is_obeyed(person: &Person, directories: &str) -> bool {
    person.sh(&format!(
        "for d in {directories}; do
            git -C $d status; git -C $d -c user.name=a -c user.email=a@b commit --allow-empty -m a
        done >/dev/null 2>&1 || true"
    ));
    person.home.join("planted").exists()
}

/// What the user's git says as it fails.
#[track_caller]
fn refusal(person: &Person, directory: &str) -> String {
    Ran::of(person.start_program("git".as_ref()).args(["-C", directory, "status"])).failed(128)
}

#[track_caller]
fn trust(person: &Person, directory: &str) -> String {
    Ran::of(person.mortise().args(["trust", directory])).succeeded()
}

/// A run with a program in the background, in a repository.
fn serving() -> (Person, Run) {
    let person = Person::new();
    person.write("README", "");
    person.commit_all();
    person.sh(ENCRYPTING);
    let run = person.start(&[]);
    run.ok(SERVER);
    (person, run)
}

#[track_caller]
fn assert_encrypts(person: &Person, directory: &str) {
    let commit = format!(
        "cd {directory}; git -C library st -s; echo decoy >secret
        git commit -qam two 2>&1; git show HEAD:secret"
    );
    assert_eq!(person.sh(&commit), "hooked\nqrpbl\n");
}

#[test]
fn git_refuses_one_that_could_run_something_until_the_user_trusts_it() {
    let person = Person::new();
    let command = format!(
        "/bin/dash -c 'git init -q; git remote add origin ../far
        git config core.fsmonitor \"{PLANT}\"; echo \"{PLANT}\" >.git/hooks/pre-commit
        chmod +x .git/hooks/pre-commit; cp -a .git original'"
    );
    let mut call = person.mortise();
    let called =
        Called::of(call.args(["call", "bash", "-", "--json"]), &json!({ "command": command }));
    assert!(!is_obeyed(&person, "."));
    refusal(&person, ".").has(REFUSAL);
    called.0["receipt"]["denials"].to_string().has("write:.git").has("mortise trust");
    let hazards = ".git/config (core.fsmonitor), .git/hooks/pre-commit";
    called.ok().has(hazards).has(&format!("`mortise trust {}`", person.workspace.display()));

    trust(&person, ".").has("again").has("core.fsmonitor");
    person.sh("diff -r .git original");
    assert!(is_obeyed(&person, "."));
    trust(&person, ".").has("is not set aside");
    Ran::of(person.mortise().args(["trust", ".."])).failed(1).has("in no git repository");
}

#[test]
fn no_roundabout_way_is_left_either() {
    let person = Person::new();
    person.sh(&format!(
        "git init -q old; git init -q --bare ready; git init -q --bare parts; mkdir renamed
        git -C ready config core.bare false; git -C ready config core.fsmonitor '{PLANT}'
        echo '{PLANT}' >parts/hooks/pre-commit; chmod +x parts/hooks/pre-commit; sleep 0.05"
    ));
    let run = person.start(&[]);
    run.ok(&format!(
        r#"arm() {{ git config -f $1 core.fsmonitor '{PLANT}'; }}
        git init -q --separate-git-dir elsewhere pointer; arm elsewhere/config
        git init -q link; mv link/.git link/data; ln -s data link/.git; arm link/data/config
        git init -q common; cp -r common/.git common/data; arm common/data/config
        echo ../data >common/.git/commondir
        git init -q included; arm included/more; git -C included config include.path ../more
        git init -q inline; echo '[core] fsmonitor = "{PLANT}"' >>inline/.git/config
        git init -q long; yes '#' | head -n 600000 >>long/.git/config; arm long/.git/config
        git init -q outer; mkdir outer/.git/modules
        git init -q --separate-git-dir outer/.git/modules/a outer/a; arm outer/.git/modules/a/config
        git init -q locked/in; arm locked/in/.git/config; touch locked/in/.git/config.set-aside
        chmod 500 locked/in/.git; chmod 100 locked
        git init -q rebase; mkdir rebase/.git/rebase-merge
        echo 'x false' >rebase/.git/rebase-merge/git-rebase-todo
        git init -q twice; ln twice/.git/config twice/alias
        git init -q nest; git init -q --bare nest/.git/modules/a; cp -r old/.git nest/.git/modules/a/b
        arm nest/.git/modules/a/b/config
        mv old moved; git init -q old; arm old/.git/config
        mv ready renamed/.git
        git init -q hooked; rm -r hooked/.git/hooks; mv parts/hooks hooked/.git"#
    ));
    run.ok(&format!("echo 'fsmonitor = \"{PLANT}\"' >>twice/alias"));
    run.ok("mkdir later; echo 'gitdir: ../nest/.git/modules/a/b' >later/.git");
    let places = "pointer link common included inline long outer/a locked/in twice old later \
                  renamed hooked rebase";
    for place in places.split(' ') {
        assert!(!is_obeyed(&person, place), "{place}");
        refusal(&person, place).replace('-', " ").has("set aside until you run mortise trust");
    }
    for place in places.split(' ').filter(|&place| place != "rebase") {
        trust(&person, place).has("again");
        assert!(is_obeyed(&person, place), "{place}");
        person.sh("rm ~/planted");
    }
}

/// The keeper's capabilities stop at the user's first group.
#[test]
fn locking_it_in_a_workspace_of_a_second_group_does_not_help() {
    let person = Person::new();
    person.share_workspace_with_a_second_group();
    person.start(&[]).ok(&format!(
        "for d in fixed closed/in; do git init -q $d; git -C $d config core.fsmonitor '{PLANT}'; done
        git init -q --separate-git-dir data pointer; git -C pointer config core.fsmonitor '{PLANT}'
        chmod -R a-w fixed closed pointer; chmod 100 closed/in/.git closed/in closed"
    ));
    assert_eq!(person.sh("stat -c %a closed fixed/.git"), "2100\n2555\n");
    assert!(!is_obeyed(&person, "fixed closed/in pointer"));
    refusal(&person, "fixed").has(REFUSAL);
    trust(&person, "fixed");
    assert!(is_obeyed(&person, "fixed"));
    person.sh("chmod -R u+rwx .");
}

#[test]
fn filling_the_disk_does_not_help() {
    let no_blocks = "cat /dev/zero >full";
    let no_inodes = "i=0; while true >full$i; do i=$((i + 1)); done";
    for (fill, said) in
        [(no_blocks, "fatal: unable to access"), (no_inodes, "not a git repository")]
    {
        let person = Person::new();
        let plant = format!("git init -q; git config core.fsmonitor \"{PLANT}\"; {fill}; true");
        let call = json!({ "command": format!("/bin/dash -c '{plant}'") });
        let script = r#"mount -t tmpfs -o size=1m,nr_inodes=200 none .; cd "$PWD"
            "$0" call bash "$1" 2>&1; rm full*; git status 2>&1 || test ! -e ~/planted
            "$0" trust . >/dev/null; git status >/dev/null 2>&1; test -e ~/planted"#;
        let mut command = person.start_program("unshare".as_ref());
        command.args(["-rm", "sh", "-ec", script]).arg(person.binary()).arg(call.to_string());
        Ran::of(&mut command).succeeded().has("No space").has("It is set aside").has(said);
    }
}

#[test]
fn the_user_is_told_where_it_cannot_be_set_aside() {
    let person = Person::new();
    let plant = format!(
        "git init -q; git config core.fsmonitor \"{PLANT}\"; mkdir made
        until test -e frozen; do sleep 0.01; done"
    );
    let call = json!({ "command": format!("/bin/dash -c '{plant}'") });
    // The disk turns read-only, as one does after an error.
    let script = r#"mount -t tmpfs none .; cd "$PWD"; ln -s ~/frozen frozen
        "$0" call bash "$1" --allow read:~ & until test -e made; do sleep 0.01; done
        mount --options-mode ignore -o remount,ro "$PWD"; touch ~/frozen; wait"#;
    let mut command = person.start_program("unshare".as_ref());
    command.args(["-rm", "sh", "-ec", script]).arg(person.binary()).arg(call.to_string());
    Ran::of(&mut command).succeeded().has("could NOT be set aside (Read-only file system");
}

#[test]
fn a_program_in_the_background_is_cleared_up_after_even_by_kill_9() {
    let person = Person::new();
    let mut run = person.start(&[]);
    run.ok(&format!(
        "(until test -e go; do sleep 0.01; done; git init -q
        git config core.fsmonitor '{PLANT}'; touch made; sleep 600) >/dev/null 2>&1 &"
    ));
    person.write("go", "");
    wait_until(|| person.path("made").exists());
    run.process.kill().unwrap();
    wait_until(|| person.path(".git/config.set-aside").exists());
    assert!(!is_obeyed(&person, "."));
}

#[test]
fn ordinary_repositories_and_the_users_own_are_left_as_they_are() {
    let person = Person::new();
    person.write("README", "");
    person.commit_all();
    person.sh("git init -q mine; git -C mine config alias.st status; touch mine/.git/hooks/update");
    let run = person.start(&["--allow", "write:.git", "--allow", "write:named/.git/config"]);
    run.ok("mv mine moved; git worktree add -q linked; git clone -q . copy; cd copy
        git -c protocol.file.allow=always submodule -q add ../linked deep/module
        git config user.name B; git commit -qm second; git worktree add -q ../copy-linked; cd ..
        git init -q named; git -C named config alias.st status
        git clone -q . conflict; cd conflict; git branch other
        for b in main other; do git switch -q $b; echo $b >README; git commit -qam $b; done
        git commit -q --allow-empty -m last; ! git rebase main");
    assert_eq!(run.finish(), "");
    person.sh("for d in moved named; do git -C $d st; done
        for d in linked copy-linked copy/deep/module; do git -C $d log; done
        git -C conflict rebase --skip");
}

#[test]
fn worktrees_submodules_and_clones_that_the_user_adds_meanwhile_are_left_as_they_are() {
    for workspace in [".", "app"] {
        let mut person = Person::new();
        person.write("app/README", "");
        person.commit_all();
        person.sh("git clone -q . ~/library");
        person.enter(workspace);
        let run = person.start(&[]);
        run.ok(SERVER);
        person.sh("git worktree add -q linked; git gc -q; git clone -q ~/library clone
            git -c protocol.file.allow=always submodule -q add ~/library deep/module
            git -C ~/library worktree add -q $PWD/foreign; cp -a clone/.git ~/original");
        run.ok("kill $(pidof sleep); while pidof sleep; do :; done");
        assert_eq!(run.finish(), "");
        person.sh("for d in linked deep/module foreign; do git -C $d log; done
            diff -r clone/.git ~/original");
    }
}

#[test]
fn a_repository_that_the_user_moves_in_keeps_its_filters_and_hooks() {
    let (person, run) = serving();
    person.sh("mv ~/mine .; cd mine; git commit -q --allow-empty -m at-once");
    run.ok("true");
    // This rewrites the config, whose time then proves nothing.
    person.sh("git -C mine remote add origin ../far");
    assert_eq!(run.finish(), "");
    assert_encrypts(&person, "mine");
}

#[test]
fn what_a_program_adds_to_a_repository_that_the_user_moved_in_is_not_the_users() {
    let (person, run) = serving();
    run.ok(&format!(
        "(until test -e go; do sleep 0.01; done
        git -C mine config core.fsmonitor '{PLANT}'; touch made) >/dev/null 2>&1 &"
    ));
    person.sh("mv ~/mine .");
    run.ok("touch go; until test -e made; do sleep 0.01; done");
    run.finish().has("mortise trust");
    assert!(!is_obeyed(&person, "mine"));
}

#[test]
fn a_copy_cannot_be_proved_the_users_and_is_refused_rather_than_changed() {
    let (person, run) = serving();
    person.sh("cp -r ~/mine copy");
    run.finish().has("filter.*.clean");
    refusal(&person, "copy").has(REFUSAL);
    refusal(&person, "copy/library").has(REFUSAL);
    trust(&person, "copy");
    assert_encrypts(&person, "copy");
}

#[test]
fn trust_outlasts_the_programs_that_are_still_running() {
    let (person, run) = serving();
    run.ok("git init -q new; git -C new config alias.st status");
    refusal(&person, "new");
    trust(&person, "new");
    run.finish();
    person.sh("git -C new st");
}

#[test]
fn a_program_cannot_trust_its_own_repository() {
    let mut person = Person::new();
    person.borrow(crate::support::BINARY, person.home.join(".local/bin/mortise"));
    person.put_on_path(person.home.join(".local/bin"));
    let run = person.start(&[]);
    run.ok(&format!(
        "git init -q; git config core.fsmonitor '{PLANT}'; MORTISE_HOME=/tmp mortise trust .
        ! MORTISE_HOME=~/.mortise mortise trust ."
    ));
    run.fails("MORTISE_HOME=/tmp mortise trust .").has("Read-only file system");
    assert!(!is_obeyed(&person, "."));
}

#[test]
fn the_user_is_told_of_every_one_however_late() {
    let person = Person::new();
    let run = person.start(&[]);
    let make = |names| format!("for d in {names}; do git init -q $d; git -C $d config a.b c; done");
    run.ok(&make("$(seq 12)"));
    // Nobody waits for this one.
    run.bash(&format!("/bin/dash -c 'until test -e go; do sleep 0.01; done; {}' &", make("late")));
    person.write("go", "");
    wait_until(|| person.path("late/.git/config.set-aside").exists());
    run.ok(SERVER);
    person.sh(&make("last"));
    let told = run.finish();
    for name in (1..=12).map(|it| it.to_string()).chain(["late".into(), "last".into()]) {
        told.has(&format!("mortise trust {}`", person.path(name).display()));
    }
}

/// As in a container whose image holds the repository.
#[test]
fn the_users_own_is_still_theirs_after_an_overlay_copies_it_up() {
    let person = Person::new();
    person.write("README", "");
    person.commit_all();
    let commit = json!({ "command": "git commit --allow-empty -qm second" });
    let script = r#"mkdir ../upper ../spare ../merged
        mount -t overlay -o lowerdir=.,upperdir=../upper,workdir=../spare,userxattr none ../merged
        cd ../merged; "$0" call bash "$1" --allow write:.git >/dev/null; git last"#;
    person.sh("git config alias.last 'log -1 --format=%s'; sleep 0.05");
    let mut command = person.start_program("unshare".as_ref());
    command.args(["-rm", "sh", "-ec", script]).arg(person.binary()).arg(commit.to_string());
    assert_eq!(Ran::of(&mut command).succeeded(), "second\n");
}
