//! Requests that are too large for an account's rate limit, and prompts too long for any request.

use serde_json::{Value, json};

use super::cost::PRICED;
use super::mock::{Mock, Reply, error, refusal, user};
use super::wire::{measured, says};
use crate::support::{Has, User};

fn is_summary(body: &Value) -> bool {
    body.get("tools").is_none()
}

fn per_minute(message: &str) -> Reply {
    let code = "rate_limit_exceeded";
    error(429, json!({ "message": message, "type": "tokens", "param": null, "code": code }))
}

/// OpenAI's lowest tier, which also counts the limit on output.
fn lowest_tier() -> Mock {
    Mock::answering("chat", |body| {
        let tokens =
            (body.to_string().len() as u64 / 4).max(body["max_tokens"].as_u64().unwrap_or(0));
        if tokens <= 30_000 {
            return says("chat", "done").into();
        }
        per_minute(&format!(
            "Request too large for gpt-4.1 in organization org-x on tokens per min (TPM): Limit 30000, \
             Requested {tokens}. The input or output tokens must be reduced in order to run \
             successfully. Visit https://platform.openai.com/account/rate-limits to learn more."
        ))
    })
}

/// A user whose latest session has about 100,000 tokens.
fn with_history() -> User {
    let user = user();
    let model = Mock::answering("chat", |_| says("chat", "done").into());
    (0..8).for_each(|_| _ = model.run(&user, &["-p", "-c", &"word ".repeat(10_000)]).succeeded());
    user
}

#[test]
fn a_request_over_the_limit_for_a_minute_is_compacted_to_fit_and_never_waited_for() {
    for (prompt, refusals) in [("go on", 1), ("/compact", 1)] {
        let user = with_history();
        let model = lowest_tier();
        let ran = model.run(&user, &["-p", "-c", prompt]);
        ran.stderr.has("Compacted").lacks("retry");
        assert_eq!(ran.stderr.contains("allows 30000 tokens"), prompt == "go on");
        assert_eq!(ran.succeeded(), "done\n");
        let sizes = model.server.requests().into_iter().map(|request| request.body.len());
        assert_eq!(sizes.filter(|&bytes| bytes > 120_000).count(), refusals);
        assert_eq!(model.run(&user, &["-p", "-c", "more"]).succeeded(), "done\n");
    }
}

#[test]
fn an_output_limit_over_the_limit_for_a_minute_is_dropped() {
    let user = user();
    let model = lowest_tier();
    user.configure(&(model.as_provider("own") + "models.m.max_output = 32768"));
    let ran = user.run(&["-p", "go", "--model", "own/m"]);
    ran.stderr.has("learn more (no wait helps").has("without the model's max_output");
    assert_eq!((ran.succeeded().as_str(), model.count()), ("done\n", 2));
}

#[test]
fn a_minute_that_is_merely_used_up_is_waited_for() {
    let used = "Rate limit reached for gpt-4.1 in organization org-x on tokens per min (TPM): Limit \
                30000, Used 25000, Requested 8000. Please try again in 6s.";
    let model = Mock::new("chat", [per_minute(used), says("chat", "done").into()]);
    model.run(&user(), &["-p", "go"]).stderr.has("retry 1").lacks("Compacted");
    assert_eq!(model.body(0), model.body(1));
}

#[test]
fn a_prompt_refused_as_too_long_gives_way_to_the_next_and_is_never_summarised() {
    for refused in [refusal(400, "prompt is too long"), Reply::Status(413, &[], String::new())] {
        for window in ["", "models.m.context_window = 20000"] {
            for has_history in [false, true] {
                let refused = refused.clone();
                let model = Mock::answering("chat", move |body| match body.to_string().len() {
                    80_000.. => refused.clone(),
                    _ => measured(says("chat", "done"), 1000).into(),
                });
                let user = user().with(&["-c", "--model", "own/m", "--max-cost", "1.5"]);
                user.configure(&format!("{}{PRICED}{window}", model.as_provider("own")));
                user.write("long.txt", "bulk ".repeat(100_000));
                if has_history {
                    user.run(&["-p", "first"]).succeeded();
                }
                let error = user.run(&["-p", "@long.txt"]).failed(1);
                error.has("a shorter one will take its place").lacks("/compact");

                let ran = user.run(&["-p", "shorter"]);
                ran.stderr.has("the context goes on without them").has("cost $1.0000");
                assert_eq!(ran.succeeded(), "done\n");
                let summaries: Vec<_> = model.bodies().into_iter().filter(is_summary).collect();
                assert_eq!(summaries.len(), usize::from(has_history && window.is_empty()));
                json!(summaries).to_string().lacks("bulk");
            }
        }
    }
}

#[test]
fn a_prompt_that_was_too_long_still_reaches_a_larger_model() {
    let user = user();
    user.write("long.txt", "bulk ".repeat(100_000));
    let small = Mock::new("chat", [refusal(400, "prompt is too long")]);
    small.run(&user, &["-p", "@long.txt"]).failed(1);
    let large = Mock::new("chat", [says("chat", "done")]);
    large.run(&user, &["-p", "-c", "try again"]).succeeded();
    large.last().to_string().has("bulk bulk");
}
