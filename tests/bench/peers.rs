//! Mortise, pi and Codex side by side, against one scripted model server. `scripts/bench` installs
//! the peers and runs this with no network. `docs/performance.md` has the method and the figures.

mod servers;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../e2e/support/mod.rs"]
mod support;
mod times;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::model::stream;
use crate::support::server::{Server, respond};
use crate::support::{BINARY, Ran, User};
use crate::times::median;

const STARTS: usize = 11;
const TURNS: usize = 200;
const SEARCHED_FILES: usize = 700;

#[derive(Clone, Copy, PartialEq)]
enum Agent {
    Mortise,
    Pi,
    Codex,
}

const AGENTS: [Agent; 3] = [Agent::Mortise, Agent::Pi, Agent::Codex];

struct Workload {
    name: &'static str,
    /// Mortise and pi have the same tools, with the same parameters.
    call: (&'static str, Value),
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
    let user = prepare();
    if std::env::args().any(|argument| argument == "servers") {
        return servers::compare(&user);
    }
    let workloads = workloads();
    println!("| | Mortise | pi | Codex | Better peer ÷ Mortise |\n|---|---|---|---|---|");

    let starts = AGENTS.map(|agent| {
        (0..=STARTS).map(|_| run(&user, agent, &workloads[0], 1)).skip(1).collect::<Vec<_>>()
    });
    let over_starts = |figure: fn(&Run) -> Duration| {
        starts.each_ref().map(|runs| median(runs.iter().map(figure)))
    };
    row("Start to first request", "ms", over_starts(|run| run.to_first_request));
    row("Whole one-tool task", "ms", over_starts(|run| run.whole));

    let mut memory = [0.0_f64; 3];
    for workload in &workloads {
        let runs = AGENTS.map(|agent| run(&user, agent, workload, TURNS));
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

fn prepare() -> User {
    let user = User::new();
    user.git(&["init", "-q"]);
    user.write("small.txt", "a line of an ordinary small file\n".repeat(15));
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
    user.write(
        "../.pi/agent/settings.json",
        r#"{"enableAnalytics":false,"enableInstallTelemetry":false,"cacheWarming":"off"}"#,
    );
    user
}

fn peers() -> PathBuf {
    std::env::var_os("MORTISE_PEERS").expect("run this through scripts/bench").into()
}

fn codex_package() -> PathBuf {
    let packages = fs::read_dir(peers().join("codex/node_modules/@openai")).unwrap();
    packages
        .map(|entry| entry.unwrap().path().join("vendor"))
        .find(|vendor| vendor.exists())
        .unwrap()
}

/// Each with its defaults: every tool loaded, its sandbox on if it has one, and its session saved.
fn command(user: &User, agent: Agent, url: &str) -> Command {
    let mut command = match agent {
        Agent::Mortise => user.command(&["-p", "go", "--base-url", url, "--model", "scripted"]),
        Agent::Pi => {
            let model = json!({ "id": "scripted", "contextWindow": 10_000_000 });
            let provider = json!({ "baseUrl": url, "api": "openai-completions", "apiKey": "none", "models": [model] });
            user.write(
                "../.pi/agent/models.json",
                json!({ "providers": { "mock": provider } }).to_string(),
            );
            let mut pi = user.program(peers().join("pi/node_modules/.bin/pi").to_str().unwrap());
            pi.envs([("PI_OFFLINE", "1"), ("PI_SKIP_VERSION_CHECK", "1"), ("PI_TELEMETRY", "0")]);
            pi.args([
                "--offline",
                "--model",
                "mock/scripted",
                "--tools",
                "+grep,+find,+ls",
                "-p",
                "go",
            ]);
            pi
        }
        Agent::Codex => {
            user.write("../.codex/config.toml", include_str!("codex.toml").replace("URL", url));
            let platform = fs::read_dir(codex_package()).unwrap().next().unwrap().unwrap().path();
            let mut codex = user.program(platform.join("bin/codex").to_str().unwrap());
            codex.args(["exec", "--skip-git-repo-check", "go"]);
            codex
        }
    };
    command.stdout(Stdio::null()).stderr(Stdio::null());
    command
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
    let replies: Vec<_> =
        (0..=turns).map(|turn| reply(agent, (turn < turns).then_some(workload), turn)).collect();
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

    let mut command = command(user, agent, &server.url("/v1"));
    let began = Instant::now();
    let mut child = command.spawn().unwrap();
    process.set(child.id()).unwrap();
    assert!(child.wait().unwrap().success(), "{command:?} failed");
    let whole = began.elapsed();

    let (requests, log) = (server.requests(), log.lock().unwrap());
    check_results(&serde_json::from_slice(&requests[turns].body).unwrap(), workload, turns);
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

/// A call, or with no workload the final answer. Codex speaks only the Responses API.
fn reply(agent: Agent, workload: Option<&Workload>, turn: usize) -> String {
    let id = format!("call_{turn}");
    if agent != Agent::Codex {
        let Some(Workload { call: (name, arguments), .. }) = workload else {
            return stream(&[json!({ "content": "done" })], "stop");
        };
        let function = json!({ "name": name, "arguments": arguments.to_string() });
        return stream(
            &[
                json!({ "tool_calls": [{ "index": 0, "id": id, "type": "function", "function": function }] }),
            ],
            "tool_calls",
        );
    }
    let item = match workload {
        Some(workload) => {
            json!({ "type": "function_call", "call_id": id, "name": "exec_command", "arguments": json!({ "cmd": workload.command }).to_string() })
        }
        None => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "done" }] })
        }
    };
    let events = [
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id } }),
    ];
    events.map(|event| format!("data: {event}\n\n")).concat()
}

fn check_results(
    last_request: &Value,
    Workload { name, expected: (text, count), .. }: &Workload,
    turns: usize,
) {
    let history = last_request["messages"].as_array().or(last_request["input"].as_array()).unwrap();
    let results = history.iter().filter_map(|item| {
        if item["role"] == "tool" { item["content"].as_str() } else { item["output"].as_str() }
    });
    let results: Vec<_> = results.collect();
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
