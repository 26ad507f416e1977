//! The bundled `jq`.

use std::fs;

use serde_json::json;

use super::reference::data;
use super::{NO_EXEC, bash};
use crate::support::components::component;
use crate::support::{Called, Has, Ran, User};

const ROWS: &str = concat!(
    r#"[{"sku":"b","qty":2,"price":1.50,"tags":[]},{"sku":"a","qty":5,"price":0.1,"note":"é😀"},"#,
    r#"{"sku":"b","qty":1,"price":20,"more":{}}]"#,
    "\n"
);

/// Each script of `jq.txt`, and what it prints.
fn cases() -> Vec<(String, String)> {
    let mut cases: Vec<(String, String)> = Vec::new();
    for line in fs::read_to_string(data("jq.txt")).unwrap().split('\n') {
        match line.split_at_checked(2) {
            Some(("$ ", script)) => cases.push((script.into(), String::new())),
            Some(("@ ", filter)) => {
                cases.push((format!("jq -nc '{}'", filter.replace('\'', r"'\''")), String::new()));
            }
            Some(("# ", _)) => {}
            _ => cases.last_mut().into_iter().for_each(|case| case.1.extend([line, "\n"])),
        }
    }
    cases
}

/// The record stands in for jq 1.7, since many systems have another. Where it is there, it checks
/// the record.
#[test]
fn it_gives_what_jq_1_7_gives() {
    let user = User::new().with(NO_EXEC);
    user.write("rows.json", ROWS);
    let version = Ran::of(user.program("jq").arg("--version")).succeeded();
    let mut failures = Vec::new();
    for (script, expected) in cases() {
        let script = format!("{{ {script}\n}} 2> /dev/null || echo status $?");
        let ours = bash(&user, &script).0["content"][0]["text"].as_str().unwrap().to_owned();
        let native = version.starts_with("jq-1.7").then(|| {
            Ran::fed(user.program("bash").args(["-c", &script]).env("LANG", "C.UTF-8"), "").stdout
        });
        for (who, got) in [("ours", Some(ours)), ("native", native)] {
            let differs = |got: &String| got.trim_end() != expected.trim_end();
            failures.extend(
                got.filter(differs).map(|got| format!("{script}\n{expected}{who}:\n{got}")),
            );
        }
    }
    assert!(failures.is_empty(), "{} failed:\n\n{}", failures.len(), failures.join("\n\n"));
}

#[test]
fn the_native_one_comes_first_and_the_bundled_one_serves_where_it_is_missing() {
    let user = User::new();
    let programs = |called: Called| {
        assert_eq!(called.ok(), "2\n");
        called.0["details"]["programs"].clone()
    };
    assert_eq!(programs(bash(&user, "jq -n 1+1")), json!(["jq"]));
    assert_eq!(programs(bash(&user, "PATH=/none jq -n 1+1")), json!([]));
    bash(&user, "PATH=/none jq -n builtins").error().has("It is not on PATH.");
}

#[test]
fn what_it_lacks_stops_the_script_and_is_named() {
    let user = User::new().with(NO_EXEC);
    for (arguments, cause) in [
        ("--stream .", "--stream"),
        ("-C .", "-C"),
        ("'$__loc__'", "$__loc__"),
        ("'5 | gamma'", "gamma"),
        ("'. as [$a] ?// $a | $a'", "?//"),
        ("'.5'", "Write 0.5"),
        (r#"'import "a" as a; 1'"#, "modules"),
        (r#"'try ("a" | test("a"; "l"))'"#, "`l`"),
        (r#"'try (0 | strftime("%N"))'"#, "%N"),
        ("'1700000000000 | todate'", "milliseconds"),
    ] {
        let said = bash(&user, &format!("jq -n {arguments} || true; echo went on")).error();
        said.has(cause).has("stopped here").has("exec:jq").lacks("went on");
    }
}

#[test]
fn it_reads_only_what_the_shell_may() {
    let user = User::new().with(NO_EXEC);
    user.write(".env", "KEY=private");
    user.write("../outside.json", "\"private\"");
    for script in ["jq -R . .env", "jq -n --rawfile a .env '$a'", "jq . ../outside.json"] {
        bash(&user, script).error().has("Permission denied").has("--allow").lacks("private");
    }
}

#[test]
fn a_filter_without_end_is_stopped() {
    let user = User::new().with(NO_EXEC);
    bash(&user, "jq -n 'def f: 1 + f; f' || true").error().has("stack").has("stopped here");
    let endless = json!({ "command": "jq -n 'last(repeat(1))'", "timeout": 1 });
    user.call("bash", endless).error().has("timed out");
}

#[test]
fn a_plugin_of_the_same_name_takes_its_place() {
    let user = User::new().with(NO_EXEC);
    let own = user.write(user.outside.join("jq.wasm"), fs::read(component("shout")).unwrap());
    let user = user.with(&["--plugins", own.to_str().unwrap()]);
    assert_eq!(bash(&user, "echo a | jq").ok(), "A\n");
}
