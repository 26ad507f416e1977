//! How long programs live.

use std::fs::{self, File};
use std::path::Path;

use serde_json::json;

use super::person::Person;
use crate::support::{Has, wait_until};

/// Holds a lock on `file` for as long as it lives, in a session of its own, and deaf to TERM.
fn stubborn(file: &str) -> String {
    format!(
        "setsid -f flock -F {file} /bin/dash -c 'trap \"\" TERM; touch {file}.up; exec sleep 600' \
         >/dev/null 2>&1; until test -e {file}.up; do sleep 0.01; done"
    )
}

fn is_held(file: &Path) -> bool {
    File::open(file).unwrap().try_lock().is_err()
}

#[test]
fn a_server_is_there_in_the_next_call_and_dies_with_mortise_even_by_kill_9() {
    let person = Person::new();
    person.write("page", "served");
    let mut run = person.start(&[]);
    run.bash("flock -F server python3 -m http.server -b 127.0.0.1 8000 >/dev/null 2>&1 &");
    run.ok(&stubborn("daemon"));
    let fetch = "until curl -s localhost:8000/page; do sleep 0.02; done";
    assert_eq!(run.ok(fetch), "served");
    assert!(is_held(&person.path("server")) && is_held(&person.path("daemon")));
    run.process.kill().unwrap();
    wait_until(|| !is_held(&person.path("server")) && !is_held(&person.path("daemon")));
}

#[test]
fn a_later_call_can_stop_a_server() {
    let person = Person::new();
    let run = person.start(&[]);
    run.ok(&stubborn("daemon"));
    run.ok("kill -9 $(pidof sleep)");
    wait_until(|| !is_held(&person.path("daemon")));
}

#[test]
fn a_timeout_kills_the_whole_tree_and_no_other() {
    let person = Person::new();
    let run = person.start(&[]);
    run.ok(&stubborn("earlier"));
    // One is left by a program that has ended, and one by a program that has not.
    let tidy = "trap 'touch tidied; exit' TERM; echo partial; sleep 600 & wait";
    person.write("slow", format!("{}; {tidy}", stubborn("second")));
    let command = format!("{}; /bin/dash slow", stubborn("first"));
    run.call(json!({ "command": command, "timeout": 3 })).has("partial");
    wait_until(|| !is_held(&person.path("first")) && !is_held(&person.path("second")));
    assert!(fs::exists(person.path("tidied")).unwrap());
    assert!(is_held(&person.path("earlier")));
}

#[test]
fn with_no_jail_the_background_still_dies_with_mortise() {
    let person = Person::new();
    let mut run = person.start(&["--no-jail"]);
    run.ok("flock -F server sleep 120 >/dev/null 2>&1 &");
    wait_until(|| person.path("server").exists() && is_held(&person.path("server")));
    run.process.kill().unwrap();
    wait_until(|| !is_held(&person.path("server")));
}

#[test]
fn a_signal_shows_in_the_status() {
    let person = Person::new();
    let result = person.start(&[]).bash("/bin/dash -c 'kill -TERM $$'; echo \"got $?\"");
    result.has("got 143");
}
