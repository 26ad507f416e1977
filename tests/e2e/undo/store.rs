//! What the store holds, and how much.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::{bash, native, tree};
use crate::jail::person::Person;
use crate::support::pty::Terminal;
use crate::support::{Has, Ran, User, wait_until};

fn stored_bytes(user: &User) -> u64 {
    let store = user.mortise_home.join("undo");
    let files = tree(&store).into_keys().map(|path| store.join(path).metadata().unwrap());
    files.filter(|found| found.is_file()).map(|found| found.len()).sum()
}

#[test]
fn the_store_is_private_closed_to_tools_and_holds_no_hidden_or_denied_file() {
    let user = User::new().with(&["--deny", "read:hr", "--allow", "write:app/.env"]);
    for file in [".env", "app/.env", "hr/pay.csv"] {
        user.write(file, "decoy-secret");
    }
    fs::hard_link(user.path(".env"), user.path("twin")).unwrap();
    user.write("plain", "plain text");
    bash(&user, &native("echo decoy-secret 2 >app/.env"))
        .ok()
        .has("cannot undo this for: app/.env");
    bash(&user, "echo decoy-secret 3 >app/.env").ok();

    let store = user.mortise_home.join("undo");
    let found = |text| Ran::of(user.program("grep").args(["-rl", text]).arg(&store)).stdout;
    assert_eq!(found("decoy-secret"), "");
    let object = found("plain text");
    user.call("read", json!({ "path": object.trim() })).error().has("hidden by default");
    assert_eq!(store.metadata().unwrap().mode() & 0o077, 0);
}

#[test]
fn at_a_terminal_a_change_that_could_not_be_undone_is_asked_about() {
    let user = User::new().with(&["--allow", "write:.env"]);
    user.write(".env", "KEY=1");
    let mut terminal = Terminal::run(user.command(&["call", "bash", r#"{"command":"rm .env"}"#]));
    terminal
        .expect("cannot be undone")
        .expect(".env cannot be kept")
        .expect("[N]o?")
        .type_line("n");
    assert_eq!(terminal.finish().0, 1);
    assert_eq!(user.read(".env"), "KEY=1");
}

#[test]
fn not_even_a_forced_undo_overwrites_a_secret() {
    let user = User::new().with(&["--allow", "write:.env"]);
    bash(&user, "echo KEY= >.env").ok();
    user.write(".env", "KEY=my-only-copy");
    user.run(&["undo", "--force"]).stdout.has(".env: it would be lost for good");
    assert_eq!(user.read(".env"), "KEY=my-only-copy");
}

#[test]
fn a_snapshot_of_much_data_leaves_the_history_in_the_store() {
    let user = User::new();
    user.configure("[undo]\nquota_mib = 16");
    user.write("notes", "mine");
    bash(&user, "rm notes").ok();
    (0..12).for_each(|number| {
        drop(user.write(format!("data/{number}"), format!("{number:2}").repeat(750_000)))
    });
    (0..8).for_each(|_| drop(bash(&user, "/bin/true").ok()));
    assert!(stored_bytes(&user) < 5 << 20);
    user.run(&["undo"]).succeeded();
    assert_eq!(user.read("notes"), "mine");
}

#[test]
fn the_store_grows_with_what_changed_and_not_with_the_calls() {
    let person = Person::as_the_tests_run();
    (0..200).for_each(|number| drop(person.write(format!("d/{number}"), format!("{number:5000}"))));
    let size_after = |calls: usize| {
        let run = person.start(&[]);
        (0..calls).for_each(|_| drop(run.ok("cat d/1 >/dev/null; touch d/2")));
        run.finish();
        stored_bytes(&person)
    };
    let first = size_after(1);
    assert!(first > 1_000_000 && size_after(30) < first + 5000);
}

#[test]
fn past_the_quota_the_oldest_goes_first_and_an_undo_says_so() {
    let user = User::new();
    user.configure("[undo]\nquota_mib = 2");
    for number in 0..8 {
        user.write(number.to_string(), number.to_string().repeat(500_000));
        bash(&user, &format!("rm {number}")).ok().lacks("cannot undo");
        assert!(stored_bytes(&user) < 2 << 20);
    }
    user.run(&["undo"]).succeeded();
    assert_eq!(user.read("7"), "7".repeat(500_000));
    let earlier: String = (0..7).map(|_| user.run(&["undo"]).stdout).collect();
    earlier.has("0: there is no copy, since the store has dropped it");
}

#[test]
fn what_is_a_month_old_is_dropped() {
    let user = User::new();
    user.write("a", "a".repeat(100_000));
    bash(&user, &native("rm a")).ok();
    let long_ago = SystemTime::now() - Duration::from_secs(31 * 24 * 3600);
    let store = user.mortise_home.join("undo");
    for path in tree(&store).keys() {
        fs::File::open(store.join(path)).unwrap().set_modified(long_ago).unwrap();
    }
    wait_until(|| {
        _ = fs::remove_file(user.mortise_home.join("swept"));
        user.run(&["plugin", "list"]).succeeded();
        stored_bytes(&user) < 1000
    });
}
