//! Searches that are shared between cores give what one core gives.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::support::{BINARY, Called, Has, Ran, User};

/// The result, which must be the same on one core.
#[track_caller]
fn same_alone(user: &User, tool: &str, arguments: Value) -> String {
    let shared = user.call(tool, arguments.clone()).ok();
    let mut alone = user.program("taskset");
    alone.args(["--cpu-list", "0", BINARY, "call", tool, "-", "--json"]);
    assert_eq!(shared, Called::of(&mut alone, &arguments).ok());
    shared
}

#[test]
fn a_tree_is_searched_in_order_and_under_each_directorys_ignore_file() {
    let user = User::new();
    user.git(&["init", "-q"]);
    user.write(".gitignore", "7.txt\n");
    for directory in 0..40 {
        user.write(
            format!("d{directory}/.gitignore"),
            format!("e{}/\n{directory}.txt", directory % 5),
        );
        for file in 0..60 {
            let text = if (directory + file) % 9 == 0 { "hay\nneedle\n" } else { "hay\nstraw\n" };
            user.write(format!("d{directory}/e{}/{file}.txt", file % 7), text);
        }
    }
    let mut rg = user.program("rg");
    let theirs = Ran::of(rg.args(["--sort=path", "--line-number", "needle", "."])).succeeded();
    let theirs = theirs.replace("./", "").replace(":needle", ": needle");
    let ours = same_alone(&user, "grep", json!({ "pattern": "needle", "limit": 1000 }));
    assert_eq!(ours, theirs.trim_end());

    for limit in [1, 50, 200] {
        let cut = same_alone(&user, "grep", json!({ "pattern": "needle", "limit": limit }));
        cut.has(&format!("Stopped at {limit} matches"));
        assert!(cut.lines().take(limit).eq(ours.lines().take(limit)));
        same_alone(&user, "find", json!({ "pattern": "*3.txt", "limit": limit })).has("Stopped");
    }
    same_alone(&user, "grep", json!({ "pattern": "hay", "context": 1, "limit": 5000 }))
        .has("Cut at");
}

#[test]
fn a_huge_file_keeps_its_line_numbers_and_its_odd_lines() {
    let user = User::new();
    let mut log = String::new();
    let mut expected = Vec::new();
    for number in 1..=600_000 {
        let word = if number % 9973 == 0 { "nédle" } else { "hay" };
        let line = format!("{word} {}", "x".repeat(number % 61));
        writeln!(log, "{line}").unwrap();
        expected.extend((word != "hay").then(|| format!("log:{number}: {line}")));
    }
    expected.push("log:600001: nédle".into());
    let grep = |limit| json!({ "pattern": "nédle", "path": "log", "limit": limit });

    user.write("log", format!("{log}nédle"));
    assert_eq!(same_alone(&user, "grep", grep(100)), expected.join("\n"));
    same_alone(&user, "grep", grep(40)).has(&expected[..40].join("\n")).has("Stopped at 40");
    // Every line matches, so a line that two instances both took, or neither, would show.
    let every = r#"tool grep --pattern . --path log | wc -l"#;
    assert_eq!(user.call("bash", json!({ "command": every })).ok(), "600001\n");

    user.write("log", format!("{log}nédle\n{}\nnédle", "y".repeat(300_000)));
    same_alone(&user, "grep", grep(100)).has(&expected.join("\n")).has("log:600003: nédle");
    user.write("log", format!("{log}\0\nnédle"));
    same_alone(&user, "grep", grep(100)).has(&expected[59]).has("has NUL bytes").lacks("600002");
}
