//! What MCP servers cost Mortise and pi: ten with 300 tools at a start, and one in a call.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::agents::{Agent, PYTHON, describe_servers};
use crate::support::User;
use crate::times::median;
use crate::{Run, STARTS, TURNS, Workload, run};

const AGENTS: [Agent; 2] = [Agent::Mortise, Agent::Pi];

pub fn compare(user: &User) {
    // The turn of a call that reaches no tool has all the costs but a call's.
    let idle = workload("nothing_here", "nothing_here");
    let starts =
        |agent| (0..=STARTS).map(|_| run(user, agent, &idle, 0)).skip(1).collect::<Vec<_>>();
    let start = |runs: &Vec<Run>| median(runs.iter().map(|run| run.to_first_request));
    let without = AGENTS.map(starts);
    configure(user, 10, 30, false);
    let with = AGENTS.map(starts);

    println!("| Added by | Mortise | pi |\n|---|---|---|");
    let [ours, pis] = [0, 1].map(|agent| start(&with[agent]) - start(&without[agent]));
    println!("| 10 servers with 300 tools, to a start | {ours:.2} ms | {pis:.0} ms |");
    let [ours, pis] =
        [0, 1].map(|it| with[it][0].first_request_bytes - without[it][0].first_request_bytes);
    println!("| The same, to the first request | {ours} bytes | {pis} bytes |");

    configure(user, 1, 1, true);
    let own = servers_own_time(user);
    let turn = |agent, workload| median(run(user, agent, workload, TURNS).turns.into_iter());
    let call = workload("mcp__s0__find_0", "found");
    let [ours, pis] = AGENTS.map(|agent| turn(agent, &call) - turn(agent, &idle) - own);
    println!("| A call, to the server's own {own:.2} ms | {ours:.2} ms | {pis:.2} ms |");
}

fn workload(tool: &'static str, expected: &'static str) -> Workload {
    Workload {
        name: tool,
        call: (tool, json!({ "text": "found" })),
        command: "",
        expected: (expected, 1),
    }
}

fn script(user: &User) -> std::path::PathBuf {
    user.write(user.outside.join("server.py"), include_str!("../e2e/servers/server.py"))
}

fn configure(user: &User, servers: usize, tools: usize, is_direct: bool) {
    let mut server =
        json!({ "command": PYTHON, "args": [script(user)], "env": { "TOOLS": tools.to_string() } });
    if is_direct {
        server["exposure"] = "direct".into();
    }
    describe_servers(user, (0..servers).map(|n| (format!("s{n}"), server.clone())).collect());
}

/// In milliseconds, from a request on its standard input to its answer.
fn servers_own_time(user: &User) -> f64 {
    let mut command = user.program(PYTHON);
    let mut server =
        command.arg(script(user)).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = server.stdin.take().unwrap();
    let mut answers = BufReader::new(server.stdout.take().unwrap()).lines();
    let params = json!({ "name": "find_0", "arguments": { "text": "found" }, "_meta": { "progressToken": 0 } });
    let request = format!("{}\n", json!({ "id": 0, "method": "tools/call", "params": params }));
    let time = median((0..TURNS).map(|_| {
        let began = Instant::now();
        input.write_all(request.as_bytes()).unwrap();
        let answer = answers.next().unwrap().unwrap();
        let time = began.elapsed();
        assert_eq!(answer.parse::<Value>().unwrap()["result"]["content"][0]["text"], "found");
        time
    }));
    drop(input);
    server.wait().unwrap();
    time
}
