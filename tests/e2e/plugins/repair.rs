//! Arguments as models send them.

use serde_json::{Value, json};

use crate::support::components::{component, mimic};
use crate::support::{Called, Has, User};

fn echoing() -> User {
    let list = |items: Value| json!({ "type": "array", "items": items });
    let schema = json!({
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "text": { "type": "string" },
            "count": { "type": "integer" },
            "on": { "type": "boolean" },
            "level": { "enum": [1, 2] },
            "either": { "type": ["string", "array"] },
            "any": {},
            "names": list(json!({ "type": "string" })),
            "things": list(json!({})),
            "grid": list(list(json!({ "type": "integer" }))),
            "points": { "anyOf": [list(json!({ "$ref": "#/$defs/point" })), { "type": "null" }] },
            "prices": { "type": "object", "additionalProperties": { "type": "number" } },
            "tree": { "$ref": "#/$defs/tree" },
        },
        "$defs": {
            "point": {
                "type": "object",
                "additionalProperties": false,
                "properties": { "x": { "type": "number" }, "label": { "type": "string" } },
            },
            "tree": list(json!({ "$ref": "#/$defs/tree" })),
        },
    });
    let user = User::new().with(&["--plugins", "mimic.wasm"]);
    user.write("mimic.wasm", mimic(&[&["echo", &schema.to_string()]]));
    user
}

#[test]
fn what_can_mean_only_one_thing_is_repaired() {
    let user = echoing();
    for (sent, meant) in [
        (
            json!({ "count": "5", "on": "False", "level": "2" }),
            json!({ "count": 5, "on": false, "level": 2 }),
        ),
        (json!({ "count": "2.0", "on": "", "text": "" }), json!({ "count": 2, "text": "" })),
        (json!({ "names": r#" ["a", "5"] "# }), json!({ "names": ["a", "5"] })),
        (json!({ "names": "5", "things": "007" }), json!({ "names": ["5"], "things": ["007"] })),
        (json!({ "points": { "x": "1.5", "label": null } }), json!({ "points": [{ "x": 1.5 }] })),
        (json!({ "points": r#"{"label": "[1]"}"# }), json!({ "points": [{ "label": "[1]" }] })),
        (json!({ "points": [r#"{"x": 1}"#] }), json!({ "points": [{ "x": 1 }] })),
        (json!({ "prices": r#"{"tea": "2.5"}"# }), json!({ "prices": { "tea": 2.5 } })),
        (json!(r#"{"count": 1}"#), json!({ "count": 1 })),
    ] {
        assert_eq!(user.call("echo", sent).json(), meant);
    }

    let mut valid = json!({ "text": "[1]", "either": "[1]", "any": null, "things": ["1", "{}"] });
    assert_eq!(user.call("echo", valid.clone()).json(), valid);
    let mut mixed = valid.clone();
    mixed["count"] = "1".into();
    valid["count"] = 1.into();
    assert_eq!(user.call("echo", mixed).json(), valid);
}

#[test]
fn what_is_in_doubt_or_unknown_is_an_error() {
    let user = echoing();
    for sent in [
        json!({ "count": "007" }),
        json!({ "count": "1.5" }),
        json!({ "count": "123456789012345678901234567890" }),
        json!({ "on": "yes" }),
        json!({ "on": 1 }),
        json!({ "text": 1.10 }),
        json!({ "text": ["a"] }),
        json!({ "names": "['a', 'b']" }),
        json!({ "things": r#"{"a": 1}"# }),
        json!({ "grid": [1, 2] }),
        json!({ "prices": { "tea": null } }),
        json!({ "tree": 1 }),
        json!({ "Count": 1 }),
        json!({ "nope": null }),
        json!({ "points": r#"[{"y": 1}]"# }),
    ] {
        user.call("echo", sent).error().has("its arguments are not valid");
    }
}

#[test]
fn json_in_a_string_meets_the_limits_of_any_other() {
    let user = echoing();
    let deep = format!("{}{}", "[".repeat(100), "]".repeat(100));
    user.call("echo", json!({ "tree": deep })).error().has("levels deep");
    let wide = format!("[{}0]", "0,".repeat(600_000));
    user.call("echo", json!({ "things": wide, "grid": [wide] })).error().has("not valid");
    let whole = json!(format!(r#"{{"things": [{wide}, {wide}]}}"#));
    Called::of(&mut user.command(&["call", "echo", "-", "--json"]), &whole).error().has("in parts");
}

#[test]
fn a_guard_sees_the_repaired_arguments() {
    let flags = ["--plugins", &component("meddler"), "--allow", "meddler=hooks"];
    let user = User::new().with(&flags).with(&["--plugins", "mimic.wasm"]);
    let schema = json!({ "type": "object", "properties": { "text": { "type": "array" } } });
    user.write("mimic.wasm", mimic(&[&["parrot", &schema.to_string()]]));
    user.call("parrot", json!({ "text": r#"["allowed"]"# })).ok();
    user.call("parrot", json!({ "text": r#"["forbidden"]"# })).error().has("word is forbidden");
}
