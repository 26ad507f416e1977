//! Several instances of one tool, which have one call's rights and limits. These need two cores.

use serde_json::json;

use crate::support::components::mimic;
use crate::support::{Called, Has, User};

fn pair(user: &User, first: &str, helper: &str) -> Called {
    _ = std::fs::remove_file(user.path("begun"));
    let words = |step: &str| json!(step.split(' ').collect::<Vec<_>>());
    user.call("pair", json!({ "first": words(first), "helper": words(helper) }))
}

#[test]
fn outcomes_come_in_order_and_end_at_the_last_part() {
    let user = User::with_probe(&[]);
    for (last, reached) in [(json!(null), 199_999), (json!(150_000), 150_000)] {
        let parts = user.call("count_up", json!({ "end": 200_000, "last": last })).json();
        let parts: Vec<(u64, u64)> = serde_json::from_value(parts).unwrap();
        assert!(parts.len() > 1, "nothing was shared");
        assert!(parts.windows(2).all(|pair| pair[0].1 + 1 == pair[1].0), "{parts:?}");
        assert_eq!((parts[0].0, parts.last().unwrap().1), (0, reached));
    }
}

#[test]
fn a_helper_has_the_rights_of_its_call_and_its_changes_are_undone_with_it() {
    let user = User::with_probe(&["write:."]);
    user.write("f", "old");
    let secret = user.write(user.outside.join("f"), "secret");
    pair(&user, "read f", &format!("read {}", secret.display()))
        .ok()
        .has("Permission denied")
        .lacks("secret\"");

    let called = pair(&user, "write mine x", "write f new");
    assert_eq!(called.0["receipt"]["written"], json!(["begun", "f", "mine"]));
    user.run(&["undo"]).succeeded();
    assert_eq!(user.read("f"), "old");
}

#[test]
fn a_crash_in_either_instance_ends_the_call() {
    let user = User::with_probe(&["write:."]);
    pair(&user, "read begun", "panic of-the-helper").error().has("crashed").has("of-the-helper");
    pair(&user, "panic of-the-first", "spin").error().has("crashed").has("of-the-first");
}

#[test]
fn the_instances_share_one_limit_on_memory_and_one_on_time() {
    let user = User::with_probe(&["write:."]);
    assert_eq!(pair(&user, "hold 1", "hold 300").json(), json!(["1", "300"]));
    pair(&user, "hold 300", "hold 300").error().has("memory limit of 512 MiB");

    user.configure("[limits]\ncall_seconds = 1");
    pair(&user, "read begun", "spin").error().has("time limit of 1 s");
}

#[test]
fn misuse_of_the_crew_fails_only_the_call() {
    let cases = [
        ("share_many", "more than 8192 parts"),
        ("share_much", "memory limit of 512 MiB"),
        ("finish_twice", "while it held none"),
        ("take_early", "before it had finished its last"),
    ];
    let user = User::new().with(&["--plugins", "p.wasm"]);
    // A busy machine must not reach the time limit first.
    user.configure("[limits]\ncall_seconds = 100");
    let tools = cases.map(|(tool, _)| [tool, r#"{"type":"object"}"#]);
    user.write("p.wasm", mimic(&tools.each_ref().map(|fields| &fields[..])));
    for (tool, cause) in cases {
        user.call(tool, json!({})).error().has(cause);
    }
}
