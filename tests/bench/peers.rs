//! Mortise, pi and Codex side by side, against one scripted model server. `scripts/bench` installs
//! the peers and runs this with no network. `docs/performance.md` has the method and the figures.

mod agents;
mod jobs;
mod servers;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../e2e/support/mod.rs"]
mod support;
mod times;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::agents::{AGENTS, Agent, Call, codex_package, peers, results};
use crate::support::server::{Server, respond};
use crate::support::{BINARY, Ran, User};
use crate::times::median;

const STARTS: usize = 11;
const TURNS: usize = 200;
const SEARCHED_FILES: usize = 700;

struct Workload {
    name: &'static str,
    /// Mortise and pi have the same tools, with the same parameters.
    call: Call,
    /// Codex has only a shell.
    command: &'static str,
    /// What each result must hold, and how often.
    expected: (&'static str, usize),
}

fn workloads() -> [Workload; 5] {
    let shell = |name, command, expected| Workload {
        name,
        call: ("bash", json!({ "command": command })),
        command,
        expected,
    };
    [
        Workload {
            name: "read a small file",
            call: ("read", json!({ "path": "small.txt" })),
            command: "cat small.txt",
            expected: ("ordinary", 15),
        },
        shell("echo hi", "echo hi", ("hi\n", 1)),
        shell(
            "five-stage pipeline",
            "cat lines.txt | grep x | sort | uniq -c | head",
            ("10 x", 10),
        ),
        Workload {
            name: "search 700 files",
            call: ("grep", json!({ "pattern": "needle" })),
            command: "rg -n needle",
            expected: ("let needle", 20),
        },
        shell("a native program", "git --version", ("git version", 1)),
    ]
}

fn main() {
    // Cargo adds `--bench`.
    match std::env::args().skip(1).find(|argument| argument != "--bench").as_deref() {
        None => compare(&prepare()),
        Some("servers") => servers::compare(&prepare()),
        Some("jobs") => jobs::compare(),
        Some(other) => panic!("there is no benchmark `{other}`: give `servers`, `jobs` or nothing"),
    }
}

fn compare(user: &User) {
    let workloads = workloads();
    println!("| | Mortise | pi | Codex | Better peer ÷ Mortise |\n|---|---|---|---|---|");

    let starts = AGENTS.map(|agent| {
        (0..=STARTS).map(|_| run(user, agent, &workloads[0], 1)).skip(1).collect::<Vec<_>>()
    });
    let first_starts = AGENTS.map(|agent| {
        (0..STARTS).map(|_| run(&newcomer(), agent, &workloads[0], 1)).collect::<Vec<_>>()
    });
    row("Start to first request", "ms", medians(&starts, |run| run.to_first_request));
    row("The same, with an empty cache", "ms", medians(&first_starts, |run| run.to_first_request));
    row(
        "Start to first tool result, with an empty cache",
        "ms",
        medians(&first_starts, |run| run.to_first_request + run.turns[0]),
    );
    row("Whole one-tool task", "ms", medians(&starts, |run| run.whole));

    let mut memory = [0.0_f64; 3];
    for workload in &workloads {
        let runs = AGENTS.map(|agent| run(user, agent, workload, TURNS));
        row(
            &format!("Turn: {}", workload.name),
            "ms",
            runs.each_ref().map(|run| median(run.turns.iter().copied())),
        );
        memory.iter_mut().zip(&runs).for_each(|(peak, run)| *peak = peak.max(run.peak_mib));
    }
    row("Peak memory over 200 turns", "MiB", memory);
    row(
        "First request",
        "kB",
        starts.each_ref().map(|runs| runs[0].first_request_bytes as f64 / 1000.0),
    );
    row("Installed size", "MiB", AGENTS.map(installed_mib));
}

fn medians(runs: &[Vec<Run>; 3], figure: fn(&Run) -> Duration) -> [f64; 3] {
    runs.each_ref().map(|runs| median(runs.iter().map(figure)))
}

/// Has a new home and temporary directory, so no agent finds anything that it has cached.
fn newcomer() -> User {
    with_small_repository(User::with_empty_cache())
}

fn with_small_repository(user: User) -> User {
    user.git(&["init", "-q"]);
    user.write("small.txt", "a line of an ordinary small file\n".repeat(15));
    user
}

fn prepare() -> User {
    let user = with_small_repository(User::new());
    user.write(
        "lines.txt",
        (0..300).map(|n| format!("{}{}\n", ["x", "y", "z"][n % 3], n % 10)).collect::<String>(),
    );
    for file in 0..SEARCHED_FILES {
        let lines = (0..220).map(|line| {
            format!("    let value_{line} = compute(input_{file}, {});\n", line * 31 % 97)
        });
        let hit = if file % 35 == 0 { "    let needle = 1;\n" } else { "" };
        user.write(format!("src/part{}/file{file}.rs", file % 40), lines.collect::<String>() + hit);
    }
    user
}

struct Run {
    to_first_request: Duration,
    whole: Duration,
    /// From the end of a reply to the arrival of the next request.
    turns: Vec<Duration>,
    peak_mib: f64,
    first_request_bytes: usize,
}

#[derive(Default)]
struct Log {
    /// When each request had been read, and when its reply was about to be written.
    exchanges: Vec<(Instant, Instant)>,
    peak_mib: f64,
}

fn run(user: &User, agent: Agent, workload: &Workload, turns: usize) -> Run {
    let call =
        if agent == Agent::Codex { agent.shell(workload.command) } else { workload.call.clone() };
    let replies: Vec<_> =
        (0..=turns).map(|turn| agent.reply((turn < turns).then_some(&call), turn)).collect();
    let (log, process) = (Arc::new(Mutex::new(Log::default())), Arc::new(OnceLock::new()));
    let (noted, watched) = (log.clone(), process.clone());
    let server = Server::start(move |_, socket| {
        let (arrived, mut log) = (Instant::now(), noted.lock().unwrap());
        let turn = log.exchanges.len();
        if turn == turns {
            log.peak_mib = peak_mib(*watched.wait());
        }
        log.exchanges.push((arrived, Instant::now()));
        respond(socket, 200, &["content-type: text/event-stream"], &replies[turn]);
    });

    let mut command = agent.command(user, &server.url("/v1"), "go");
    if agent == Agent::Pi {
        command.args(["--tools", "+grep,+find,+ls"]);
    }
    let began = Instant::now();
    let mut child = command.spawn().unwrap();
    process.set(child.id()).unwrap();
    assert!(child.wait().unwrap().success(), "{command:?} failed");
    let whole = began.elapsed();

    let (requests, log) = (server.requests(), log.lock().unwrap());
    check_results(&results(&requests[turns].body), workload, turns);
    Run {
        to_first_request: log.exchanges[0].0 - began,
        whole,
        turns: log
            .exchanges
            .array_windows()
            .map(|[(_, replied), (arrived, _)]| *arrived - *replied)
            .collect(),
        peak_mib: log.peak_mib,
        first_request_bytes: requests[0].body.len(),
    }
}

fn check_results(
    results: &[String],
    Workload { name, expected: (text, count), .. }: &Workload,
    turns: usize,
) {
    assert_eq!(results.len(), turns, "{name}");
    for result in results {
        assert_eq!(format!("{result}\n").matches(text).count(), *count, "{name} gave {result}");
    }
}

/// Of the agent's own process, without the programs that it started.
fn peak_mib(process: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<f64>().unwrap() / 1024.0
}

fn installed_mib(agent: Agent) -> f64 {
    let parts = match agent {
        Agent::Mortise => vec![Path::new(BINARY).to_owned()],
        Agent::Pi => {
            vec![peers().join("pi"), peers().join("env/bin/node"), peers().join("env/lib")]
        }
        Agent::Codex => vec![codex_package()],
    };
    let sizes = Ran::of(Command::new("du").args(["--summarize", "--total", "--bytes"]).args(parts))
        .succeeded();
    sizes.lines().last().unwrap().split('\t').next().unwrap().parse::<f64>().unwrap()
        / f64::from(1 << 20)
}

fn row(name: &str, unit: &str, [ours, pi, codex]: [f64; 3]) {
    let show = |value: f64| format!("{value:.*} {unit}", if value < 10.0 { 2 } else { 0 });
    println!(
        "| {name} | {} | {} | {} | {:.1} |",
        show(ours),
        show(pi),
        show(codex),
        pi.min(codex) / ours
    );
}
