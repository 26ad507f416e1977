//! `-p` and `--mode json`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::mock::{Mock, Reply, lines, list, of_type, text, user};
use super::wire::{chat, reads, says};
use crate::support::{Has, Ran, wait_until};

#[test]
fn json_mode_streams_pis_events_and_nothing_else() {
    let events =
        Mock::new("chat", [reads("chat", "a.txt"), says("chat", "done")]).events(&user(), &["go"]);
    let kinds = events
        .iter()
        .map(|event| text(&event.get("assistantMessageEvent").unwrap_or(event)["type"]));
    let expected = "session agent_start turn_start message_start message_end \
        message_start toolcall_start toolcall_delta toolcall_end message_end \
        tool_execution_start tool_execution_end message_start message_end turn_end \
        turn_start message_start text_start text_delta text_end message_end turn_end agent_end agent_settled";
    assert_eq!(kinds.collect::<Vec<_>>().join(" "), expected);
    assert_eq!(of_type(&events, "tool_execution_start")[0]["args"], json!({ "path": "a.txt" }));
    assert_eq!(of_type(&events, "turn_end")[0]["toolResults"][0]["toolName"], "read");
    assert_eq!(list(&of_type(&events, "agent_end")[0]["messages"]).len(), 4);
}

#[test]
fn a_deltas_record_does_not_grow_with_the_reply() {
    let events = Mock::new("chat", [chat(&vec![json!({ "content": "word " }); 2000], "stop")])
        .events(&user(), &["go"]);
    let deltas = of_type(&events, "message_update");
    assert_eq!((deltas.len(), deltas[1]), (2002, deltas[2000]));
}

#[test]
fn max_turns_ends_the_run_with_a_clear_status() {
    let (user, model) = (user(), Mock::answering("chat", |_| reads("chat", "a.txt").into()));
    let ran = model.run(&user, &["--mode", "json", "go", "--max-turns", "3"]);
    assert_eq!(of_type(&lines(&ran.stdout), "agent_end")[0]["outcome"], "max_turns");
    ran.failed(1).has("not done at its limit of 3 turn");
    assert_eq!(model.count(), 3);
    Mock::new("chat", [says("chat", "done")])
        .run(&user, &["-p", "on", "-c", "--max-turns", "1"])
        .succeeded();
}

#[test]
fn ctrl_c_aborts_and_closes_the_event_stream() {
    let (user, model) = (user(), Mock::new("chat", [Reply::Stall(String::new(), ":\n")]));
    let run =
        model.command(&user, &["--mode", "json", "go"]).stdout(Stdio::piped()).spawn().unwrap();
    wait_until(|| model.count() == 1);
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    let ran = Ran::from(run.wait_with_output().unwrap());
    assert_eq!(
        lines(&ran.stdout).pop().unwrap(),
        json!({ "type": "agent_settled", "aborted": true })
    );
    ran.failed(130);
}

#[test]
fn a_run_stops_when_nobody_reads_its_events() {
    let (user, model) = (user(), Mock::answering("chat", |_| reads("chat", "a.txt").into()));
    let mut run = model
        .command(&user, &["--mode", "json", "go", "--max-turns", "300"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(run.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    Ran::from(run.wait_with_output().unwrap()).failed(1).has("stopped unfinished");
    assert!(model.count() < 300);
}
