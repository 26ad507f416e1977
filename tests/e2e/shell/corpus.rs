//! The scripts under `tests/shell`, against GNU bash.

use std::fs;

use serde_json::Value;

use super::NO_EXEC;
use super::reference::{Failures, Reference, Verdict, data};

fn scripts(name: &str) -> Vec<String> {
    let text = fs::read_to_string(data(name)).unwrap().replace("\n... ", "\0");
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.replace('\0', "\n")).collect()
}

fn assert_built_in(name: &str) {
    let (mut reference, mut failures) = (Reference::new(), Failures::default());
    for script in scripts(name) {
        match reference.compare(&script, NO_EXEC) {
            Verdict::Same { .. } => {}
            verdict => failures.add(&script, verdict),
        }
    }
    failures.assert_none();
}

#[test]
fn the_language_is_bashs() {
    assert_built_in("language.txt");
}

#[test]
fn the_utilities_are_gnus() {
    assert_built_in("utilities.txt");
}

#[test]
fn what_is_not_built_in_runs_natively_or_is_refused() {
    let (mut reference, mut failures) = (Reference::new(), Failures::default());
    for script in scripts("native.txt") {
        match (reference.compare(&script, &[]), reference.compare(&script, NO_EXEC)) {
            (Verdict::Same { .. }, Verdict::Refused) => {}
            (Verdict::Same { .. }, verdict) | (verdict, _) => failures.add(&script, verdict),
        }
    }
    failures.assert_none();
}

#[test]
fn odd_corners_never_differ() {
    let (mut reference, mut failures) = (Reference::new(), Failures::default());
    for script in scripts("corners.txt") {
        let verdict = match reference.compare(&script, NO_EXEC) {
            Verdict::Refused => reference.compare(&script, &[]),
            verdict => verdict,
        };
        if !matches!(verdict, Verdict::Same { .. }) {
            failures.add(&script, verdict);
        }
    }
    failures.assert_none();
}

#[test]
fn most_ordinary_commands_need_no_native_program_and_few_need_bash() {
    let cases: Vec<Value> =
        serde_json::from_slice(&fs::read(data("commands.json")).unwrap()).unwrap();
    let (mut reference, mut failures) = (Reference::new(), Failures::default());
    let (mut ordinary, mut built_in, mut handed_over) = (0, 0, 0);
    for case in &cases {
        let (script, counts) =
            (case["command"].as_str().unwrap(), u32::from(case["kind"] == "ordinary"));
        // These show the time or the owner, or leave a process behind, so GNU's own results vary.
        if ["--json", "ls -l src | sed", "disown"].iter().any(|part| script.contains(part)) {
            continue;
        }
        ordinary += counts;
        match reference.compare(script, NO_EXEC) {
            Verdict::Same { .. } => built_in += counts,
            Verdict::Refused => match reference.compare(script, &[]) {
                Verdict::Same { used_bash } => handed_over += counts * u32::from(used_bash),
                verdict => failures.add(script, verdict),
            },
            verdict => failures.add(script, verdict),
        }
    }
    failures.assert_none();
    assert!(built_in * 100 >= ordinary * 55, "{built_in} of {ordinary}");
    assert!(handed_over * 100 <= ordinary * 15, "{handed_over} of {ordinary}");
}
