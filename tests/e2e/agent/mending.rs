//! No history wedges a session: what a server refuses is left out, or the user is told the command.

use serde_json::{Value, json};

use super::mock::{APIS, Mock, PNG, Reply, error, refusal, user};
use super::wire::{self, calls, made_up, reads, says, sse};
use crate::support::{Has, User};

const IMAGE: &str = "iVBORw0KGgo";

fn in_session() -> User {
    let user = user().with(&["--session", "s.jsonl"]);
    user.write("dot.png", PNG);
    user
}

/// Refuses any request that has `part` in it.
fn refusing(api: &'static str, part: &'static str, refused: Reply) -> Mock {
    Mock::answering(api, move |body: &Value| {
        if body.to_string().contains(part) { refused.clone() } else { says(api, "done").into() }
    })
}

/// Leaves the session at the results of `reply`.
fn stop_after(api: &'static str, reply: String, user: &User) {
    Mock::new(api, [reply]).run(user, &["-p", "go", "--max-turns", "1"]).failed(1);
}

/// The next prompt is answered, and after a restart nothing is refused.
#[track_caller]
fn assert_mended(model: &Mock, user: &User, left_out: &str) {
    let ran = model.run(user, &["-p", "again"]);
    ran.stderr.has(&format!("It answered without {left_out},"));
    assert_eq!(ran.succeeded(), "done\n");
    let before = model.count();
    assert_eq!(model.run(user, &["-p", "and again"]).stderr, "");
    assert_eq!(model.count(), before + 1);
}

#[test]
fn a_refused_image_becomes_a_note_after_one_retry() {
    let failed = json!({ "error": { "code": "image_parse_error", "message": "x" } });
    for (api, refused) in [
        ("chat", refusal(400, "Could not process image")),
        ("chat", refusal(500, "image input is not supported")),
        ("chat", refusal(404, "No endpoints found that support image input")),
        ("responses", sse([json!({ "type": "response.failed", "response": failed })]).into()),
        ("messages", refusal(400, "image dimensions exceed max allowed size: 8000 pixels")),
        ("gemini", refusal(400, "Unsupported MIME type: image/gif")),
    ] {
        let user = in_session();
        stop_after(api, reads(api, "dot.png"), &user);
        let model = refusing(api, IMAGE, refused);
        assert_mended(&model, &user, "the latest images");
        assert_eq!(model.count(), 3);
        model.last().to_string().has("server refused it");
        user.read("s.jsonl").has(IMAGE);
    }
}

#[test]
fn images_that_were_accepted_stay_unless_they_are_the_cause() {
    let user = in_session();
    Mock::new("messages", [says("messages", "a dot")])
        .run(&user, &["-p", "look", "@dot.png"])
        .succeeded();
    stop_after("messages", made_up("messages").replace("a.txt", "dot.png"), &user);
    stop_after("messages", reads("messages", "dot.png"), &user);
    let accepted =
        Mock::new("messages", [refusal(400, "bad image"), says("messages", "done").into()]);
    accepted.run(&user, &["-p", "go on"]).succeeded();
    accepted.last().to_string().has(IMAGE).has("server refused it").has("SIGNED");

    let blind = refusing("messages", IMAGE, refusal(400, "no images here"));
    assert_mended(&blind, &user, "the images");
    // The thinking was signed together with the image.
    blind.last().to_string().lacks("SIGNED");
}

#[test]
fn images_that_make_a_request_too_large_go_when_compaction_does_not_help() {
    let user = in_session();
    let model = refusing("chat", IMAGE, Reply::Status(413, &[], "too large".into()));
    model.run(&user, &["-p", "look", "@dot.png"]).succeeded();
    assert_eq!(model.count(), 2);
}

#[test]
fn refused_signatures_and_ids_are_left_out() {
    for api in APIS {
        let signed = if api == "chat" { "Hmm" } else { "SIGNED" };
        let mut cases = vec![(made_up(api), signed)];
        cases.extend((api != "gemini").then(|| (calls(api, "odd|id", "ls", None), "odd|id")));
        for (reply, part) in cases {
            let user = in_session();
            stop_after(api, reply, &user);
            let model = refusing(api, part, refusal(400, "Request contains an invalid argument."));
            assert_mended(&model, &user, "the earlier thinking and call ids");
            model.last().to_string().has("a.txt");
        }
    }
}

#[test]
fn a_refused_result_or_prompt_is_left_out() {
    for api in APIS {
        let user = in_session();
        stop_after(api, reads(api, "a.txt"), &user);
        let model = refusing(api, "alpha", refusal(400, "string too long"));
        assert_mended(&model, &user, "the latest tool results");

        model.run(&user, &["-p", "say alpha"]).failed(1).has("string too long");
        assert_mended(&model, &user, "the prompts that got no answer");
    }
    let user = in_session();
    let model = refusing("messages", "alpha", wire::messages(&[], "refusal").into());
    model.run(&user, &["-p", "say alpha"]).failed(1).lacks("/compact");
    assert_mended(&model, &user, "the prompts that got no answer");
}

#[test]
fn a_refusal_that_nothing_mends_changes_nothing() {
    let user = in_session();
    stop_after("messages", made_up("messages").replace("a.txt", "dot.png"), &user);
    let always = Mock::answering("messages", |_| refusal(400, "no"));
    always.run(&user, &["-p", "again", "@dot.png"]).failed(1).has("HTTP 400: no");
    always.run(&user, &["-p", "/compact"]).failed(1).has("cannot compact");
    for lasting in [
        json!({ "message": "Your credit balance is too low" }),
        json!({ "message": "Unsupported parameter", "param": "temperature" }),
    ] {
        let model = Mock::answering("messages", move |_| error(400, lasting.clone()));
        model.run(&user, &["-p", "again"]).failed(1).lacks("/compact");
        assert_eq!(model.count(), 1);
    }
    let model = Mock::new("messages", [says("messages", "done")]);
    model.run(&user, &["-p", "again"]).succeeded();
    model.last().to_string().has(IMAGE).has("SIGNED").has("beta").lacks("left out");
}

#[test]
fn the_command_that_a_lasting_refusal_names_mends_it() {
    for (api, flags) in APIS.into_iter().zip([&[][..], &["--session", "it's.jsonl"]].iter().cycle())
    {
        let user = user();
        let filler = "filler ".repeat(300);
        let replies = [reads(api, "a.txt"), says(api, &format!("{filler} alpha {filler}"))];
        Mock::new(api, replies).run(&user, &[&["-p", "the task"], *flags].concat()).succeeded();
        let model = refusing(api, "alpha", refusal(400, "it was filtered"));
        let flags = if flags.is_empty() { &["-c"] } else { *flags };
        let said = model.run(&user, &[&["-p", "again"], flags].concat()).failed(1);
        let (_, arguments) = said.trim_end().rsplit_once("from a shell, mortise").unwrap();

        let mut shell = user.program("sh");
        shell.args(["-c", &format!("\"$0\" --api {api} {arguments}"), crate::support::BINARY]);
        shell.env("MORTISE_MODEL", "test").env("MORTISE_BASE_URL", model.server.url("/v1"));
        crate::support::Ran::of(&mut shell).succeeded();
        let accepted = model
            .bodies()
            .iter()
            .map(Value::to_string)
            .filter(|it| !it.contains("alpha"))
            .collect::<String>();
        assert!(accepted.matches("filler").count() > 550);

        assert_eq!(model.run(&user, &[&["-p", "again"], flags].concat()).succeeded(), "done\n");
    }
}

#[test]
fn what_the_summariser_refuses_does_not_keep_a_full_context_full() {
    let user = in_session();
    let long = format!("{} alpha", "filler ".repeat(1000));
    Mock::new("chat", [says("chat", "done")]).run(&user, &["-p", &long]).succeeded();
    let model = Mock::answering("chat", |body| match body.to_string().contains("alpha") {
        true if body.get("tools").is_some() => refusal(400, "prompt is too long"),
        true => refusal(400, "it was filtered"),
        false => says("chat", "done").into(),
    });
    assert_eq!(model.run(&user, &["-p", "again"]).succeeded(), "done\n");
}

#[test]
fn images_that_one_model_refused_are_shown_to_the_next() {
    let user = in_session();
    let model = Mock::answering("chat", |body| match body.to_string().contains(IMAGE) {
        true if body["model"] == "blind" => refusal(400, "this model does not support image input"),
        _ => says("chat", "done").into(),
    });
    let ask = |name: &str, file: &str| {
        let before = model.count();
        model.run(&user, &["-p", "look", file, "--model", name]).succeeded();
        (model.count() - before, model.last().to_string().contains(IMAGE))
    };
    assert_eq!(ask("blind", "@dot.png"), (2, false));
    assert_eq!(ask("sighted", "@a.txt"), (1, true));
    assert_eq!(ask("sighted", "@a.txt"), (1, true));
    assert_eq!(ask("blind", "@a.txt"), (1, false));
}

#[test]
fn an_error_that_is_not_about_the_history_is_sent_once_and_has_its_own_remedy() {
    let user = in_session();
    stop_after("chat", made_up("chat"), &user);
    let limits = "You have reached your specified API usage limits. You will regain access on \
                  2027-02-01 at 00:00 UTC.";
    for (message, remedy) in [
        (limits, "UTC (see to the account"),
        ("This organization has been disabled.", "see to the account"),
        ("User location is not supported for the API use.", "does not serve this region"),
        ("API key not valid. Please pass a valid API key.", "no key was sent"),
        ("\"llama3\" does not support thinking", "leave out --thinking"),
        ("registry.ollama.ai/library/gemma3:latest does not support tools", "--tools ''"),
    ] {
        let model = Mock::answering("chat", move |_| refusal(400, message));
        model.run(&user, &["-p", "again"]).failed(1).has(remedy).lacks("/compact");
        assert_eq!(model.count(), 1, "{message}");
    }
    let model = refusing("chat", r#""tools":"#, refusal(400, "does not support tools"));
    model.run(&user, &["-p", "again", "--tools", ""]).succeeded();
}

#[test]
fn a_server_that_refuses_everything_in_unknown_words_draws_no_advice_to_compact() {
    let user = in_session();
    stop_after("chat", made_up("chat"), &user);
    let model = Mock::answering("chat", |_| refusal(400, "Your workspace is archived."));
    model.run(&user, &["-p", "again"]).failed(1).has("archived").lacks("/compact");
    user.read("s.jsonl").lacks("refusal");
}

#[test]
fn a_very_short_history_that_is_refused_is_rescued_by_compacting() {
    let user = in_session();
    Mock::new("chat", [says("chat", "ok")]).run(&user, &["-p", "say alpha"]).succeeded();
    let model = refusing("chat", "alpha", refusal(400, "It was filtered."));
    model.run(&user, &["-p", "again"]).failed(1).has("filtered. If it refuses").has("/compact");
    model.run(&user, &["-p", "/compact"]).succeeded();
    assert_eq!(model.run(&user, &["-p", "again"]).succeeded(), "done\n");
}
