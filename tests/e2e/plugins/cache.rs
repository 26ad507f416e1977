use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use serde_json::{Value, json};

use super::conformance::build;
use crate::support::components::{component, mimic};
use crate::support::model::ModelServer;
use crate::support::{BINARY, Has, Ran, User};
use crate::terminal::support::Tmux;

fn entries(user: &User, extension: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(user.mortise_home.join("cache/compiled"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    all.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

#[test]
fn code_is_kept_and_a_damaged_cache_mends_itself() {
    let user = User::with_empty_cache();
    user.call("current_time", json!({})).ok();
    let inodes = || {
        entries(&user, "cwasm")
            .iter()
            .map(|path| path.metadata().unwrap().ino())
            .collect::<Vec<_>>()
    };
    let first = inodes();
    user.call("current_time", json!({})).ok();
    assert_eq!(inodes(), first);

    // Listing needs only the cached registrations, so it neither maps nor mends any code.
    entries(&user, "cwasm").iter().for_each(|path| fs::write(path, "damaged").unwrap());
    user.run(&["plugin", "list"]).succeeded().has("current_time");
    assert_eq!(inodes(), first);
    user.call("current_time", json!({})).ok();

    fs::set_permissions(user.mortise_home.join("cache/compiled"), Permissions::from_mode(0o777))
        .unwrap();
    user.run(&["call", "current_time"]).failed(1).has("another user can write there");
}

/// What a command logged, and what it printed.
fn logged(user: &User, arguments: &[&str]) -> (String, String) {
    let ran = Ran::of(user.command(arguments).env("MORTISE_LOG", "debug"));
    (ran.stderr.clone(), ran.succeeded())
}

#[test]
fn nothing_bundled_is_compiled_and_only_what_runs_is_unpacked() {
    let user = User::with_empty_cache().with(&["--deny", "exec:*"]);
    let (log, printed) = logged(&user, &["call", "bash", r#"{"command":"jq -n 1"}"#]);
    assert_eq!(printed, "1\n");
    log.has("is not in the cache").lacks("compiling");
    assert_eq!(entries(&user, "cwasm").len(), 2);
}

#[test]
fn a_built_plugin_is_compiled_by_its_first_call_and_no_sooner() {
    let author = User::new();
    author.run(&["plugin", "new", "p", "--lang", "c"]).succeeded();
    build(&author, &author.path("p")).succeeded();
    let built = author.path("p/dist").display().to_string();

    let user = User::with_empty_cache().with(&["--plugins", &built]);
    let (log, printed) = logged(&user, &["plugin", "list"]);
    printed.has("greet");
    log.lacks("compiling");
    let greet = ["call", "greet", r#"{"name":"Ada"}"#];
    let (log, printed) = logged(&user, &greet);
    printed.has("Ada");
    log.has("compiling");
    logged(&user, &greet).0.lacks("compiling");
}

/// A mimic that offers `real`, and whose file says otherwise.
fn declaring(section: &Value) -> User {
    let name = b"mortise:registrations";
    let contents = [&[name.len() as u8], &name[..], section.to_string().as_bytes()].concat();
    let size = [contents.len() as u8 | 0x80, (contents.len() >> 7) as u8];
    let wasm = [&mimic(&[&["real", r#"{"type":"object"}"#]])[..], &[0], &size, &contents].concat();
    let user = User::new().with(&["--plugins", "p.wasm"]);
    user.write("p.wasm", wasm);
    user
}

#[test]
fn what_a_file_declares_passes_the_checks_of_a_registration() {
    let section = |version: u32, name: &str, need: &str| {
        let parameters = r#"{"type":"object"}"#;
        let tool = json!({ "name": name, "description": "A tool.", "parameters": parameters, "needs": [need], "options": "{}" });
        json!({ "version": version, "registrations": [{ "tool": tool }] })
    };
    let list = |section| declaring(&section).run(&["plugin", "list"]);
    list(section(1, "declared", "read:.")).succeeded().has("declared").lacks("real");
    list(section(1, "no spaces", "read:.")).stderr.has("p.wasm did not load").has("no spaces");
    list(section(1, "declared", "root")).stderr.has("p.wasm did not load").has("root");
    // A later format is passed over, and the plugin is asked.
    list(section(2, "declared", "read:.")).succeeded().has("real").lacks("declared");
}

#[test]
fn a_rebuilt_plugin_is_seen_even_with_its_old_size_and_time() {
    let user = User::new().with(&["--plugins", "p.wasm"]);
    let path = user.write("p.wasm", mimic(&[&["old", r#"{"type":"object"}"#]]));
    let modified = path.metadata().unwrap().modified().unwrap();
    // Long enough for its hash to be remembered.
    std::thread::sleep(std::time::Duration::from_millis(2100));
    user.call("old", json!({})).ok();

    user.write("p.wasm", mimic(&[&["new", r#"{"type":"object"}"#]]));
    fs::File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
    user.call("new", json!({})).ok();
}

#[test]
fn tools_run_under_a_limit_on_address_space() {
    let user = User::new();
    user.write("f", "text");
    let script = r#"ulimit -v 2000000 && exec "$0" call read '{"path":"f"}'"#;
    assert_eq!(Ran::of(user.program("sh").args(["-c", script, BINARY])).succeeded(), "text\n");
}

#[test]
fn too_little_address_space_is_named() {
    let script = r#"ulimit -v 409600 && exec "$0" call ls"#;
    let user = User::with_empty_cache();
    let ran = Ran::of(user.program("sh").args(["-c", script, BINARY]));
    ran.failed(1).has("at least 512 MiB").has("`ulimit -v` allows 400");
}

#[test]
fn a_full_disk_under_the_cache_is_named_and_stops_no_bundled_tool() {
    let user = User::with_empty_cache();
    user.write("file", "");
    let on_full_disk = |arguments: &[&str]| {
        let script = r#"mount -t tmpfs -o size=64k,mode=700 none "$MORTISE_HOME" && exec "$@""#;
        let mut command = user.program("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", script, "sh", BINARY]);
        Ran::of(command.args(arguments))
    };
    on_full_disk(&["call", "ls"]).succeeded().has("file");
    let plugin = user.write(user.outside.join("mimic.wasm"), mimic(&[]));
    on_full_disk(&["plugin", "check", plugin.to_str().unwrap()])
        .failed(1)
        .has("cannot write")
        .has("No space left on device");
}

#[test]
fn typing_goes_on_while_a_plugin_loads_and_its_completions_follow() {
    let director = component("director");
    let user =
        User::with_empty_cache().with(&["--plugins", &director, "--allow", "director=state"]);
    user.run(&["plugin", "list"]).succeeded();
    let digest = mortise_plugins::sha256(&fs::read(&director).unwrap());
    let mut offers = entries(&user, "json").into_iter();
    let offer = offers.find(|it| it.to_string_lossy().contains(&digest)).unwrap();
    // Opening a pipe waits for a writer, as a slow disk would keep the load waiting.
    let code = offer.with_extension("cwasm");
    _ = fs::remove_file(&code);
    Ran::of(user.program("mkfifo").arg(&code)).succeeded();

    let model = ModelServer::replaying(Vec::new());
    let tmux = Tmux::start(&user, &model, &[]);
    tmux.send("/director:help").write("/do eat a").wait("› /do eat a");
    fs::write(&code, "").unwrap();
    tmux.wait("the plugin's help");
    tmux.wait("apple-eat");
}
