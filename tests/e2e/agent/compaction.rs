//! Making room in the context.

use std::sync::Mutex;

use serde_json::{Value, json};

use super::mock::{APIS, Mock, QUICK_RETRIES, Reply, lines, of_type, refusal, text, user};
use super::sessions::{echo, said};
use super::wire::{self, chat, made_up, measured, reads, says};
use crate::support::{Has, User};

fn is_summary(body: &Value) -> bool {
    body.get("tools").is_none()
}

/// A user whose latest session has two long exchanges.
fn with_history() -> User {
    let (user, model) = (user(), echo());
    model.run(&user, &["-p", &"first ".repeat(1000), "--session", "s.jsonl"]).succeeded();
    model.run(&user, &["-p", &"second ".repeat(1000), "--session", "s.jsonl"]).succeeded();
    user.with(&["--session", "s.jsonl"])
}

#[test]
fn the_threshold_is_checked_between_tool_turns_and_no_history_is_deleted() {
    for api in APIS {
        let (user, turns) = (user(), Mutex::new(0));
        user.write("long.txt", "a line of text\n".repeat(130));
        let model = Mock::answering(api, move |body| {
            let mut turns = turns.lock().unwrap();
            *turns += usize::from(!is_summary(body));
            match *turns {
                _ if is_summary(body) => says(api, &format!("notes {turns}")),
                ..20 => reads(api, "long.txt"),
                _ => says(api, "done"),
            }
            .into()
        });
        let events =
            model.events(&user, &["the task", "--context-window", "5000", "--session", "s.jsonl"]);
        let ends = of_type(&events, "compaction_end");
        assert!(
            (2..6).contains(&ends.len()) && ends.iter().all(|end| end["reason"] == "threshold"),
            "{ends:?}"
        );
        let first = text(&ends[0]["result"]["summary"]);
        let summaries: Vec<_> =
            (0..model.count()).map(|number| model.body(number)).filter(is_summary).collect();
        summaries[0].to_string().has("[User] the task");
        summaries[1].to_string().has(first);
        model
            .last()
            .to_string()
            .has(text(&ends.last().unwrap()["result"]["summary"]))
            .lacks("the task");
        assert_eq!(of_type(&lines(&user.read("s.jsonl")), "message").len(), 40);
    }
}

#[test]
fn results_that_alone_are_too_long_are_shortened_and_stay_with_their_calls() {
    let user = user();
    user.write("a.txt", format!("start\n{}end\n", "a € line\n".repeat(1500)));
    let model = Mock::new(
        "chat",
        [made_up("chat"), says("chat", "notes"), says("chat", "1"), says("chat", "2")],
    );
    model.run(&user, &["-p", "go", "--context-window", "4000", "--session", "s.jsonl"]).succeeded();
    let sent = said(&model);
    sent[2].has("start").has("bytes are left out").has("end");
    assert!(sent[2].len() < 2200 && sent[3].contains("beta"));
    user.read("s.jsonl").lacks("bytes are left out");
    model.run(&user, &["-p", "again", "--session", "s.jsonl"]).succeeded();
    assert_eq!(said(&model)[..4], sent);
}

#[test]
fn usage_from_before_a_compaction_does_not_start_another() {
    let replies = [
        measured(reads("chat", "a.txt"), 9000),
        says("chat", "notes"),
        says("chat", "1"),
        says("chat", "2"),
    ];
    let (user, model) =
        (with_history().with(&["--context-window", "10000"]), Mock::new("chat", replies));
    let events = model.events(&user, &["go"]);
    let [end] = of_type(&events, "compaction_end")[..] else { panic!("{events:?}") };
    assert!(end["result"]["tokensBefore"].as_u64() > Some(9000));
    assert!(end["result"]["estimatedTokensAfter"].as_u64() < Some(2600));
    assert!(of_type(&model.events(&user, &["again"]), "compaction_start").is_empty());
}

#[test]
fn only_a_complete_summary_is_kept() {
    let user = with_history();
    let before = user.read("s.jsonl");
    let cut = chat(&[json!({ "content": "half" })], "length");
    for reply in
        [says("chat", " \n").into(), cut.into(), reads("chat", "a.txt").into(), refusal(400, "no")]
    {
        Mock::new("chat", [reply]).run(&user, &["-p", "/compact"]).failed(1).has("cannot compact");
        assert_eq!(user.read("s.jsonl"), before);
    }
    // At the threshold there is still room, so the run goes on, and does not try at every turn.
    let model =
        Mock::new("chat", [chat(&[], "length"), reads("chat", "a.txt"), says("chat", "done")]);
    let ran = model.run(&user, &["-p", "go", "--context-window", "4000"]);
    ran.stderr.has("warning: cannot compact");
    assert_eq!(ran.succeeded(), "done\n");
}

#[test]
fn a_transcript_that_overflows_is_summarised_in_portions() {
    let user = with_history();
    user.write("a.txt", "result\n".repeat(1500));
    Mock::new("chat", [reads("chat", "a.txt"), says("chat", "done")])
        .run(&user, &["-p", "third"])
        .succeeded();
    let seen = std::sync::Arc::new(Mutex::new(Vec::<String>::new()));
    let portions = seen.clone();
    let model = Mock::answering("chat", move |body| {
        let (question, mut portions) =
            (text(&body["messages"][1]["content"]), portions.lock().unwrap());
        if question.len() > 6000 {
            return refusal(400, "prompt is too long");
        }
        portions.push(question.into());
        says("chat", &format!("notes {}", portions.len())).into()
    });
    let printed = model.run(&user, &["-p", "/compact the dates"]).succeeded();
    let seen = seen.lock().unwrap();
    assert_eq!(printed, format!("notes {}\n", seen.len()));
    seen[1].has("notes 1").has("special care with: the dates");
    let all = seen.concat();
    assert!(all.matches("first").count() >= 998 && all.matches("second").count() >= 998);
    assert!((200..300).contains(&all.matches("result\n").count()));
}

#[test]
fn every_kind_of_overflow_compacts_and_retries() {
    let messages = [
        "Prompt is too long: 210000 tokens",
        "Input is too long for requested model",
        "Your input exceeds the context window of this model",
        "This model's maximum context length is 8192 tokens",
        "The input token count (9) exceeds the maximum number of tokens allowed (8)",
        "This model's maximum prompt length is 131072",
        "Please reduce the length of the messages or completion",
        "The number of tokens to keep is greater than the context length",
        "request (5412 tokens) exceeds the available context size (4096 tokens)",
        "prompt too long; exceeded max context length by 100 tokens",
        "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
        "Prompt exceeds max length",
        "Your request exceeded model token limit: 262144",
        "Request payload size exceeds the limit: 20971520 bytes.",
    ];
    let mut overflows: Vec<_> =
        messages.iter().map(|message| ("chat", refusal(400, message))).collect();
    overflows.extend([
        ("chat", Reply::Status(413, &[], String::new())),
        ("chat", Reply::Status(413, &[], "<h1>Request Entity Too Large</h1>".into())),
        (
            "responses",
            wire::sse([json!({ "type": "error", "code": "context_length_exceeded" })]).into(),
        ),
        ("messages", wire::messages(&[], "model_context_window_exceeded").into()),
    ]);
    let user = with_history();
    let history = user.read("s.jsonl");
    for (api, overflow) in overflows {
        user.write("s.jsonl", &history);
        let model = Mock::new(api, [overflow, says(api, "notes").into(), says(api, "done").into()]);
        let events = model.events(&user, &["the new prompt"]);
        assert_eq!(of_type(&events, "compaction_end")[0]["willRetry"], true);
        model.last().to_string().has("notes").has("the new prompt").lacks("first first");
    }
}

#[test]
fn a_second_overflow_is_an_error() {
    let overflowing = || {
        Mock::answering("chat", |body| {
            if is_summary(body) {
                says("chat", "notes").into()
            } else {
                refusal(400, "prompt is too long")
            }
        })
    };
    let model = overflowing();
    model.run(&with_history(), &["-p", "go"]).failed(1).has("too long for this model");
    assert_eq!(model.count(), 3);

    let (without_history, switched_off, model) = (user(), with_history(), overflowing());
    switched_off.configure(&format!("{QUICK_RETRIES}[compaction]\nauto = false"));
    model.run(&switched_off, &["-p", "go", "--context-window", "1000"]).failed(1);
    model.run(&without_history, &["-p", "go"]).failed(1);
    model.run(&user(), &["-p", "/compact"]).failed(1).has("too little history");
    assert_eq!(model.count(), 2);
}

#[test]
fn a_prompt_too_long_for_any_request_does_not_spoil_the_session() {
    let model = Mock::answering("chat", |body| match body["messages"].to_string().len() {
        20_000.. => refusal(400, "prompt is too long"),
        _ => says("chat", "done").into(),
    });
    let user = user();
    model.run(&user, &["-p", &"word ".repeat(10_000)]).failed(1);
    assert_eq!(model.run(&user, &["-p", "shorter", "-c"]).succeeded(), "done\n");
}
