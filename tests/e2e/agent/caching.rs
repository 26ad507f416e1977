//! Keeping the start of each request, and what makes a provider cache it.

use mortise::Setup;
use serde_json::{Value, json};

use super::conversation::{open, prompt};
use super::mock::{APIS, Mock, lines, messages, text, user};
use super::sessions::echo;
use super::wire::{history, made_up, reads, says, sse, unmarked};
use crate::support::{Has, Ran, User};

/// Their dates always differ, so going from one to the other is passing a midnight.
const ZONES: [&str; 2] = ["<-12>12", "<+14>-14"];

#[track_caller]
fn assert_each_begins_with_the_last(bodies: &[Value]) {
    for (number, pair) in bodies.windows(2).enumerate() {
        let before = unmarked(&pair[0]);
        let after = unmarked(&pair[1]);
        assert!(
            after.starts_with(before.strip_suffix("]}").unwrap()),
            "{number}\n{before}\n{after}"
        );
    }
}

fn run_in(zone: &str, model: &Mock, user: &User, prompt: &str) {
    Ran::of(model.command(user, &["-p", prompt, "--session", "s.jsonl"]).env("TZ", zone))
        .succeeded();
}

#[test]
fn fifty_turns_with_restarts_a_midnight_and_an_edit_each_begin_with_the_last() {
    for api in APIS {
        let run = (0..9).map(|turn| if turn % 2 == 0 { made_up(api) } else { reads(api, "a.txt") });
        let run: Vec<_> = run.chain([says(api, "done")]).collect();
        let (user, model) = (user(), Mock::new(api, run.iter().cycle().take(50).cloned()));
        user.write("AGENTS.md", "Use tabs.");
        run_in(ZONES[0], &model, &user, "one");
        run_in(ZONES[0], &model, &user, "two");
        run_in(ZONES[1], &model, &user, "after midnight");
        user.write("AGENTS.md", "Use spaces.");
        run_in(ZONES[1], &model, &user, "after the edit");
        std::fs::remove_file(user.path("AGENTS.md")).unwrap();
        run_in(ZONES[1], &model, &user, "after the removal");

        let bodies = model.bodies();
        assert_eq!(bodies.len(), 50);
        assert_each_begins_with_the_last(&bodies);
        let count = |part| [10, 20, 30, 40].map(|at| bodies[at].to_string().matches(part).count());
        assert_eq!(count("Today: "), [1, 2, 2, 2], "{api}");
        assert_eq!(count("Use spaces."), [0, 0, 1, 1]);
        assert_eq!(count("Disregard the instructions from"), [0, 0, 0, 1]);
        let signed = if api == "chat" { "Hmm" } else { "SIGNED" };
        assert_eq!(count(signed), [5, 10, 15, 20], "{api}");
        if api == "messages" {
            let last = model.last();
            assert_eq!(last.to_string().matches("cache_control").count(), 3);
            let end = history(api, &last).last().unwrap()["content"].as_array().unwrap().last();
            assert!(end.unwrap()["cache_control"].is_object());
        }
    }
}

#[tokio::test]
async fn an_edit_reaches_a_conversation_that_is_open_and_is_not_shown_as_a_prompt() {
    let (user, model) = (user(), echo());
    let (mut conversation, _) = open(&user, &model, Setup::default(), |_, _| {}).await;
    prompt(&mut conversation, "one").await;
    user.write("AGENTS.md", "Use spaces.");
    prompt(&mut conversation, "two").await;
    assert_each_begins_with_the_last(&model.bodies());
    text(&model.last()["messages"][3]["content"]).has("Use spaces.").has("two");
    assert_eq!(conversation.session().conversation().count(), 4);
}

#[test]
fn a_change_outlasts_compaction_and_then_moves_into_the_system_prompt() {
    let user = user();
    user.write("AGENTS.md", "Use tabs.");
    run_in("UTC", &echo(), &user, "one");
    user.write("AGENTS.md", "Use spaces.");
    run_in("UTC", &echo(), &user, &"long ".repeat(2000));

    let overflow = super::mock::refusal(400, "prompt is too long");
    let model =
        Mock::new("chat", [overflow, says("chat", "notes").into(), says("chat", "done").into()]);
    run_in("UTC", &model, &user, &"longer ".repeat(2000));
    text(&model.last()["messages"][1]["content"]).has("notes").has("Use spaces.");

    run_in("UTC", &Mock::new("chat", [says("chat", "notes")]), &user, "/compact");
    let model = echo();
    run_in("UTC", &model, &user, "three");
    text(&model.last()["messages"][0]["content"]).has("Use spaces.");
    model.last().to_string().lacks("Use tabs.").lacks("<update>");
}

#[test]
fn the_sessions_id_is_the_cache_key_where_one_is_taken() {
    for (api, setting, is_sent) in
        [("responses", "", true), ("chat", "cache_key = true", true), ("chat", "", false)]
    {
        let (user, model) = (user(), Mock::new(api, [says(api, "1"), says(api, "2")]));
        user.configure(&(model.as_provider("own") + setting));
        let events = lines(&user.run(&["--mode", "json", "go", "--model", "own/m"]).succeeded());
        user.run(&["-p", "again", "-c"]).succeeded();
        for body in model.bodies() {
            assert_eq!(body.get("prompt_cache_key"), is_sent.then_some(&events[0]["id"]));
        }
    }
}

#[test]
fn a_gateways_claude_is_marked_for_caching_and_costs_what_is_billed() {
    let own_key = json!({ "upstream_inference_cost": 0.5 });
    for (usage, cost) in [
        (json!({ "prompt_tokens": 1_000_000, "cost": 0.25 }), 0.25),
        (json!({ "cost": 0.25, "is_byok": true, "cost_details": own_key }), 0.75),
        (json!({ "prompt_tokens": 1_000_000, "cost": -1 }), 3.0),
        (json!({ "prompt_tokens": 1_000_000, "prompt_cache_hit_tokens": 1_000_000 }), 1.0),
    ] {
        let stream = sse([json!({ "usage": usage })]) + &says("chat", "done");
        let (user, model) = (user(), Mock::new("chat", [stream]));
        let facts =
            "models.m = { cache_marks = true, price = { input = 3, output = 9, cache_read = 1 } }";
        user.configure(&(model.as_provider("own") + facts));
        let events = lines(&user.run(&["--mode", "json", "go", "--model", "own/m"]).succeeded());
        assert_eq!(messages(&events, "assistant")[0]["usage"]["cost"]["total"], cost);
        assert_eq!(model.last()["cache_control"]["type"], "ephemeral");
    }
}
