//! What goes to the server.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use base64::prelude::*;
use mortise::{Config, Message, ModelOptions, Models, Request, ToolSpec};
use serde_json::{Value, json};

use super::mock::{APIS, Mock, PNG, list, text, user};
use super::wire::{self, calls, chat, history, made_up, reads, says};
use crate::support::components::component;
use crate::support::server::Server;
use crate::support::{Has, Ran};

#[test]
fn each_api_has_its_path_and_its_header_for_the_key() {
    for (api, path, header, value) in [
        ("chat", "/v1/chat/completions", "authorization", "Bearer k"),
        ("responses", "/v1/responses", "authorization", "Bearer k"),
        ("messages", "/v1/messages", "x-api-key", "k"),
        ("gemini", "/v1/models/test:streamGenerateContent?alt=sse", "x-goog-api-key", "k"),
    ] {
        let model = Mock::new(api, [says(api, "done")]);
        assert!(
            model
                .command(&user(), &["-p", "go"])
                .env("MORTISE_API_KEY", "k\r\n")
                .output()
                .unwrap()
                .status
                .success()
        );
        let request = &model.server.requests()[0];
        assert_eq!((&*request.path, &*request.headers[header]), (path, value));
    }
}

#[test]
fn one_connection_serves_every_turn() {
    for api in APIS {
        let peers = Arc::new(Mutex::new(Vec::new()));
        let seen = peers.clone();
        // As real servers do, this ends the body with a write of its own.
        let server = Server::start(move |_, socket| {
            let mut peers = seen.lock().unwrap();
            peers.push(socket.peer_addr().unwrap());
            let body = if peers.len() < 30 { reads(api, "a.txt") } else { says(api, "done") };
            let head = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";
            _ = socket.write_all(format!("{head}{:x}\r\n{body}\r\n", body.len()).as_bytes());
            std::thread::sleep(std::time::Duration::from_micros(300));
            _ = socket.write_all(b"0\r\n\r\n");
        });
        Mock { server, api }.run(&user(), &["-p", "go"]).succeeded();
        // An end that a busy machine delays costs one more, which then joins the pool.
        let connections: BTreeSet<_> = peers.lock().unwrap().iter().copied().collect();
        assert!(connections.len() <= 4, "{api}: {connections:?}");
    }
}

#[test]
fn a_forced_choice_binds_the_first_request_only() {
    let gemini = |mode: &str| json!({ "mode": mode });
    for (api, required, named, none, auto) in [
        (
            "chat",
            json!("required"),
            json!({ "type": "function", "function": { "name": "read" } }),
            json!("none"),
            Value::Null,
        ),
        (
            "responses",
            json!("required"),
            json!({ "type": "function", "name": "read" }),
            json!("none"),
            Value::Null,
        ),
        (
            "messages",
            json!({ "type": "any" }),
            json!({ "type": "tool", "name": "read" }),
            json!({ "type": "none" }),
            Value::Null,
        ),
        (
            "gemini",
            gemini("ANY"),
            json!({ "mode": "ANY", "allowedFunctionNames": ["read"] }),
            gemini("NONE"),
            gemini("AUTO"),
        ),
    ] {
        for (flag, expected) in
            [("required", [&required, &auto]), ("read", [&named, &auto]), ("none", [&none, &none])]
        {
            let model = Mock::new(api, [reads(api, "a.txt"), says(api, "done")]);
            model.run(&user(), &["-p", "go", "--tool-choice", flag]).succeeded();
            let sent = [0, 1].map(|number| model.body(number));
            let choices = sent.each_ref().map(|body| {
                body.get("tool_choice").unwrap_or(&body["toolConfig"]["functionCallingConfig"])
            });
            assert_eq!(choices, expected, "{api} {flag}");
            assert_eq!(sent[1].to_string().contains("alpha"), flag != "none");
        }
    }
    Mock::new("chat", [says("chat", "")])
        .run(&user(), &["-p", "go", "--tool-choice", "raed"])
        .failed(2)
        .has("raed");
}

#[test]
fn a_server_that_ignores_a_tools_name_is_offered_that_tool_alone() {
    let (user, model) = (user(), Mock::new("chat", [reads("chat", "a.txt"), says("chat", "done")]));
    user.configure(&model.as_provider("'llama.cpp'"));
    let ran = user.run(&["-p", "go", "--model", "llama.cpp/m", "--tool-choice", "ls"]);
    ran.stderr.has("did not keep to --tool-choice");
    let (forced, free) = (model.body(0), model.body(1));
    assert_eq!((list(&forced["tools"]).len(), text(&forced["tool_choice"])), (1, "required"));
    assert!(list(&free["tools"]).len() > 1);
}

#[test]
fn images_reach_the_model_from_the_user_and_from_tools() {
    for api in APIS {
        let (user, model) =
            (user(), Mock::new(api, [reads(api, "dot.png"), says(api, "1"), says(api, "2")]));
        user.write("dot.png", PNG);
        model.run(&user, &["-p", "look", "@dot.png"]).succeeded();
        assert_eq!(model.last().to_string().matches("iVBORw0KGgo").count(), 2, "{api}");

        user.configure(&(model.as_provider("blind") + "models.m.images = false"));
        user.run(&["-p", "again", "-c", "--model", "blind/m"]).succeeded();
        model.last().to_string().has("cannot see images").lacks("iVBORw0KGgo");
    }
}

#[test]
fn the_output_limit_goes_in_exactly_one_field() {
    for (provider, setting, field) in [
        ("openai", "", "max_completion_tokens"),
        ("mistral", "", "max_tokens"),
        ("own", "", "max_tokens"),
        ("own", "max_tokens_field = 'max_completion_tokens'", "max_completion_tokens"),
    ] {
        let (user, model) = (user(), Mock::new("chat", [says("chat", "done")]));
        user.configure(&format!(
            "{}models.m.max_output = 99\n{setting}",
            model.as_provider(provider)
        ));
        user.run(&["-p", "go", "--model", &format!("{provider}/m")]).succeeded();
        let body = model.last();
        let limits: Vec<_> =
            body.as_object().unwrap().iter().filter(|(key, _)| key.starts_with("max")).collect();
        assert_eq!(limits, [(&field.to_owned(), &json!(99))]);
    }
}

#[test]
fn an_unknown_chat_server_gets_only_the_common_fields() {
    let (user, model) = (user(), Mock::new("chat", [made_up("chat"), says("chat", "done")]));
    model.run(&user, &["-p", "go", "@b.txt"]).succeeded();
    let body = model.last();
    let keys = |value: &Value| value.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(keys(&body), ["model", "stream", "stream_options", "tools", "messages"]);
    assert_eq!(keys(&body["tools"][0]["function"]), ["name", "description", "parameters"]);
    assert_eq!(body["messages"][0]["role"], "system");
    assert!(list(&body["messages"]).iter().all(|message| message["content"].is_string()));
}

#[test]
fn another_models_ids_become_short_plain_and_distinct() {
    let (user, id) = (user(), "+/=".repeat(133));
    let call = |id: &str| calls("responses", id, "ls", None);
    let first = Mock::new(
        "responses",
        [call(&id), call(&id), call(&format!("{id}x")), says("responses", "done")],
    );
    first.run(&user, &["-p", "go"]).succeeded();
    first.last().to_string().has(&id);

    let second = Mock::new("chat", [says("chat", "1"), says("chat", "2")]);
    let ids = || {
        second.run(&user, &["-p", "again", "-c"]).succeeded();
        let body = second.last();
        list(&body["messages"])
            .iter()
            .filter_map(|message| message["tool_call_id"].as_str().map(String::from))
            .collect::<Vec<_>>()
    };
    let once = ids();
    assert_eq!(once.iter().collect::<BTreeSet<_>>().len(), 3);
    assert!(
        once.iter().all(|id| id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    );
    assert_eq!(ids(), once);
}

#[tokio::test]
async fn gemini_gets_json_schema_with_items_on_every_array() {
    let gemini = Mock::new("gemini", [says("gemini", "done")]);
    let options = ModelOptions {
        model: Some("test".into()),
        base_url: Some(gemini.server.url("/v1")),
        api: "gemini".parse().ok(),
        ..ModelOptions::default()
    };
    let schema = |array: Value| {
        let properties = json!({ "default": array, "b": { "anyOf": [array] }, "c": { "const": { "type": "array" } } });
        json!({ "type": "object", "additionalProperties": false, "properties": properties })
    };
    let parameters = schema(json!({ "type": ["array", "null"] }));
    let messages = [Message::user("go")];
    let request = Request {
        tools: &[ToolSpec {
            name: "t".into(),
            description: "d".into(),
            parameters,
            sequential: false,
        }],
        ..Request::new("s", &messages)
    };
    let model = Models::new(&Config::default(), options).first(None).await.unwrap().unwrap();
    model.reply(request, &|_| {}).await.unwrap();
    let expected = schema(json!({ "type": ["array", "null"], "items": {} }));
    let declared = &gemini.last()["tools"][0]["functionDeclarations"][0];
    assert_eq!(
        declared,
        &json!({ "name": "t", "description": "d", "parametersJsonSchema": expected })
    );
}

#[test]
fn responses_tools_are_not_strict() {
    let model = Mock::new("responses", [says("responses", "done")]);
    model.run(&user(), &["-p", "go"]).succeeded();
    let strict: BTreeSet<_> =
        list(&model.last()["tools"]).iter().map(|tool| tool["strict"].as_bool()).collect();
    assert_eq!(strict, [Some(false)].into());
}

#[test]
fn nothing_blank_is_sent() {
    for api in APIS {
        let user = user().with(&["--plugins", &component("probe")]);
        let blank = match api {
            "chat" => chat(&[json!({ "content": " \n" })], "length"),
            "responses" => says(api, " \n").replace("completed", "incomplete"),
            "messages" => says(api, " \n").replace("end_turn", "max_tokens"),
            _ => says(api, " \n").replace("STOP", "MAX_TOKENS"),
        };
        let model = Mock::new(api, [calls(api, "a", "nothing", None), blank, says(api, "done")]);
        model.run(&user, &["-p", "go"]).failed(1);
        model.run(&user, &["-p", "again", "-c"]).succeeded();
        model.last().to_string().has("(no output)");
    }
}

#[test]
fn a_call_without_a_result_gets_one_and_a_result_without_a_call_goes() {
    let user = user();
    Mock::new("chat", [made_up("chat")])
        .run(&user, &["-p", "go", "--session", "s.jsonl", "--max-turns", "1"])
        .failed(1);
    let whole = user.read("s.jsonl");
    for (lost, kept) in [("alpha", Some("beta")), ("beta", Some("alpha")), ("It costs", None)] {
        user.write(
            "cut.jsonl",
            whole.split_inclusive('\n').filter(|line| !line.contains(lost)).collect::<String>(),
        );
        for api in APIS {
            let model = Mock::new(api, [says(api, "done")]);
            model.run(&user, &["-p", "again", "--fork", "cut.jsonl"]).succeeded();
            let sent = model.last().to_string();
            match kept {
                Some(kept) => sent.has(kept).has("may have partly run"),
                None => sent.lacks("alpha"),
            };
        }
    }
}

#[test]
fn gemini_gets_one_response_for_each_call() {
    let parts = ["a.txt", "missing.txt"]
        .map(|path| json!({ "functionCall": { "name": "read", "args": { "path": path } } }));
    let model = Mock::new("gemini", [wire::gemini(json!(parts), "STOP"), says("gemini", "done")]);
    model.run(&user(), &["-p", "go"]).succeeded();
    let body = model.last();
    let [first, second] = list(&body["contents"][2]["parts"]) else { panic!("{body}") };
    text(&first["functionResponse"]["response"]["output"]).has("alpha");
    text(&second["functionResponse"]["response"]["error"]).has("missing.txt");
    assert!(first["functionResponse"].get("id").is_none());
}

#[test]
fn anthropics_thinking_fits_the_other_settings() {
    let (user, model) =
        (user(), Mock::new("messages", [reads("messages", "a.txt"), says("messages", "done")]));
    user.configure(
        &(model.as_provider("own") + "extra_body.temperature = 0.5\nmodels.m.max_output = 500"),
    );
    user.run(&["-p", "go", "--model", "own/m", "--thinking", "high", "--tool-choice", "required"])
        .succeeded();
    let (forced, free) = (model.body(0), model.body(1));
    assert_eq!((forced.get("thinking"), &forced["temperature"]), (None, &json!(0.5)));
    assert!(
        free["max_tokens"].as_u64().unwrap() > free["thinking"]["budget_tokens"].as_u64().unwrap()
    );
    assert!(free.get("temperature").is_none());
}

#[test]
fn mistral_never_gets_a_prompt_straight_after_a_result() {
    let thinks = json!({ "content": [{ "type": "thinking", "thinking": [{ "type": "text", "text": "Hmm" }] }, { "type": "text", "text": "done" }] });
    let (user, model) =
        (user(), Mock::new("chat", [reads("chat", "a.txt"), chat(&[thinks], "stop")]));
    user.configure(&model.as_provider("mistral"));
    user.run(&["-p", "go", "--model", "mistral", "--max-turns", "1"]).failed(1);
    assert_eq!(user.run(&["-p", "again", "-c"]).succeeded(), "done\n");
    let roles: Value =
        list(&model.last()["messages"]).iter().map(|message| message["role"].clone()).collect();
    assert_eq!(roles, json!(["system", "user", "assistant", "tool", "assistant", "user"]));
}

#[test]
fn a_call_id_that_the_model_repeats_is_unique_on_the_wire() {
    for api in APIS {
        let call = |id: &str| match api {
            "gemini" => {
                wire::gemini(json!([{ "functionCall": { "id": id, "name": "ls" } }]), "STOP")
            }
            _ => calls(api, id, "ls", None),
        };
        // The last imitates the id that Mortise made up for the second.
        let replies =
            [call("ls:0"), call("ls:0"), call("ls:0"), call("c00000001"), says(api, "done")];
        let model = Mock::new(api, replies);
        model.run(&user(), &["-p", "go"]).succeeded();
        let sent = model.last().to_string();
        for id in ["ls:0", "c00000001", "c00000002", "c00000003"] {
            assert_eq!(sent.matches(id).count(), 2, "{api} {id}");
        }
    }
}

#[test]
fn the_output_limit_fits_the_window_beside_the_prompt() {
    let sizes = [10_000, 60_000, 80_000];
    let replies = sizes.map(|tokens| wire::measured(reads("chat", "a.txt"), tokens));
    let (user, model) =
        (user(), Mock::new("chat", replies.into_iter().chain([says("chat", "done")])));
    user.configure(
        &(model.as_provider("own") + "models.m = { max_output = 64000, context_window = 100000 }"),
    );
    user.run(&["-p", "go", "--model", "own/m"]).succeeded();
    let limits: Value = model.bodies().iter().map(|body| body["max_tokens"].clone()).collect();
    assert_eq!(limits, json!([64_000, 64_000, 32_000, 8000]));
}

#[test]
fn a_model_that_cannot_be_forced_is_told_to_call_and_stays_told() {
    for (api, facts, thinking, is_forced) in [
        ("messages", "forced_tools = 'never'", "high", false),
        ("chat", "forced_tools = 'without_thinking'", "high", false),
        ("chat", "forced_tools = 'without_thinking'", "off", true),
    ] {
        let (user, model) =
            (user(), Mock::new(api, [reads(api, "a.txt"), says(api, "1"), says(api, "2")]));
        user.configure(&format!("{}models.m.{facts}", model.as_provider("own")));
        user.run(&[
            "-p",
            "go",
            "--model",
            "own/m",
            "--thinking",
            thinking,
            "--tool-choice",
            "read",
        ])
        .succeeded();
        user.run(&["-p", "again", "-c"]).succeeded();
        assert_eq!(model.body(0).get("tool_choice").is_some(), is_forced);
        for body in model.bodies() {
            let told = body.to_string().matches("must call the tool `read`").count();
            assert_eq!(told, usize::from(!is_forced));
        }
    }
}

#[test]
fn anthropic_streams_calls_eagerly_and_its_imitators_are_not_asked_to() {
    for (setting, expected) in [("eager_input = true", json!(true)), ("", Value::Null)] {
        let (user, model) = (user(), Mock::new("messages", [says("messages", "done")]));
        user.configure(&(model.as_provider("own") + setting));
        user.run(&["-p", "go", "--model", "own/m"]).succeeded();
        assert_eq!(model.last()["tools"][0]["eager_input_streaming"], expected);
    }
}

#[tokio::test]
async fn schemas_and_failed_results_go_in_the_form_that_each_api_takes() {
    let choice = json!([{ "required": ["a"] }, { "required": ["b"] }]);
    let parameters =
        json!({ "type": "object", "properties": { "a": { "const": "x" } }, "oneOf": choice });
    let tools =
        [ToolSpec { name: "t".into(), description: "d".into(), parameters, sequential: false }];
    let call = json!({ "type": "toolCall", "id": "a", "name": "t", "arguments": {} });
    let image =
        json!({ "type": "image", "data": BASE64_STANDARD.encode(PNG), "mimeType": "image/png" });
    let messages: Vec<Message> = serde_json::from_value(json!([
        Message::user("go"),
        { "role": "assistant", "content": [call] },
        { "role": "toolResult", "toolCallId": "a", "toolName": "t", "content": [image], "isError": true },
    ]))
    .unwrap();
    for api in APIS {
        let server = Mock::new(api, [says(api, "done")]);
        let options = ModelOptions {
            model: Some("test".into()),
            base_url: Some(server.server.url("/v1")),
            api: api.parse().ok(),
            ..ModelOptions::default()
        };
        let model = Models::new(&Config::default(), options).first(None).await.unwrap().unwrap();
        model
            .reply(Request { tools: &tools, ..Request::new("s", &messages) }, &|_| {})
            .await
            .unwrap();
        let body = server.last();
        let declared = body["tools"].to_string();
        match api {
            "gemini" => declared.has(r#""enum":["x"]"#).has(r#""oneOf":"#),
            _ => declared.has(r#"must also fit: {\"oneOf"#).lacks(r#""oneOf":"#),
        };
        if api == "messages" {
            let turn = &history(api, &body)[2]["content"];
            turn[0].to_string().has("tool_result").lacks("image");
            assert_eq!(turn[2]["type"], "image");
        }
    }
}

#[test]
fn requests_go_through_a_socks_proxy() {
    let model = Mock::new("chat", [says("chat", "done")]);
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("socks5://{}", proxy.local_addr().unwrap());
    let port = model.server.port;
    std::thread::spawn(move || {
        let (mut client, _) = proxy.accept().unwrap();
        let mut exchange = |bytes: usize, answer: &[u8]| {
            client.read_exact(&mut vec![0; bytes]).unwrap();
            client.write_all(answer).unwrap();
        };
        // A greeting with one method, and then a request for an IPv4 address.
        exchange(3, &[5, 0]);
        exchange(10, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]);
        let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
        std::thread::scope(|threads| {
            threads.spawn(|| std::io::copy(&mut &client, &mut &server));
            _ = std::io::copy(&mut &server, &mut &client);
        });
    });
    // Nothing listens there, so only the proxy can lead to the model.
    let url = format!("http://127.0.0.2:{port}/v1");
    let user = user();
    let mut command = user.command(&["-p", "go", "--model", "m", "--base-url", &url]);
    assert_eq!(Ran::of(command.env("ALL_PROXY", address)).succeeded(), "done\n");
}
