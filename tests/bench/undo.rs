//! What undo costs, beside the same work with it off. `docs/performance.md` has the figures.
//!
//! Arguments choose among the cases. `MORTISE` names another binary for `repositories`.

mod repositories;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../e2e/support/mod.rs"]
mod support;
mod times;

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::mcp::McpClient;
use crate::support::{Ran, User};
use crate::times::median;

const ROUNDS: usize = 5;
const LATER_CALLS: usize = 51;
const OFF: &str = "[undo]\nenabled = false";

fn main() {
    let cases: [(&str, fn()); 5] = [
        ("first", first_snapshot),
        ("later", later_calls),
        ("repositories", repositories::run),
        ("build", build),
        ("large", large_file),
    ];
    let chosen: Vec<_> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    for (name, case) in cases {
        if chosen.is_empty() || chosen.iter().any(|it| it == name) {
            case();
        }
    }
}

fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn sh(user: &User, script: &str) -> String {
    Ran::of(user.program("sh").args(["-ec", script])).succeeded()
}

fn bash(user: &User, command: &str) {
    user.call("bash", json!({ "command": command })).ok();
}

/// Each has `lines` lines of about 50 bytes, and no two are the same.
fn with_files(count: usize, lines: usize) -> User {
    let user = User::new();
    for file in 0..count {
        let line = |line: usize| {
            format!("    let value_{line} = compute(input_{file}, {});\n", line * file % 9973)
        };
        user.write(
            format!("src/p{}/q{}/f{file}.rs", file % 50, file / 50 % (count / 500)),
            (0..lines).map(line).collect::<String>(),
        );
    }
    Command::new("sync").status().unwrap();
    user
}

fn first_snapshot() {
    let user = with_files(10_000, 220);
    let fresh = |work: &dyn Fn()| {
        median((0..ROUNDS).map(|_| {
            sh(&user, r#"rm -rf "$MORTISE_HOME/undo" ../shadow; sync"#);
            time(work)
        }))
    };
    let shadow =
        "export GIT_DIR=../shadow GIT_WORK_TREE=.; git init -q; git add -A; git write-tree";
    let git = fresh(&|| drop(sh(&user, shadow)));
    let first = fresh(&|| bash(&user, "/bin/true"));
    let next = median((0..ROUNDS).map(|_| time(|| bash(&user, "/bin/true"))));
    user.configure(OFF);
    let off = fresh(&|| bash(&user, "/bin/true"));
    println!(
        "10,000 files, whole process: first {first:.0} ms, next {next:.0}, undo off {off:.0}; shadow git {git:.0}"
    );
}

fn later_calls() {
    let user = with_files(100_000, 20);
    for (config, name) in [("", "on"), ("", "on, next run"), (OFF, "off")] {
        user.configure(config);
        let mut client = McpClient::start(&user);
        let mut call = |number: usize| {
            let command = format!("/bin/dash -c 'echo {number} >>src/p0/q0/f0.rs'");
            time(|| drop(client.call("bash", json!({ "command": command })).ok()))
        };
        let first = call(0).as_millis();
        let later = median((1..=LATER_CALLS).map(call));
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", client.process.id())).unwrap();
        let peak = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        println!("100,000 files, undo {name}: first call {first} ms, later {later:.1}; {peak}");
        drop(client.process.stdin.take());
        client.process.wait().unwrap();
    }
}

/// Its objects go where undo keeps them.
fn build() {
    let user = with_files(10_000, 20);
    for unit in 0..60 {
        let function = |n: usize| {
            format!(
                "int f{unit}_{n}(int x) {{ for (int i = 0; i < {n}; i++) x = x * x % 97 + i; return x; }}\n"
            )
        };
        user.write(format!("c/u{unit}.c"), (0..40).map(function).collect::<String>());
    }
    let command = "rm -f c/*.o; cd c; ls *.c | xargs -P 2 -n 1 cc -O2 -c";
    let mut clients = ["", OFF].map(|config| {
        user.configure(config);
        let mut client = McpClient::start(&user);
        client.call("bash", json!({ "command": command })).ok();
        client
    });
    let mut build =
        |side: usize| time(|| drop(clients[side].call("bash", json!({ "command": command })).ok()));
    let rounds: Vec<_> = (0..ROUNDS).map(|_| [build(0), build(1)]).collect();
    let [on, off] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side])));
    println!("a build of 60 C files: {on:.0} ms, undo off {off:.0}: {:.3} times", on / off);
}

fn large_file() {
    let user = with_files(1000, 20).with(&["--allow", "write:.git"]);
    user.write(".gitignore", "*.db\n");
    user.git(&["init", "-q"]);
    for number in 0..4 {
        user.write("version", number.to_string());
        user.git(&["add", "-A"]);
        user.git(&["commit", "-qm", "more"]);
    }
    sh(&user, "head -c 2000000000 /dev/urandom >big.db; echo edited >version; echo new >notes.txt");
    let sums =
        || sh(&user, "find . -type f | sort | xargs cksum; find . | sort | xargs stat -c '%a %N'");
    let whole = sums();
    let prune = "git reset -q --hard HEAD~3 && git reflog expire --expire=now --all && git gc -q --prune=now";
    for command in ["rm -rf *", "git clean -fdx", "git checkout .", prune] {
        let call = time(|| bash(&user, command)).as_millis();
        let undo = time(|| drop(user.run(&["undo"]).succeeded())).as_millis();
        assert!(sums() == whole, "{command} was not undone whole");
        println!("beside a file of 2 GB, {command:.26}: {call} ms, and its undo {undo}");
    }
}
