//! A plugin that was built against the contract of 0.1.0, under the grants that 0.1.0 stored for it.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::user_of_0_1_0;
use crate::support::Has;
use crate::support::components::component;

#[test]
fn it_can_use_state_files_sql_and_programs() {
    let user = user_of_0_1_0().with(&["--plugins", &component("shout")]);
    for (tool, report) in [
        ("use_state", "false true Some([51])\n[]"),
        ("use_files", "750\na true\n[Some([116, 119, 111]), None]"),
        ("use_sql", "shop sqlite\na b c d e f sku\nnull 1 -7 0.5 é [1] TEA\ntruncated: true"),
        ("use_process", "(Some([113, 117]), true)\nQUIET 0 143\nhas shout: true"),
    ] {
        assert_eq!(user.call(tool, json!({})).ok(), report);
    }
}

#[test]
fn it_can_ask_report_fail_and_return_an_image() {
    let user = user_of_0_1_0();
    let refused = user.call("use_grants", json!({}));
    refused.error().has("[true, false] Denied net:example.org");
    assert_eq!(refused.0["details"], json!([1]));
    let granted = user.call_with("use_grants", json!({}), &["--allow", "veteran=net:example.org"]);
    assert_eq!(granted.ok(), "[true, true]");

    let drawn = user.call("draw", json!({})).0;
    let data = BASE64_STANDARD.encode(include_bytes!("../../plugins/veteran/src/dot.png"));
    let image = json!({ "type": "image", "data": data, "mimeType": "image/png" });
    assert_eq!(drawn["content"], json!([image]));
    assert_eq!([&drawn["details"], &drawn["terminate"]], [&json!({ "drawn": 1 }), &json!(true)]);
    user.run(&["call", "draw", r#"{"a":1}"#]).stderr.has(r#"| call runs draw with {"a":1}"#);
}

#[test]
fn its_hooks_block_and_replace() {
    let user = user_of_0_1_0();
    user.write("classified", "");
    user.call("ls", json!({ "path": "forbidden" })).error().has("the veteran forbids it");
    assert_eq!(user.call("ls", json!({})).ok(), "censored");
}
