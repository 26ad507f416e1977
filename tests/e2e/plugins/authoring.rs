use super::conformance::build;
use crate::support::components::mimic;
use crate::support::{Has, Ran, User};

#[test]
fn a_missing_toolchain_is_named_with_how_to_get_it() {
    let user = User::new();
    for (language, remedy) in [
        ("rust", "rustup"),
        ("python", "pip install componentize-py"),
        ("js", "install Node.js"),
        ("c", "WASI_SDK_PATH"),
    ] {
        user.run(&["plugin", "new", language, "--lang", language]).succeeded();
        Ran::of(user.command(&["plugin", "build", language]).env("PATH", ""))
            .failed(1)
            .has("is missing")
            .has(remedy);
    }
}

#[test]
fn a_compilers_errors_are_shown_whole() {
    let user = User::new();
    user.run(&["plugin", "new", "broken", "--lang", "c"]).succeeded();
    user.write(
        "broken/plugin.c",
        "int first(void) { return one; }\nint second(void) { return two; }\n",
    );
    build(&user, &user.path("broken")).failed(1).has("plugin.c:1:").has("'one'").has("'two'");
    assert!(!user.path("broken/dist").exists());
}

#[test]
fn new_overwrites_nothing() {
    let user = User::new();
    user.write("mine/notes", "keep");
    user.run(&["plugin", "new", "mine"]).failed(1).has("already exists");
    user.run(&["plugin", "new", "1st"]).failed(1).has("cannot name a plugin");
    user.run(&["plugin", "build"]).failed(1).has("mortise plugin new");
}

#[test]
fn check_names_what_would_mislead_a_model_or_a_user() {
    let user = User::new();
    let schema = r#"{"type":"object","anyOf":[{}],"required":["lost"],"properties":{"tags":{"type":"array"},"a b":{"description":"x"}}}"#;
    user.write(
        "p.wasm",
        mimic(&[&["t", schema, "write:.", "net:*.example.com", "exec:python", "env:API_KEY"]]),
    );
    let ran = user.run(&["plugin", "check", "p.wasm"]);
    for finding in [
        "problem: t: it has no real description",
        "anyOf at the top level",
        "`lost` is required",
        "`tags` has no description",
        "`tags` is an array with no items",
        "`a b` has no type",
        "note: t: write:. can read, change and delete",
        "every subdomain",
        "exec:python can start any other",
        "secret:NAME@HOST",
        "can send the user's data away",
    ] {
        ran.stdout.has(finding);
    }
    ran.failed(1);
}

#[test]
fn the_bundled_plugins_pass_the_check() {
    let user = User::new();
    for plugin in mortise_bundled::PLUGINS {
        user.run(&["plugin", "check", plugin.name]).succeeded().has("No problems found.");
    }
    assert!(mortise_bundled::PLUGINS.iter().any(|plugin| plugin.name == "bash"));
}
