//! `grep`, `find` and `ls`.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, TestRunner};
use serde_json::json;

use super::utf16;
use crate::support::components::repository;
use crate::support::{Called, Has, Ran, User, seeded};

fn tree() -> User {
    let user = User::new();
    user.git(&["init", "-q"]);
    user.write(".gitignore", "target/\n*.log\n");
    for path in ["src/a.rs", "src/deep/B.ts", "src/run.log", "target/a.rs", ".hidden/c.rs"] {
        user.write(path, "one\nNeedle (two)\nthree\n");
    }
    user
}

#[test]
fn grep_obeys_ignore_files_and_its_options() {
    let user = tree();
    let grep = |arguments| user.call("grep", arguments).ok();
    assert_eq!(
        grep(json!({ "pattern": "N.*o" })),
        ".hidden/c.rs:2: Needle (two)\nsrc/a.rs:2: Needle (two)\nsrc/deep/B.ts:2: Needle (two)"
    );
    assert_eq!(grep(json!({ "pattern": "needle" })), "No matches.");
    let narrow = json!({ "pattern": "needle (", "literal": true, "ignoreCase": true, "glob": "*.ts", "context": 1 });
    assert_eq!(
        grep(narrow),
        "src/deep/B.ts-1- one\nsrc/deep/B.ts:2: Needle (two)\nsrc/deep/B.ts-3- three"
    );
    assert_eq!(
        grep(json!({ "pattern": "one", "path": "src", "glob": "!deep" })),
        "src/a.rs:1: one"
    );
    assert_eq!(grep(json!({ "pattern": "one", "path": "src/run.log" })), "src/run.log:1: one");
    grep(json!({ "pattern": "one", "limit": 2 })).has("Stopped at 2 matches");
    grep(json!({ "pattern": "one", "limit": 3 })).lacks("Stopped");
    for pattern in ["(", "é[a", "a) && (b"] {
        let error = user.call("grep", json!({ "pattern": pattern })).error();
        error.has(&format!("\n    {pattern}\n")).has("literal=true");
    }
}

#[test]
fn a_glob_never_sees_the_directories_above_the_search() {
    let user = tree();
    let excluding = json!({ "pattern": "one", "glob": "!work/**", "path": user.workspace });
    user.call("grep", excluding).ok().has("src/a.rs:1");
    assert_eq!(
        user.call("find", json!({ "pattern": "work/**", "path": user.workspace })).ok(),
        "No files match."
    );
    let absolute = json!({ "pattern": "one", "glob": user.path("src/*.rs") });
    assert_eq!(user.call("grep", absolute).ok(), "src/a.rs:1: one");
}

#[test]
fn grep_always_finds_the_very_bytes_of_its_pattern() {
    let user = User::new();
    for text in ["\u{9b9}\u{9df}", "\u{2126}", "Vi\u{ea}\u{323}t"] {
        user.write("f", text);
        user.call("grep", json!({ "pattern": text })).ok().has("f:1:");
    }
}

#[test]
fn the_ignore_files_above_a_subdirectory_count() {
    let user = tree();
    let mut command = user.command(&["call", "find", "-", "--json"]);
    let called = Called::of(command.current_dir(user.path("src")), &json!({ "pattern": "*" }));
    assert_eq!(called.ok(), "a.rs\ndeep/\ndeep/B.ts");
    assert_eq!(called.0["receipt"]["denials"], json!([]));
}

#[test]
fn grep_finds_text_however_it_was_saved_and_names_what_it_could_not_search() {
    let user = User::new();
    user.write("bom", "\u{feff}café\r\n");
    user.write("wide", utf16("café\r\n"));
    user.write("decomposed", "cafe\u{301}\n");
    user.write("mac", "tea\rcafé\r");
    user.write("latin", b"caf\xe9\n");
    user.write("binary", "café\n\0");
    user.write(".env", "café\n");
    let found = user.call("grep", json!({ "pattern": "^café$" })).ok();
    assert_eq!(
        found,
        "bom:1: café\ndecomposed:1: cafe\u{301}\nlatin:1: café\nmac:2: café\nwide:1: café\n\n[Could not be read: .env]\n[Not UTF-8: latin (windows-1252), wide (UTF-16LE)]"
    );
    user.call("grep", json!({ "pattern": "caf", "path": "binary" })).ok().has("NUL bytes");
    user.call("grep", json!({ "pattern": "caf", "glob": "b*y" })).ok().has("NUL bytes: binary");
}

#[test]
fn files_of_every_size_and_linked_ones_are_searched_in_order() {
    let user = User::new();
    let mut expected = Vec::new();
    for number in 0..300 {
        let lines = [0, 40_000, 200_000][if number % 100 < 3 { number % 100 } else { 0 }];
        user.write(format!("d{}/f{number:03}", number / 70), ".\n".repeat(lines) + "text\n");
        expected.push(format!("d{}/f{number:03}:{}: text", number / 70, lines + 1));
    }
    std::fs::hard_link(user.path("d0/f007"), user.outside.join("f")).unwrap();
    user.write("late-nul", ".\n".repeat(200_000) + "\0\nbeyond\n");
    user.write("shorter-late-nul", ".\n".repeat(40_000) + "\0\nafter\n");
    let found = user.call("grep", json!({ "pattern": "text", "limit": 300 }));
    assert_eq!(found.ok(), expected.join("\n"));
    user.call("grep", json!({ "pattern": "beyond" })).ok().has("NUL bytes: late-nul");
    user.call("grep", json!({ "pattern": "after" })).ok().has("shorter-late-nul:40002: after");
}

#[test]
fn a_log_is_searched_up_to_a_late_nul_and_past_a_stray_byte() {
    let user = User::new();
    user.write("crashed.log", "fine\n".repeat(100_000) + "last words\n\0\n");
    for (name, lines) in [("long.log", 100_000), ("short.log", 20_000)] {
        user.write(name, [b"caf\xe9\n", &*b"fine\n".repeat(lines), "Müller\n".as_bytes()].concat());
    }
    let grep = |pattern: &str, path: &str| {
        user.call("grep", json!({ "pattern": pattern, "path": path })).ok()
    };
    for path in ["crashed.log", "."] {
        grep("last words", path).has("crashed.log:100001: last words").has("grep -a");
    }
    assert_eq!(
        grep("Müller", "."),
        "long.log:100002: Müller\nshort.log:20002: Müller\n\n\
         [Not UTF-8: long.log (windows-1252), short.log (windows-1252)]"
    );
    assert_eq!(
        grep("Müller", "long.log"),
        "long.log:100002: Müller\n\n[Not UTF-8: long.log (windows-1252)]"
    );
    grep("café", "long.log").has("long.log:1: café");

    user.write("torn.log", [b"caf\xe9\n", &*b"fine\n".repeat(100_000)].concat());
    let torn = std::fs::File::options().write(true).open(user.path("torn.log")).unwrap();
    torn.set_len(8 << 30).unwrap();
    grep("café", "torn.log").has("torn.log:1: café").has("grep -a");
}

#[test]
fn a_log_in_two_encodings_has_the_matches_of_both_in_order() {
    let user = User::new();
    let legacy = b"Gr\xf6\xdfe \xe4ndern, M\xfcller\ncaf\xe9\n";
    for (name, gap) in [("short.log", 0), ("long.log", 1_000_000)] {
        let filler = "fine\n".repeat(gap);
        user.write(name, [legacy, filler.as_bytes(), "an Müller\n".as_bytes(), legacy].concat());
        let line = |number: usize, text: &str| format!("{name}:{number}: {text}\n");
        let two = line(1, "Größe ändern, Müller") + &line(gap + 3, "an Müller");
        let three = two.clone() + &line(gap + 4, "Größe ändern, Müller");
        for (key, value) in [("path", name), ("glob", name)] {
            let grep = |pattern: &str, limit: usize| {
                user.call("grep", json!({ "pattern": pattern, key: value, "limit": limit })).ok()
            };
            grep("Müller", 3).has(&three).has("windows-1252").lacks("limit");
            grep("Müller", 2).has(&two).has("limit").lacks(&three);
            assert_eq!(grep(r"\bcaf\b", 1), "No matches.");
        }
    }
}

#[test]
fn context_that_crowds_out_a_match_is_named() {
    let user = User::new();
    user.write("log", format!("{:>80}\n", "hay").repeat(1000) + "needle\n");
    user.call("grep", json!({ "pattern": "needle", "context": 1000 })).ok().has("Less context");
}

#[test]
fn a_word_is_found_at_every_offset() {
    let user = User::new();
    for offset in 0..300 {
        // The filler has the word's rare letters, in the same places.
        let filler = "qx-z ".repeat(80);
        user.write(
            format!("f{offset}"),
            format!("{}qxaz{}", &filler[..offset], &filler[..offset % 7]),
        );
        user.write(format!("g{offset}"), format!("{}qxa", &filler[..offset]));
    }
    let found = user.call("grep", json!({ "pattern": "qxaz", "limit": 600 })).ok();
    assert_eq!(found.lines().filter(|line| line.starts_with('f')).count(), 300);
    found.lacks("\ng");
}

/// Patterns with several words, or in any case, first go through a filter of our own.
#[test]
fn grep_agrees_with_rg_on_alternatives_and_letter_case() {
    let words =
        ["ab", "Abc", "SKIP", "s\u{212a}ip", "bca_1", "чай", "ЧАЙ", " ", "-", "zzzzzzzzzzz"];
    let line = prop::collection::vec(select(words.to_vec()), 0..12).prop_map(|line| line.concat());
    let parts =
        ["ab", "abc", "skip", "чай", "[aA]b", "(ca|zz)", r"\w+", r"\d", "-?", r"\b", "|", "|"];
    let pattern = prop::collection::vec(select(parts.to_vec()), 1..6).prop_map(|all| all.concat());
    let patterns = prop::collection::vec((pattern, any::<bool>()), 40);
    let run = TestRunner::new(Config { max_shrink_iters: 0, ..seeded(2) }).run(
        &(prop::collection::vec(line, 150), patterns),
        |(lines, patterns)| {
            let user = User::new();
            user.write("f", lines.join("\n") + "\n");
            for (pattern, ignore_case) in patterns {
                let case = if ignore_case { "--ignore-case" } else { "--case-sensitive" };
                let rg = Ran::of(user.program("rg").args([case, "-n", "--", &pattern, "f"])).stdout;
                let theirs: Vec<_> = rg.lines().filter_map(|line| line.split(':').next()).collect();
                let arguments =
                    json!({ "pattern": pattern, "ignoreCase": ignore_case, "limit": 200 });
                let found = user.call("grep", arguments).ok();
                let ours: Vec<_> =
                    found.lines().filter_map(|line| line.split(':').nth(1)).collect();
                prop_assert_eq!(ours, theirs, "{} {}", case, pattern);
            }
            Ok(())
        },
    );
    run.unwrap();
}

#[test]
fn grep_cuts_long_lines_around_the_match_and_bounds_the_whole() {
    let user = User::new();
    user.write("long", format!("{0}needle{0}\n", "€".repeat(200_000)));
    assert!(
        user.call("grep", json!({ "pattern": "needle" }))
            .ok()
            .has("€needle€")
            .has("cut to 500 characters")
            .lacks("\u{fffd}")
            .len()
            < 2000
    );
    user.write("many", format!("{}\n", "x".repeat(400)).repeat(1000));
    assert!(
        user.call("grep", json!({ "pattern": "x", "limit": 1000 })).ok().has("Cut at 50 KiB").len()
            < 52_000
    );
}

#[test]
fn find_matches_names_and_the_ends_of_paths() {
    let user = tree();
    let find = |arguments| user.call("find", arguments).ok();
    assert_eq!(find(json!({ "pattern": "*.rs" })), ".hidden/c.rs\nsrc/a.rs");
    assert_eq!(find(json!({ "pattern": "src/**/b.ts" })), "src/deep/B.ts");
    assert_eq!(find(json!({ "pattern": "d*", "path": "src" })), "src/deep/");
    assert_eq!(find(json!({ "pattern": "A.rs" })), "No files match.");
    find(json!({ "pattern": "*", "limit": 1 })).has("Stopped at 1 results");
}

#[test]
fn ls_lists_a_directory_and_sets_the_ignored_apart() {
    let user = tree();
    user.write("Two\nlines", "");
    assert_eq!(
        user.call("ls", json!({})).ok(),
        "\"Two\\nlines\"\n.gitignore\n.hidden/\nsrc/\n\n[Ignored: .git/, target/]"
    );
    user.call("ls", json!({ "limit": 1 })).ok().has("Showing 1 of 4 entries");
    user.write("logs/a.log", "one");
    assert_eq!(
        user.call("ls", json!({ "path": "logs" })).ok(),
        "a.log\n\n[All of these are ignored.]"
    );
    user.call("grep", json!({ "pattern": "one", "path": "logs" }))
        .ok()
        .has("All that is here is ignored");
}

#[test]
fn grep_and_find_agree_with_rg_and_fd_on_this_repository() {
    let user = User::new();
    let lines = |text: String| {
        text.lines().map(|line| line.trim_start_matches("./").to_owned()).collect::<BTreeSet<_>>()
    };
    let ours = |tool, arguments| {
        lines(
            Called::of(
                user.command(&["call", tool, "-", "--json"]).current_dir(repository()),
                &arguments,
            )
            .ok(),
        )
    };
    let theirs = |script: &str| {
        lines(
            Ran::of(user.program("sh").args(["-c", script]).current_dir(repository())).succeeded(),
        )
    };
    // rg does not decode legacy text, which a PDF with no NUL passes for.
    for pattern in [r"const MAX_\w+: u\d+", "(?i)^# mortise", "[€é]"] {
        let rg = format!(
            r"rg --hidden --glob '!.git' --glob '!*.pdf' --line-number '{pattern}' . | sed -E 's/^([^:]*:[0-9]+):.*/\1/'"
        );
        let found = ours("grep", json!({ "pattern": pattern, "glob": "!*.pdf", "limit": 1000 }));
        let places = found.iter().filter_map(|line| {
            Some(line.split_once(": ").filter(|_| !line.starts_with('['))?.0.to_owned())
        });
        assert_eq!(places.collect::<BTreeSet<_>>(), theirs(&rg));
    }
    for pattern in ["*.rs", "Cargo.*", "s??"] {
        let fd = format!(
            "$(command -v fdfind fd | head -n 1) --hidden --exclude .git --glob '{pattern}'"
        );
        assert_eq!(ours("find", json!({ "pattern": pattern, "limit": 100_000 })), theirs(&fd));
    }
}
