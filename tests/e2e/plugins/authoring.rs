use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::conformance::build;
use crate::interfaces::rpc_client::Rpc;
use crate::support::components::{mimic, repository};
use crate::support::model::{ModelServer, calls, says};
use crate::support::{Has, Ran, User};

fn source(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

/// A project's own tests, run with the system's programs and nothing of Mortise's toolchains.
fn own_tests(user: &User, project: &Path, command: &[&str]) -> String {
    let path = std::env::var_os("PATH").unwrap();
    let plain = std::env::split_paths(&path).filter(|it| !it.ends_with("node_modules/.bin"));
    let mut program = user.program(command[0]);
    program.env("PATH", std::env::join_paths(plain).unwrap());
    Ran::of(program.args(&command[1..]).current_dir(project)).succeeded()
}

/// A copy of an example, whose main file ends with `more`.
fn example(user: &User, name: &str, main: &str, more: &str) -> PathBuf {
    let project = user.outside.join(name);
    for entry in fs::read_dir(repository().join("examples").join(name)).unwrap().flatten() {
        if let Ok(contents) = fs::read(entry.path()) {
            user.write(project.join(entry.file_name()), contents);
        }
    }
    user.write(project.join(main), user.read(project.join(main)) + more);
    project
}

fn submit(line: &str) -> Value {
    json!({ "type": "prompt", "message": line })
}

/// Reads up to the next request to the user that has `part` in it.
#[track_caller]
fn until_shown(rpc: &mut Rpc, part: &str) -> Value {
    loop {
        let request = rpc.until("extension_ui_request");
        if request.to_string().contains(part) {
            return request;
        }
    }
}

#[test]
fn a_new_projects_tests_run_with_no_set_up_and_reach_each_fake() {
    let user = User::new();
    for (language, main, tests, command, passed) in [
        ("python", "plugin.py", "test_fakes.py", &["pytest"][..], "9 passed"),
        ("js", "plugin.js", "fakes.test.js", &["node", "--test"], "pass 8"),
    ] {
        user.run(&["plugin", "new", language, "--lang", language])
            .succeeded()
            .has(&command.join(" "));
        let project = user.path(language);
        let plugin = user.read(project.join(main)) + &source(&format!("tests/conformance/{main}"));
        user.write(project.join(main), plugin);
        user.write(project.join(tests), source(&format!("tests/e2e/plugins/authoring/{tests}")));
        own_tests(&user, &project, command).has(passed);
    }
}

#[test]
fn the_todo_example_follows_an_undo_and_python_keeps_its_data() {
    let user = User::new();
    let project = example(&user, "todo", "plugin.py", "import extras\n");
    let packages = project.join(".venv/lib/python3.11/site-packages");
    user.write(project.join("extras.py"), include_str!("authoring/extras.py"));
    user.write(project.join("words.txt"), "zwölf");
    user.write(project.join("keys.json"), "hunter2-of-the-author");
    for (file, contents) in [
        ("rhymes/__init__.py", "try:\n    from . import _fast\nexcept ImportError:\n    pass\n"),
        ("rhymes/_fast.abi3.so", "\x7fELF"),
        ("rhymes/lists/cat.txt", "hat"),
        ("turbo/__init__.py", "from . import _core\n"),
        ("turbo/_core.cpython-311-x86_64-linux-gnu.so", "\x7fELF"),
    ] {
        user.write(packages.join(file), contents);
    }
    let tzdata = repository().join("target/tools/tzdata/tzdata");
    Ran::of(user.program("cp").arg("-r").arg(tzdata).arg(&packages)).succeeded();

    let built = build(&user, &project);
    for message in [
        "this import will fail: the package turbo needs native code",
        "the native code of rhymes is left out",
        "note: built in: words.txt\n",
        "problem: /nameless: it has no description",
        "problem: skills/vague/SKILL.md: it has no description",
        "problem: skills/lost/SKILL.md: it is missing",
    ] {
        built.stderr.has(message);
    }
    built.succeeded().has("the commands: /todos");
    let wasm = fs::read(project.join("dist/todo.wasm")).unwrap();
    String::from_utf8_lossy(&wasm).lacks("hunter2-of-the-author");
    let flags = ["--allow", "todo=state", "--allow", "todo=conversation"];
    let user = user.with(&["--plugins", project.join("dist").to_str().unwrap()]).with(&flags);
    assert_eq!(
        user.call("read_data", json!({})).json(),
        json!([9, true, "zwölf", "hat", "hat", ["cat.txt"], ["words.txt"], 0.0])
    );
    let missing = user.call("read_missing", json!({}));
    missing.error().has("Not built into the plugin").lacks("Denied");
    missing.0["printed"].to_string().has("extras.py").has("in read_missing");

    let add = |text: &str| calls(&[("todo", json!({ "action": "add", "text": text }))]);
    let model = ModelServer::replaying(vec![add("Read"), says("a"), add("Write"), says("b")]);
    let mut rpc = Rpc::start(&user, &model);
    rpc.ask("first");
    rpc.ask("second");
    assert_eq!(model.results()[1], "1. [ ] Read\n2. [ ] Write");
    rpc.send(submit("/undo"));
    until_shown(&mut rpc, "0/1 done");
    rpc.send(submit("/todos done 1"));
    until_shown(&mut rpc, "1. [x] Read").to_string().lacks("Write");

    user.write(project.join("extras.py"), "");
    own_tests(&user, &project, &["pytest"]).has("3 passed");
    user.write(project.join("extras.py"), "import turbo\n");
    let failed = build(&user, &project).failed(1);
    failed.has("File \"extras.py\", line 1").has("error: the package turbo needs native code");
}

#[test]
fn the_gate_example_asks_and_typescript_faults_name_their_lines() {
    let user = User::new();
    let project = example(&user, "permission-gate", "plugin.ts", "import \"./extras\";\n");
    user.write(project.join("extras.ts"), include_str!("authoring/extras.ts"));
    // As 0.1.0 left a project.
    let manifest = user.read(project.join("package.json")).replace("mortise.js", "index.ts");
    user.write(project.join("package.json"), manifest);
    let outdated = user.write(project.join(".mortise/sdk/js/state.ts"), "");

    let built = build(&user, &project);
    built.stderr.has("extras.ts:27: a plugin has no Intl, so toLocaleTimeString");
    built.stderr.has("extras.ts:33: a plugin has no Intl, so this will throw");
    built.stderr.lacks("toLocaleString").lacks("SOURCEMAP");
    built.succeeded();
    assert!(!outdated.exists());
    Ran::of(user.program("node").arg("--test").current_dir(&project)).succeeded().has("pass 2");

    let flags = ["--allow", "permission-gate=hooks", "--allow", "permission-gate=state"];
    let user = user.with(&["--plugins", project.join("dist").to_str().unwrap()]).with(&flags);
    let printed = user.call("stumble", json!({})).0["printed"].to_string();
    printed.has("(extras.ts:11:").has("at measure (extras.ts:").has("(extras.ts:20:");
    printed.lacks("entry.js").lacks("state.js");
    user.call("tokyo", json!({})).error().has("cannot use Asia/Tokyo");

    let remove =
        || user.call_with("bash", json!({ "command": "rm -r old" }), &["--allow", "bash=write:."]);
    let old = user.write("old/file", "");
    remove().error().has("it deletes whole directories");
    assert!(old.exists());
    let model = ModelServer::replaying(Vec::new());
    let mut rpc = Rpc::start(&user, &model);
    rpc.send(submit("/gate off"));
    until_shown(&mut rpc, "The gate is off");
    remove().ok();
    assert!(!old.exists());
}

#[test]
fn a_missing_toolchain_is_named_with_how_to_get_it() {
    let user = User::new();
    for (language, remedy) in [
        ("rust", "rustup"),
        ("python", "pip install componentize-py"),
        ("js", "install Node.js"),
        ("c", "WASI_SDK_PATH"),
    ] {
        user.run(&["plugin", "new", language, "--lang", language]).succeeded();
        Ran::of(user.command(&["plugin", "build", language]).env("PATH", ""))
            .failed(1)
            .has("is missing")
            .has(remedy);
    }
}

#[test]
fn a_compilers_errors_are_shown_whole() {
    let user = User::new();
    user.run(&["plugin", "new", "broken", "--lang", "c"]).succeeded();
    user.write(
        "broken/plugin.c",
        "int first(void) { return one; }\nint second(void) { return two; }\n",
    );
    build(&user, &user.path("broken")).failed(1).has("plugin.c:1:").has("'one'").has("'two'");
    assert!(!user.path("broken/dist").exists());
}

#[test]
fn new_overwrites_nothing() {
    let user = User::new();
    user.write("mine/notes", "keep");
    user.run(&["plugin", "new", "mine"]).failed(1).has("already exists");
    user.run(&["plugin", "new", "1st"]).failed(1).has("cannot name a plugin");
    user.run(&["plugin", "build"]).failed(1).has("mortise plugin new");
}

#[test]
fn check_names_what_would_mislead_a_model_or_a_user() {
    let user = User::new();
    let schema = r#"{"type":"object","anyOf":[{}],"required":["lost"],"properties":{"tags":{"type":"array"},"a b":{"description":"x"}}}"#;
    user.write(
        "p.wasm",
        mimic(&[&["t", schema, "write:.", "net:*.example.com", "exec:python", "env:API_KEY"]]),
    );
    let ran = user.run(&["plugin", "check", "p.wasm"]);
    for finding in [
        "problem: t: it has no real description",
        "anyOf at the top level",
        "`lost` is required",
        "`tags` has no description",
        "`tags` is an array with no items",
        "`a b` has no type",
        "note: t: write:. can read, change and delete",
        "every subdomain",
        "exec:python can start any other",
        "secret:NAME@HOST",
        "can send the user's data away",
    ] {
        ran.stdout.has(finding);
    }
    ran.failed(1);
}

#[test]
fn the_bundled_plugins_pass_the_check() {
    let user = User::new();
    for plugin in mortise_bundled::PLUGINS {
        user.run(&["plugin", "check", plugin.name]).succeeded().has("No problems found.");
    }
    assert!(mortise_bundled::PLUGINS.iter().any(|plugin| plugin.name == "bash"));
}
