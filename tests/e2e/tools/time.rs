use serde_json::json;

use crate::support::{Called, Has, User};

#[test]
fn tells_the_time_in_the_zone_asked_for_or_the_users_own() {
    let user = User::new();
    let before = jiff::Timestamp::now().as_second();
    let tokyo = user.call("current_time", json!({ "timezone": "asia/tokyo" })).json();
    let told: jiff::Timestamp = tokyo["time"].as_str().unwrap().has("+09:00").parse().unwrap();
    assert!((before..=jiff::Timestamp::now().as_second()).contains(&told.as_second()));
    assert_eq!(tokyo["timezone"], "Asia/Tokyo");

    let mut command = user.command(&["call", "current_time", "-", "--json"]);
    Called::of(command.env("TZ", "Asia/Kolkata"), &json!({})).ok().has("+05:30");
    user.call("current_time", json!({ "timezone": "Mars/Base" })).error().has("IANA name");
}
