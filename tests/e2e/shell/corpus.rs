//! The scripts under `tests/shell`, against GNU bash.

use std::fs;

use serde_json::Value;

use super::NO_EXEC;
use super::reference::{Failures, Reference, Verdict, data};

fn scripts(name: &str) -> Vec<String> {
    let text = fs::read_to_string(data(name)).unwrap();
    let text = text.replace("\n... ", "\0").replace("\n...", "\0");
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.enumerate().map(|(number, line)| ended(&line.replace('\0', "\n"), number)).collect()
}

/// Models end a script with a line break as often as without.
fn ended(script: &str, number: usize) -> String {
    format!("{script}{}", "\n".repeat(number % 2))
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
fn dates_are_gnus() {
    assert_built_in("dates.txt");
}

#[test]
fn files_end_up_as_gnus_utilities_leave_them() {
    assert_built_in("files.txt");
}

#[test]
fn blank_lines_and_comments_leave_the_status_alone() {
    let mut reference = Reference::new();
    let mut failures = Failures::default();
    for ending in ["", "\n", "\n\n", "\n \t\n", " # why", " # why\n", "\n# why", ";\n", " \\\n\n"] {
        for body in ["(exit 3)", "grep absent <<END\ntext\nEND\n"] {
            let body = format!(
                "{}{ending}",
                body.strip_suffix('\n').filter(|_| ending.is_empty()).unwrap_or(body)
            );
            if body.contains("END\n;") {
                continue;
            }
            let within = [
                "( @\n); echo $?",
                "{ @\n}; echo $?",
                "f() {\n\n@\n}\n\nf\n\n# why\necho $?",
                "x=$(\n@\n); echo $?",
                "x=`@\n`; echo $?",
                "case a in\n a)\n @\n;;\n\nesac; echo $?",
                "for a in 1; do @\ndone; echo $?",
                "set -e\nif true; then @\nfi\necho unreached\n",
            ];
            for script in [body.clone(), within.map(|around| around.replace('@', &body)).join("\n")]
            {
                match reference.compare(&script, NO_EXEC) {
                    Verdict::Same { .. } => {}
                    verdict => failures.add(&script, verdict),
                }
            }
        }
    }
    failures.assert_none();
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
    assert_never_differs("corners.txt");
}

#[test]
fn everyday_scripts_never_differ() {
    assert_never_differs("everyday.txt");
}

fn assert_never_differs(name: &str) {
    let (mut reference, mut failures) = (Reference::new(), Failures::default());
    for script in scripts(name) {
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
    for (number, case) in cases.iter().enumerate() {
        let script = &ended(case["command"].as_str().unwrap(), number);
        let counts = u32::from(case["kind"] == "ordinary");
        // These show the time, or leave a process behind, so GNU's own results vary.
        if ["--json", "disown"].iter().any(|part| script.contains(part)) {
            continue;
        }
        // jq 1.6 and 1.7 differ on these, and `jq.txt` has their like.
        let by_version = ["echo '{' | jq", "100000000000000000000, 1.0", "[.t,.n,.x]|@tsv"];
        if by_version.iter().any(|part| script.contains(part)) {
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
