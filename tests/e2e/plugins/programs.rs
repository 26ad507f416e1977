//! Ordinary programs as commands: those under `tests/programs`, built by their stock toolchains.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

use serde_json::json;

use crate::support::components::{component, repository};
use crate::support::model::{ModelServer, says};
use crate::support::{Has, Ran, User};

/// Runs `compiler` among the programs, with `-o` and the path that it returns.
pub fn compiled(name: &str, compiler: &mut Command) -> String {
    let output = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.wasm"));
    Ran::of(compiler.arg("-o").arg(&output)).succeeded();
    output.to_str().unwrap().to_owned()
}

pub fn compiler(program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(repository().join("tests/programs"));
    command
}

/// For WASI preview 1.
pub fn c_program() -> &'static str {
    static BUILT: OnceLock<String> = OnceLock::new();
    BUILT.get_or_init(|| {
        let mut clang = compiler(&env::var("WASI_CLANG").unwrap());
        clang.arg("--sysroot").arg(env::var("WASI_SYSROOT").unwrap());
        compiled("paths", clang.args(["--target=wasm32-wasip1", "-gline-tables-only", "paths.c"]))
    })
}

pub fn bash(user: &User, command: &str) -> String {
    user.call("bash", json!({ "command": command })).ok()
}

#[test]
fn a_go_program_installs_and_is_a_command() {
    let mut go = compiler("go");
    go.args(["-C", "survey", "build", "-buildvcs=false", "-trimpath"]);
    let program = compiled("survey", go.envs([("GOOS", "wasip1"), ("GOARCH", "wasm")]));
    let user = User::new();
    let hash = mortise_plugins::sha256(&fs::read(&program).unwrap());
    user.run(&["plugin", "install", &program, "--sha256", &hash, "--yes"]).succeeded();
    let installed = user.mortise_home.join("plugins/survey.wasm");
    assert_eq!(mortise_plugins::sha256(&fs::read(installed).unwrap()), hash);

    let script = "seq 30000 | survey count; survey exit 42; echo $?; survey sleep
        survey yes | head -1; survey grow";
    assert_eq!(bash(&user, script), "168894\n42\ntrue\ny\n512\n");

    user.write("deep/tmp/note", "kept");
    let script = "cd deep; unset PWD; survey copy tmp/note /tmp/note && survey copy /tmp/note copy
        survey list";
    user.call("bash", json!({ "command": script })).error().has("--allow survey=read:deep");
    user.run(&["plugin", "grant", "survey", "write:.", "write:/tmp"]).succeeded();
    assert_eq!(bash(&user, script), "copy\ntmp\n");
    assert_eq!(user.read("deep/copy"), "kept");
}

#[test]
fn c_and_rust_programs_start_in_the_shells_directory() {
    let user = User::new().with(&["--plugins", c_program(), "--plugins", &component("shout")]);
    let user = user.with(&["--allow", "paths=write:.", "--allow", "paths=write:/tmp"]);
    let user = user.with(&["--allow", "shout=read:."]);
    // The names are also at the top of `/`, where the C library would look.
    user.write("sub/lib/own", "one");
    user.write("sub/tmp/note", "two");
    user.write("top", "three");
    for (script, printed) in [
        ("shout lib/own; shout ./tmp/note; shout ../top; shout $PWD/lib/own", "ONETWOTHREEONE"),
        ("paths tmp/note /tmp/new; paths /tmp/new tmp/copy; cat /tmp/new tmp/copy", "twotwo"),
        ("paths lib/own bin; cat bin", "one"),
        ("paths; cat /tmp/own", "one"),
        ("paths nothing x; echo $?", "nothing: No such file or directory\n7\n"),
        // The host cannot tell these two apart.
        ("paths tmp/note /tmp/note; cat tmp/note", "tmp/note: Invalid argument\ntwo"),
    ] {
        assert_eq!(bash(&user, &format!("cd sub; {script}")), printed, "{script}");
    }
}

#[test]
fn a_program_that_changes_to_pwd_has_no_path_guessed() {
    let user = User::new().with(&["--plugins", c_program()]);
    let user = user.with(&["--allow", "paths=write:.", "--allow", "paths=write:/tmp"]);
    user.write("lib/own", "new");
    user.write("tmp/own", "old");
    let script = "export MOVE=1; paths; cat /tmp/own tmp/own; paths tmp/own /tmp/own; cat /tmp/own";
    assert_eq!(bash(&user, script), "newoldold");
}

#[test]
fn the_model_is_told_of_installed_commands_if_it_has_the_shell() {
    let request = |flags: &[&str]| {
        let model = ModelServer::replaying(vec![says("done")]);
        User::new().with(flags).prompt(&model).succeeded();
        model.bodies()[0]["messages"].to_string()
    };
    let shout = component("shout");
    request(&["--plugins", &shout]).has("commands for `bash`: shout.");
    request(&["--plugins", &shout, "--tools", "read"]).lacks("shout");
    request(&[]).lacks("commands for `bash`");
}

#[test]
fn a_module_that_is_no_wasi_program_is_refused_with_the_reason() {
    let user = User::new().with(&["--plugins", "odd.wasm"]);
    for (module, cause) in [
        (r#"(module (import "gojs" "debug" (func)))"#, "imports `debug` from `gojs`"),
        (r#"(module (func (export "add")))"#, "no `_start`"),
        (r#"(module (func (export "_start") i32.add))"#, "not a valid WebAssembly"),
        (
            r#"(module (@producers (processed-by "Go cmd/compile" "go9")) (func (export "_start")))"#,
            "layout of its Go runtime",
        ),
    ] {
        user.write("odd.wasm", wat::parse_str(module).unwrap());
        user.run(&["plugin", "check", "odd.wasm"]).failed(1).has(cause);
        // What looks like a program is not compiled until it is checked or run.
        if !module.contains("_start") {
            user.run(&["plugin", "list"]).stderr.has(cause);
        }
    }
    user.call("bash", json!({ "command": "odd" })).error().has("layout of its Go runtime");
}
