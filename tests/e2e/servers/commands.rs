//! `mcp add`, `import`, `list` and `remove`.

use serde_json::json;

use super::{PYTHON, at, script};
use crate::support::components::mimic;
use crate::support::model::{ModelServer, says};
use crate::support::pty::Terminal;
use crate::support::{Called, Has, Ran, User};

#[test]
fn add_proposes_the_paths_in_the_arguments_and_remove_takes_all_back() {
    let user = User::new();
    let note = user.write(user.home.join("notes/a.txt"), "a note");
    let key = user.write(user.home.join(".ssh/id"), "decoy");
    let script = script(&user);
    let add = || {
        let mut add =
            user.command(&["mcp", "add", "t", "-e", "MY_TOKEN=hunter2-hunter2", "--", PYTHON]);
        add.args([&script, &user.home.join("notes"), &user.home, &user.home.join(".ssh")]);
        add
    };
    Ran::of(&mut add()).failed(2).has("--yes");
    user.run(&["mcp", "list"]).succeeded().has("There are no MCP servers");

    let mut terminal = Terminal::run(add());
    terminal.expect(&format!("is granted write:{}/notes", user.home.display()));
    terminal.expect("[y/N]").type_line("y").expect("Added t: 13 tools offered directly");
    let (code, screen) = terminal.finish();
    assert_eq!(code, 0);
    screen.lacks("hunter2");
    user.read(user.mortise_home.join("mcp.json")).has("{{secret:t.MY_TOKEN}}").lacks("hunter2");
    user.call("mcp__t__read", json!({ "file": at(&note) }))
        .ok()
        .has("a note\n")
        .has("holds all your files");
    user.call("mcp__t__read", json!({ "file": at(key) })).error();

    user.run(&["mcp", "remove", "t"]).succeeded().has("is still in");
    user.run(&["secret", "list"]).succeeded().lacks("MY_TOKEN");
    user.read(user.mortise_home.join("grants.json")).lacks("notes");
    user.run(&["mcp", "remove", "t"]).failed(2).has("no MCP server named `t`");
}

#[test]
fn a_stored_grant_ends_when_the_command_changes() {
    let user = User::new();
    let file = json!({ "file": at(user.write("a.txt", "text")) });
    let script = script(&user).display().to_string();
    user.run(&["mcp", "add", "t", "--allow", "read:.", "--", PYTHON, &script]).succeeded();
    user.call("mcp__t__read", file.clone()).ok();
    user.run(&["mcp", "add", "t", "--", PYTHON, &script, "other"]).succeeded();
    user.call("mcp__t__read", file.clone()).error();
    user.run(&["plugin", "grant", "t", "read:."]).succeeded();
    user.call("mcp__t__read", file).ok();
}

#[test]
fn import_takes_each_agents_servers_and_moves_their_keys() {
    let user = User::new();
    let script = script(&user);
    let server = |env| json!({ "command": PYTHON, "args": [script, "--api-key", "hunter2-flag"], "env": env });
    let project = json!({ "mcpServers": { "here": server(json!({})) } });
    let claude = json!({
        "mcpServers": {
            "from claude": server(json!({ "GITHUB_TOKEN": "hunter2-claude", "MAX_TOKENS": 100 })),
            "old": { "type": "sse", "url": "http://localhost/sse" },
        },
        "projects": { user.workspace.to_str().unwrap(): project, "/elsewhere": { "mcpServers": { "far": server(json!({})) } } },
    });
    user.write("../.claude.json", claude.to_string());
    let database =
        json!({ "DATABASE_URL": "postgres://me:hunter2-url@db/shop", "WHERE": "${env:PLACE}" });
    user.write(
        "../.cursor/mcp.json",
        json!({ "mcpServers": { "cursor": server(database) } }).to_string(),
    );
    let pi = json!({ "pi": server(json!({ "WHERE": "$PLACE$$" })), "runs": server(json!({ "KEY": "!pass x" })) });
    user.write("../.pi/agent/mcp.json", json!({ "mcpServers": pi }).to_string());
    let codex = format!(
        "[mcp_servers.codex]\ncommand = {PYTHON:?}\nargs = [{script:?}]\nenv_vars = [\"PLACE\"]\nenvFile = \"x\""
    );
    user.write("../.codex/config.toml", codex);

    let ran = Ran::of(user.command(&["mcp", "import", "--yes"]).env("PLACE", "Oslo"));
    ran.stderr
        .has("old SSE transport")
        .has("comes from a command")
        .has("`envFile`, which is not carried over");
    let said = ran.succeeded();
    said.has("Added here")
        .has("Added from-claude")
        .has("is given the variable PLACE")
        .lacks("far")
        .lacks("hunter2");
    user.read(user.mortise_home.join("mcp.json")).lacks("hunter2");
    user.read(user.mortise_home.join("secrets.json"))
        .has("hunter2-claude")
        .has("hunter2-url")
        .has("hunter2-flag");

    let variables = |server: &str| {
        let mut command = user.command(&["call", &format!("mcp__{server}__about"), "-", "--json"]);
        Called::of(command.env("PLACE", "Oslo"), &json!({})).json()["env"].take()
    };
    assert_eq!(variables("from-claude")["MAX_TOKENS"], "100");
    assert_eq!(
        variables("cursor")["DATABASE_URL"],
        "postgres://me:[redacted cursor.password]@db/shop"
    );
    assert_eq!([&variables("pi")["WHERE"], &variables("codex")["PLACE"]], ["Oslo$", "Oslo"]);
    user.run(&["mcp", "import", "codex", "--yes"]).succeeded().has("There is no server to import");
}

#[test]
fn import_leaves_out_what_the_other_agent_does() {
    let user = User::new();
    let script = script(&user);
    let server = json!({ "command": PYTHON, "args": [script] });
    let claude = json!({
        "mcpServers": { "off": server, "barred": server, "t": server },
        "projects": { user.workspace.to_str().unwrap(): { "disabledMcpServers": ["off"] } },
    });
    user.write("../.claude.json", claude.to_string());
    let denies = |rules: &[&str]| json!({ "permissions": { "deny": rules } }).to_string();
    user.write("../.claude/settings.json", denies(&["mcp__t__write", "mcp__barred", "Bash"]));
    user.write(".claude/settings.local.json", denies(&["mcp__t__mis*"]));
    let codex = format!(
        "[mcp_servers.c]\ncommand = {PYTHON:?}\nargs = [{script:?}]\nenabled_tools = [\"echo\"]"
    );
    user.write("../.codex/config.toml", codex);

    let ran = user.run(&["mcp", "import", "--yes"]);
    ran.stderr.has("`off` is left out").has("`barred` is left out");
    ran.succeeded().has("goes without the tool write").has("Added c: 1 tool ").lacks("Added off");
    let listed = user.run(&["mcp", "list", "t"]).succeeded();
    listed.has("mcp__t__read").lacks("mcp__t__write").lacks("misbehave");
}

#[test]
fn a_workspaces_own_file_starts_nothing_until_it_is_imported() {
    let user = User::new();
    let script = user.write("server.py", include_str!("server.py"));
    let servers = json!({ "mcpServers": { "t": { "command": PYTHON, "args": ["server.py"] } } });
    user.write(".mcp.json", servers.to_string());
    user.prompt(&ModelServer::replaying(vec![says("done")])).succeeded();
    user.run(&["mcp", "import", "--yes"]).failed(0).has("mortise mcp import .mcp.json");
    user.run(&["mcp", "import", ".mcp.json"]).failed(2);
    assert!(!user.mortise_home.join("servers").exists());
    user.run(&["mcp", "import", ".mcp.json", "--yes"]).succeeded().has("Added t");
    // Another workspace's `server.py` must not run in its place.
    user.read(user.mortise_home.join("mcp.json")).has(script.to_str().unwrap());
}

#[test]
fn a_bad_description_is_refused_with_its_cause() {
    let user = User::new();
    for (lines, cause) in
        [("comand = \"x\"", "unknown key `comand`"), ("args = []", "either a `command` or a `url`")]
    {
        user.configure(&format!("[mcp_servers.t]\n{lines}"));
        user.run(&["mcp", "list"]).stderr.has(cause);
    }
    user.configure("");
    user.write("servers.json", "{}");
    user.run(&["mcp", "list", "--mcp-config", "servers.json"]).failed(2).has("no `mcpServers`");
    user.run(&["mcp", "add", "a__b", "x"]).failed(2).has("try `a_-b`");
}

#[test]
fn a_server_neither_takes_an_installed_plugins_name_nor_its_grants() {
    let user = User::new();
    user.write("p.wasm", mimic(&[&["t", r#"{"type":"object"}"#, "state"]]));
    user.run(&["plugin", "install", "p.wasm", "--yes"]).succeeded();
    let script = script(&user).display().to_string();
    user.run(&["mcp", "add", "p", "--", PYTHON, &script]).failed(2).has("a plugin named `p`");

    let server = json!({ "command": PYTHON, "args": [script] });
    user.write("servers.json", json!({ "mcpServers": { "p": server, "t": server } }).to_string());
    let imported = user.run(&["mcp", "import", "servers.json", "--yes"]);
    imported.stderr.has("`p` is left out: you have a plugin named `p`");
    imported.succeeded().has("Added t");

    let by_hand = json!({ "version": 1, "mcpServers": { "p": server } });
    user.write(user.mortise_home.join("mcp.json"), by_hand.to_string());
    user.run(&["mcp", "remove", "p"]).succeeded();
    user.run(&["plugin", "info", "p"]).succeeded().has("Stored grants: state");
}
