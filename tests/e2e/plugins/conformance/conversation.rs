//! The part of the suite that needs a conversation: questions, events, steering, the model and scoped state.

use serde_json::{Value, json};

use crate::interfaces::rpc_client::Rpc;
use crate::support::model::{ModelServer, calls, says};
use crate::support::{Has, User};
use crate::terminal::support::Tmux;

pub fn conforms(user: &User) {
    user.configure("[compaction]\nkeep_tokens = 1");
    is_denied_and_unanswered_in_a_bare_call(user);
    hears_each_event(user);
    asks_the_user(user);
    steers(user);
    uses_the_model_and_scoped_state(user);
    completes(user);
}

fn using(tool: &str, text: &str) -> String {
    calls(&[(tool, json!({ "text": text }))])
}

fn submit(line: &str) -> Value {
    json!({ "type": "prompt", "message": line })
}

/// Reads up to the next request to the user that has `part` in it.
#[track_caller]
fn until_shown(rpc: &mut Rpc, part: &str) -> Value {
    loop {
        let request = rpc.until("extension_ui_request");
        if request.to_string().contains(part) {
            return request;
        }
    }
}

#[track_caller]
fn answer(rpc: &mut Rpc, question: &str, value: Option<&str>) {
    let id = &until_shown(rpc, question)["id"];
    let cancelled = value.is_none();
    rpc.send(json!({ "type": "extension_ui_response", "id": id, "value": value, "cancelled": cancelled }));
}

fn last_text(body: &Value) -> String {
    body["messages"].as_array().unwrap().last().unwrap()["content"].to_string()
}

fn tool_names(body: &Value) -> Vec<&str> {
    let tools = body["tools"].as_array().into_iter().flatten();
    tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

fn is_denied_and_unanswered_in_a_bare_call(user: &User) {
    let call = |tool: &str, text: &str| user.call(tool, json!({ "text": text }));
    call("consult", "a").error().has("--allow sample=model");
    call("keep", "a").error().has("--allow sample=state");
    for capability in ["model", "conversation", "steer", "state"] {
        let granted = ["--allow", &format!("sample={capability}")];
        let called = user.call_with("overreach", json!({ "text": capability }), &granted);
        called.error().has(capability).has("declare");
    }
    call("observe", "a").error().has("no conversation here");
    call("echo", "doubtful").error().has("is that wise").has("nobody is there to ask");
    assert_eq!(
        call("interview", "a").ok(),
        "nobody-there nobody-there nobody-there invalid nobody-there"
    );
}

fn hears_each_event(user: &User) {
    let model =
        ModelServer::replaying(vec![using("echo", &"a ".repeat(500)), says("one"), says("two")]);
    let mut rpc = Rpc::start(user, &model);
    assert_eq!(rpc.ok(submit("swallow"))["disposition"], "handled");
    rpc.ask("shorthand");
    rpc.ask("again");
    let first = rpc.ok(json!({ "type": "get_fork_messages" }))["messages"][0]["entryId"].clone();
    rpc.error(json!({ "type": "fork", "entryId": first })).has("no forks");
    rpc.ok(json!({ "type": "compact", "customInstructions": "größe" }));
    rpc.ok(json!({ "type": "set_thinking_level", "level": "high" }));
    rpc.ok(json!({ "type": "new_session" }));
    rpc.close_input();
    until_shown(&mut rpc, "sample: exit");

    let notices = rpc.seen.iter().filter_map(|it| it["message"].as_str()?.strip_prefix("sample: "));
    let expected = [
        "session-start start",
        "prompt longhand 0",
        "turn-start 1",
        "turn-end 1  echo",
        "turn-start 2",
        "turn-end 2 one ",
        "settling one",
        "settled answered one",
        "prompt again",
        "turn-start 1",
        "turn-end 1 two ",
        "settling two",
        "settled answered two",
        "after-compact manual manual größe 1 1",
        "model-change custom/test high",
        "session-start new",
        "exit",
    ];
    assert_eq!(notices.collect::<Vec<_>>(), expected);
    model.bodies()[0]["messages"].to_string().has("longhand 0").lacks("shorthand").lacks("swallow");
}

fn asks_the_user(user: &User) {
    let replies = vec![
        using("interview", "Sure?"),
        using("interview", "Again?"),
        using("echo", "doubtful"),
        says("done"),
    ];
    let model = ModelServer::replaying(replies);
    let mut rpc = Rpc::start(user, &model);
    rpc.prompt("go");
    answer(&mut rpc, "The plugin `sample` asks: Sure?", Some("2. Yes"));
    answer(&mut rpc, "Which?", Some("2. grün"));
    answer(&mut rpc, "Name?", Some("Åsa"));
    until_shown(&mut rpc, "Quick?");
    until_shown(&mut rpc, "sample: asked Sure?");
    assert_eq!(until_shown(&mut rpc, "setStatus")["statusText"], "busy");
    assert_eq!(until_shown(&mut rpc, "setStatus")["statusText"], Value::Null);
    answer(&mut rpc, "Again?", Some("1. No"));
    answer(&mut rpc, "Which?", None);
    answer(&mut rpc, "is that wise", Some("once"));
    rpc.until("agent_settled");
    let expected =
        ["1 1 Åsa invalid timed-out", "0 cancelled cancelled invalid cancelled", "doubtful"];
    assert_eq!(model.results(), expected);
}

fn steers(user: &User) {
    let mut replies = vec![using("observe", "look")];
    replies.extend(["seen", "a", "b", "c", "d"].map(says));
    let model = ModelServer::replaying(replies);
    let mut rpc = Rpc::start(user, &model);
    rpc.ok(json!({ "type": "get_commands" })).to_string().has("Steers the conversation.");
    rpc.ok(submit("/drive narrow"));
    rpc.ask("/welcome Åsa");
    assert_eq!(
        model.results()[0],
        "custom/test 2 1\nuser,assistant\nassistant observe look\n1 echo,observe\n\
         plugin:drive,skill:skill:manners,template:welcome"
    );
    rpc.ok(submit("/drive widen"));
    for line in ["/drive send", "/drive prompt", "/skill:manners"] {
        rpc.ok(submit(line));
        rpc.until("agent_settled");
    }
    let bodies = model.bodies();
    assert_eq!(tool_names(&bodies[0]), ["echo", "observe"]);
    assert!(tool_names(&bodies[2]).contains(&"greet"));
    last_text(&bodies[0]).has("Welcome Åsa warmly.");
    last_text(&bodies[2]).has("[From the plugin sample] sent").lacks("followed");
    last_text(&bodies[3]).has("[From the plugin sample] followed");
    last_text(&bodies[4]).has("prompted");
    last_text(&bodies[5]).has("Bow first.");
    let system = bodies[5]["messages"][0]["content"].as_str().unwrap().has("How to greet.");
    let skill = system
        .split(|c: char| c.is_whitespace() || "<>()\"".contains(c))
        .find(|it| it.ends_with("SKILL.md"));
    assert_eq!(user.read(skill.unwrap().replace("SKILL.md", "more.md")), "Then wave.\n");

    rpc.send(submit("/drive fly «away»"));
    until_shown(&mut rpc, "cannot fly «away»");
    rpc.until("response");
    rpc.send(submit("/drive think"));
    until_shown(&mut rpc, "model-change custom/test low");
    let is_draft = |it: &Value| it["method"] == "set_editor_text" && it["text"] == "drafted";
    assert!(rpc.seen.iter().any(is_draft), "{}", json!(rpc.seen));
}

fn uses_the_model_and_scoped_state(user: &User) {
    let start = |model: &ModelServer| {
        let grants = ["--allow=sample=model", "--allow=sample=state", "--allow=sample=tool:echo"];
        Rpc::of(user.command(&[&["--mode", "rpc"], &grants[..]].concat()), model)
    };
    let model = ModelServer::replaying(vec![
        using("consult", "größe"),
        says("first"),
        using("echo", "within"),
        says("second"),
        using("keep", "key"),
        using("keep", "key"),
        says("done"),
        using("keep", "key"),
        using("abandon", "never mind"),
        // The sub-agent may have had time to take one.
        says("done"),
        says("done"),
    ]);
    let mut rpc = start(&model);
    rpc.ask("go");
    assert_eq!(
        model.results(),
        ["first|second", "1 gone,key 1|1 gone,key 1", "2 gone,key 1|2 gone,key 1"]
    );
    let bodies = model.bodies();
    let question = json!([{ "role": "system", "content": "Be brief." }, { "role": "user", "content": "größe" }]);
    assert_eq!(bodies[1]["messages"], question);
    assert_eq!(tool_names(&bodies[2]), ["echo"]);
    bodies[2]["messages"].to_string().has("Be thorough.").has("Echo größe");
    last_text(&bodies[3]).has("within");

    let mut rpc = start(&model);
    rpc.prompt("go");
    for expected in ["1 gone,key 1|3 gone,key 1", "dropped"] {
        assert_eq!(rpc.until("tool_execution_end")["result"]["content"][0]["text"], expected);
    }
}

fn completes(user: &User) {
    let model = ModelServer::replaying(Vec::new());
    let tmux = Tmux::start(user, &model, &[]);
    tmux.write("/dri").wait("[HOW] Steers the conversation.");
    tmux.write("ve se").wait("Queues two messages");
    tmux.press(&["C-u"]).write("/drive na").wait("narrow");
    tmux.write(" af").wait("after-na");
}
