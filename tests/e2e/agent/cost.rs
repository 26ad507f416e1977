//! The cap on cost, and a run's totals.

use serde_json::json;

use super::mock::{Mock, lines, of_type, user};
use super::wire::{measured, reads, says, sse};
use crate::support::{Has, User};

/// A prompt of 1,000 tokens costs a dollar.
pub const PRICED: &str = "default_model = 'm'\nmodels.m.price = { input = 1000, output = 0 }\n";

pub fn tireless() -> Mock {
    Mock::answering("chat", |_| measured(reads("chat", "a.txt"), 1000).into())
}

fn paying(model: &Mock) -> User {
    let user = user().with(&["--model", "own/m"]);
    user.configure(&(model.as_provider("own") + PRICED));
    user
}

#[test]
fn the_cap_stops_the_request_that_would_follow_it() {
    for (cap, requests) in [("2.5", 3), ("2", 2), ("0.01", 1)] {
        let model = tireless();
        let error =
            paying(&model).run(&["-p", "go", "--max-cost", cap, "--max-turns", "9"]).failed(1);
        error.has(&format!("cap of ${cap}, with ${requests}.0000 spent"));
        assert_eq!(model.count(), requests);
    }
}

#[test]
fn a_capped_run_is_named_in_the_events_and_can_go_on() {
    let model = Mock::new(
        "chat",
        [reads("chat", "a.txt"), says("chat", "done")].map(|it| measured(it, 1000)),
    );
    let user = paying(&model);
    let ran = user.run(&["--mode", "json", "go", "--max-cost", "1"]);
    assert_eq!(ran.code, Some(1));
    assert_eq!(of_type(&lines(&ran.stdout), "agent_end")[0]["outcome"], "max_cost");
    assert_eq!(user.run(&["-p", "-c", "on", "--max-cost", "1"]).succeeded(), "done\n");
}

#[test]
fn compaction_counts_towards_the_cap_and_the_totals() {
    let model = Mock::answering("chat", |_| measured(says("chat", "done"), 4000).into());
    let user = paying(&model);
    let prompt = "word ".repeat(1500);
    (0..2).for_each(|_| _ = user.run(&["-p", "-c", &prompt]).succeeded());
    let ran =
        user.run(&["--mode", "json", "-c", &prompt, "--context-window", "4096", "--max-cost", "1"]);
    let events = lines(&ran.stdout);
    assert_eq!(of_type(&events, "compaction_start").len(), 1);
    assert_eq!(of_type(&events, "agent_end")[0]["usage"]["cost"]["total"], 4.0);
    assert_eq!((ran.code, model.count()), (Some(1), 3));
}

#[test]
fn a_cap_is_refused_where_no_cost_is_to_be_had() {
    let model = tireless();
    let flags = ["-p", "go", "--max-cost", "1", "--max-turns", "3"];
    model.run(&user(), &flags).failed(2).has("price of `custom/test` is not known");
    assert_eq!(model.count(), 0);

    let silent = Mock::answering("chat", |_| reads("chat", "a.txt").into());
    paying(&silent).run(&flags).failed(1).has("did not say what its reply used");
    assert_eq!(silent.count(), 1);

    for cap in ["0", "nan", "inf", "lots"] {
        paying(&model).run(&["-p", "go", "--max-cost", cap]).failed(2).has("US dollars above 0");
    }
}

#[test]
fn the_end_of_a_run_gives_its_own_tokens_cost_and_denials() {
    let turns = [reads("chat", ".env"), says("chat", "done")].map(|it| measured(it, 1000));
    let model = Mock::new("chat", [turns.clone(), turns].concat());
    let user = paying(&model);
    user.write(".env", "A=1");
    let ran = user.run(&["-p", "go"]);
    ran.stderr.has("2000 tokens in (0 cached), 20 out; cost $2.0000; 1 denial\n");
    assert_eq!(ran.succeeded(), "done\n");

    let events = lines(&user.run(&["--mode", "json", "-c", "go"]).succeeded());
    let end = of_type(&events, "agent_end")[0];
    assert_eq!([&end["usage"]["input"], &end["usage"]["output"]], [2000, 20]);
    assert_eq!(end["usage"]["cost"]["total"], 2.0);
    end["denials"][0]["capability"].to_string().has(".env");
}

#[test]
fn a_stream_that_breaks_before_its_usage_counts_by_an_estimate() {
    let begun = sse([json!({ "choices": [{ "delta": { "content": "word ".repeat(400) } }] })]);
    for (stream, output) in [(begun, "500 out"), (": ping\n\n".to_owned(), "1 out")] {
        let model = Mock::answering("chat", move |_| stream.clone().into());
        let error = paying(&model).run(&["-p", "go", "--max-cost", "0.1"]).failed(1);
        error.has("error: stopped at the cost cap").has(&format!("{output}; cost $"));
        assert_eq!(model.count(), 1);
    }
    // A server that turns a request down bills nothing.
    let busy = sse([json!({ "error": { "code": 503, "message": "busy" } })]);
    let model = Mock::new("chat", [busy, measured(says("chat", "done"), 1000)]);
    paying(&model).run(&["-p", "go", "--max-cost", "0.1"]).stderr.has("cost $1.0000");
}
