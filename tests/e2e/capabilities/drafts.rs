//! Drafts, modes, and what the system lets the user do.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use rustix::fs::{XattrFlags, getxattr, setxattr};
use serde_json::json;

use crate::support::{BINARY, Called, Has, User};

fn chmod(user: &User, path: &str, mode: u32) {
    fs::set_permissions(user.path(path), Permissions::from_mode(mode)).unwrap();
}

/// Runs the probe under a umask of 027, as a user whom modes bind, even where the tests are root.
fn ordinary_steps(user: &User, steps: &[&str]) -> Called {
    let steps: Vec<Vec<_>> = steps.iter().map(|step| step.split(' ').collect()).collect();
    let mut command = user.program("unshare");
    command.args(["--map-user=1000", "--map-group=1000", "sh", "-c", r#"umask 027; exec "$@""#]);
    command.args(["sh", BINARY, "call", "files", "-", "--json"]).args(&user.flags);
    Called::of(&mut command, &json!({ "steps": steps }))
}

#[test]
fn a_draft_lands_only_on_the_file_that_it_started_from() {
    let user = User::with_probe(&["write:."]);
    for (between, after) in [
        ("append f !", "old!"),
        ("write-unseen f OLD", "OLD"),
        ("replace f other", "other"),
        ("draft f other", "other"),
    ] {
        user.write("f", "old");
        assert_eq!(user.steps(&[&format!("draft f new {between}")]).ok(), "false", "{between}");
        assert_eq!(user.read("f"), after);
    }
    assert_eq!(user.steps(&["draft f new remove f", "list ."]).ok(), "false\n[Deleted: f]");
    assert_eq!(user.steps(&["draft f new write f first", "read f"]).ok(), "falsefirst");
    assert_eq!(user.steps(&["draft f new chmod f 604", "read f", "mode f"]).ok(), "truenew604");
    user.steps(&["draft f dropped read missing"]).error();
    assert_eq!(user.steps(&["list .", "read f"]).ok(), "fnew");
}

#[test]
fn a_draft_needs_the_right_to_write_every_name() {
    let user = User::with_probe(&["write:."]);
    user.write("f", "old");
    user.write(".env", "secret");
    symlink(user.write(user.outside.join("f"), "private"), user.path("out")).unwrap();
    user.is_denied(&[
        "draft ../f x",
        "draft .env x",
        "draft out x",
        "draft-name out x b",
        "draft-name f x ../b",
        "draft-name f x .env",
    ]);
    assert_eq!(user.read("f"), "old");
}

#[test]
fn a_draft_for_a_name_replaces_a_link_and_keeps_a_backup() {
    let user = User::with_probe(&["write:."]);
    user.write("f", "old");
    chmod(&user, "f", 0o4555);
    symlink("f", user.path("link")).unwrap();
    let steps = ["draft-name link new kept", "read link", "mode link", "readlink kept"];
    assert_eq!(ordinary_steps(&user, &steps).ok(), "truenew555f");

    ordinary_steps(&user, &["draft f new"]).error().has("Permission denied");
    fs::create_dir(user.path("d")).unwrap();
    ordinary_steps(&user, &["draft-name f new d"]).error().has("Is a directory");
    let steps = ["draft-name f new kept", "read f", "mode f", "read kept", "list ."];
    assert_eq!(ordinary_steps(&user, &steps).ok(), "truenew4555oldd f kept link");
}

#[test]
fn special_bits_stay_but_a_file_never_gains_setuid_or_setgid() {
    let user = User::with_probe(&["write:."]);
    user.write("d/f", "old");
    let mode_after = |step: &str| {
        ordinary_steps(&user, &[step]).ok();
        let path = user.path(step.split(' ').nth(1).unwrap());
        format!("{:o}", path.metadata().unwrap().permissions().mode() & 0o7777)
    };
    assert_eq!(mode_after("chmod d 3775"), "3775");
    assert_eq!(mode_after("chmod d/f 7755"), "1755");
    chmod(&user, "d/f", 0o6755);
    assert_eq!(mode_after("replace d/f new"), "6755");
    assert_eq!(mode_after("draft d/f newer"), "6755");
    assert_eq!(mode_after("chmod d/f 2750"), "2750");
    assert_eq!(mode_after("chmod d/f 6750"), "2750");
    assert_eq!(mode_after("chmod d/f 0"), "0");
    assert_eq!(mode_after("chmod d/f 644"), "644");
    assert_eq!(mode_after("draft new x"), "640");
}

#[test]
fn extended_attributes_stay() {
    let user = User::with_probe(&["write:."]);
    let path = user.write("f", "old");
    setxattr(&path, "user.note", b"mine", XattrFlags::empty()).unwrap();
    user.steps(&["replace f new", "draft f newer"]).ok();
    let mut value = [0; 4];
    getxattr(&path, "user.note", &mut value[..]).unwrap();
    assert_eq!(&value, b"mine");
}

#[test]
fn the_umask_and_access_are_the_systems_within_the_grants() {
    let user = User::with_probe(&["read:.", "write:open"]);
    for (path, mode) in [("open/a", 0o644), ("open/b", 0o577), ("open/c", 0o077), ("d", 0o755)] {
        user.write(path, "x");
        chmod(&user, path, mode);
    }
    user.write(".env", "secret");
    user.write("../private", "secret");
    let paths = ["open/a", "open/b", "open/c", "open", "d", ".env", "../private", "none"];
    let answers = paths.map(|path| ordinary_steps(&user, &[&format!("allows {path}")]).ok());
    assert_eq!(answers, ["rw-", "r-x", "---", "rwx", "r-x", "---", "---", "---"]);
    assert_eq!(ordinary_steps(&user, &["umask"]).ok(), "027");
}

#[test]
fn a_path_that_asks_for_a_directory_never_becomes_a_file() {
    let user = User::with_probe(&["write:."]);
    user.write("f", "text");
    symlink("new/", user.path("slash")).unwrap();
    symlink("new", user.path("bare")).unwrap();
    for path in ["new/", "new/.", "new/./", "new//.", "bare/.", "bare/"] {
        for step in [
            "write @ x",
            "replace @ x",
            "draft @ x",
            "draft-name f x @",
            "rename f @",
            "link f @",
            "symlink f @",
        ] {
            let step = step.replace('@', path);
            assert_eq!(user.steps(&[&step]).0["isError"], true, "{step}");
        }
        user.call("write", json!({ "path": path, "content": "x" })).error().has("a directory");
        user.call("bash", json!({ "command": format!("echo x > {path}") })).error();
    }
    user.steps(&["write slash x"]).error().has("Is a directory");
    user.steps(&["write new/. x"]).error().has("No such file");
    assert_eq!(user.steps(&["list .", "read f"]).ok(), "bare f slashtext");
}
