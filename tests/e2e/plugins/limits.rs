//! What a plugin, or a file in Mortise's home, can make the host do.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::conformance::build;
use crate::support::components::mimic;
use crate::support::model::{ModelServer, says};
use crate::support::{Has, Ran, User};

const ANY: &str = r#"{"type":"object"}"#;

fn capped(user: &User, arguments: &[&str], input: &str) -> Ran {
    Ran::fed(user.capped(2_000_000_000).args(arguments).args(&user.flags), input)
}

/// Why a tool with this schema did not run.
fn refusal(mut schema: Value, arguments: Value) -> String {
    let user = User::new().with(&["--plugins", "p.wasm"]);
    schema["type"] = "object".into();
    user.write("p.wasm", mimic(&[&["t", &schema.to_string()]]));
    let ran = capped(&user, &["call", "t", "-"], &arguments.to_string());
    assert_eq!(ran.code, Some(1), "{ran:#?}");
    ran.stderr + &ran.stdout
}

/// Builds `p/dist/p.wasm`, which loads unless this gives a failure.
fn build_c(user: &User, source: &str) -> Ran {
    user.run(&["plugin", "new", "p", "--lang", "c"]).succeeded();
    let includes = "#include <string.h>\n#include <unistd.h>\n#include \"mortise.h\"\n";
    user.write("p/plugin.c", format!("{includes}{source}"));
    build(user, &user.path("p"))
}

#[test]
fn a_check_that_would_never_end_is_given_up() {
    let schema = json!({ "properties": { "a": { "pattern": "(?=.*b)a" } } });
    refusal(schema, json!({ "a": "a".repeat(4 << 20) })).has("could not be checked in 5 s");
}

#[test]
fn errors_are_listed_only_where_that_is_cheap() {
    let step = json!({ "type": "object", "properties": { "x": { "$ref": "#" } } });
    let recursive = json!({ "anyOf": [step, { "allOf": [step] }] });
    let nested = |levels| (0..levels).fold(json!(1), |inner, _| json!({ "x": inner }));
    refusal(recursive.clone(), nested(3)).has("not valid under any");
    refusal(recursive, nested(50)).has("too large to say where");

    let strict = json!({ "properties": { "a": { "items": { "type": "string" } } } });
    let listed = refusal(strict.clone(), json!({ "a": vec![0; 10_000] }));
    assert_eq!(listed.matches("is not of type").count(), 8);
    refusal(strict, json!({ "a": vec![0; 500_000] })).has("too large to say where");
}

#[test]
fn a_schema_is_bounded_in_depth_and_in_its_patterns() {
    let link =
        |number: usize| (number.to_string(), json!({ "$ref": format!("#/d/{}", number + 1) }));
    let chain: Value = (0..260).map(link).chain([("260".into(), json!({}))]).collect();
    refusal(json!({ "$ref": "#/d/0", "d": chain }), json!({})).has("256 levels");
    let deep = (0..130).fold(json!({}), |inner, _| json!({ "not": inner }));
    refusal(deep, json!({})).has("bad schema").has("recursion limit");
    let huge = json!({ "properties": { "a": { "pattern": "((a{1000}){1000}){1000}" } } });
    refusal(huge, json!({})).has("over 10240 KiB").has("/properties/a/pattern");

    let with = |other: &str| json!({ "properties": { "a": { "pattern": r"\p{L}{40}x" }, "b": { "pattern": other } } });
    refusal(with("b"), json!({ "a": "1" })).has("does not match");
    refusal(with(&"b".repeat(6000)), json!({})).has("compiles to over 348 KiB");
}

#[test]
fn a_plugin_is_bounded_in_size_tools_and_needs() {
    let user = User::new().with(&["--plugins", "plugins"]);
    let names: Vec<_> = (0..129).map(|number| format!("t{number}")).collect();
    let tools: Vec<_> = names.iter().map(|name| [name, ANY]).collect();
    let tools: Vec<_> = tools.iter().map(|tool| &tool[..]).collect();
    user.write("plugins/full.wasm", mimic(&tools[..128]));
    user.write("plugins/many.wasm", mimic(&tools));
    user.write("plugins/needy.wasm", mimic(&[&[&["a", ANY][..], &["state"; 65]].concat()]));
    File::create(user.path("plugins/huge.wasm")).unwrap().set_len(257 << 20).unwrap();
    symlink("/dev/zero", user.path("plugins/endless.wasm")).unwrap();

    let ran = capped(&user, &["call", "t127"], "");
    ran.stderr.has("more than 128 tools").has("more than 64 needs").has("limit of 256 MiB");
    ran.stderr.has("endless.wasm did not load: it is not a regular file");
    ran.succeeded();
}

#[test]
fn init_is_bounded_in_time_and_in_what_it_registers() {
    let tool = |fields: &str| format!("MORTISE_TOOL(t, {fields}) {{ return true; }}");
    for (source, cause) in [
        (tool(&format!(".description = {:?}", "x".repeat(64 << 10))), "over 64 KiB"),
        (tool(r#".options = "{\"timeLimit\":3601}""#), "from 1 to 3600 seconds"),
        ("__attribute__((constructor)) void nap(void) { sleep(3600); }".into(), "limit of 5 s"),
    ] {
        build_c(&User::new(), &source).failed(1).has(cause);
    }
}

#[test]
fn what_hooks_and_tools_give_back_is_bounded() {
    let source = r#"
        MORTISE_HOOK(chatty, .event = "context") {
            return mortise_print("{\"text\":\"%020000d\"}", 0);
        }
        MORTISE_HOOK(slow, .event = "before-call", .options = "{\"tools\":[\"ls\"]}") {
            return sleep(3600) == 0;
        }
        MORTISE_HOOK(wide, .event = "before-call", .options = "{\"tools\":[\"current_time\"]}") {
            mortise_print("{\"arguments\":{\"a\":[");
            for (int count = 0; count < 100000; count++) mortise_print("0,0,0,0,0,0,0,0,0,0,");
            return mortise_print("0]}}");
        }
        MORTISE_TOOL(deep, .description = "DESCRIPTION") {
            static char json[131];
            memset(json, '[', 65);
            memset(json + 65, ']', 65);
            mortise_details(json);
            return true;
        }"#;
    let user = User::new();
    let built = build_c(&user, &source.replace("DESCRIPTION", &"a ".repeat(513)));
    built.stderr.has("over 1024 characters");
    built.succeeded();
    let user = user.with(&["--plugins", "p/dist", "--allow", "p=hooks"]);

    user.run(&["plugin", "info", "p"]).succeeded().has(&format!(": {}a\n", "a ".repeat(512)));
    user.call("deep", json!({})).0["details"].to_string().has("up to 64 levels");
    user.call("current_time", json!({})).error().has("over 1000000 JSON values");
    user.call("ls", json!({})).error().has("time limit of 10 s");
    let model = ModelServer::replaying(vec![says("done")]);
    user.prompt(&model).succeeded();
    model.bodies()[0].to_string().has("[Cut at 16384 characters.]").lacks(&"0".repeat(16_385));
}

#[test]
fn a_stored_file_that_is_endless_or_huge_is_refused() {
    for name in ["grants.json", "installed.json"] {
        let user = User::new();
        let (path, list) =
            (user.mortise_home.join(name), || capped(&user, &["plugin", "list"], ""));
        Ran::of(user.program("mkfifo").arg(&path)).succeeded();
        list().failed(1).has(name).has("not a regular file");
        fs::remove_file(&path).unwrap();
        File::create(&path).unwrap().set_len((16 << 20) + 1).unwrap();
        list().failed(1).has(name).has("over 16 MiB");
    }
}

#[test]
fn a_stored_file_never_grows_past_what_can_be_read() {
    let user = User::new();
    let grants = |padding: usize| {
        let grant = json!({ "plugin": "x".repeat(padding), "capability": "state" });
        json!({ "version": 1, "grants": [grant] }).to_string()
    };
    user.write(user.mortise_home.join("grants.json"), grants((16 << 20) - grants(0).len()));
    user.run(&["plugin", "grant", "fetch", "net:example.com"])
        .failed(1)
        .has("would be over 16 MiB");
    user.call("ls", json!({})).ok();
}
