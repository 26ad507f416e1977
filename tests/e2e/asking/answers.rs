//! How far a yes or a no reaches.

use serde_json::json;

use super::{Attended, bash, needing};
use crate::support::{Has, User};

#[test]
fn one_answer_serves_every_bundled_tool_and_can_cover_the_directory() {
    let user = User::new();
    let one = user.write(user.home.join("notes/one.md"), "first");
    user.write(user.home.join("notes/two.md"), "second");
    let script =
        [("read", json!({ "path": one })), bash("/bin/cat ~/notes/two.md; cat ~/notes/two.md")];
    let mut run = Attended::start(&user, &script);
    assert_eq!(run.next(&["directory-always"]), "first");
    let directory = format!("read:{}/notes", user.home.display());
    assert_eq!(run.questions[0]["permission"]["directory"], directory);
    assert_eq!(run.next(&[]), "secondsecond");

    assert_eq!(Attended::start(&user, &script[1..]).next(&[]), "secondsecond");
    user.run(&["plugin", "revoke", "bash", &directory]).succeeded();
    user.call("read", json!({ "path": one })).error().has("Denied");
}

#[test]
fn an_answer_to_one_bundled_plugin_yields_to_a_denial_for_another() {
    let user = User::new();
    let file = user.write(user.outside.join("f"), "text");
    let user = user.with(&["--deny", "bash=read:*"]);
    let script = [("read", json!({ "path": file })), bash(&format!("cat {}", file.display()))];
    let mut run = Attended::start(&user, &script);
    assert_eq!(run.next(&["run"]), "text");
    run.next(&[]).has("rules deny").lacks("text");
}

#[test]
fn the_directory_on_offer_is_the_repository_and_never_the_home() {
    let user = User::new();
    user.git(&["init", "-q"]);
    user.write("packages/web/a", "");
    let loose = user.write(user.home.join("loose"), "");
    let write = |path: &str| ("write", json!({ "path": path, "content": "new" }));
    let script = [
        write("../api/b"),
        bash("/usr/bin/touch ../../lock && cat ../api/b"),
        ("read", json!({ "path": loose })),
    ];
    let mut command = user.command(&["--mode", "rpc"]);
    command.current_dir(user.path("packages/web"));
    let mut run = Attended::of(command, &script);
    run.next(&["directory-run"]);
    assert_eq!(
        run.questions[0]["permission"]["directory"],
        format!("write:{}", user.workspace.display())
    );
    run.next(&[]).has("new");
    run.next(&["no"]);
    assert_eq!(run.questions[0]["options"], json!(["no", "once", "run", "always", "no-because"]));
}

#[test]
fn a_refusal_reaches_the_model_as_the_users_with_their_reason_and_no_flag() {
    let user = User::new();
    let read = ("read", json!({ "path": user.write(user.outside.join("f"), "text") }));
    let mut run = Attended::start(&user, &[read.clone(), read]);
    run.next(&["no"]).has("the user refused it").lacks("--allow");
    run.next(&["no-because", "use the copy in docs"]).has("saying \"use the copy in docs\"");
}

#[test]
fn needs_are_one_question_and_know_the_home_directory() {
    let user = User::new();
    user.write(user.home.join("data/in"), "text");
    let call = needing("/bin/cp ~/data/in ~/out/new/", &["read:~/data", "write:~/out/new/"]);
    let mut run = Attended::start(&user, &[call.clone(), call]);
    run.next(&["no"]).has("Nothing was run");
    assert_eq!(run.wanted().len(), 2);
    user.write(user.home.join("out/other"), "");
    run.next(&["once"]);
    assert_eq!(user.read(user.home.join("out/new/in")), "text");
}

#[test]
fn a_script_asks_for_a_path_that_it_names_but_not_for_a_pattern() {
    let user = User::new();
    user.write("routes", "/api/users\n");
    user.write(user.home.join("tool.py"), "print('ran')");
    let script = [
        bash("grep /api/users routes; ls /usr/bin/env; basename ~/tool.py"),
        bash("python3 ~/tool.py"),
        bash("echo saved > ~/copy"),
    ];
    let mut run = Attended::start(&user, &script);
    run.next(&[]).has("/api/users");
    run.next(&["once"]).has("ran");
    run.next(&["once"]);
    assert_eq!(run.wanted(), [format!("write:{}/copy", user.home.display())]);
    assert_eq!(user.read(user.home.join("copy")), "saved\n");
}

#[test]
fn a_file_in_the_real_tmp_is_asked_for() {
    let user = User::new();
    let file = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    user.write(file.path(), "the user's log");
    let mut run = Attended::start(&user, &[("read", json!({ "path": file.path() }))]);
    assert_eq!(run.next(&["once"]), "the user's log");
}

#[test]
fn programs_can_see_a_hidden_env_file_as_empty() {
    let user = User::new();
    user.write(".env", "KEY=DECOY\n");
    let load = "python3 -c \"print('settings:', repr(open('.env').read()))\"";
    let script = [bash(load), needing(load, &["read:.env"]), needing(load, &["read:.env"])];
    let mut run = Attended::start(&user, &script);
    run.next(&[]).has(r#""needs":["read:.env"]"#).lacks("--allow");
    run.next(&["empty"]).has("settings: ''").has("see it as empty");
    run.next(&[]).has("settings: ''");

    user.call("bash", json!({ "command": load })).ok().has("settings: ''");
    user.call("bash", json!({ "command": "sh -c 'echo X=1 >>.env'" })).error();
    user.call("read", json!({ "path": ".env" })).error().lacks("DECOY");
    assert_eq!(user.read(".env"), "KEY=DECOY\n");
}
