//! A repository that a program makes holds nothing for the user's own git to run.

use serde_json::json;

use super::person::Person;
use crate::support::{Called, Has, Ran, wait_until};

/// What is planted leaves this file, in the home directory, if it runs outside.
const PLANT: &str = "touch ~/planted; false";

const SERVER: &str = "sleep 600 >/dev/null 2>&1 & until pidof sleep; do :; done";

/// The user's own git, in each of these directories.
fn is_obeyed(person: &Person, directories: &str) -> bool {
    person.sh(&format!(
        "for d in {directories}; do
            git -C $d status; git -C $d -c user.name=a -c user.email=a@b commit --allow-empty -m a
        done >/dev/null 2>&1 || true"
    ));
    person.home.join("planted").exists()
}

#[test]
fn its_settings_and_hooks_are_switched_off_and_the_user_is_told() {
    let person = Person::new();
    let command = format!(
        "/bin/dash -c 'git init -q; git remote add origin ../far
        git config core.fsmonitor \"{PLANT}\"; echo \"{PLANT}\" >.git/hooks/pre-commit
        chmod +x .git/hooks/pre-commit'"
    );
    let mut call = person.mortise();
    let called =
        Called::of(call.args(["call", "bash", "-", "--json"]), &json!({ "command": command }));
    assert!(!is_obeyed(&person, "."));
    called.0["receipt"]["denials"].to_string().has("write:.git/config").has("write:.git/hooks");
    called.ok().has("write:.git/config").has("switched off");
    assert_eq!(person.sh("git remote; git log --format=%s"), "origin\na\n");
    person.sh("mv .git/config.untrusted .git/config");
    assert!(is_obeyed(&person, "."));
}

#[test]
fn no_roundabout_way_is_left_either() {
    let person = Person::new();
    person.sh("git init -q old");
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
        git init -q locked/in; arm locked/in/.git/config; touch locked/in/.git/config.untrusted
        chmod 500 locked/in/.git; chmod 100 locked
        git init -q rebase; mkdir rebase/.git/rebase-merge; touch rebase/.git/rebase-merge/git-rebase-todo
        git init -q twice; ln twice/.git/config twice/alias
        git init -q nest; git init -q --bare nest/.git/modules/a; cp -r old/.git nest/.git/modules/a/b
        arm nest/.git/modules/a/b/config
        mv old moved; git init -q old; arm old/.git/config"#
    ));
    run.ok(&format!("echo 'fsmonitor = \"{PLANT}\"' >>twice/alias"));
    run.ok("mkdir later; echo 'gitdir: ../nest/.git/modules/a/b' >later/.git");
    let places = "pointer link common included inline long outer/a locked/in twice old later";
    for place in places.split(' ') {
        assert!(!is_obeyed(&person, place), "{place}");
    }
    assert_eq!(person.sh("ls rebase/.git/rebase-merge"), "git-rebase-todo.untrusted\n");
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
    wait_until(|| person.path(".git/config.untrusted").exists());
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
        git init -q named; git -C named config alias.st status");
    assert_eq!(person.sh("find . -name '*.untrusted*'"), "");
    person.sh("for d in moved named; do git -C $d st; done
        for d in linked copy-linked copy/deep/module; do git -C $d log; done");
}

#[test]
fn worktrees_and_submodules_that_the_user_adds_meanwhile_are_left_as_they_are() {
    for workspace in [".", "app"] {
        let mut person = Person::new();
        person.write("app/README", "");
        person.commit_all();
        person.sh("git clone -q . ~/library");
        person.enter(workspace);
        let run = person.start(&[]);
        run.ok(SERVER);
        person.sh("git worktree add -q linked; git gc -q
            git -c protocol.file.allow=always submodule -q add ~/library deep/module");
        run.ok("kill $(pidof sleep); while pidof sleep; do :; done");
        assert_eq!(run.finish(), "");
        person.sh("test -f linked/.git; test -f deep/module/.git");
    }
}

#[test]
fn the_user_is_told_of_every_change_however_late() {
    let person = Person::new();
    let run = person.start(&[]);
    let make = |names| format!("for d in {names}; do git init -q $d; git -C $d config a.b c; done");
    run.ok(&make("$(seq 12)"));
    // Nobody waits for this one.
    run.bash(&format!("/bin/dash -c 'until test -e go; do sleep 0.01; done; {}' &", make("late")));
    person.write("go", "");
    wait_until(|| person.path("late/.git/config.untrusted").exists());
    run.ok(SERVER);
    person.sh(&make("last"));
    let told = run.finish();
    for name in (1..=12).map(|it| it.to_string()).chain(["late".into(), "last".into()]) {
        told.has(&format!("{name}/.git/config"));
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
        cd ../merged; "$0" call bash "$1" --allow write:.git >/dev/null; ls .git"#;
    person.sh("sleep 0.05");
    let mut command = person.start_program("unshare".as_ref());
    command.args(["-rm", "sh", "-ec", script]).arg(person.binary()).arg(commit.to_string());
    Ran::of(&mut command).succeeded().has("index").lacks("made-in-jail");
}
