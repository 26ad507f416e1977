//! Native programs among 300,000 files and 300 repositories, beside `fd`'s walk of them.

use std::fs;
use std::process::Stdio;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::model::{ModelServer, calls, says};
use crate::support::server::{Server, respond};
use crate::support::{BINARY, Has, Ran, User};
use crate::times::median;
use crate::{OFF, ROUNDS, sh, time};

const REPOSITORIES: usize = 300;
const FILES_IN_REPOSITORY: usize = 1000;
const LATER_PROGRAMS: usize = 21;
const THINKING: Duration = Duration::from_secs(4);

/// It changes a file, and fails unless a secret is masked and a repository is read-only.
const PROGRAM: &str = "/bin/dash -c 'echo >>r0/src/p0/q0/f0.rs && ! true <r290/.env \
    && ! true >r299/.git/probe && echo guarded'";

/// One run of Mortise.
struct Timing {
    /// From the model's reply to the next request, for each program.
    programs: Vec<Duration>,
    /// From the last reply.
    exit: Duration,
    peak_mib: u64,
}

pub fn run() {
    let user = with_repositories();
    let walk =
        |_| time(|| drop(sh(&user, "$(command -v fd || command -v fdfind) -u -E .git >/dev/null")));
    let fd = median((0..11).map(walk));
    println!("300,000 files in 300 repositories: fd's walk {fd:.0} ms");

    let states = [("empty store", "", true), ("later run", "", false), ("undo off", OFF, false)];
    for (state, config, is_emptied) in states {
        user.configure(config);
        let rounds = |thinking, programs| {
            let round = |_| {
                if is_emptied {
                    sh(&user, r#"rm -rf "$MORTISE_HOME/undo"; sync"#);
                }
                converse(&user, thinking, programs)
            };
            Vec::from_iter((0..ROUNDS).map(round))
        };
        for thinking in [Duration::ZERO, THINKING] {
            let runs = rounds(thinking, 1 + LATER_PROGRAMS);
            let first = median(runs.iter().map(|run| run.programs[0]));
            let later = median(runs.iter().flat_map(|run| &run.programs[1..]).copied());
            println!(
                "  {state}, {thinking:?} of thinking: first {first:.0} ms, {:.2} times fd; later {later:.1} ms",
                first / fd
            );
        }
        for thinking in [Duration::ZERO, THINKING / 8, THINKING] {
            let runs = rounds(thinking, 0);
            let exit = median(runs.iter().map(|run| run.exit));
            let peak = runs.iter().map(|run| run.peak_mib).max().unwrap();
            println!(
                "  {state}, {thinking:?} of thinking, no program: exit {exit:.1} ms; {peak} MiB"
            );
        }
    }
}

/// Files of about 1 kB, ten to a directory, and a `.env` in every tenth repository.
fn with_repositories() -> User {
    let user = User::with_empty_cache();
    for repository in 0..REPOSITORIES {
        user.git(&["init", "-q", "--template=", &format!("r{repository}")]);
        for file in 0..FILES_IN_REPOSITORY {
            let path = format!("r{repository}/src/p{}/q{}/f{file}.rs", file / 100, file / 10 % 10);
            user.write(path, format!("let value = compute({repository}, {file});\n").repeat(32));
        }
        if repository % 10 == 0 {
            user.write(format!("r{repository}/.env"), "KEY=decoy");
        }
    }
    Ran::of(user.program(&binary()).args(["call", "bash", r#"{"command":"true"}"#])).succeeded();
    // The change times of directories with no watch count only once they are two seconds old.
    sh(&user, "sync; sleep 2");
    user
}

fn binary() -> String {
    std::env::var("MORTISE").unwrap_or(BINARY.into())
}

/// The model thinks before its first reply only.
fn converse(user: &User, thinking: Duration, programs: usize) -> Timing {
    let (asked, requests) = mpsc::channel();
    let (replies, next) = mpsc::channel::<String>();
    let next = Mutex::new(next);
    let model = ModelServer(Server::start(move |_, socket| {
        asked.send(Instant::now()).unwrap();
        let reply = next.lock().unwrap().recv().unwrap();
        respond(socket, 200, &["content-type: text/event-stream"], reply);
    }));
    let mut command = user.program(&binary());
    let mut host = command
        .args(["-p", "go"])
        .args(model.flags())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let request = || requests.recv_timeout(Duration::from_secs(600)).unwrap();
    request();
    std::thread::sleep(thinking);

    let program = |_| {
        let start = Instant::now();
        replies.send(calls(&[("bash", json!({ "command": PROGRAM }))])).unwrap();
        request() - start
    };
    let times = (0..programs).map(program).collect();
    let status = fs::read_to_string(format!("/proc/{}/status", host.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let peak_kib: u64 = peak.trim_end_matches("kB").trim().parse().unwrap();
    let exit = time(|| {
        replies.send(says("done")).unwrap();
        assert!(host.wait().unwrap().success());
    });
    let results = model.results();
    assert_eq!(results.len(), programs);
    results.iter().for_each(|result| _ = result.has("guarded").lacks("cannot undo"));
    Timing { programs: times, exit, peak_mib: peak_kib >> 10 }
}
