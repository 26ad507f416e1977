use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use serde_json::json;

use crate::support::components::mimic;
use crate::support::{BINARY, Has, Ran, User};

fn entries(user: &User, extension: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(user.mortise_home.join("cache/compiled"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    all.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

#[test]
fn code_is_compiled_once_and_a_damaged_cache_mends_itself() {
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

#[test]
fn a_bundled_command_is_compiled_when_it_first_runs() {
    let user = User::with_empty_cache().with(&["--deny", "exec:*"]);
    user.call("bash", json!({ "command": "command -v jq" })).ok();
    let before = entries(&user, "cwasm").len();
    assert_eq!(user.call("bash", json!({ "command": "jq -n 1" })).ok(), "1\n");
    assert_eq!(entries(&user, "cwasm").len(), before + 1);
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
fn a_full_disk_under_the_cache_is_named() {
    let user = User::with_empty_cache();
    let script = r#"mount -t tmpfs -o size=64k,mode=700 none "$MORTISE_HOME" && exec "$0" call ls"#;
    let mut command = user.program("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script, BINARY]);
    Ran::of(&mut command).failed(1).has("cannot write").has("No space left on device");
}
