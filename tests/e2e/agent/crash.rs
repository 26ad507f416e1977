//! `kill -9` at random moments.

use std::fs::{self, File};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::Value;

use super::mock::{Mock, lines, list, of_type, text, user};
use super::wire::{made_up, says};
use crate::support::{Has, seeded};

const SESSIONS: usize = 50;
const KILLS_EACH: usize = 4;

#[test]
fn every_finished_message_survives_200_kills() {
    // A kill comes some time after a given request; after request 0, it falls in start-up.
    let moments = prop::collection::vec((0..4u32, 0..12_000u64), SESSIONS * KILLS_EACH);
    let moments = moments.new_tree(&mut TestRunner::new(seeded(1))).unwrap().current();
    let requests = Arc::new(AtomicU32::new(0));
    let counter = requests.clone();
    let model = Mock::answering("chat", move |body| {
        counter.fetch_add(1, Ordering::Relaxed);
        let last = text(&list(&body["messages"]).last().unwrap()["content"]);
        let is_done = last.ends_with("resume") || body.get("tools").is_none();
        if is_done { says("chat", "done") } else { made_up("chat") }.into()
    });
    let user = user().with(&["--tools", "read"]);
    // Longer than a page, so that the kernel can be stopped in the middle of the line.
    user.write("a.txt", "€ alpha\n".repeat(600));

    let mut in_a_batch = 0;
    for (number, moments) in moments.chunks(KILLS_EACH).enumerate() {
        let file = format!("{number}.jsonl");
        let window = if number % 2 == 0 { "1000000" } else { "2000" };
        let flags = ["--mode", "json", "--session", &file, "--context-window", window];
        let mut finished = Vec::new();
        for &(request, delay) in moments {
            let target = requests.load(Ordering::Relaxed) + request;
            let output = File::create(user.path("events")).unwrap();
            let mut command = model.command(&user, &flags);
            let mut run = command.arg("go").stdout(output).stderr(Stdio::null()).spawn().unwrap();
            while requests.load(Ordering::Relaxed) < target && run.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_micros(200));
            }
            std::thread::sleep(Duration::from_micros(delay));
            run.kill().unwrap();
            assert_eq!(run.wait().unwrap().code(), None, "it ended by itself");
            let printed = fs::read(user.path("events")).unwrap();
            let printed = printed
                .split(|&byte| byte == b'\n')
                .filter_map(|line| serde_json::from_slice(line).ok());
            finished.extend(messages(&printed.collect::<Vec<_>>(), "message_end"));

            // The mock refuses a history that does not pair up.
            let resumed = model.run(&user, &[&flags[..], &["resume"]].concat());
            resumed.stderr.lacks("damaged").lacks("left out");
            finished.extend(messages(&lines(&resumed.succeeded()), "message_end"));
        }
        let entries = lines(&user.read(&file));
        assert!(entries[1..].windows(2).all(|pair| pair[1]["parentId"] == pair[0]["id"]));
        // The file may also hold a message that was saved and not yet announced.
        let mut saved = messages(&entries, "message").into_iter();
        assert!(
            finished.iter().all(|message| saved.any(|saved| saved == *message)),
            "session {number}"
        );
        let count = |part: &str| user.read(&file).matches(part).count();
        in_a_batch += usize::from(count(r#""type":"toolCall""#) > count(r#""role":"toolResult""#));
    }
    assert!(in_a_batch > 0, "the kills came too early to show anything");
}

/// Without the fields that only events have.
fn messages(records: &[Value], kind: &str) -> Vec<Value> {
    let stored = |record: &Value| {
        let mut message = record["message"].clone();
        message.as_object_mut().unwrap().remove("timestamp");
        message.get_mut("usage").map(|usage| usage.as_object_mut().unwrap().remove("totalTokens"));
        message
    };
    of_type(records, kind).into_iter().map(stored).collect()
}
