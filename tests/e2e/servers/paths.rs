//! The files that a local server wants, and what becomes of those that it lacks.

use std::fs;

use serde_json::{Value, json};

use super::{PYTHON, at, call_of, model_calling, script, starts, with_server};
use crate::interfaces::rpc_client::Rpc;
use crate::support::model::{ModelServer, calls, says};
use crate::support::pty::Terminal;
use crate::support::{Has, Ran, User};

/// Calls `tool` at a terminal, and says yes to one question, which is for `wanted`.
pub(super) fn granting(user: &User, tool: &str, arguments: &Value, wanted: &str) -> String {
    let mut terminal = Terminal::run(user.command(&["call", tool, &arguments.to_string()]));
    terminal.expect(wanted).expect("[N]o").type_line("o");
    let (code, screen) = terminal.finish();
    assert_eq!(code, 0, "{screen}");
    screen
}

#[test]
fn it_starts_again_when_a_granted_file_or_directory_is_replaced() {
    let user = with_server("");
    let file = user.write("a.txt", "old");
    user.write("notes/n.txt", "");
    let read = || call_of("read", json!({ "file": at(&file) }));
    let write = || call_of("write", json!({ "file": at(user.path("notes/b.txt")), "text": "x" }));
    let model =
        ModelServer::replaying((0..3).flat_map(|_| [read(), write(), says("done")]).collect());
    let flags = ["--mode", "rpc", "--allow", "t=read:a.txt", "--allow", "t=write:notes"];
    let mut rpc = Rpc::of(user.command(&flags), &model);
    rpc.ask("go");
    fs::rename(user.write("next.txt", "new"), &file).unwrap();
    rpc.ask("go");
    assert_eq!((model.results()[2].as_str(), starts(&user)), ("new", 2));
    fs::rename(user.path("notes"), user.path("notes.old")).unwrap();
    fs::create_dir(user.path("notes")).unwrap();
    rpc.ask("go");
    assert_eq!((user.read("notes/b.txt").as_str(), starts(&user)), ("x", 3));
}

#[test]
fn a_data_file_brings_its_directory_but_never_the_home() {
    let user = User::new();
    let add = |file: &str| {
        let mut add = user.command(&["mcp", "add", "t", "--yes", "-e", &format!("DB={file}")]);
        Ran::of(add.args(["--", PYTHON]).arg(script(&user))).succeeded()
    };
    for (file, real) in [("shop.db", "shop.db"), ("~/new/place/shop.db", "../new/place/shop.db")] {
        add(file).has("is granted write:");
        assert_eq!(user.call("mcp__t__sql", json!({ "text": "create table a (b)" })).ok(), "[]");
        assert!(user.path(real).is_file());
    }
    add("~/shop.db").has("a directory of its own").lacks("is granted");
    add("~").has("is not granted");
    add("/tmp/no-such-shop.db").has("a /tmp of its own");
}

#[test]
fn a_read_only_database_asks_for_its_directory_or_gives_the_flag() {
    let user = with_server(r#"env = { DB = "../data/shop.db" }"#);
    user.write("../data/other", "");
    user.sqlite("../data/shop.db", "create table a (b)");
    let insert = json!({ "text": "insert into a values (1)" });
    let user = user.with(&["--allow", "t=read:../data"]);
    user.call("mcp__t__sql", insert.clone()).ok().has("readonly").has("--allow t=write:");
    granting(&user, "mcp__t__sql", &insert, "write:").lacks("readonly");
    assert_eq!(user.call("mcp__t__sql", json!({ "text": "select * from a" })).ok(), "[(1,)]");
}

#[test]
fn a_new_file_takes_its_directory() {
    let user = with_server("");
    user.write("notes/a.txt", "");
    let write = |file| json!({ "file": file, "text": "new" });
    let arguments = write(user.path("notes/b.txt"));
    user.call("mcp__t__write", arguments.clone()).error().has("--allow t=write:notes");
    granting(&user, "mcp__t__write", &arguments, "notes");
    assert_eq!(user.read("notes/b.txt"), "new");
    user.call("mcp__t__write", write(user.home.join("b.txt")))
        .error()
        .has("cannot see")
        .lacks("--allow");
}

#[test]
fn a_path_that_it_cannot_see_is_asked_for_first_or_the_model_is_told() {
    let user = with_server("");
    let path = json!({ "path": user.write("a.txt", "") });
    granting(&user, "mcp__t__exists", &path, "a.txt").has("True");

    let model = model_calling(&[
        ("exists", path),
        ("write", json!({ "file": "/tmp/no-such-note", "text": "" })),
        ("exists", json!({ "path": "/usr/bin" })),
        ("exists", json!({ "path": "/api/users" })),
    ]);
    user.prompt(&model).succeeded();
    let results = model.results();
    results[0].has("False").has("cannot see").has("--allow t=write:a.txt");
    results[1].has("a /tmp of its own");
    assert_eq!(results[2..], ["True", "False"]);

    // The remark is no part of what a script gets.
    let script = json!({ "command": r#"tool mcp__t__exists '{"path": "./a.txt"}' > out"# });
    let model = ModelServer::replaying(vec![calls(&[("bash", script)]), says("done")]);
    user.prompt(&model).succeeded();
    assert_eq!(user.read("out").trim(), "False");
    model.bodies()[1]["messages"].to_string().has("cannot see");
}

#[test]
fn a_script_has_the_packages_that_node_would_find() {
    let user = User::new();
    user.write(user.outside.join("node_modules/word/index.js"), "module.exports = 'it loaded'");
    let script = user.write(user.outside.join("src/server.js"), "throw require('word')");
    Ran::of(user.command(&["mcp", "add", "t", "--", "node"]).arg(script))
        .failed(1)
        .has("it loaded");
}
