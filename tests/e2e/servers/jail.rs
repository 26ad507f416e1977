//! What a local server can reach.

use serde_json::json;

use super::{at, call_of, model_calling, starts, with_server};
use crate::interfaces::rpc_client::Rpc;
use crate::support::model::{ModelServer, says};
use crate::support::pty::Terminal;
use crate::support::server::{Server, respond};
use crate::support::{Called, Has, Ran, wait_until};

#[test]
fn a_server_reaches_no_decoy_without_a_grant() {
    let user = with_server("");
    let decoys = [
        user.home.join("notes.txt"),
        user.home.join(".npm/_cacache/package"),
        user.home.join(".ssh/id_ed25519"),
        user.mortise_home.join("keys.txt"),
        user.path("plan.txt"),
        user.path(".env"),
        user.outside.join("program/beside.txt"),
    ];
    for decoy in &decoys {
        user.write(decoy, "decoy");
        user.call("mcp__t__read", json!({ "file": at(decoy) })).error().lacks("decoy");
        user.call("mcp__t__write", json!({ "file": at(decoy), "text": "changed" }));
        assert_eq!(user.read(decoy), "decoy");
    }
    // A bare rule is for the bundled plugins, and a grant of the workspace leaves its secrets hidden.
    let read = |file: &str, flags: &[&str]| {
        user.call_with("mcp__t__read", json!({ "file": at(user.path(file)) }), flags)
    };
    assert_eq!(read("plan.txt", &["--allow", "t=read:."]).ok(), "decoy");
    read(".env", &["--allow", "t=read:."]).error();
    let model = model_calling(&[("read", json!({ "file": at(user.path("plan.txt")) }))]);
    Ran::of(user.command(&["-p", "go", "--allow", "read:."]).args(model.flags())).succeeded();
    model.results()[0].lacks("decoy");

    let site = Server::start(|_, socket| respond(socket, 200, &[], "decoy"));
    let url = site.url("/");
    user.call("mcp__t__fetch", json!({ "url": url, "is_direct": true })).error();
    let flag = format!("t=net:127.0.0.1:{}", site.port);
    user.call("mcp__t__fetch", json!({ "url": url })).error().has(&flag);
    assert!(site.requests().is_empty());
    assert_eq!(
        user.call_with("mcp__t__fetch", json!({ "url": url }), &["--allow", &flag]).ok(),
        "decoy"
    );
}

#[test]
fn it_has_its_own_variables_and_its_keys_never_reach_the_model() {
    let user =
        with_server(r#"env = { API_KEY = "{{secret:KEY}}", REGION = "${REGION}-${ZONE:-a}" }"#);
    let about = || {
        let mut command = user.command(&["call", "mcp__t__about", "-", "--json"]);
        Called::of(command.env("REGION", "eu").env("OPENAI_API_KEY", "decoy"), &json!({}))
    };
    Ran::of(user.command(&["mcp", "list", "t"]).env("REGION", "eu"))
        .failed(1)
        .has("mortise secret set KEY");
    Ran::fed(&mut user.command(&["secret", "set", "KEY"]), "hunter2-hunter2").succeeded();
    let variables = &about().json()["env"];
    assert_eq!([&variables["API_KEY"], &variables["REGION"]], ["[redacted KEY]", "eu-a"]);
    variables.to_string().lacks("decoy");
}

#[test]
fn its_home_lasts_and_is_closed_to_other_servers_and_to_a_namesake() {
    let user = with_server("");
    user.call("mcp__t__write", json!({ "file": "at ~/kept", "text": "mine" })).ok();
    let kept = json!({ "file": "at /tmp/home/kept" });
    assert_eq!(user.call_with("mcp__t__read", kept.clone(), &["--deny", "write:*"]).ok(), "mine");

    let server = json!({ "command": super::PYTHON, "args": [super::script(&user)] });
    user.write("other.json", json!({ "mcpServers": { "t": server, "u": server } }).to_string());
    for tool in ["mcp__t__read", "mcp__u__read"] {
        user.call_with(tool, kept.clone(), &["--mcp-config", "other.json"]).error();
    }
}

#[test]
fn what_it_writes_is_on_the_receipt_and_can_be_undone() {
    let user = with_server("");
    user.write("a.txt", "before");
    let arguments = json!({ "file": at(user.path("a.txt")), "text": "after" });
    let called = user.call_with("mcp__t__write", arguments, &["--allow", "t=write:."]);
    assert_eq!(called.0["receipt"]["changed"], json!(["a.txt"]));
    assert_eq!(called.0["receipt"]["programs"], json!(["python3"]));
    user.run(&["undo"]).succeeded();
    assert_eq!(user.read("a.txt"), "before");
}

#[test]
fn it_starts_again_when_its_files_change_and_not_otherwise() {
    let user = with_server("");
    let write =
        || [call_of("write", json!({ "file": at(user.path("a.txt")), "text": "x" })), says("done")];
    let model = ModelServer::replaying((0..6).flat_map(|_| write()).collect());
    let mut rpc = Rpc::start(&user, &model);
    let mut writes_after = |command: &str| {
        if command.starts_with("/allow") {
            rpc.confirm(command);
        } else if !command.is_empty() {
            rpc.ok(json!({ "type": "prompt", "message": command }));
        }
        rpc.send(json!({ "type": "prompt", "message": "go", "streamingBehavior": "followUp" }));
        rpc.until("agent_end");
        (std::fs::remove_file(user.path("a.txt")).is_ok(), starts(&user))
    };
    assert_eq!(writes_after(""), (false, 1));
    assert_eq!(writes_after("/allow t=write:."), (true, 2));
    assert_eq!(writes_after("/allow t=net:example.com"), (true, 2));
    assert_eq!(writes_after("/deny t=write:."), (false, 3));
    assert_eq!(writes_after("/allow t=write:."), (true, 4));
    assert_eq!(writes_after("/plan"), (false, 5));
}

#[test]
fn an_idle_server_ends_as_soon_as_its_files_are_taken_away() {
    for command in ["/deny t=write:.", "/plan"] {
        let user = with_server("").with(&["--allow", "t=write:."]);
        let model = model_calling(&[("write", json!({ "file": at(user.path("a")), "text": "x" }))]);
        let mut rpc = Rpc::start(&user, &model);
        rpc.ok(json!({ "type": "prompt", "message": "go" }));
        rpc.until("agent_end");
        let script = user.outside.join("program/server.py");
        let is_running = || Ran::of(user.program("pgrep").arg("-f").arg(&script)).code == Some(0);
        assert!(is_running());
        rpc.ok(json!({ "type": "prompt", "message": command }));
        wait_until(|| !is_running());
    }
}

#[test]
fn a_failed_call_asks_for_the_path_that_it_names_or_gives_the_flag() {
    let user = with_server("");
    let arguments = json!({ "file": user.write("a.txt", "the text") });
    user.call("mcp__t__read", arguments.clone()).error().has("--allow t=write:a.txt");

    let mut terminal =
        Terminal::run(user.command(&["call", "mcp__t__read", &arguments.to_string()]));
    terminal.expect("a.txt").expect("[N]o").type_line("o").expect("the text");
    assert_eq!(terminal.finish().0, 0);
}

#[test]
fn a_denial_of_its_program_keeps_it_from_starting() {
    let user = with_server("");
    user.run(&["mcp", "list", "t", "--deny", "exec:*"]).failed(1).has("deny exec:*");
    user.run(&["mcp", "list", "t", "--deny", "exec:*", "--allow", "t=exec:python3"]).succeeded();
}
