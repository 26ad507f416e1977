//! Servers that enforce their providers' rules accept every request of random conversations.

mod model;
mod rules;

use std::collections::HashMap;
use std::sync::atomic::{AtomicIsize, Ordering};
use std::sync::{Arc, Mutex};

use base64::prelude::*;
use image::ImageFormat;
use mortise::{Event, Input, Outcome, RunError, SessionChoice, Setup, ThinkingLevel};
use serde_json::{Value, json};

use self::model::{Dice, reply};
use super::conversation::open;
use super::images::picture;
use super::mock::{APIS, Mock, PNG, QUICK_RETRIES, refusal, text, user};
use super::wire::history;
use crate::support::{Has, User};

/// Two for each API, as the presets describe them.
const MODELS: [(&str, &str, &str); 8] = [
    ("chat", "deepseek", "deepseek-v4-pro"),
    ("chat", "mistral", "mistral-medium-latest"),
    ("responses", "openai", "gpt-6.2-sol"),
    ("responses", "openai", "gpt-4.1"),
    ("messages", "anthropic", "claude-opus-5-5"),
    ("messages", "anthropic", "claude-haiku-4-5"),
    ("gemini", "google", "gemini-4-argon"),
    ("gemini", "google", "gemini-2.5-flash"),
];
const FILES: [&str; 7] =
    ["a.txt", "b.txt", "empty.txt", "missing.txt", "dot.png", "dot.gif", "wide.png"];

/// Gemini has it in the path.
fn model_of<'a>(path: &'a str, body: &'a Value) -> &'a str {
    body["model"].as_str().unwrap_or_else(|| path.split(['/', ':']).nth(3).unwrap())
}

/// A user whose presets all point at `servers`, one for each API.
fn user_of(servers: &[Mock; 4]) -> User {
    let user = user();
    let mut tables: Vec<_> = MODELS
        .iter()
        .map(|&(api, provider, _)| {
            servers.iter().find(|server| server.api == api).unwrap().as_provider(provider)
        })
        .collect();
    tables.dedup();
    user.configure(&format!("{QUICK_RETRIES}{}", tables.concat()));
    user.write("empty.txt", "");
    user.write("dot.png", PNG);
    user.write("dot.gif", picture(2, 2, ImageFormat::Gif));
    user.write("wide.png", picture(8001, 1, ImageFormat::Png));
    user
}

/// The number of the latest prompt, which a summary passes on.
fn step_of(body: &Value) -> u64 {
    let text = body.to_string();
    let steps = text.split("Step ").filter_map(|rest| rest.split('.').next()?.parse().ok());
    steps.max().unwrap_or(0)
}

/// An aborted request may reach a server late or never. So each request has dice of its own, and
/// a seed gives the same conversation under any load.
fn random_server(api: &'static str, seed: u64, faults: Arc<Mutex<Vec<String>>>) -> Mock {
    let attempts = Mutex::new(HashMap::new());
    Mock::serving(api, move |path, body| {
        let model = model_of(path, body);
        if let Err(fault) = rules::check(api, model, body) {
            faults.lock().unwrap().push(format!("{model}: {fault}\n{}", json!(history(api, body))));
            return refusal(401, &fault);
        }
        if body.get("tools").is_none() {
            return reply(api, model, body, &format!("Step {}.", step_of(body)), &[]).into();
        }
        let place = (step_of(body), history(api, body).len());
        let attempt = *attempts.lock().unwrap().entry(place).and_modify(|it| *it += 1).or_insert(0);
        let dice = Dice::new((seed, place, attempt));
        let reads: Vec<_> =
            (0..dice.pick(&[0, 0, 0, 1, 1, 3])).map(|_| dice.pick(&FILES)).collect();
        let said = if reads.is_empty() { "Done." } else { dice.pick(&["", " ", "Looking."]) };
        match dice.below(20) {
            0 => refusal(400, "prompt is too long"),
            1 => refusal(503, "busy"),
            _ => reply(api, model, body, said, &reads).into(),
        }
    })
}

/// Gives the servers, and the conversation's events.
async fn converse(seed: u64) -> ([Mock; 4], String) {
    let dice = Arc::new(Dice::new(seed));
    let faults = Arc::<Mutex<Vec<String>>>::default();
    let servers = APIS.map(|api| random_server(api, seed, faults.clone()));
    let user = user_of(&servers);
    let mut events = String::new();
    let mut model = MODELS[seed as usize % MODELS.len()];
    for restart in 0..3 {
        let setup = Setup {
            session: SessionChoice::File(user.path("s.jsonl")),
            tool_choice: dice.pick(&["auto", "auto", "required", "read"]).into(),
            ..Setup::default()
        };
        let events_to_abort = Arc::new(AtomicIsize::new(0));
        let countdown = events_to_abort.clone();
        let steers = dice.clone();
        let (mut conversation, log) = open(&user, &servers[0], setup, move |event, handle| {
            if countdown.fetch_sub(1, Ordering::Relaxed) == 1 {
                handle.abort();
            }
            if matches!(event, Event::ToolExecutionStart(_)) && steers.below(10) == 0 {
                handle.steer(mortise::Message::user("Also this."));
            }
        })
        .await;
        for step in restart * 10..restart * 10 + 10 {
            match dice.below(10) {
                0 | 1 => model = dice.pick(&MODELS),
                2 => conversation.set_thinking(dice.pick(&[
                    None,
                    Some(ThinkingLevel::Off),
                    Some(ThinkingLevel::Max),
                ])),
                3 => _ = user.write("AGENTS.md", format!("Rule {}.", dice.below(9))),
                _ => {}
            }
            conversation.set_model(&format!("{}/{}", model.1, model.2)).unwrap();
            let abort_at = if dice.below(3) == 0 { 1 + dice.below(14) } else { 0 };
            events_to_abort.store(abort_at as isize, Ordering::Relaxed);
            let ended = if dice.below(10) == 0 {
                conversation.compact("").await.map(|done| Outcome::Answered(done.summary))
            } else {
                let text = dice.pick(&["Go on.", "Go on.", "See @dot.png"]);
                let text = format!("Step {step}. {text}");
                let message = conversation.handle().compose(Input { text, ..Input::default() });
                conversation.prompt(message.unwrap()).await
            };
            assert_eq!(*faults.lock().unwrap(), [""; 0], "seed {seed}");
            assert!(!matches!(ended, Err(RunError::Session(_))), "{ended:?}");
        }
        events += &log.lock().unwrap();
    }
    (servers, events)
}

#[tokio::test]
async fn every_request_of_random_conversations_is_accepted() {
    let mut sent = APIS.map(|_| String::new());
    let mut events = String::new();
    for seed in 0..16 {
        let (servers, log) = converse(seed).await;
        events += &log;
        for (sent, server) in sent.iter_mut().zip(&servers) {
            sent.extend(server.bodies().iter().map(Value::to_string));
        }
    }
    // The conversations did reach what the rules are about.
    events.has(r#""outcome":"aborted""#).has(r#""reason":"overflow""#).has(r#""reason":"manual""#);
    for sent in sent {
        sent.has("SIG").has("iVBOR").has("was summarised").has("user aborted").has("<update>");
    }
}

/// The request that follows a prompt with an image, and a reply that thinks and makes two calls.
fn accepted(api: &str, provider: &str, model: &'static str) -> Value {
    let servers = APIS.map(|api| {
        Mock::serving(api, move |_, body| {
            let reads: &[&str] =
                if body.to_string().contains("alpha") { &[] } else { &["a.txt", "b.txt"] };
            reply(api, model, body, "Looking.", reads).into()
        })
    });
    let name = format!("{provider}/{model}");
    user_of(&servers).run(&["-p", "go", "@dot.png", "--model", &name]).succeeded();
    servers.iter().find(|server| server.api == api).unwrap().last()
}

#[test]
fn each_rule_can_refuse() {
    let png = BASE64_STANDARD.encode(PNG);
    let wide = BASE64_STANDARD.encode(picture(8001, 1, ImageFormat::Png));
    let adding = |field: &str| (r#""stream":true"#.to_owned(), format!(r#""stream":true,{field}"#));
    let change = |old: &str, new: &str| (old.to_owned(), new.to_owned());
    for (api, provider, model) in MODELS {
        let body = accepted(api, provider, model);
        rules::check(api, model, &body).unwrap();
        let ids =
            ["tool_call_id", "call_id", "tool_use_id", "id"].map(|key| rules::find(&body, key));
        let ids = ids.iter().find(|ids| !ids.is_empty()).unwrap();
        let (first, second) = (text(ids[0]), text(ids[1]));

        let mut faults = vec![("ids", change(second, first))];
        faults.extend(match model {
            "deepseek-v4-pro" => vec![
                ("signatures", change("reasoning_content", "reasoning")),
                ("forcing", adding(r#""tool_choice":"required""#)),
                ("pairing", change(r#""tool_call_id":"call_1""#, r#""tool_call_id":"x""#)),
            ],
            "mistral-medium-latest" => vec![
                ("ids", change(first, "call_0")),
                ("images", change("image/png", "image/jpeg")),
                ("fields", adding(r#""stream_options":{}"#)),
            ],
            "gpt-6.2-sol" => vec![
                ("signatures", change("Today", "Yesterday")),
                ("ids", change(first, &"x".repeat(65))),
                ("fields", change(r#","status":"completed"}"#, "}")),
                ("order", change(r#""type":"reasoning""#, r#""type":"other""#)),
                ("images", change("image/png", "image/bmp")),
                ("forcing", adding(r#""tool_choice":{"type":"function","name":"x"}"#)),
                ("pairing", change("function_call_output", "other")),
            ],
            "gpt-4.1" => vec![("fields", adding(r#""reasoning":{}"#))],
            "claude-opus-5-5" => vec![
                ("signatures", change("Today", "Yesterday")),
                ("ids", change(first, "a|b")),
                ("images", change(&png, &wide)),
                ("forcing", adding(r#""tool_choice":{"type":"any"}"#)),
                ("pairing", change("tool_use_id", "other")),
            ],
            "claude-haiku-4-5" => vec![("fields", adding(r#""thinking":{"type":"adaptive"}"#))],
            "gemini-4-argon" => vec![
                ("signatures", change("Today", "Yesterday")),
                ("signatures", change("thoughtSignature", "other")),
                ("images", change("image/png", "image/gif")),
                (
                    "forcing",
                    change(r#""mode":"AUTO""#, r#""mode":"ANY","allowedFunctionNames":["x"]"#),
                ),
                ("pairing", change("functionResponse", "other")),
            ],
            _ => vec![(
                "fields",
                change(r#""toolConfig":"#, r#""thinkingLevel":"LOW","toolConfig":"#),
            )],
        });
        for (rule, (old, new)) in faults {
            let broken =
                serde_json::from_str(&body.to_string().has(&old).replace(&old, &new)).unwrap();
            let fault = rules::check(api, model, &broken).expect_err(&format!("{model}: {new}"));
            assert!(fault.starts_with(rule), "{model}: {new}: {fault}");
        }
    }
}
