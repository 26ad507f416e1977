use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;

use mortise_plugins::sha256;
use serde_json::{Value, json};

use super::registries::real_registry;
use crate::support::components::{component, mimic};
use crate::support::pty::Terminal;
use crate::support::server::{Server, respond};
use crate::support::{BINARY, Has, Ran, User};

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

pub fn store(user: &User) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = [user.mortise_home.clone(), user.mortise_home.join("plugins")]
        .into_iter()
        .flat_map(|directory| fs::read_dir(directory).unwrap());
    entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.ends_with("swept"))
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

    offer(&user, &["env:COLOUR", "env:OPENAI_API_KEY", "env:*", "tool:read", "tool:*"]);
    install(&user, &["--yes"]).succeeded().has("tool:read  (careful: this lends it that tool");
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
fn a_pin_holds_until_the_user_moves_or_drops_it() {
    let user = User::new();
    let hash = || sha256(&fs::read(user.path("p.wasm")).unwrap());
    let offer_version = |tool: &str| user.write("p.wasm", mimic(&[&[tool, ANY]]));
    offer_version("first");
    let first = hash();
    install(&user, &["--yes", "--sha256", &first]).succeeded();
    user.run(&["plugin", "update"]).succeeded().has("up to date");
    install(&user, &["--yes"]).succeeded();
    user.run(&["plugin", "list"]).succeeded().has("p.wasm, pinned)");
    user.write("q.wasm", mimic(&[&["old", ANY]]));
    user.run(&["plugin", "install", "q.wasm", "--yes"]).succeeded();

    offer_version("second");
    user.write("elsewhere/p.wasm", mimic(&[&["third", ANY]]));
    let before = store(&user);
    for command in [
        &["update", "p"][..],
        &["update", "p", "--yes"],
        &["update", "p", "elsewhere/p.wasm", "--yes"],
        &["update", "--yes"],
        &["install", "p.wasm", "--yes"],
    ] {
        let refusal = user.run(&[&["plugin"], command].concat()).failed(1);
        refusal.has(&format!("pinned to the SHA-256 {first}")).has("--unpin");
        assert_eq!(store(&user), before, "{command:?}");
    }
    user.run(&["plugin", "update", "--unpin"]).failed(2).has("name it");

    // One that is pinned does not keep the others from being updated.
    user.write("q.wasm", mimic(&[&["new", ANY]]));
    user.run(&["plugin", "update"]).failed(1);
    user.call("new", json!({})).ok();
    user.call("first", json!({})).ok();

    user.run(&["plugin", "update", "p", "--sha256", &hash()]).succeeded();
    user.call("second", json!({})).ok();
    offer_version("third");
    user.run(&["plugin", "update", "p"]).failed(1).has("pinned");
    user.run(&["plugin", "update", "p", "--unpin"]).succeeded();
    offer_version("fourth");
    user.run(&["plugin", "update"]).succeeded();
    user.call("fourth", json!({})).ok();

    // The bytes that are in place can be pinned, too.
    user.run(&["plugin", "update", "p", "--sha256", &hash()]).succeeded();
    offer_version("fifth");
    user.run(&["plugin", "update", "p"]).failed(1).has("pinned");
}

#[test]
fn a_question_that_is_taller_than_the_screen_says_so() {
    let user = User::new();
    let hosts: Vec<_> = (0..40).map(|number| format!("net:host{number}.example.com")).collect();
    let needs = hosts.iter().map(String::as_str).chain(["read:/srv/a\u{200b}b"]);
    offer(&user, &needs.collect::<Vec<_>>());
    let mut terminal = Terminal::run(user.command(&["plugin", "install", "p.wasm"]));
    terminal.expect("It asks for:");
    hosts.iter().for_each(|host| _ = terminal.expect(host));
    terminal.expect(r"read:/srv/a\u{200b}b").expect("taller than the screen").expect("[y/N]");
    terminal.type_line("n");
    assert_eq!(terminal.finish().0, 1);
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
fn concurrent_installs_leave_a_working_store() {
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
    user.run(&["plugin", "list"]).succeeded().has("\np (installed from ");
}

/// `strace` kills the install as it starts its first rename, then its second, and so on. Each file of
/// the store is put in place by one, and the draft that is left shows that the kill was in time.
#[test]
fn an_install_that_is_killed_at_any_write_leaves_the_old_plugin_or_the_new() {
    let user = User::new();
    for version in ["old", "new"] {
        let tools: [&[&str]; 2] = [&["t", ANY, "state"], &[version, ANY]];
        user.write(format!("{version}/p.wasm"), mimic(&tools));
    }
    let install = |version: &str| {
        user.run(&["plugin", "install", &format!("{version}/p.wasm"), "--yes"]).succeeded();
    };
    let drafts = || {
        let is_draft =
            |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().starts_with(".tmp");
        store(&user).into_keys().filter(is_draft).count()
    };
    install("new");
    let mut survivors = Vec::new();
    for rename in 1.. {
        install("old");
        let drafts_before = drafts();
        let mut killed = user.program("strace");
        killed.args(["-o", "/dev/null", "-e", "trace=/^rename"]);
        killed.args(["-e", &format!("inject=/^rename:signal=KILL:when={rename}"), BINARY]);
        let ran = Ran::of(killed.args(["plugin", "install", "new/p.wasm", "--yes"]));
        if ran.code == Some(0) {
            break;
        }
        assert!(ran.code.is_none() && drafts() > drafts_before, "{ran:#?}");
        user.call("t", json!({})).ok();
        survivors.push(if user.run(&["call", "new"]).code == Some(0) { "new" } else { "old" });
    }
    survivors.dedup();
    assert_eq!(survivors, ["old", "new"]);
    user.run(&["plugin", "list"]).succeeded().has("\np (installed from ");
}

#[test]
fn push_and_install_work_with_a_real_registry_and_dockers_login() {
    let (author, user) = (User::new(), User::new());
    // The bcrypt hash of "hunter2".
    let passwords = author
        .write("passwords", "ada:$2y$04$JQqUJtJ9gzMJNNjnnAEqhuUKj5vE.u09b9tXa0bMPfNt8CiuVe6ou\n");
    let auth = json!({ "htpasswd": { "realm": "test", "path": passwords } });
    let (_registry, host) = real_registry(&author, Some(auth));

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

    // A digest pins the plugin, as --sha256 does.
    let is_manifest = |blob: &&str| {
        fs::read_to_string(author.path(blob)).is_ok_and(|it| it.contains("\"layers\""))
    };
    let digest = sha256(author.read(blobs.lines().find(is_manifest).unwrap()).as_bytes());
    let exact = format!("{host}/team/p@sha256:{digest}");
    user.run(&["plugin", "update", "p", "--unpin"]).succeeded().lacks("pinned");
    user.run(&["plugin", "update", "p", &exact]).succeeded().has(", pinned");
    user.run(&["plugin", "update"]).succeeded().has("up to date");

    // A registry that serves other bytes than its manifest names is caught.
    let layer = blobs
        .lines()
        .find(|blob| fs::read(author.path(blob)).unwrap().starts_with(b"\0asm"))
        .unwrap();
    author.write(layer, mimic(&[&["x", ANY, "state"]]));
    user.run(&["plugin", "install", &reference, "--yes"]).failed(1).has("damaged");

    offer(&author, &[]);
    author.run(&["plugin", "push", "p.wasm", &reference]).succeeded();
    user.run(&["plugin", "update", "p", &reference]).failed(1).has("pinned");
    user.run(&["plugin", "update", "p", &reference, "--unpin"]).succeeded().has("Installed p");
}
