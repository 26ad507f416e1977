//! Files that a script finds in a state which it could not have made with built-in utilities, and
//! what an interrupted utility leaves.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use serde_json::json;

use super::{NO_EXEC, bash};
use crate::support::{BINARY, Has, Ran, User, wait_until};

fn names(user: &User) -> Vec<String> {
    let entries = fs::read_dir(&user.workspace).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn with_twins() -> User {
    let user = User::new();
    user.write("new", "new\n");
    fs::hard_link(user.write("d/text", "b\na\n"), user.path("twin")).unwrap();
    user
}

#[test]
fn a_file_with_hard_links_is_changed_natively_or_the_script_stops() {
    for (script, expected) in [
        ("echo c >> d/text", "b\na\nc\n"),
        ("echo c | tee d/text", "c\n"),
        ("cp -f new d/text", "new\n"),
        ("mkdir e; cp new e/text; cp -r e/. d", "new\n"),
        ("cp /dev/null d/text", ""),
        ("sort -o d/text d/text", "a\nb\n"),
        ("touch d/text", "b\na\n"),
        ("chmod -R +x d && [ -x twin ]", "b\na\n"),
        ("cp -a d/text twin /tmp && [ /tmp/text -ef /tmp/twin ]", "b\na\n"),
    ] {
        let user = with_twins();
        let silenced = json!({ "command": format!("{{ {script}; }} 2> /dev/null; touch later") });
        user.call_with("bash", silenced, NO_EXEC).error().has("stopped here").has("hard links");
        assert_eq!(user.read("twin"), "b\na\n");
        assert!(!user.path("later").exists());

        let user = with_twins();
        bash(&user, script).ok().lacks("Denied");
        assert_eq!(user.read("twin"), expected, "{script}");
    }
    let script = "for f in d/*; do echo c > $f; done 2> /dev/null; true";
    bash(&with_twins(), script).error().has("d/text, which has other hard links").has("bash -c");
}

#[test]
fn setuid_setgid_and_sticky_bits_go_as_in_gnus_utilities() {
    let user = User::new().with(NO_EXEC);
    user.write("shared/file", "");
    user.write("program", "a\n");
    for (name, mode) in [("shared", 0o3775), ("program", 0o6755)] {
        fs::set_permissions(user.path(name), Permissions::from_mode(mode)).unwrap();
    }
    let special = |name: &str| fs::metadata(user.path(name)).unwrap().mode() >> 9 & 0o7;
    for (script, name, expected) in [
        ("chmod -R u+w,g=rx shared", "shared", 3),
        ("cp -r shared copy", "copy", 1),
        ("cp -a shared archive", "archive", 3),
        ("cp -r copy shared", "shared/copy", 3),
        ("mv $(mktemp -dp shared) private", "private", 2),
        ("chmod 750 shared", "shared", 2),
        ("chmod o-r program", "program", 6),
        ("sed -i s/a/b/ program", "program", 6),
        ("cp program plain", "plain", 0),
        ("chmod g=rx program", "program", 4),
    ] {
        bash(&user, script).ok();
        assert_eq!(special(name), expected, "{script}");
    }
    bash(&user, "cp -p program kept").error().has("setuid").has("exec:cp");
}

#[test]
fn a_cancelled_or_killed_edit_leaves_nothing() {
    for signal in ["INT", "TERM", "KILL"] {
        let user = User::new();
        user.write("file", "old\n");
        // The pipe holds less than this, so `sed` is at work by the time of the mark.
        let script = "{ seq 500000; touch mark; sleep 600; } | sed -i '1r /dev/stdin' file";
        let arguments = json!({ "command": script }).to_string();
        let mut call = user.command(&["call", "bash", &arguments]);
        let mut child = call.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| user.path("mark").exists());
        Ran::of(user.program("bash").args(["-c", &format!("kill -{signal} {}", child.id())]))
            .succeeded();
        assert!(!child.wait().unwrap().success());
        assert_eq!(names(&user), ["file", "mark"]);
        assert_eq!(user.read("file"), "old\n");
    }
}

#[test]
fn a_write_that_ends_halfway_leaves_no_half_of_a_file() {
    const SIGXFSZ: i32 = 25;
    let lines: String = (0..500_000).map(|number| format!("{number}\n")).collect();
    for script in ["sed -i.old s/1/2/ file", "sort -o file file", "cp file copy"] {
        let user = User::new();
        user.write("file", &lines);
        let mut call = user.program("prlimit");
        call.args(["--fsize=2000000", "--core=0", BINARY, "call", "bash"]);
        let ran = call.arg(json!({ "command": script }).to_string()).output().unwrap();
        if ran.status.signal() != Some(SIGXFSZ) {
            String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap().has("too large");
        }
        assert_eq!(names(&user), ["file"], "{script}");
        assert!(user.read("file") == lines, "{script}");
    }
}

#[test]
fn an_edit_does_not_erase_a_change_made_meanwhile() {
    let user = User::new();
    user.write("file", "old\n");
    let script = "{ seq 500000; echo saved > file; } | sed -i '1r /dev/stdin' file";
    bash(&user, script).error().has("changed it meanwhile");
    assert_eq!(user.read("file"), "saved\n");
}

#[test]
fn a_working_directory_that_a_program_moves_is_not_mistaken_for_another() {
    let user = User::new();
    user.write("a/file", "");
    let script = "cd a; sh -c 'cd ..; mv a b; mkdir a'; touch made; /bin/touch made";
    bash(&user, script).error().has("moved or removed the working directory").has("Use cd first");
    assert!(!user.path("a/made").exists());
}
