use std::fs;

use serde_json::json;

use crate::support::components::component;
use crate::support::{Has, User};

#[test]
fn state_needs_its_grant() {
    User::with_probe(&[]).call("count", json!({ "times": 1 })).error().has("--allow probe=state");
}

#[test]
fn processes_that_share_state_lose_no_update() {
    let user = User::with_probe(&["state"]);
    std::thread::scope(|scope| {
        (0..3).for_each(|_| _ = scope.spawn(|| user.call("count", json!({ "times": 30 })).ok()))
    });
    assert_eq!(user.call("count", json!({ "times": 0 })).ok(), "90");
}

#[test]
fn state_is_closed_to_a_plugin_of_the_same_name_elsewhere() {
    let user = User::new().with(&["--allow", "probe=state"]);
    for directory in ["a", "b"] {
        user.write(format!("{directory}/probe.wasm"), fs::read(component("probe")).unwrap());
    }
    let count =
        |directory| user.call_with("count", json!({ "times": 1 }), &["--plugins", directory]).ok();
    assert_eq!([count("a"), count("b"), count("a")], ["1", "1", "2"]);
}

#[test]
fn state_has_a_quota_and_loses_nothing_at_it() {
    let user = User::with_probe(&["state"]);
    user.call("count", json!({ "times": 1 })).ok();
    user.call("hoard", json!({ "times": 20 })).error().has("quota of 16 MiB");
    assert_eq!(user.call("hoard", json!({ "times": 2 })).json(), json!(["hoard/0", "hoard/1"]));
    assert_eq!(user.call("count", json!({ "times": 0 })).ok(), "1");
}
