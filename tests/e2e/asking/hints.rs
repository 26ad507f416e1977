//! What the result of a script says about a failure that the sandbox caused, and about no other.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{Attended, bash, needing};
use crate::support::server::{Server, respond};
use crate::support::{Called, Has, User};

#[test]
fn a_users_own_server_is_named_with_the_needs_that_reach_it() {
    let user = User::new();
    let server = Server::start(|_, socket| respond(socket, 200, &[], "payload"));
    let need = format!("net:localhost:{}", server.port);
    let fetch = format!("curl -sS {} 2>&1 | tail -1", server.url("/"));
    let script = [bash(&fetch), needing(&fetch, &[&need]), bash("curl -sS http://localhost:81/")];
    let mut run = Attended::start(&user, &script);
    run.next(&[]).has("loopback of their own").has(&format!(r#""needs":["{need}"]"#));
    assert_eq!(run.next(&["once"]), "payload");
    run.next(&[]).lacks("needs").lacks("loopback");
}

#[test]
fn a_users_own_server_is_named_however_its_client_fails() {
    let user = User::new();
    let server = Server::start(|_, socket| respond(socket, 200, &[], "payload"));
    let port = server.port;
    let index = format!("[global]\nindex-url = {}\nretries = 1\n", server.url("/simple"));
    user.write(user.home.join(".config/pip/pip.conf"), index);
    for script in [
        format!("curl -s localhost:{port}/"),
        format!("python3 -c 'import socket; socket.create_connection((\"localhost\",{port}))'"),
        "/usr/bin/python3 -m pip download -d /tmp/wheels knots".into(),
    ] {
        user.call("bash", bash(&script).1).error().has(&format!("--allow net:localhost:{port}"));
    }
    user.call("bash", bash(&format!("/bin/false {port}")).1).error().lacks("loopback");
}

#[test]
fn what_a_program_calls_missing_is_named_if_it_is_only_out_of_sight() {
    let user = User::new().with(&["--allow", "write:.git"]);
    user.write(".env", "K=1");
    let backup = user.outside.join("backup.git").display().to_string();
    user.git(&["init", "-q"]);
    user.git(&["commit", "-q", "--allow-empty", "-m", "First"]);
    user.git(&["init", "-q", "--bare", &backup]);
    user.git(&["remote", "add", "backup", &backup]);
    let error = |script: &str| user.call("bash", bash(script).1).error();
    error("node --env-file=.env -e 1").has("--allow read:.env");
    error("git fetch backup").has(&format!("--allow read:{backup}"));
    error("git push backup HEAD").has(&format!("--allow write:{backup}"));
    error("sh -c 'echo GET /api/users.json not found; exit 1'").lacks("Denied");

    let copy = bash("/bin/true; cp .env .env.test").1;
    let copied = user.call_with("bash", copy, &["--allow", "read:.env"]);
    assert_eq!(copied.error().has("write:.env.test").matches("Denied").count(), 1);
}

#[test]
fn a_withheld_variable_is_named_and_one_that_the_user_lacks_is_not() {
    let user = User::new();
    let print = |name: &str| format!("python3 -c \"import os; print(os.environ['{name}'])\"");
    let script = [
        bash(&print("APP_MODE")),
        bash("echo \"mode: $APP_MODE\""),
        bash(&print("NOT_THERE")),
        bash("APP_MODE=test; echo $APP_MODE; python3 -c 'print(\"APP_\" + \"MODE\")'"),
        needing(&print("APP_MODE"), &["env:APP_MODE"]),
    ];
    let mut command = user.command(&["--mode", "rpc"]);
    command.env("APP_MODE", "dev-7");
    let mut run = Attended::of(command, &script);
    run.next(&[]).has(r#""needs":["env:APP_MODE"]"#).lacks("dev-7");
    run.next(&[]).has(r#""needs":["env:APP_MODE"]"#);
    run.next(&[]).lacks("needs");
    run.next(&[]).lacks("needs");
    assert_eq!(run.next(&["once"]), "dev-7\n");
}

#[test]
fn a_tool_that_may_run_no_programs_does_not_learn_the_users_variables() {
    let user = User::new().with(&["--deny", "exec:*"]);
    let mut command = user.command(&["call", "bash", "-", "--json"]);
    let called =
        Called::of(command.env("APP_MODE", "dev"), &json!({ "command": "echo $APP_MODE" }));
    called.ok().lacks("APP_MODE");
}

#[test]
fn missing_git_credentials_lead_outside() {
    let server = Server::start(|_, socket| respond(socket, 401, &["www-authenticate: Basic"], ""));
    let user = User::new().with(&["--allow", "net:127.0.0.1"]);
    let call = bash(&format!("git ls-remote {}", server.url("/")));
    user.call("bash", call.1.clone()).error().has("Give the user that command");
    Attended::start(&user, &[call]).next(&[]).has(r#""outside":true"#);
}

#[test]
fn the_needs_that_a_result_gives_make_the_retry_work() {
    let user = User::new();
    user.write(user.home.join("reports/old"), "");
    user.write(user.outside.join("data/rows"), "rows");
    symlink(user.outside.join("data"), user.path("data")).unwrap();
    let programs = [
        "python3 -c \"import os; os.makedirs(os.path.expanduser('~/.tool'))\" 2>/dev/null || sh -c 'mkdir -p ~/.tool/state'",
        "sh -c 'echo new >~/reports/new'",
        "python3 -c \"print(open('data/rows').read())\"",
    ];
    for program in programs {
        let result = Attended::start(&user, &[bash(program)]).next(&[]);
        let (_, needs) = result.has("\"needs\":").split_once("\"needs\":").unwrap();
        let needs: Vec<&str> =
            serde_json::from_str(needs.split_inclusive(']').next().unwrap()).unwrap();
        Attended::start(&user, &[needing(program, &needs)])
            .next(&["once"])
            .lacks("exited")
            .lacks("Denied");
    }
}

#[test]
fn a_path_through_a_link_that_programs_do_not_see_is_given_as_it_really_is() {
    let user = User::new();
    let real = user.write(user.outside.join("data/rows"), "rows");
    symlink(user.outside.join("data"), user.home.join("shortcut")).unwrap();
    let grant = format!("read:{}", real.display());
    let called = user.call_with("bash", bash("/bin/cat ~/shortcut/rows").1, &["--allow", &grant]);
    called.error().has(&format!("Use {}", real.display()));
}

#[test]
fn what_is_no_denial_gets_no_hint() {
    let user = User::new();
    let scripts = [
        "sh -c \"echo \\\"FileNotFoundError: No such file or directory: '/home/me/wo...ata.csv'\\\"; exit 1\"",
        "python3 -c \"print('warning: /srv/optional.cfg: No such file or directory')\"",
        "echo kept >/tmp/notes; /bin/cp /tmp/notes /tmp/more",
    ];
    for script in scripts {
        let Called(result) = user.call("bash", bash(script).1);
        result["content"].to_string().lacks("Denied").lacks("scratch");
    }
}

#[test]
fn the_model_is_not_told_of_gits_bookkeeping() {
    let user = User::new().with(&["--allow", "write:.git"]);
    user.write("notes", "");
    user.git(&["init", "-q"]);
    user.git(&["commit", "-q", "--allow-empty", "-m", "First"]);
    user.git(&["branch", "old"]);
    let Called(result) = user.call("bash", bash("git branch -D old && rm notes").1);
    result["content"].to_string().has("[Deleted: notes]");
    result["receipt"]["deleted"].to_string().has(".git/refs/heads/old");
}

#[test]
fn one_directory_is_one_denial() {
    let user = User::new();
    user.git(&["init", "-q"]);
    (0..22).for_each(|number| _ = user.write(format!(".git/refs/tags/{number}"), ""));
    let called = user.call("bash", bash("rm -r .git/refs").1);
    assert_eq!(called.error().matches("Denied").count(), 1);
    assert_eq!(called.0["receipt"]["denials"][0]["flag"], "--allow write:.git");
}
