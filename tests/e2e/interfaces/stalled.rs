//! Each front end, while nobody reads what it writes.

use std::io::{BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::fs::{Mode, OFlags, fcntl_setfl, open};
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Action, tcflow, tcgetattr};
use serde_json::{Value, json};

use super::served::{call, initialize};
use crate::support::model::{ModelServer, calls, says};
use crate::support::server::{Server, respond};
use crate::support::{BINARY, Has, Ran, User, wait_until};

const PROMPT: &str = "{\"type\":\"prompt\",\"message\":\"go\"}\n";

/// Killed when dropped, so that a failing test leaves nothing running.
pub(super) struct Process(pub(super) Child);

impl Process {
    /// Its input stays open after `input`.
    fn start(command: &mut Command, input: &str) -> Self {
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.as_mut().unwrap().write_all(input.as_bytes()).unwrap();
        Self(child)
    }

    /// As a shell would report it.
    pub(super) fn exit_code(&mut self) -> i32 {
        wait_until(|| self.0.try_wait().unwrap().is_some());
        let status = self.0.wait().unwrap();
        status.code().unwrap_or_else(|| 128 + status.signal().unwrap())
    }

    fn end_with(&mut self, signal: Signal) -> i32 {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
        self.exit_code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A pipe with no room for another byte. It holds only line breaks.
pub(super) fn full_pipe() -> (PipeReader, PipeWriter) {
    let (reader, mut writer) = std::io::pipe().unwrap();
    fcntl_setfl(&writer, OFlags::NONBLOCK).unwrap();
    while writer.write(&[b'\n'; 4096]).is_ok() {}
    fcntl_setfl(&writer, OFlags::empty()).unwrap();
    (reader, writer)
}

/// Calls that are denied, print much and time out, go through the jail's proxy, and never end.
struct Work {
    user: User,
    calls: Vec<(&'static str, Value)>,
    _site: Server,
}

impl Work {
    fn new() -> Self {
        let site = Server::start(|_, socket| respond(socket, 200, &[], "through the proxy"));
        let allowed = format!("net:127.0.0.1:{}", site.port);
        let user = User::new().with(&["--allow", &allowed, "--deny", "read:private"]);
        let fetch = format!("curl -sS {} >part; mv part fetched; sleep 3000", site.url("/"));
        let calls = vec![
            ("read", json!({ "path": "private" })),
            ("bash", json!({ "command": "seq 100000; sleep 3000", "timeout": 1 })),
            ("bash", json!({ "command": fetch, "timeout": 3000 })),
        ];
        Self { user, calls, _site: site }
    }

    fn model(&self) -> ModelServer {
        ModelServer::replaying(vec![calls(&self.calls)])
    }

    fn wait_for_last_call(&self) {
        wait_until(|| self.user.path("fetched").exists());
        assert_eq!(self.user.read("fetched"), "through the proxy");
    }

    fn run_unread(&self, command: &mut Command, input: &str, signal: Signal) -> i32 {
        let (_output, stdout) = full_pipe();
        let (_errors, stderr) = full_pipe();
        let mut process = Process::start(command.stdout(stdout).stderr(stderr), input);
        self.wait_for_last_call();
        process.end_with(signal)
    }
}

#[test]
fn print_and_json_keep_their_clocks_proxy_and_signals() {
    for (mode, signal, code) in
        [("text", Signal::INT, 130), ("json", Signal::INT, 130), ("json", Signal::TERM, 143)]
    {
        let work = Work::new();
        let model = work.model();
        // Standard input would be part of the prompt.
        let mut command = work.user.program("sh");
        command.args(["-c", r#"exec "$@" </dev/null"#, "sh", BINARY]);
        command.args(["--mode", mode, "go"]).args(&work.user.flags).args(model.flags());
        assert_eq!(work.run_unread(&mut command, "", signal), code, "{mode}");
    }
}

#[test]
fn so_does_rpc() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let work = Work::new();
        let model = work.model();
        let mut command = work.user.command(&["--mode", "rpc"]);
        assert_eq!(work.run_unread(command.args(model.flags()), PROMPT, signal), 130);
    }
}

#[test]
fn so_does_mcp() {
    let work = Work::new();
    let calls = (1..).zip(&work.calls).map(|(id, (tool, arguments))| {
        let mut call = call(id, tool, arguments.clone());
        call["params"]["_meta"] = json!({ "progressToken": id });
        call
    });
    let input: String =
        [initialize()].into_iter().chain(calls).map(|it| format!("{it}\n")).collect();
    // The answer to `initialize` has room, and the live output then fills the pipe.
    let mut command = work.user.command(&["mcp"]);
    let mut process = Process::start(command.stdout(Stdio::piped()), &input);
    work.wait_for_last_call();
    assert_eq!(process.end_with(Signal::TERM), 130);
}

#[test]
fn so_does_the_terminal_which_is_restored() {
    let work = Work::new();
    let model = work.model();
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let far_end = openpt(flags).unwrap();
    grantpt(&far_end).and(unlockpt(&far_end)).unwrap();
    let name = ptsname(&far_end, Vec::new()).unwrap();
    let end = || -> OwnedFd {
        open(&name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap()
    };
    let terminal = end();
    let modes = tcgetattr(&terminal).unwrap().local_modes;
    tcflow(&terminal, Action::OOff).unwrap();

    let mut command = work.user.command(&["go"]);
    command.args(model.flags()).env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end());
    let mut process = Process(command.spawn().unwrap());
    work.wait_for_last_call();
    assert_ne!(tcgetattr(&terminal).unwrap().local_modes, modes);
    assert_eq!(process.end_with(Signal::TERM), 143);
    assert_eq!(tcgetattr(&terminal).unwrap().local_modes, modes);
}

#[test]
fn a_call_times_out_and_its_result_does_not_wait_for_standard_error() {
    let user = User::new();
    let arguments = json!({ "command": "seq 100000; sleep 3000", "timeout": 1 }).to_string();
    let (_errors, stderr) = full_pipe();
    let result = std::fs::File::create(user.path("result")).unwrap();
    let mut command = user.command(&["call", "bash", &arguments]);
    let mut process = Process::start(command.stdout(result).stderr(stderr), "");
    wait_until(|| user.read("result").contains("timed out after 1 seconds"));
    assert_eq!(process.end_with(Signal::INT), 130);
}

#[test]
fn a_late_reader_gets_every_event_but_some_live_output_and_the_agent_waits_for_it() {
    let user = User::new();
    let noisy = "yes 0123456789abcdefghijklmnopqrstuvwxyz | head -n 800000; touch printed";
    let model =
        ModelServer::replaying(vec![calls(&[("bash", json!({ "command": noisy }))]), says("done")]);
    let (mut output, stdout) = full_pipe();
    let mut process = {
        let mut command = user.command(&["--mode", "rpc"]);
        Process::start(command.args(model.flags()).stdout(stdout), PROMPT)
    };
    process.0.stdin = None;
    wait_until(|| user.path("printed").exists());
    // Time for an agent that did not wait to show it.
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(model.bodies().len(), 1);

    let mut text = String::new();
    output.read_to_string(&mut text).unwrap();
    assert_eq!(process.exit_code(), 0);
    assert!(text.len() < 10 << 20, "{} bytes were held", text.len());
    let events: Vec<Value> = text.trim().lines().map(|line| line.parse().unwrap()).collect();
    let mut kinds: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    kinds.dedup();
    let expected = "response agent_start turn_start message_start message_end \
        message_start message_update message_end \
        tool_execution_start tool_execution_update tool_execution_end message_start message_end turn_end \
        turn_start message_start message_update message_end turn_end agent_end agent_settled";
    assert_eq!(kinds.join(" "), expected);
    let last = events.iter().rfind(|event| event["type"] == "tool_execution_update").unwrap();
    last["partialResult"].to_string().has("Some live output is left out here");
    model.results()[0].has("of 800000.");
}

#[test]
fn nested_calls_are_left_out_whole_while_their_events_pile_up() {
    let user = User::with_probe(&["tool:*"]);
    // A busy machine must not reach the time limit first.
    user.configure("[limits]\ncall_seconds = 100");
    user.write("a.txt", "a line of text\n".repeat(1500));
    let relay = json!({ "tool": "read", "arguments": { "path": "a.txt" }, "times": 1000 });
    let marker = json!({ "path": "called", "content": "" });
    let model =
        ModelServer::replaying(vec![calls(&[("relay", relay), ("write", marker)]), says("done")]);
    let (mut output, stdout) = full_pipe();
    let mut process = {
        let mut command = user.command(&["--mode", "rpc"]);
        Process::start(command.args(model.flags()).stdout(stdout).stderr(Stdio::null()), PROMPT)
    };
    process.0.stdin = None;
    wait_until(|| user.path("called").exists());

    let mut text = String::new();
    output.read_to_string(&mut text).unwrap();
    assert!(text.len() < 10 << 20, "{} bytes were held", text.len());
    let count = |kind: &str| text.matches(&format!(r#""type":"tool_execution_{kind}""#)).count();
    assert_eq!(count("start"), count("end"));
    text.has("is left out here").has(r#""calls":{"read":1000}"#);
}

#[test]
fn mcp_starts_no_more_calls_while_their_results_pile_up() {
    let user = User::new();
    let append = |id| call(id, "bash", json!({ "command": "seq 1500; echo >>count" }));
    let messages = [initialize()].into_iter().chain((1..=200).map(append));
    let input: String = messages.map(|message| format!("{message}\n")).collect();
    let mut process = Process::start(user.command(&["mcp"]).stdout(Stdio::piped()), &input);
    let count = || std::fs::read(user.path("count")).unwrap_or_default().len();
    let mut before = 0;
    wait_until(|| {
        std::thread::sleep(Duration::from_millis(500));
        std::mem::replace(&mut before, count()) == before && before >= 64
    });
    assert!(before < 100, "{before} calls ran");

    let output = BufReader::new(process.0.stdout.take().unwrap());
    assert_eq!(output.lines().take(201).count(), 201);
    assert_eq!(count(), 200);
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let user = User::new();
    Ran::of(user.command(&["call", "ls"]).stdout(full)).failed(1).has("No space");
}
