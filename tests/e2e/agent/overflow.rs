//! Requests that are too large for an account's rate limit, and prompts too long for any request.

use serde_json::{Value, json};

use super::cost::PRICED;
use super::mock::{Mock, Reply, error, refusal, user};
use super::wire::{measured, says, sse};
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

/// Anthropic's, in its two wordings, and Google's. None says whether a wait would help.
fn input_limits() -> [(&'static str, Reply); 3] {
    let anthropic = |start: &str| {
        let message = format!(
            "This request would exceed {start}. For details, refer to: \
             https://docs.claude.com/en/api/rate-limits. You can see the response headers for \
             current usage. Please reduce the prompt length or the maximum tokens requested, or try \
             again later."
        );
        ("messages", error(429, json!({ "type": "rate_limit_error", "message": message })))
    };
    let quota = json!({
        "quotaId": "GenerateContentInputTokensPerModelPerMinute-FreeTier", "quotaValue": "30000",
    });
    let google = json!({
        "code": 429, "message": "You exceeded your current quota.", "status": "RESOURCE_EXHAUSTED",
        "details": [{ "@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [quota] }],
    });
    [
        anthropic("the rate limit for your organization (1f2e) of 30,000 input tokens per minute"),
        anthropic("your organization's rate limit of 30,000 input tokens per minute (org: 1f2e)"),
        ("gemini", error(429, google)),
    ]
}

fn limited_to(bytes: usize, api: &'static str, refused: Reply) -> Mock {
    Mock::answering(api, move |body| {
        if body.to_string().len() > bytes { refused.clone() } else { says(api, "done").into() }
    })
}

#[test]
fn a_request_over_the_limit_on_input_for_a_minute_is_an_overflow() {
    for (api, refused) in input_limits() {
        let model = limited_to(120_000, api, refused);
        let user = user();
        user.write("long.txt", "bulk ".repeat(33_000));
        model.run(&user, &["-p", "@long.txt"]).failed(1).has("no wait helps").lacks("retry 1");
        assert_eq!(model.run(&user, &["-p", "-c", "small"]).succeeded(), "done\n");
        assert_eq!(model.count(), 3);

        let ran = model.run(&with_history(), &["-p", "-c", "/compact"]);
        ran.stderr.has("Compacted").lacks("retry 1");
    }
}

#[test]
fn a_request_under_the_limit_on_input_for_a_minute_is_waited_for() {
    for (api, refused) in input_limits() {
        let user = user();
        let model = Mock::new(api, [refused.clone(), says(api, "done").into()]);
        model.run(&user, &["-p", "go"]).succeeded();
        assert_eq!(model.body(0), model.body(1));

        let busy = limited_to(0, api, refused);
        busy.run(&user, &["-p", "-c", "more"]).failed(1).lacks("ompact").lacks("no wait");
        assert_eq!(busy.count(), 3);
    }
}

#[test]
fn a_cached_context_over_the_limit_on_input_is_compacted_only_once_no_wait_has_helped() {
    let [(api, refused), ..] = input_limits();
    let user = user().with(&["-c"]);
    user.write("long.txt", "bulk ".repeat(33_000));
    let usage = json!({ "input_tokens": 5, "cache_read_input_tokens": 45_000 });
    let cached = sse([json!({ "type": "message_start", "message": { "usage": usage } })])
        + says(api, "done").split_once("\n\n").unwrap().1;
    let model = Mock::new(api, [cached.clone().into(), refused.clone(), cached.into()]);
    model.run(&user, &["-p", "@long.txt"]).succeeded();
    model.run(&user, &["-p", "more"]).stderr.has("retry 1").lacks("Compacted");

    let ran = limited_to(120_000, api, refused).run(&user, &["-p", "the cache has expired"]);
    ran.stderr.has("retry 2").has("Compacted");
    assert_eq!(ran.succeeded(), "done\n");
}
