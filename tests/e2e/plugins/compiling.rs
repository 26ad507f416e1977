//! A stranger's file is compiled under limits.

use crate::support::components::mimic;
use crate::support::{Has, Ran, User};

/// A user with a good plugin, and a small valid one that would take minutes to compile.
fn burdened() -> User {
    let loops = "(loop (br_if 0 (local.get 0)))".repeat(5000);
    let one = wat::parse_str(format!("(component (core module (func (param i32) {loops})))"));
    let (header, module) = one.as_ref().unwrap().split_at(8);
    let user = User::new().with(&["--plugins", "plugins"]);
    user.write("plugins/good.wasm", mimic(&[&["good", r#"{"type":"object"}"#]]));
    user.run(&["plugin", "list"]).succeeded();
    // The cache outlives the test, and must not know the file.
    let unique = user.workspace.as_os_str().as_encoded_bytes();
    let note = [&[0, u8::try_from(unique.len() + 1).unwrap(), 0], unique].concat();
    user.write("plugins/heavy.wasm", [header, &note, &module.repeat(200)].concat());
    user
}

/// Returns the warnings of a run in which the good plugin still works.
#[track_caller]
fn warnings(user: &User, variables: &[(&str, &str)]) -> String {
    let ran = Ran::of(user.command(&["call", "good"]).envs(variables.iter().copied()));
    let warnings = ran.stderr.clone();
    assert_eq!(ran.succeeded(), "the mimic's good\n");
    warnings
}

#[test]
fn compiling_stops_at_its_time_limit_and_is_not_tried_again() {
    let user = burdened();
    let second = ("MORTISE_COMPILE_SECONDS", "1");
    warnings(&user, &[second])
        .has("heavy.wasm did not load: compiling it took over 1 s")
        .has("raise MORTISE_COMPILE_SECONDS");
    // Another try would now run out of memory first.
    warnings(&user, &[second, ("MORTISE_COMPILE_MIB", "1")]).has("took over 1 s");
}

#[test]
fn compiling_stops_at_its_memory_limit() {
    let user = burdened();
    warnings(&user, &[("MORTISE_COMPILE_MIB", "48"), ("MORTISE_COMPILE_SECONDS", "30")])
        .has("heavy.wasm did not load: compiling it took over 48 MiB")
        .has("raise MORTISE_COMPILE_MIB");
    warnings(&user, &[("MORTISE_COMPILE_MIB", "lots")]).has("must be a whole number");
}
