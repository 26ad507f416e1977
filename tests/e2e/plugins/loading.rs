use std::fs;

use serde_json::json;

use crate::support::components::{mimic, repository, target_directory};
use crate::support::{Has, Ran, User};

const ANY: &str = r#"{"type":"object"}"#;

#[test]
fn a_bad_file_is_named_with_its_cause_and_the_others_load() {
    let user = User::new().with(&["--plugins", "plugins"]);
    let good = mimic(&[&["good", ANY]]);
    let doubling: String = (0..40)
        .map(|n| {
            format!(
                r##""d{n}":{{"allOf":[{{"$ref":"#/$defs/d{0}"}},{{"$ref":"#/$defs/d{0}"}}]}},"##,
                n + 1
            )
        })
        .collect();
    let doubling =
        format!(r##"{{"type":"object","$ref":"#/$defs/d0","$defs":{{{doubling}"d40":{{}}}}}}"##);
    let wat = |text| wat::parse_str(text).unwrap();
    let cases = [
        ("text", b"hello".to_vec(), "not a WebAssembly component"),
        ("cut", good[..good.len() / 2].to_vec(), "not a valid WebAssembly component"),
        ("core", wat("(module)"), "core WebAssembly module"),
        ("bare", wat("(component)"), "not a plugin"),
        (
            "greedy",
            wat(
                r#"(component (import "acme:gpu/compute@1.0.0" (instance (export "run" (func)))))"#,
            ),
            "acme:gpu/compute",
        ),
        (
            "newer",
            wat(
                r#"(component (import "mortise:plugin/progress@0.2.0" (instance (export "report" (func)))))"#,
            ),
            "this version of Mortise lacks",
        ),
        ("dotted", mimic(&[&["fine", ANY], &["sales.query", ANY]]), "`sales.query` is illegal"),
        ("long", mimic(&[&[&"a".repeat(65), ANY]]), "is illegal"),
        ("twice", mimic(&[&["one", ANY], &["one", ANY]]), "`one` twice"),
        ("not-json", mimic(&[&["a", "{"]]), "bad schema: it is not JSON"),
        ("array", mimic(&[&["a", r#"{"type":"array"}"#]]), "bad schema"),
        ("invalid", mimic(&[&["a", r#"{"type":"object","required":3}"#]]), "bad schema"),
        (
            "remote",
            mimic(&[&["a", r#"{"type":"object","$ref":"other.json"}"#]]),
            "not a place in this schema",
        ),
        ("doubling", mimic(&[&["a", &doubling]]), "too large"),
        ("needy", mimic(&[&["a", ANY, "root"]]), "`root` is not a capability"),
        ("empty", mimic(&[]), "registers no tools"),
        ("failing", mimic(&[&["fail"]]), "no licence key"),
        ("panicking", mimic(&[&["panic"]]), "its init crashed"),
        (
            "nosy",
            mimic(&[&["peek", user.write("f", "x").to_str().unwrap()], &["a", ANY]]),
            "Permission denied",
        ),
        ("thief", mimic(&[&["read", ANY, "state"]]), "pass --replace read"),
        ("twin", mimic(&[&["good", ANY, "state"]]), "`good` is taken by"),
        ("time", good.clone(), "the plugin name `time` is taken"),
        ("my plugin", good.clone(), "is illegal; rename the file"),
    ];
    user.write("plugins/good.wasm", &good);
    user.write("plugins/README.md", "Not a plugin, and not meant as one.");
    for (name, bytes, _) in &cases {
        user.write(format!("plugins/{name}.wasm"), bytes);
    }

    let ran = user.run(&["call", "good", "--allow", "nosy=read:."]);
    for (name, _, cause) in &cases {
        let warning = ran
            .stderr
            .split("warning: ")
            .find(|warning| warning.contains(&format!("plugins/{name}.wasm did not load")));
        warning.unwrap_or_else(|| panic!("nothing about {name} in {}", ran.stderr)).has(cause);
    }
    ran.stderr.lacks("README");
    assert_eq!(ran.succeeded(), "the mimic's good\n");
    user.call("fine", json!({})).error().has("no tool named");
}

#[test]
fn the_default_directory_is_loaded_and_listed() {
    let user = User::new();
    user.write(
        user.mortise_home.join("plugins/extra.wasm"),
        mimic(&[&["more", ANY, "net:example.com"]]),
    );
    let listed = user.run(&["plugin", "list"]).succeeded();
    listed
        .has("extra (")
        .has("needs net:example.com")
        .has("sales (bundled)")
        .has("--db sales=FILE");
}

#[test]
fn a_replacement_inherits_no_grants() {
    let user = User::new().with(&["--plugins", "mine.wasm", "--replace", "read"]);
    user.write("mine.wasm", mimic(&[&["read", ANY, "read:."]]));
    user.call("read", json!({})).error().has("--allow mine=read:.");
    assert_eq!(
        user.call_with("read", json!({}), &["--allow", "mine=read:."]).ok(),
        "the mimic's read"
    );
}

#[test]
fn a_tool_that_is_not_offered_holds_no_name() {
    let user = User::new();
    user.call("query_sales", json!({})).error().has("--db sales=FILE");
    user.write("mine.wasm", mimic(&[&["query_sales", ANY]]));
    user.call_with("query_sales", json!({}), &["--plugins", "mine.wasm"]).ok().has("mimic");
}

#[test]
fn a_misspelt_flag_is_a_usage_error() {
    let user = User::new();
    for (flag, value, message) in [
        ("--tools", "reed", "no tool named `reed`"),
        ("--tools", "query_sales", "--db sales=FILE"),
        ("--replace", "reed", "no bundled tool"),
        ("--deny", "filez=write:.", "the plugins are"),
        ("--allow", "reed:x", "not a capability"),
        ("--plugins", "nowhere", "cannot read plugins"),
        ("--db", "sales=nothing.sqlite", "there is no file"),
        ("--db", "postgres://u:hunter2@localhost/d", "NAME=FILE"),
    ] {
        user.run(&["call", "ls", flag, value]).failed(2).has(message).lacks("hunter2");
    }
}

/// Builds the example in the manual, so that the manual stays true.
#[test]
fn a_plugin_built_outside_the_checkout_works() {
    let user = User::new();
    let manual = fs::read_to_string(repository().join("docs/plugins.md")).unwrap();
    let block = |language: &str| {
        manual.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0
    };
    let project = user.outside.join("word-count");
    user.write(
        project.join("Cargo.toml"),
        block("toml").replace("/path/to/mortise", repository().to_str().unwrap()),
    );
    user.write(project.join("src/lib.rs"), block("rust"));
    // The same versions as the checkout's, which are already downloaded.
    fs::copy(repository().join("Cargo.lock"), project.join("Cargo.lock")).unwrap();

    let target = target_directory().join("guests");
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo
        .current_dir(&project)
        .args(["build", "--offline", "--release", "--target", "wasm32-wasip2", "--target-dir"])
        .arg(&target);
    Ran::of(&mut cargo).succeeded();

    user.write(
        "plugins/word_count.wasm",
        fs::read(target.join("wasm32-wasip2/release/word_count.wasm")).unwrap(),
    );
    user.write("notes.txt", "one two three");
    let counted = user.call_with(
        "count_words",
        json!({ "path": "notes.txt" }),
        &["--plugins", "plugins", "--allow", "read:."],
    );
    assert_eq!(counted.json(), json!({ "words": 3 }));
}
