//! What whole jobs cost each agent, in requests to the model and in their bytes.
//!
//! A script may use only what a model would know at that turn: the prompt, the tools' descriptions
//! and earlier results. So each step names what it has to learn, and the run fails if it does not.

mod failing_test;
mod join;
mod rename;
mod sum;
mod survey;

use crate::agents::{AGENTS, Agent, Call, results};
use crate::support::model::ModelServer;
use crate::support::{Has, Ran, User};

/// One job, laid out in a workspace for one agent.
struct Job {
    prompt: &'static str,
    /// Added to the agent's command line.
    flags: Vec<String>,
    steps: Vec<Step>,
    /// Looks at the workspace afterwards.
    check: fn(&User),
}

impl Job {
    fn new(prompt: &'static str, steps: Vec<Step>) -> Self {
        Self { prompt, flags: Vec::new(), steps, check: |_| {} }
    }
}

struct Step {
    call: Call,
    /// What its result must hold, because a later step or the answer rests on it.
    learns: Vec<String>,
}

impl Step {
    fn new(call: Call, learns: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { call, learns: learns.into_iter().map(Into::into).collect() }
    }
}

type Prepare = fn(&User, Agent) -> Job;

const JOBS: [(&str, Prepare); 9] = [
    ("Fix a failing test with noisy output", failing_test::unfiltered),
    ("The same, if the model adds `tail` from the start", failing_test::through_tail),
    ("Rename across 30 files", rename::job),
    ("Sum an export of 50,000 rows", sum::plain),
    ("The same, with a title, currency signs and a total", sum::formatted),
    ("Join two MCP tools' results", join::by_default),
    ("The same, with pi set to declare those tools", join::declared),
    ("Survey a repository of 10,000 files", survey::job),
    ("Answer with no tool", |_, _| Job::new("Hello", Vec::new())),
];

struct Cost {
    turns: usize,
    bytes: usize,
}

pub fn compare() {
    println!("| Turns, and kB sent | Mortise | pi | Codex | Mortise ÷ better peer |");
    println!("|---|---|---|---|---|");
    for (name, prepare) in JOBS {
        let costs = AGENTS.map(|agent| run(agent, prepare));
        let [ours, pi, codex] = costs.each_ref().map(|cost| cost.bytes as f64);
        let cells = costs.map(|it| format!("{}, {:.1}", it.turns, it.bytes as f64 / 1000.0));
        println!("| {name} | {} | {:.2} |", cells.join(" | "), ours / pi.min(codex));
    }
}

fn run(agent: Agent, prepare: Prepare) -> Cost {
    let user = User::new();
    user.git(&["init", "-q"]);
    let Job { prompt, flags, steps, check } = prepare(&user, agent);
    user.git(&["add", "."]);
    user.git(&["commit", "-q", "--allow-empty", "-m", "Start"]);

    let calls = steps.iter().map(|step| Some(&step.call)).chain([None]);
    let replies = calls.enumerate().map(|(turn, call)| agent.reply(call, turn));
    let ModelServer(server) = ModelServer::replaying(replies.collect());
    let mut command = agent.command(&user, &server.url("/v1"), prompt);
    if agent == Agent::Codex {
        // Without this it may only read.
        command.args(["--sandbox", "workspace-write"]);
    }
    Ran::of(command.args(flags)).succeeded();

    let requests = server.requests();
    let results = results(&requests.last().unwrap().body);
    assert_eq!(results.len(), steps.len(), "{agent:?}: {prompt}");
    for (result, step) in results.iter().zip(&steps) {
        step.learns.iter().for_each(|fact| _ = result.has(fact));
    }
    check(&user);
    Cost { turns: requests.len(), bytes: requests.iter().map(|request| request.body.len()).sum() }
}
