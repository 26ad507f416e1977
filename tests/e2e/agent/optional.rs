//! Going on without a part of the request that the server refuses by name.

use serde_json::json;

use super::mock::{Mock, error, refusal, user};
use super::wire::{reads, says};
use crate::support::Has;

#[test]
fn a_refused_option_is_left_out_from_then_on_with_a_warning() {
    let per_minute = "Request too large on tokens per minute (TPM): Limit 8000, Requested 66000";
    let per_minute = error(413, json!({ "code": "rate_limit_exceeded", "message": per_minute }));
    let unverified = "Your organization must be verified to generate reasoning summaries.";
    let limit = "models.m.max_output = 65536";
    for (api, setting, field, refused) in [
        ("responses", "", "summary", refusal(400, unverified)),
        ("gemini", "", "includeThoughts", refusal(400, "Thinking is not supported by this model.")),
        ("chat", limit, "max_tokens", per_minute),
        (
            "chat",
            limit,
            "max_tokens",
            refusal(402, "This requires more credits, or fewer max_tokens."),
        ),
        ("messages", "", "32000", refusal(400, "max_tokens: 32000 > 8192, the maximum allowed")),
        ("messages", "", "tool_choice", refusal(400, "tool_choice: type any is not supported")),
        (
            "messages",
            "eager_input = true",
            "eager_input",
            refusal(400, "eager_input_streaming: Extra"),
        ),
        ("responses", "", "prompt_cache_key", refusal(422, "unknown field prompt_cache_key")),
    ] {
        let model = Mock::answering(api, move |body| match body.to_string() {
            sent if sent.contains(field) => refused.clone(),
            sent if sent.contains("alpha") => says(api, "done").into(),
            _ => reads(api, "a.txt").into(),
        });
        let user = user();
        user.configure(&(model.as_provider("own") + setting));
        let ran = user.run(&["-p", "go", "--model", "own/m", "--tool-choice", "required"]);
        assert_eq!(ran.stderr.matches("Requests go on without").count(), 1, "{ran:#?}");
        assert_eq!(ran.succeeded(), "done\n");
        assert_eq!(model.count(), 3, "{api} {field}");
    }
}

#[test]
fn a_refusal_that_names_what_was_not_sent_is_not_repeated() {
    let model = Mock::answering("chat", |_| refusal(400, "bad max_tokens or tool_choice"));
    model.run(&user(), &["-p", "go"]).failed(1).has("bad max_tokens");
    assert_eq!(model.count(), 1);
}

#[test]
fn a_thinking_level_is_dropped_for_a_model_that_cannot_think() {
    let model = Mock::answering("chat", |body| match body.get("reasoning_effort") {
        Some(_) => refusal(400, "\"llama3\" does not support thinking"),
        None => says("chat", "done").into(),
    });
    let ran = model.run(&user(), &["-p", "go", "--thinking", "high"]);
    ran.stderr.has("go on without a thinking level");
    assert_eq!((ran.succeeded().as_str(), model.count()), ("done\n", 2));
}
