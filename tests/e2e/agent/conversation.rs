//! The library as a front end uses it: steering, aborting and moving between sessions.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use mortise::{
    Config, Conversation, Event, Handle, History, Home, JsonEvents, Message, ModelOptions,
    Observer, Options, Outcome, Setup, ThinkingLevel,
};
use serde_json::json;

use super::mock::{APIS, Mock, Reply, lines, list, of_type, user};
use super::sessions::{echo, said};
use super::wire::{made_up, measured, reads, says, sse};
use crate::support::components::component;
use crate::support::model::calls;
use crate::support::{Has, User};

/// Opens a conversation in which `react` plays the user. Also gives its events as JSON lines.
pub async fn open(
    user: &User,
    model: &Mock,
    setup: Setup,
    react: impl Fn(Event<'_>, &Handle) + Send + Sync + 'static,
) -> (Conversation, Arc<Mutex<String>>) {
    let (handle, log) = (Arc::new(OnceLock::new()), Arc::new(Mutex::new(String::new())));
    let (shared, written, json) = (handle.clone(), log.clone(), Mutex::new(JsonEvents::default()));
    let observer: Observer = Arc::new(move |event| {
        *written.lock().unwrap() += &json.lock().unwrap().lines(event);
        shared.get().inspect(|handle| react(event, handle));
    });
    let setup = Setup {
        tools: Options { workspace: Some(user.workspace.clone()), ..setup.tools },
        model: ModelOptions {
            model: Some("test".into()),
            base_url: Some(model.server.url("/v1")),
            api: model.api.parse().ok(),
            ..setup.model
        },
        ..setup
    };
    let home = Home::at(&user.mortise_home).unwrap();
    let config = Config::load(&home).unwrap();
    let conversation = Conversation::open(&home, &config, setup, observer, &|_| {}).await.unwrap();
    handle.get_or_init(|| conversation.handle());
    (conversation, log)
}

pub async fn prompt(conversation: &mut Conversation, text: &str) -> Outcome {
    fn sendable<T: Send>(future: T) -> T {
        future
    }
    sendable(conversation.prompt(Message::user(text))).await.unwrap()
}

#[tokio::test]
async fn steering_enters_after_the_batch_and_follow_ups_when_the_agent_would_stop() {
    let replies = [
        made_up("chat"),
        says("chat", "1"),
        reads("chat", "a.txt"),
        says("chat", "2"),
        says("chat", "3"),
    ];
    let (user, model) = (user(), Mock::new("chat", replies));
    let setup = Setup { tool_choice: "required".into(), ..Setup::default() };
    let (mut conversation, log) = open(&user, &model, setup, |event, handle| {
        if matches!(event, Event::ToolExecutionStart(call) if call.id == "a") {
            handle.follow_up(Message::user("later"));
            handle.follow_up(Message::user("last"));
            handle.steer(Message::user("now"));
            assert!(handle.state().is_streaming);
        }
    })
    .await;
    assert_eq!(prompt(&mut conversation, "go").await, Outcome::Answered("3".into()));
    let said: Vec<_> = said(&model).iter().map(|text| text.trim().to_owned()).collect();
    assert_eq!(said[2..], ["alpha", "beta", "now", "1", "later", "", "alpha", "2", "last"]);
    let forced = [0, 1, 2, 3, 4].map(|number| model.body(number).get("tool_choice").is_some());
    assert_eq!(forced, [true, false, true, false, true]);

    let events = lines(&log.lock().unwrap());
    let sizes = of_type(&events, "queue_update")
        .into_iter()
        .map(|it| (list(&it["steering"]).len(), list(&it["followUp"]).len()));
    assert_eq!(sizes.collect::<Vec<_>>(), [(0, 1), (0, 2), (1, 2), (0, 2), (0, 1), (0, 0)]);
}

#[tokio::test]
async fn steering_that_comes_during_the_last_reply_is_not_lost() {
    let (user, model) = (user(), echo());
    let (mut conversation, _) = open(&user, &model, Setup::default(), |event, handle| {
        if matches!(event, Event::MessageEnd(message) if message.text() == "re go") {
            handle.steer(Message::user("wait"));
        }
    })
    .await;
    assert_eq!(prompt(&mut conversation, "go").await, Outcome::Answered("re wait".into()));
}

#[tokio::test]
async fn an_abort_in_a_batch_leaves_a_history_that_every_api_accepts() {
    let write = |path: &str| ("write", json!({ "path": path, "content": "x" }));
    let (user, model) =
        (user(), Mock::new("chat", [calls(&[write("1.txt"), write("2.txt"), write("3.txt")])]));
    let (mut conversation, log) = open(&user, &model, Setup::default(), |event, handle| {
        if matches!(event, Event::ToolExecutionEnd { call, .. } if call.id == "call_0") {
            handle.follow_up(Message::user("queued"));
            handle.abort();
        }
    })
    .await;
    assert_eq!(prompt(&mut conversation, "go").await, Outcome::Aborted);
    assert_eq!(
        ["1.txt", "2.txt", "3.txt"].map(|name| user.path(name).exists()),
        [true, false, false]
    );
    assert_eq!(conversation.handle().take_queued(), [Message::user("queued")]);
    log.lock().unwrap().has(r#"{"type":"agent_settled","aborted":true}"#);

    let file = conversation.handle().state().session_file.unwrap();
    for api in APIS {
        let next = Mock::new(api, [says(api, "done")]);
        next.run(&user, &["-p", "again", "--fork", file.to_str().unwrap()]).succeeded();
        assert_eq!(next.last().to_string().matches("did not run: the user aborted").count(), 2);
    }
}

#[tokio::test]
async fn an_abort_stops_a_running_call_and_keeps_its_neighbours_result() {
    let batch =
        calls(&[("misbehave", json!({ "how": "spin" })), ("read", json!({ "path": "a.txt" }))]);
    let (user, model) = (user(), Mock::new("chat", [batch, says("chat", "done")]));
    let tools = Options { plugins: vec![component("probe").into()], ..Options::default() };
    // The one call says that it has started and the other ends, in either order.
    let signs = AtomicUsize::new(0);
    let (mut conversation, _) =
        open(&user, &model, Setup { tools, ..Setup::default() }, move |event, handle| {
            let is_sign =
                matches!(event, Event::ToolExecutionUpdate { .. } | Event::ToolExecutionEnd { .. });
            if is_sign && signs.fetch_add(1, Ordering::Relaxed) == 1 {
                handle.abort();
            }
        })
        .await;
    assert_eq!(prompt(&mut conversation, "go").await, Outcome::Aborted);
    prompt(&mut conversation, "again").await;
    said(&model)[2].has("aborted this call. It may have partly run");
    said(&model)[3].has("alpha");
}

#[tokio::test]
async fn an_abort_ends_a_stream_or_a_wait_and_the_next_prompt_runs() {
    let partial = sse([json!({ "choices": [{ "delta": { "reasoning_content": "partial" } }] })]);
    let replies = [
        Reply::Stall(partial, ":\n"),
        Reply::Status(429, &["retry-after: 119"], "x".into()),
        says("chat", "done").into(),
    ];
    let (user, model) = (user(), Mock::new("chat", replies));
    let (mut conversation, _) = open(&user, &model, Setup::default(), |event, handle| {
        if matches!(
            event,
            Event::MessageUpdate(mortise::Delta::Thinking { .. }) | Event::AutoRetryStart { .. }
        ) {
            handle.abort();
        }
    })
    .await;
    assert_eq!(prompt(&mut conversation, "one").await, Outcome::Aborted);
    assert_eq!(prompt(&mut conversation, "two").await, Outcome::Aborted);
    conversation.handle().abort();
    assert_eq!(prompt(&mut conversation, "three").await, Outcome::Answered("done".into()));
    assert_eq!(said(&model), ["one\ntwo\nthree"]);
}

#[tokio::test]
async fn the_model_can_change_across_providers_and_the_key_stays_behind() {
    let (user, first) =
        (user(), Mock::new("chat", [measured(says("chat", "1"), 500), says("chat", "3")]));
    let second = Mock::new("messages", [made_up("messages"), says("messages", "2")]);
    user.configure(
        &(second.as_provider("other")
            + "models.m = { context_window = 90000, price = { input = 1, output = 0 } }"),
    );
    let model = ModelOptions { api_key: Some("first-key".into()), ..ModelOptions::default() };
    let (mut conversation, _) =
        open(&user, &first, Setup { model, ..Setup::default() }, |_, _| {}).await;
    prompt(&mut conversation, "one").await;
    assert_eq!(conversation.handle().state().context_tokens, 510);

    conversation.set_model("other/m").unwrap();
    conversation.set_thinking(Some(ThinkingLevel::Low));
    prompt(&mut conversation, "two").await;
    format!("{:?}", second.server.requests()[0].headers).lacks("first-key");
    assert_eq!(second.last()["thinking"]["type"], "enabled");
    let state = conversation.handle().state();
    assert_eq!(
        (state.model.to_string(), state.model.context_window),
        ("other/m".into(), Some(90_000))
    );
    assert_eq!(
        (state.usage.prompt(), state.usage.cost.unwrap().total, state.is_streaming),
        (1500, 0.001, false)
    );

    conversation.set_model("test").unwrap();
    prompt(&mut conversation, "three").await;
    first.server.requests()[1].headers["authorization"].has("first-key");
    first.last().to_string().has("alpha");
}

#[tokio::test]
async fn a_conversation_can_branch_fork_start_anew_and_resume() {
    let (user, model) = (user(), echo());
    let (mut conversation, _) = open(&user, &model, Setup::default(), |_, _| {}).await;
    prompt(&mut conversation, "one").await;
    prompt(&mut conversation, "two").await;
    let first = conversation.handle().state().session_id;

    let two =
        conversation.session().messages().find(|entry| entry.message.text() == "two").unwrap();
    conversation.branch(two.parent_id.as_deref()).unwrap();
    conversation.fork().unwrap();
    prompt(&mut conversation, "other").await;
    assert_eq!(said(&model), ["one", "re one", "other"]);

    conversation.start_anew();
    assert!(conversation.session().context().is_empty());
    assert_eq!(conversation.sessions().list().len(), 2);
    assert!(conversation.resume("missing.jsonl".as_ref()).is_err());

    for _ in 0..2 {
        conversation.resume(first.as_ref()).unwrap();
    }
    prompt(&mut conversation, "three").await;
    assert_eq!(said(&model), ["one", "re one", "two", "re two", "three"]);
}

#[tokio::test]
async fn a_closed_session_reopens_while_another_thread_is_starting_a_program() {
    use std::io::{Read, Write};
    use std::os::unix::process::CommandExt;

    let user = user();
    let model = echo();
    let setup = || Setup {
        session: mortise::SessionChoice::File(user.path("s.jsonl")),
        ..Setup::default()
    };
    let (first, _) = open(&user, &model, setup(), |_, _| {}).await;

    // Until it loads its program, a child has a copy of every open file.
    let (mut ours, mut theirs) = std::os::unix::net::UnixStream::pair().unwrap();
    theirs.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
    let mut program = user.program("true");
    #[allow(unsafe_code)]
    // SAFETY: the child only writes to a socket and reads from it, which takes no lock.
    unsafe {
        program.pre_exec(move || theirs.write_all(&[0]).and_then(|()| theirs.read_exact(&mut [0])));
    }
    let starting = std::thread::spawn(move || program.status());
    ours.read_exact(&mut [0]).unwrap();

    drop(first);
    open(&user, &model, setup(), |_, _| {}).await;
    ours.write_all(&[0]).unwrap();
    assert!(starting.join().unwrap().unwrap().success());
}
