//! One suite, run against the same plugin in each language. The plugin is the `plugin new`
//! template with its file from `tests/conformance` appended.

mod conversation;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::components::{repository, target_directory};
use crate::support::server::{Server, respond};
use crate::support::{BINARY, Called, Has, Ran, User};

const TEXT: &str = "naïve 日本語 🦀 \"quoted\" back\\slash \u{1}\n%s";

/// `plugin build` with the developer's own environment, where the toolchains are.
pub fn build(user: &User, project: &Path) -> Ran {
    // The same versions as the checkout's, which are already downloaded.
    fs::copy(repository().join("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    let mut command = Command::new(BINARY);
    command.current_dir(project).args(["plugin", "build"]).env("MORTISE_HOME", &user.mortise_home);
    Ran::of(
        command
            .env("CARGO_NET_OFFLINE", "true")
            .env("CARGO_TARGET_DIR", target_directory().join("guests")),
    )
}

/// The template, with the conformance tools and any `own` of this language added.
fn built(language: &str, main: &str, own: &str) -> User {
    let user = User::new();
    let project = user.outside.join("sample");
    user.run(&["plugin", "new", project.to_str().unwrap(), "--lang", language])
        .succeeded()
        .has(main);
    let extension = Path::new(main).extension().unwrap();
    let rest =
        fs::read_to_string(repository().join("tests/conformance/plugin").with_extension(extension))
            .unwrap();
    user.write(project.join(main), user.read(project.join(main)) + &rest + own);
    let built = build(&user, &project);
    built.stderr.lacks("TOLERATED_TRANSFORM");
    built.succeeded().has("greet, echo, fail");
    user.run(&["plugin", "check", project.to_str().unwrap()]).succeeded().has("No problems");
    let user = user.with(&["--plugins", project.join("dist").to_str().unwrap()]);
    let user = user.with(&["--allow", "sample=hooks"]);
    user.run(&["call", "greet", r#"{"name":"a"}"#]).failed(1).has("--allow sample=steer");
    user.with(&["--allow", "sample=steer"])
}

/// Returns what the author is shown of a failure.
fn conforms(user: &User) -> String {
    let call = |tool: &str, text: &str, flags: &[&str]| {
        user.call_with(tool, json!({ "text": text }), flags)
    };
    user.run(&["plugin", "info", "sample"])
        .succeeded()
        .has("greet: Greets a person by name.")
        .has("needs net:127.0.0.1, secret:TOKEN@127.0.0.1");
    assert_eq!(user.call("greet", json!({ "name": "Åsa" })).ok(), "Hello, Åsa!");
    user.call("greet", json!({ "name": 5 })).error().has("Whom to greet");

    assert_eq!(call("echo", TEXT, &[]).ok(), TEXT);
    user.run(&["call", "echo", r#"{"text":""}"#])
        .stderr
        .has("| halfway")
        .has("a note for the author");
    call("echo", "forbidden", &[]).error().has("blocked it: not that");
    let failed = call("fail", "that ☂", &[]);
    failed.error().has("cannot do that ☂").lacks("Denied");

    user.write("größe.txt", "zwölf");
    assert_eq!(call("copy", "größe.txt", &["--allow", "write:."]).ok(), "zwölf");
    assert_eq!(user.read("copy.txt"), "zwölf");
    call("copy", "größe.txt", &[]).error().has("--allow 'sample=read:größe.txt'");

    let server = Server::start(|request, socket| {
        respond(socket, 201, &[], format!("{} ✓", request.body.len()))
    });
    Ran::fed(&mut user.command(&["secret", "set", "TOKEN"]), "hunter2").succeeded();
    call("post", &server.url("/"), &[]).error().has("--allow sample=net:127.0.0.1");
    assert_eq!(
        call(
            "post",
            &server.url("/a?b=c"),
            &["--allow", "net:127.0.0.1", "--allow", "secret:TOKEN@127.0.0.1"]
        )
        .ok(),
        "201 10000 ✓"
    );
    let request = &server.requests()[0];
    assert_eq!(
        (&*request.method, &*request.path, &*request.headers["x-key"]),
        ("POST", "/a?b=c", "hunter2")
    );

    let flags = ["--allow", "net:127.0.0.1", "--allow", "secret:TOKEN@127.0.0.1"];
    assert_eq!(call("login", &server.url("/"), &flags).ok(), "201");
    // That is åsa:hunter2.
    assert_eq!(server.requests()[1].headers["authorization"], "Basic w6VzYTpodW50ZXIy");

    conversation::conforms(user);
    changes_files(user);
    keeps_repeated_headers(user);

    user.sqlite("shop.sqlite", "CREATE TABLE orders (sku, qty); INSERT INTO orders VALUES ('чай', 1), ('чай', 2), ('чай', 3)");
    assert_eq!(
        call("total", "чай", &["--db", "shop=shop.sqlite", "--allow", "sql:shop"]).ok(),
        "чай 5"
    );
    call("total", "чай", &["--db", "shop=shop.sqlite"]).error().has("--allow sample=sql:shop");

    for expected in ["1 grün", "2 grün"] {
        let mut command = user.command(&[
            "call",
            "remember",
            "-",
            "--json",
            "--allow",
            "state",
            "--allow",
            "env:COLOUR",
        ]);
        assert_eq!(
            Called::of(command.env("COLOUR", "grün"), &json!({ "text": "key" })).ok(),
            expected
        );
    }
    assert_eq!(
        call("native", "a b", &["--allow", "exec:printf", "--allow", "read:."]).ok(),
        "<a b>"
    );
    call("native", "a b", &[]).error().has("--allow sample=exec:printf");

    let lent = ["--allow", "tool:echo", "--allow", "tool:fail"];
    assert_eq!(call("delegate", TEXT, &lent).ok(), format!("2 echo 1 {TEXT}"));
    call("delegate", "forbidden", &lent).error().has("blocked it: not that");
    call("delegate", "a", &[]).error().has("--allow sample=tool:echo");
    let script = json!({ "command": "tool delegate --text a" });
    assert_eq!(user.call("bash", script).ok(), "nested\n");
    failed.0["printed"].as_str().unwrap_or_default().to_owned()
}

fn changes_files(user: &User) {
    user.write("lines.txt", "eins\nzwölf\n");
    let mut command = user.program("sh");
    command.args(["-c", r#"umask 027; exec "$@""#, "sh", BINARY, "call", "shout", "-", "--json"]);
    command.args(["--allow", "write:."]).args(&user.flags);
    let called = Called::of(&mut command, &json!({ "text": "lines.txt" }));
    assert_eq!(called.ok(), format!("1 10 10 {}", 0o027));
    assert_eq!(user.read("lines.txt"), "eins!\nzwölf!\n");
    let marked = &called.0["seen"][1];
    assert_eq!(
        json!([marked["path"], marked["first"], marked["last"]]),
        json!(["lines.txt", 2, null])
    );
}

fn keeps_repeated_headers(user: &User) {
    let server = Server::start(|_, socket| {
        let headers = [
            "Link: </2>; rel=next",
            "Set-Cookie: a=1; Expires=Tue, 1 Jan 2030 00:00:00 GMT",
            "link: </9>; rel=last",
            "Set-Cookie: b=2",
        ];
        respond(socket, 200, &headers, "");
    });
    let called =
        user.call_with("links", json!({ "text": server.url("/") }), &["--allow", "net:127.0.0.1"]);
    assert_eq!(
        called.ok(),
        "</2>; rel=next, </9>; rel=last\na=1; Expires=Tue, 1 Jan 2030 00:00:00 GMT\nb=2"
    );
    assert_eq!(server.requests()[0].headers["x-tag"], "a, ::b");
}

/// Posts to a URL that redirects `hops` times, the last of them to another origin.
fn redirected(user: &User, hops: u8) -> Called {
    let end = Server::start(|request, socket| {
        let has_secret = request.headers.contains_key("x-key");
        respond(socket, 200, &[], format!("{} {has_secret}", request.method));
    });
    let start = Server::start(move |request, socket| {
        let left = request.path[1..].parse::<u8>().unwrap() - 1;
        let next = if left == 0 { end.url("/") } else { left.to_string() };
        respond(socket, 302, &[&format!("location: {next}")], "moved");
    });
    let flags = ["--allow", "net:127.0.0.1", "--allow", "secret:TOKEN@127.0.0.1"];
    user.call_with("post", json!({ "text": start.url(&format!("/{hops}")) }), &flags)
}

fn follows_redirects(user: &User) {
    assert_eq!(redirected(user, 10).ok(), "200 GET false");
    redirected(user, 11).error().has("more than 10 times");
}

#[test]
fn rust() {
    let user = built("rust", "src/lib.rs", include_str!("../../conformance/faked.rs"));
    conforms(&user);
    follows_redirects(&user);

    // With the build's profile and directory, and a target named, it shares the build's macros.
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(user.outside.join("sample")).args(["test", "--release", "--offline"]);
    cargo.args(["--target", "host-tuple"]);
    cargo.env("CARGO_TARGET_DIR", target_directory().join("guests"));
    cargo.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
    let tested = Ran::of(&mut cargo);
    tested.stderr.lacks("warning");
    tested.succeeded().has("tests::greets_by_name ... ok").has("8 passed");
}

#[test]
fn c() {
    let own = r#"
        MORTISE_TOOL(absent, .description = "Binds no text.", .needs = {"sql:db"}) {
            mortise_table table;
            mortise_value none = MORTISE_TEXT(mortise_string("text", NULL));
            return mortise_sql("db", "SELECT typeof($1)", &none, 1, &table) &&
                   mortise_print("%s", table.cells[0].bytes.data);
        }
        TEXT_TOOL(pick, "Reads its text as JSON.") {
            size_t count = 0;
            for (const char **item = mortise_items(mortise_json_in(text(), "a")); *item; item++) count++;
            return mortise_print("%zu %s %g", count, mortise_string_in(text(), "a/1/b", "none"),
                                 mortise_number_in(text(), "a/2", -1));
        }"#;
    let user = built("c", "plugin.c", own);
    user.write("empty.sqlite", "");
    let flags = ["--db", "db=empty.sqlite", "--allow", "sql:db"];
    assert_eq!(user.call_with("absent", json!({}), &flags).ok(), "null");
    for (text, expected) in [
        (
            r#" { "]": "}", "a" : [ null , { "b" : "\u00e9\ud83e\udd80\ud83e\n\"" } , 2.5 ] }"#,
            "3 é🦀\u{fffd}\n\" 2.5",
        ),
        (r#"{"a": [], "b": 1}"#, "0 none -1"),
        (r#"{"a": [1, {"b": "cut\"#, "0 none -1"),
        ("", "0 none -1"),
    ] {
        assert_eq!(user.call("pick", json!({ "text": text })).ok(), expected);
    }
    conforms(&user);
    assert_eq!(redirected(&user, 1).ok(), "302 moved");
}

#[test]
fn javascript() {
    let own = r#"
        tool("forget", "Updates a key to nothing.", ["state"], ({ text }) => {
          mortise.state.set(text, 1);
          mortise.state.update(text, () => undefined);
          return `${mortise.state.get(text)} ${mortise.state.keys(text).length}`;
        });
        tool("resend", "Posts a Request.", ["net:127.0.0.1"], async ({ text }) => {
          const request = new Request(text, { method: "POST", headers: { a: "b" }, body: "é" });
          return (await fetch(request)).text();
        });"#;
    let user = built("js", "plugin.js", own);
    let server = Server::start(|request, socket| match &*request.path {
        "/" => respond(socket, 307, &["location: /moved"], ""),
        _ => respond(socket, 200, &[], [request.headers["a"].as_bytes(), &request.body].concat()),
    });
    let flags = ["--allow", "net:127.0.0.1"];
    assert_eq!(user.call_with("resend", json!({ "text": server.url("/") }), &flags).ok(), "bé");
    let forgotten = user.call_with("forget", json!({ "text": "gone" }), &["--allow", "state"]);
    assert_eq!(forgotten.ok(), "undefined 0");
    conforms(&user).has("deliberately");
    follows_redirects(&user);
}

#[test]
fn python() {
    let user = built("python", "plugin.py", "");
    conforms(&user).has(r#"File "plugin.py""#).has("raise ValueError");
    follows_redirects(&user);

    let typed =
        user.call("typed", json!({ "day": "2026-06-30", "lines": [{ "sku": "a" }], "note": null }));
    assert_eq!(
        typed.json(),
        json!({ "next": "2026-07-01", "lines": [{ "sku": "a", "qty": 1 }], "note": null, "speed": "slow" })
    );
    let nulls =
        json!({ "day": "2026-06-30", "lines": [], "speed": null, "changes": { "a": null } });
    assert_eq!(user.call("typed", nulls).json()["note"], json!({ "a": null }));
    let wrong = user.call(
        "typed",
        json!({ "day": "June", "lines": [{ "sku": "a", "qty": 0 }], "speed": "warp" }),
    );
    wrong.error().has("day: ").has("lines/0/qty: ").has("speed: ");

    let project = user.outside.join("sample");
    user.write(project.join("plugin.py"), "import mortise\n@mortise.hook\ndef guard(call): pass\n");
    build(&user, &project).failed(1).has("name the event");
}
