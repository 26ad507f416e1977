use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::download::Running;
use crate::support::components::{component, mimic};
use crate::support::pty::Terminal;
use crate::support::server::{Server, respond};
use crate::support::{Has, Ran, User, wait_until};

const ANY: &str = r#"{"type":"object"}"#;

/// Writes `p.wasm`, whose one tool `t` succeeds only if it holds all of `needs`.
fn offer(user: &User, needs: &[&str]) {
    user.write("p.wasm", mimic(&[&[&["t", ANY], needs].concat()]));
}

fn install(user: &User, flags: &[&str]) -> Ran {
    Ran::of(user.command(&["plugin", "install", "p.wasm"]).args(flags))
}

fn stored_grants(user: &User) -> String {
    user.run(&["plugin", "info", "p"])
        .succeeded()
        .split_once("Stored grants: ")
        .unwrap()
        .1
        .trim()
        .to_owned()
}

fn store(user: &User) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = [user.mortise_home.clone(), user.mortise_home.join("plugins")]
        .into_iter()
        .flat_map(|directory| fs::read_dir(directory).unwrap());
    entries
        .map(|entry| entry.unwrap().path())
        .filter_map(|path| Some((path.clone(), fs::read(path).ok()?)))
        .collect()
}

#[test]
fn it_shows_what_a_plugin_wants_and_installs_only_on_a_yes() {
    let user = User::new();
    offer(&user, &["net:*", "exec:git"]);
    install(&user, &[]).failed(2).has("Pass --yes");
    for (answer, code) in [("", 1), ("y", 0)] {
        user.call("t", json!({})).error().has("no tool named");
        let mut terminal = Terminal::run(user.command(&["plugin", "install", "p.wasm"]));
        terminal
            .expect("t: A mimic.")
            .expect("net:*  (careful")
            .expect("exec:git")
            .expect("[y/N]")
            .type_line(answer);
        assert_eq!(terminal.finish().0, code);
    }
    user.call("t", json!({})).ok();
    user.run(&["plugin", "list"]).succeeded().has("p (installed from ");
}

#[test]
fn yes_never_grants_what_must_be_named() {
    let user = User::new();
    offer(
        &user,
        &[
            "state",
            "exec:git",
            "secret:KEY@example.com",
            "read:.env",
            "read:~/.ssh/id",
            "write:.git",
        ],
    );
    install(&user, &["--yes"]).succeeded().has(
        "Not granted: exec:git, secret:KEY@example.com, read:.env, read:~/.ssh/id, write:.git",
    );
    assert_eq!(stored_grants(&user), "state");
    install(&user, &["--yes", "--allow", "exec:git"]).succeeded();
    assert_eq!(stored_grants(&user), "state, exec:git");
    install(&user, &["--allow", "net:*"]).failed(2).has("did not declare");

    offer(&user, &["env:COLOUR", "env:OPENAI_API_KEY", "env:*"]);
    install(&user, &["--yes"]).succeeded();
    assert_eq!(stored_grants(&user), "env:COLOUR");

    let guard = component("guard");
    user.run(&["plugin", "install", &guard, "--yes"]).failed(2).has("--allow hooks");
    user.run(&["plugin", "install", &guard, "--allow", "hooks"]).succeeded();
}

#[test]
fn what_a_plugin_declared_beats_no_deny_and_no_protection() {
    let user = User::new();
    user.write("shop.sqlite", "");
    offer(&user, &["read:hr/pay.csv", "write:shop.sqlite"]);
    install(&user, &["--yes"]).succeeded();
    user.call("t", json!({})).ok();
    user.call_with("t", json!({}), &["--deny", "read:hr"]).error().has("the user's rules deny");
    user.call_with("t", json!({}), &["--db", "shop=shop.sqlite"])
        .error()
        .has("read-only by default");
}

#[test]
fn an_installed_guard_that_is_gone_stops_the_run() {
    let user = User::new();
    user.run(&["plugin", "install", &component("guard"), "--allow", "hooks"]).succeeded();
    fs::remove_file(user.mortise_home.join("plugins/guard.wasm")).unwrap();
    user.run(&["call", "ls"]).failed(1).has("which is not there");
    user.run(&["plugin", "remove", "guard"]).succeeded();
    user.call("ls", json!({})).ok();
}

#[test]
fn an_update_keeps_its_grants_and_asks_only_if_it_wants_more() {
    let user = User::new();
    offer(&user, &["net:*.example.com", "state"]);
    install(&user, &["--yes"]).succeeded();
    user.run(&["plugin", "update"]).succeeded().has("up to date");

    offer(&user, &["net:a.example.com"]);
    user.run(&["plugin", "update"]).succeeded().has("nothing new");
    user.call("t", json!({})).ok();
    assert_eq!(stored_grants(&user), "net:*.example.com");

    let before = store(&user);
    offer(&user, &["net:a.example.com", "state"]);
    user.run(&["plugin", "update", "p"]).failed(2).has("Pass --yes");
    assert_eq!(store(&user), before);
    user.run(&["plugin", "update", "p", "--yes"]).succeeded().has("It asks for:\n  state\n");
    user.call("t", json!({})).ok();
}

#[test]
fn a_file_changed_after_approval_has_none_of_its_grants() {
    let user = User::new();
    offer(&user, &["state"]);
    install(&user, &["--yes"]).succeeded();
    user.write(
        user.mortise_home.join("plugins/p.wasm"),
        mimic(&[&["t", ANY, "state"], &["more", ANY]]),
    );
    user.call("t", json!({})).error().has("Denied state");
    user.run(&["plugin", "list"]).succeeded().has("changed since it was installed");
}

#[test]
fn grants_can_be_given_and_taken_and_go_with_the_plugin() {
    let user = User::new();
    offer(&user, &["state", "net:example.com"]);
    install(&user, &["--allow", "state"]).succeeded();
    user.call("t", json!({})).error().has("Denied net:example.com");
    user.run(&["plugin", "grant", "p", "net:example.com"]).succeeded();
    user.call("t", json!({})).ok();
    user.run(&["plugin", "revoke", "p", "net:*"]).succeeded().has("Revoked net:example.com");
    assert_eq!(stored_grants(&user), "state");

    user.run(&["plugin", "remove", "p"]).succeeded();
    user.run(&["plugin", "remove", "../p"]).failed(2);
    user.call_with("t", json!({}), &["--plugins", "p.wasm"]).error().has("Denied state");
}

#[test]
fn a_bad_download_or_file_gets_a_clear_error_and_changes_nothing() {
    let user = User::new();
    offer(&user, &["state"]);
    install(&user, &["--yes"]).succeeded();
    user.write(user.mortise_home.join("plugins/own.wasm"), mimic(&[&["own", ANY]]));
    let before = store(&user);

    let wasm = mimic(&[&["new", ANY]]);
    let server = Server::start(move |request, socket| match &*request.path {
        "/whole/p.wasm" => respond(socket, 200, &[], &wasm),
        "/cut/p.wasm" | "/huge/p.wasm" => {
            let length = if request.path.contains("huge") { 300 << 20 } else { wasm.len() };
            _ = write!(socket, "HTTP/1.1 200 OK\r\ncontent-length: {length}\r\n\r\n")
                .and_then(|()| socket.write_all(&wasm[..1000]));
            _ = socket.shutdown(std::net::Shutdown::Both);
        }
        _ => respond(socket, 404, &[], ""),
    });
    let newer = r#"(component (import "mortise:plugin/registry@0.2.0" (instance (export "register-tool" (func)))))"#;
    user.write("core/p.wasm", wat::parse_str("(module)").unwrap());
    user.write("newer/p.wasm", wat::parse_str(newer).unwrap());
    user.write("clash/p.wasm", mimic(&[&["read", ANY]]));
    fs::File::create(user.path("p.wasm")).unwrap().set_len(300 << 20).unwrap();
    let wrong_hash = "0".repeat(64);
    for (arguments, cause) in [
        (&[&*server.url("/cut/p.wasm")][..], "broke off"),
        (&[&server.url("/huge/p.wasm")], "over the limit of 256 MiB"),
        (&[&server.url("/gone/p.wasm")], "404"),
        (&[&server.url("/whole/p.wasm"), "--sha256", &wrong_hash], "Nothing was installed"),
        (&[&server.url("/whole/p.wasm"), "--name", "own"], "put there by hand"),
        (&["p.wasm"], "over the limit of 256 MiB"),
        (&["core/p.wasm"], "core WebAssembly module"),
        (&["newer/p.wasm"], "upgrade Mortise"),
        (&["clash/p.wasm"], "`read` is taken"),
    ] {
        Ran::of(user.command(&["plugin", "install", "--yes"]).args(arguments)).failed(1).has(cause);
        assert_eq!(store(&user), before, "{arguments:?}");
    }
    user.run(&[
        "plugin",
        "install",
        "--yes",
        &server.url("/whole/p.wasm").replace("127.0.0.1", "0.0.0.0"),
    ])
    .failed(2)
    .has("https://");
    user.run(&["plugin", "install", "--yes", &server.url("/whole/p.wasm")]).succeeded();
    user.call("new", json!({})).ok();
}

#[test]
fn concurrent_and_killed_installs_leave_a_working_store() {
    let user = User::new();
    for version in 0..4 {
        user.write(
            format!("{version}/p.wasm"),
            mimic(&[&["t", ANY, "state"], &[&format!("v{version}"), ANY]]),
        );
        user.write(
            format!("{version}/q{version}.wasm"),
            mimic(&[&[&format!("q{version}"), ANY, "state"]]),
        );
    }
    let start = |file: String| {
        user.command(&["plugin", "install", &file, "--yes"]).stdout(Stdio::null()).spawn().unwrap()
    };
    let all: Vec<_> = (0..4)
        .flat_map(|version| {
            [start(format!("{version}/p.wasm")), start(format!("{version}/q{version}.wasm"))]
        })
        .collect();
    assert!(all.into_iter().all(|mut install| install.wait().unwrap().success()));
    for tool in ["t", "q0", "q1", "q2", "q3"] {
        user.call(tool, json!({})).ok();
    }
    user.run(&["plugin", "list"]).succeeded().lacks("changed since");

    let began = Instant::now();
    start("0/p.wasm".into()).wait().unwrap();
    let whole: Duration = began.elapsed();
    for step in 0..40 {
        let mut install = start(format!("{}/p.wasm", step % 4));
        std::thread::sleep(whole * step / 35);
        install.kill().and_then(|()| install.wait()).unwrap();
        user.call("t", json!({})).ok();
    }
}

#[test]
fn push_and_install_work_with_a_real_registry_and_dockers_login() {
    let (author, user) = (User::new(), User::new());
    let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    // The bcrypt hash of "hunter2".
    let passwords = author
        .write("passwords", "ada:$2y$04$JQqUJtJ9gzMJNNjnnAEqhuUKj5vE.u09b9tXa0bMPfNt8CiuVe6ou\n");
    let settings = json!({
        "version": "0.1",
        "storage": { "filesystem": { "rootdirectory": author.path("blobs") } },
        "http": { "addr": host },
        "auth": { "htpasswd": { "realm": "test", "path": passwords } },
    });
    let mut serve = author.program("docker-registry");
    serve
        .arg("serve")
        .arg(author.write("registry.yml", settings.to_string()))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let _registry = Running(serve.spawn().unwrap());
    wait_until(|| TcpStream::connect(&host).is_ok());

    let reference = format!("{host}/team/p:1");
    offer(&author, &["state"]);
    author.run(&["plugin", "push", "p.wasm", &reference]).failed(1).has("docker login");
    for someone in [&author, &user] {
        someone.write(
            "../.docker/config.json",
            json!({ "auths": { &host: { "auth": "YWRhOmh1bnRlcjI=" } } }).to_string(),
        );
    }
    let pushed = author.run(&["plugin", "push", "p.wasm", &reference]).succeeded();
    let advice: Vec<_> =
        pushed.split_once("  mortise ").unwrap().1.split_whitespace().chain(["--yes"]).collect();
    user.run(&advice).succeeded();
    user.call("t", json!({})).ok();

    let blobs = Ran::of(author.program("find").args(["blobs", "-name", "data"])).succeeded();
    let documents: Vec<Value> = blobs
        .lines()
        .filter_map(|blob| serde_json::from_slice(&fs::read(author.path(blob)).unwrap()).ok())
        .collect();
    let with = |key: &str| documents.iter().find(|document| document.get(key).is_some()).unwrap();
    assert_eq!(with("layers")["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(with("layers")["layers"][0]["mediaType"], "application/wasm");
    assert_eq!(
        (&with("os")["os"], &with("os")["component"]["exports"]),
        (&json!("wasip2"), &json!(["mortise:plugin/tools@0.1.0"]))
    );

    // A registry that serves other bytes than its manifest names is caught.
    let layer = blobs
        .lines()
        .find(|blob| fs::read(author.path(blob)).unwrap().starts_with(b"\0asm"))
        .unwrap();
    author.write(layer, mimic(&[&["x", ANY, "state"]]));
    user.run(&["plugin", "install", &reference, "--yes"]).failed(1).has("damaged");

    offer(&author, &[]);
    author.run(&["plugin", "push", "p.wasm", &reference]).succeeded();
    user.run(&["plugin", "update"]).succeeded().has("Installed p");
}
