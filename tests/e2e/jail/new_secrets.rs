//! Secrets that appear while a program runs.

use std::fs;

use super::person::Person;
use super::run::Run;
use crate::support::{Has, wait_until};

/// Does what `ask` says each time that it appears, and writes the outcome to `told`.
const READER: &str = "while true; do
    if test -e ask; then sh ask >telling 2>&1 || true; rm ask; mv telling told; else sleep 0.01; fi
done";

fn start_reader(person: &Person, flags: &[&str]) -> Run {
    let run = person.start(flags);
    run.ok(&format!("({READER}) >/dev/null 2>&1 &"));
    run
}

/// Has the running reader run `script`.
fn ask(person: &Person, script: &str) -> String {
    fs::rename(person.write("asking", script), person.path("ask")).unwrap();
    wait_until(|| person.path("told").exists());
    let told = person.read("told");
    fs::remove_file(person.path("told")).unwrap();
    told
}

#[track_caller]
fn wait_for_mask(person: &Person, file: &str) {
    wait_until(|| ask(person, &format!("cat '{file}'")).contains("Permission denied"));
}

#[test]
fn a_file_is_masked_however_the_user_saves_or_creates_it() {
    let person = Person::new();
    person.write("tracked/.env", "K=changeme");
    person.write("app/README", "");
    person.commit_all();
    person.write(".env", "decoy-secret");
    let _run = start_reader(&person, &[]);
    assert_eq!(ask(&person, "cat tracked/.env"), "K=changeme");
    for (file, save) in [
        (".env", "sed -i s/decoy/other/ .env"),
        (".env", "mv .env .env~; echo decoy >.env"),
        (".env~", "true"),
        ("app/.env.local", "echo decoy >app/.env.local"),
        ("app/#.env#", "echo decoy >'app/#.env#'"),
        ("tracked/.env", "echo decoy >tracked/.env"),
        ("new/a/b/.env", "mkdir -p new/a/b; echo decoy >new/a/b/.env"),
        ("far/a/.env", "mkdir -p ~/far/a; echo decoy >~/far/a/.env; mv ~/far ."),
        ("far/a/.env", "rm -r far; mkdir -p far/a; echo decoy >far/a/.env"),
    ] {
        person.sh(save);
        wait_for_mask(&person, file);
    }
    ask(&person, "mv app/.env.local plain; ln app/.env.local plain; cat plain").has("No such file");
}

#[test]
fn so_it_is_for_a_program_that_a_call_is_waiting_for() {
    let person = Person::new();
    person.write("app/README", "");
    let run = person.start(&[]);
    run.begin(&format!("/bin/dash -c '{READER}'"));
    ask(&person, "true");
    person.sh("echo decoy >app/.env; mkdir new; echo decoy >new/.env; cp -a new copy");
    for file in ["app/.env", "new/.env", "copy/.env"] {
        wait_for_mask(&person, file);
    }
}

#[test]
fn so_it_is_where_no_watch_is_to_be_had() {
    let person = Person::new();
    person.write("app/.env", "K=changeme");
    person.commit_all();
    let run = Run::of(&mut person.mortise_with_watches(0));
    run.ok(&format!("({READER}) >/dev/null 2>&1 &"));
    for file in ["app/.env", "app/.env.local"] {
        person.sh(&format!("echo decoy >{file}"));
        wait_for_mask(&person, file);
    }
}

#[test]
fn a_denied_file_stays_masked_and_an_allowed_one_open_when_they_are_saved() {
    let person = Person::new();
    person.write("keys.yml", "old");
    person.write(".env", "old");
    let _run = start_reader(&person, &["--deny", "read:keys.yml", "--allow", "read:.env"]);
    person.sh("sed -i s/old/new/ .env keys.yml");
    wait_for_mask(&person, "keys.yml");
    assert_eq!(ask(&person, "cat .env"), "new");
}

#[test]
fn a_tracked_file_is_open_again_once_it_holds_what_git_does() {
    let person = Person::new();
    person.write(".env", "first");
    person.commit_all();
    person.sh("git switch -qc topic; printf second >.env; git commit -qam second");
    let _run = start_reader(&person, &[]);
    person.sh("echo decoy >.env");
    wait_for_mask(&person, ".env");
    for (change, text) in [("printf second >.env", "second"), ("git switch -q main", "first")] {
        person.sh(change);
        wait_until(|| ask(&person, "cat .env") == text);
    }
}

#[test]
fn a_program_can_use_those_that_tell_it_nothing_until_its_call_ends() {
    let person = Person::new();
    person.write("app/.env", "tracked\n");
    person.write(".env.example", "sample\n");
    person.commit_all();
    let run = person.start(&[]);
    // Once the last file is masked, the others have been judged.
    let made = run.ok(&format!(
        "cp .env.example .env; echo OWN=1 >>.env; cp -r app build
        mkdir node_modules; expr 6 \\* 7 | tee node_modules/.env >.env.last
        while cat .env.last >/dev/null 2>&1; do sleep 0.01; done; cat .env build/.env node_modules/.env
        ({READER}) >/dev/null 2>&1 &"
    ));
    assert_eq!(made, "sample\nOWN=1\ntracked\n42\n");
    wait_for_mask(&person, ".env");
}

#[test]
fn a_programs_own_checkouts_are_not_disturbed() {
    let person = Person::new();
    person.write(".env", "0\n");
    person.commit_all();
    person
        .sh("git switch -qc topic; for n in $(seq 20); do echo $n >.env; git commit -qam $n; done
        git switch -q main; git commit -q --allow-empty -m other");
    let run = person.start(&["--allow", "write:.git"]);
    let seen = run.ok("git rebase -q main topic; git switch -q main; git status -s; cat .env
        git clone -q -b topic . copy; cd copy; git status -s; cat .env; cd ..; rm -rf copy");
    assert_eq!(seen, "0\n20\n");
}
