//! A crash says where it was in the author's source.

use serde_json::json;

use super::conformance::build;
use super::programs::{bash, c_program, compiled, compiler};
use crate::support::{Has, User};

fn rust_program(name: &str, setting: &str) -> User {
    let mut rustc = compiler("rustc");
    rustc.args(["--target=wasm32-wasip2", "-Copt-level=2", setting, "crash.rs"]);
    User::new().with(&["--plugins", &compiled(name, &mut rustc)])
}

/// The frames of the crash of `command`, without the programs' directory.
#[track_caller]
fn frames(user: &User, command: &str) -> Vec<String> {
    let printed = bash(user, &format!("{command}; true"));
    let directory = format!("{}/", compiler("").get_current_dir().unwrap().display());
    let (_, frames) = printed.has("Backtrace:\n").split_once("Backtrace:\n").unwrap();
    frames
        .lines()
        .map_while(|line| Some(line.strip_prefix("  ")?.replace(&directory, "")))
        .collect()
}

#[test]
fn a_rust_panic_has_the_authors_lines_and_no_others() {
    let user = rust_program("lined", "-Cdebuginfo=line-tables-only");
    let expected = [
        "at first_of (crash.rs:16)",
        "at even (crash.rs:7)",
        "at odd (crash.rs:12)",
        "at even (crash.rs:7)",
        "at main (crash.rs:20)",
    ];
    assert_eq!(frames(&user, "lined 2"), expected);
    let long = frames(&user, "lined 1000");
    assert_eq!((long.len(), long[16].as_str()), (17, "and more"));
}

#[test]
fn with_no_line_tables_it_has_the_names() {
    let user = rust_program("named", "-Cstrip=debuginfo");
    assert_eq!(frames(&user, "named 0"), ["at crash::even", "at crash::main"]);
}

#[test]
fn a_c_abort_has_the_authors_lines() {
    let user = User::new().with(&["--plugins", c_program()]);
    assert_eq!(frames(&user, "paths crash"), ["at give_up (paths.c:21)", "at main (paths.c:28)"]);
}

#[test]
fn a_tool_built_from_the_template_has_its_lines_and_none_of_the_sdks() {
    let user = User::new();
    let project = user.outside.join("brittle");
    user.run(&["plugin", "new", project.to_str().unwrap(), "--lang", "c"]).succeeded();
    let source = project.join("plugin.c");
    let broken = user
        .read(&source)
        .replace("return mortise_print", "__builtin_trap(); return mortise_print");
    let line = broken.lines().position(|line| line.contains("__builtin_trap")).unwrap() + 1;
    user.write(&source, broken);
    build(&user, &project).succeeded();

    let user = user.with(&["--plugins", project.join("dist").to_str().unwrap()]);
    let error = user.call("greet", json!({ "name": "Ada" })).error();
    let (_, frames) = error.has("Backtrace:\n").split_once("Backtrace:\n").unwrap();
    assert_eq!(frames.has(&format!("plugin.c:{line})")).lines().count(), 1, "{frames}");
}
