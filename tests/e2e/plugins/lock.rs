//! `plugin lock` and `plugin sync`.

use std::fs;
use std::os::unix::fs::symlink;

use mortise_plugins::sha256;
use serde_json::json;

use super::install::store;
use super::registries::real_registry;
use crate::support::components::{component, mimic};
use crate::support::pty::Terminal;
use crate::support::server::{Server, respond};
use crate::support::{Has, Ran, User};

/// A plugin whose one tool succeeds only if it holds all of `needs`.
fn plugin(tool: &str, needs: &[&str]) -> Vec<u8> {
    mimic(&[&[&[tool, r#"{"type":"object"}"#], needs].concat()])
}

fn run(user: &User, words: &str) -> Ran {
    Ran::of(user.command(&["plugin"]).args(words.split(' ')))
}

fn entry(name: &str, source: &str, wasm: &[u8], grants: &[&str]) -> String {
    let [name, source, grants] = [json!(name), json!(source), json!(grants)];
    format!("[plugins.{name}]\nsource = {source}\nsha256 = '{}'\ngrants = {grants}\n", sha256(wasm))
}

/// Puts the plugin in the workspace, and gives its entry.
fn local(user: &User, name: &str, wasm: &[u8], grants: &[&str]) -> String {
    user.write(format!("{name}.wasm"), wasm);
    entry(name, &format!("./{name}.wasm"), wasm, grants)
}

fn write_lock(user: &User, entries: &[&str]) {
    user.write("mortise.lock", format!("version = 1\n{}", entries.concat()));
}

/// With an empty store, which [`store`] can list.
fn teammate() -> User {
    let user = User::new();
    fs::create_dir(user.mortise_home.join("plugins")).unwrap();
    user
}

#[test]
fn a_teammate_gets_the_same_plugins_and_grants_after_one_question() {
    let near = plugin("near", &["write:out", "read:~/notes", "exec:git", "state"]);
    let far = plugin("far", &["read:*", "net:a.example.com"]);
    let served = far.clone();
    let server = Server::start(move |_, socket| respond(socket, 200, &[], &served));
    let author = User::new();
    author.write("dist/near.wasm", &near);
    let url = server.url("/far.wasm?raw=true&token=hunter2").replace("//", "//ada:hunter2@");
    run(&author, "install dist/near.wasm --yes --allow exec:git --allow publish:80").succeeded();
    let paths = "--allow read:. --allow read:./~ --allow read:~/docs --allow read:/srv";
    run(&author, &format!("install {url} --allow net:* {paths}")).succeeded();
    run(&author, "lock").stderr.has("URL of far").has("Left out near=publish:80");
    let expected = format!(
        r#"# Written by `mortise plugin lock`. `mortise plugin sync` installs it.
version = 1

[plugins.far]
source = "{}"
sha256 = "{}"
grants = [
    "net:a.example.com",
    "read:.",
    "read:./~",
    "read:/srv",
    "read:~/docs",
]

[plugins.near]
source = "./dist/near.wasm"
sha256 = "{}"
grants = [
    "exec:git",
    "read:~/notes",
    "state",
    "write:out",
]
"#,
        server.url("/far.wasm?raw=true"),
        sha256(&far),
        sha256(&near)
    );
    assert_eq!(author.read("mortise.lock"), expected);
    run(&author, "sync").succeeded().has("All that").has("kept: near has publish:80");

    let user = teammate();
    user.write("dist/near.wasm", &near);
    user.write("mortise.lock", &expected);
    user.call("near", json!({})).error().has("no tool named");
    run(&user, "sync").failed(2).has("pass --yes");
    for (answer, code) in [("", 1), ("y", 0)] {
        let mut terminal = Terminal::run(user.command(&["plugin", "sync"]));
        terminal.expect("far, from http://127.0.0.1").expect("net:a.example.com");
        terminal.expect(&format!("read:{}/docs", user.home.display())).expect("near, from ");
        terminal.expect("exec:git").expect(&format!("write:{}", user.path("out").display()));
        terminal.expect("[y/N]");
        assert!(server.requests().len() == 1 && store(&user).is_empty());
        terminal.type_line(answer);
        let (ended, screen) = terminal.finish();
        assert_eq!((ended, screen.matches("[y/N]").count()), (code, 1), "{screen}");
    }
    user.call("near", json!({})).ok();

    let before = store(&user);
    run(&user, "sync").succeeded().has("All that mortise.lock lists is installed");
    assert!(store(&user) == before && server.requests().len() == 2);
    run(&user, "lock").succeeded();
    assert_eq!(user.read("mortise.lock"), expected);
}

#[test]
fn yes_grants_what_it_does_at_an_install_and_a_deny_still_wins() {
    let user = teammate();
    let named = ["exec:git", "tool:read", "model", "conversation", "steer", "secret:K@a.example"];
    let needs = [&named[..], &["state", "read:~", "env:*"]].concat();
    let grants = [&named[..], &["state", "read:~/.ssh/id", "env:MY_TOKEN"]].concat();
    write_lock(&user, &[&local(&user, "p", &plugin("t", &needs), &grants)]);
    let said = run(&user, "sync --yes").succeeded();
    said.has(".ssh/id  (careful: it is hidden").has("Installed p, and granted it state.");
    said.has(&format!("Not granted: {}, read:~/.ssh/id, env:MY_TOKEN.", named.join(", ")));
    let before = store(&user);
    run(&user, "sync --yes").succeeded();
    run(&user, "sync --yes --allow p=env:HOME").failed(2).has("that mortise.lock lists");
    run(&user, "sync --allow p=model").failed(2).has("no terminal");
    assert!(store(&user) == before);
    run(&user, "sync --yes --allow p=model").succeeded().has("Granted p model.");
    run(&user, "info p").succeeded().has("Stored grants: state, model\n");

    let wasm = plugin("u", &["write:shop.sqlite"]);
    user.write("shop.sqlite", "");
    write_lock(&user, &[&local(&user, "q", &wasm, &["write:shop.sqlite"])]);
    run(&user, "sync --yes").succeeded().has("Not in the lock, and kept: p.");
    user.call("u", json!({})).ok();
    user.call_with("u", json!({}), &["--deny", "write:*"]).error().has("rules deny");
    user.call_with("u", json!({}), &["--db", "shop=shop.sqlite"]).error().has("read-only");

    let guard = fs::read(component("guard")).unwrap();
    write_lock(&user, &[&local(&user, "guard", &guard, &[])]);
    run(&user, "sync --yes").failed(1).has("add hooks to its grants");
    write_lock(&user, &[&local(&user, "guard", &guard, &["hooks"])]);
    run(&user, "sync --yes").failed(2).has("--allow guard=hooks");
    run(&user, "sync --yes --allow guard=hooks").succeeded();
}

#[test]
fn nothing_is_installed_unless_all_of_it_can_be() {
    let user = teammate();
    let first = plugin("first", &["state"]);
    let good = local(&user, "a", &first, &["state"]);
    let wasm = plugin("second", &["net:a.example.com", "exec:git", "read:link"]);
    user.write("z.wasm", &wasm);
    user.write(user.mortise_home.join("plugins/own.wasm"), plugin("own", &[]));
    symlink(user.write(user.outside.join("z.wasm"), &wasm), user.path("link")).unwrap();
    let granting = |grant: &str| entry("z", "./z.wasm", &wasm, &[grant]);
    let from = |source: &str| entry("z", source, &wasm, &[]);
    let before = store(&user);
    for (bad, cause) in [
        (entry("z", "./z.wasm", b"other", &[]), "has the SHA-256"),
        (from("./absent.wasm"), "cannot get"),
        (local(&user, "junk", b"junk", &[]), "because of `junk`"),
        (local(&user, "twin", &first, &[]), "`first` is taken"),
        (entry("own", "./z.wasm", &wasm, &[]), "put there by hand"),
        (entry("../z", "./z.wasm", &wasm, &[]), "cannot name a plugin"),
        (granting("net:*"), "more than it declares"),
        (granting("state"), "more than it declares"),
        (granting(&format!("read:{}/z.wasm", user.outside.display())), "more than it declares"),
        (granting("unjailed:git"), "each user's own choice"),
        (granting("all"), "at line 9: `all` is not a capability"),
        (from("./link"), "leads out of this directory"),
        (from("./../work/z.wasm"), "leads out of this directory"),
        (from(user.path("z.wasm").to_str().unwrap()), "starts with ./"),
        (from("http://a.example@127.0.0.1:1/z.wasm"), "has a login"),
        (good.clone(), "duplicate key"),
        (from("./z.wasm") + "pinned = false", "unknown field"),
        ("#".repeat(1 << 20), "limit of 1 MiB"),
    ] {
        write_lock(&user, &[&good, &bad]);
        run(&user, "sync --yes").failed(1).has(cause);
        assert!(store(&user) == before, "{cause}");
    }
    user.write("mortise.lock", "version = 2\nplugins = 1");
    run(&user, "sync").failed(1).has("from a newer Mortise");
    fs::remove_file(user.path("mortise.lock")).unwrap();
    run(&user, "sync").failed(2).has("`mortise plugin lock` writes one");
}

#[test]
fn a_locks_text_stays_text() {
    let user = teammate();
    let forged = "\u{1b}[2J\nGo ahead?\u{202e}";
    let grant = format!("read:{forged}");
    for (lock, is_asked) in [
        (entry("p", &format!("./{forged}"), b"", &[&grant]), true),
        (entry(forged, "./p.wasm", b"", &[]), false),
        (entry("p", &format!("oci://{forged}"), b"", &[]), false),
        (entry("p", "./p.wasm", b"", &[forged]), false),
    ] {
        write_lock(&user, &[&lock]);
        let Ran { stdout, stderr, .. } = run(&user, "sync --yes");
        assert_eq!(stdout.contains("The lock grants it"), is_asked);
        let shown = stdout + &stderr;
        shown.has(r"\u{1b}[2J\nGo ahead?\u{202e}").lacks("\u{1b}").lacks("\nGo ahead");
    }
}

#[test]
fn a_new_version_replaces_the_old_and_its_grants_but_not_a_pin() {
    let user = teammate();
    let offer = |tool: &str, grants: &[&str]| {
        let wasm = plugin(tool, &["state", "exec:git"]);
        write_lock(&user, &[&local(&user, "p", &wasm, grants)]);
        sha256(&wasm)
    };
    offer("first", &["state", "exec:git"]);
    run(&user, "sync --yes --allow p=exec:git").succeeded();
    user.call("first", json!({})).ok();
    let second = offer("second", &["state", "exec:git"]);
    run(&user, "sync --yes").succeeded().has("It replaces, and takes over the state of");
    user.call("second", json!({})).error().has("Denied exec:git");

    run(&user, &format!("update p --sha256 {second}")).succeeded();
    offer("third", &[]);
    run(&user, "sync --yes").failed(1).has(&format!("pinned to the SHA-256 {second}"));
    run(&user, "sync --yes --unpin").succeeded().has("the pin is dropped");
    run(&user, "info p").succeeded().has("third").has("Stored grants: nothing").lacks("pinned");

    // A file that was changed in the store is put right.
    user.write(user.mortise_home.join("plugins/p.wasm"), plugin("changed", &[]));
    run(&user, "lock").failed(1).has("it has changed");
    run(&user, "sync --yes").succeeded();
    run(&user, "info p").succeeded().has("third");
}

#[test]
fn the_locked_bytes_come_from_a_registry_whose_tag_has_moved() {
    let author = User::new();
    let (_registry, host) = real_registry(&author, None);
    let push = |tool: &str| {
        author.write("p.wasm", plugin(tool, &[]));
        run(&author, &format!("push p.wasm {host}/team/p:1")).succeeded();
    };
    push("first");
    run(&author, &format!("install {host}/team/p:1 --yes")).succeeded();
    run(&author, "lock").succeeded();
    push("second");

    let user = teammate();
    write_lock(&user, &[&entry("p", &format!("oci://{host}/team/p:1"), b"never pushed", &[])]);
    run(&user, "sync --yes").failed(1).has("has the SHA-256");
    user.write("mortise.lock", author.read("mortise.lock"));
    run(&user, "sync --yes").succeeded();
    user.call("first", json!({})).ok();
}

#[test]
fn a_users_own_credentials_serve_only_the_url_that_they_were_given_for() {
    let user = teammate();
    let server = Server::start(|_, socket| respond(socket, 200, &[], plugin("t", &[])));
    run(&user, &format!("install {} --yes", server.url("/p.wasm?key=hunter2"))).succeeded();
    for (path, asked_for) in [("/q.wasm", "/q.wasm"), ("/p.wasm", "/p.wasm?key=hunter2")] {
        write_lock(&user, &[&entry("p", &server.url(path), b"newer", &[])]);
        let Ran { stdout, stderr, .. } = run(&user, "sync --yes");
        (stdout + &stderr).has("has the SHA-256").lacks("hunter2");
        assert_eq!(server.requests().pop().unwrap().path, asked_for);
    }
}

#[test]
fn only_what_a_teammate_can_have_is_locked() {
    let user = teammate();
    run(&user, "lock").failed(2).has("no plugins are installed");
    let far = user.write(user.outside.join("far.wasm"), plugin("far", &[]));
    run(&user, &format!("install {} --yes", far.display())).succeeded();
    user.write("a.b.wasm", plugin("near", &["read:.", "net:localhost"]));
    run(&user, "install a.b.wasm --allow net:*").succeeded();
    let mut elsewhere = user.command(&["plugin", "grant", "a.b", "read:."]);
    Ran::of(elsewhere.current_dir(&user.outside)).succeeded();
    run(&user, "lock").failed(1).has("outside this directory").has("update far SOURCE");
    run(&user, "lock absent").failed(2).has("no plugin named");

    let target = user.write(user.outside.join("target"), "untouched");
    symlink(&target, user.path("mortise.lock")).unwrap();
    run(&user, "sync").failed(1).has("not a regular file");
    run(&user, "lock a.b").stderr.has("Left out a.b=net:*").has("Left out a.b=read:");
    user.read("mortise.lock").has("[plugins.\"a.b\"]").has("grants = []").lacks("far");
    assert_eq!(user.read(target), "untouched");
    run(&user, "sync").succeeded();

    user.write("a.b.wasm", plugin("rebuilt", &[]));
    run(&user, "lock a.b").failed(1).has("changed since it was installed");
}
