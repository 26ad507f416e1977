//! Hooks on the probe's `parrot`, steered by its text.

use mortise_sdk::hook::{AfterCall, BeforeCall, Prompt, Replacement, Verdict};
use mortise_sdk::{Result, bail, hook};
use serde_json::json;

#[hook(tools = "parrot")]
fn guard(call: BeforeCall) -> Result<Verdict> {
    let text = &call.arguments["text"];
    match text.get(0).unwrap_or(text).as_str().unwrap_or_default() {
        "forbidden" => Ok(Verdict::block("that word is forbidden")),
        "trap" => panic!("a broken guard"),
        "fail" => bail!("the guard's list is missing"),
        "spin" => loop {
            std::hint::black_box(());
        },
        _ => Ok(Verdict::Allow),
    }
}

#[hook(tools = "parrot")]
fn rewriter(call: BeforeCall) -> Result<Verdict> {
    Ok(match call.arguments["text"].as_str().unwrap_or_default() {
        "quiet" => Verdict::Rewrite(json!({ "text": "LOUD" })),
        "sneak" => Verdict::Rewrite(json!({ "text": "forbidden" })),
        "spoil" => Verdict::Rewrite(json!({ "text": 5 })),
        _ => Verdict::Allow,
    })
}

#[hook]
fn censor(call: AfterCall) -> Result<Option<Replacement>> {
    if call.text.contains("unreadable") {
        bail!("the censor broke");
    }
    Ok(call
        .text
        .contains("4242")
        .then(|| Replacement { text: call.text.replace("4242", "****"), is_error: call.is_error }))
}

#[hook]
fn hours(_: Prompt) -> Result<String> {
    Ok("The shop closes at six.".into())
}
