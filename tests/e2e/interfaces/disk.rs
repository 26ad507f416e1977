//! What Mortise keeps on the disk: logs, scratch space, and a session on a disk that is full.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::rpc_client::Rpc;
use crate::support::model::{ModelServer, calls, says};
use crate::support::server::{Server, respond};
use crate::support::{BINARY, Has, Ran, User, wait_until};

fn bash(command: &str) -> String {
    calls(&[("bash", json!({ "command": command }))])
}

/// Runs `script` where the sessions, `$S`, have a disk of 8 MiB. In it, `ask` is `mortise -p`.
fn on_a_small_disk(user: &User, model: &ModelServer, script: &str) -> Ran {
    let start = format!(
        r#"S=$MORTISE_HOME/sessions; mkdir -p "$S"; mount -t tmpfs -o size=8m small "$S" || exit
        ask() {{ "$0" -p "$@" {}; }}"#,
        model.flags().join(" ")
    );
    Ran::of(user.program("unshare").args([
        "-rm",
        "sh",
        "-c",
        &format!("{start}\n{script}"),
        BINARY,
    ]))
}

/// Runs one command in `session`, and gives the real place of its `/tmp`.
fn run_in(user: &User, session: &[&str], command: &str) -> PathBuf {
    let model = ModelServer::replaying(vec![bash(command), says("done")]);
    let mut run = user.command(&["--mode", "json", "go"]);
    let events = Ran::of(run.args(session).args(model.flags())).succeeded();
    let (_, written) = events.split_once(r#""written":[""#).expect(&events);
    Path::new(written.split('"').next().unwrap()).parent().unwrap().into()
}

/// Dates back all that the user has, but the shared cache, as if this many days had passed.
fn let_pass(user: &User, days: u32) {
    let script = r#"find "$MORTISE_HOME" "$TMPDIR" -exec touch -h -d "$0 days ago" {} +"#;
    Ran::of(user.program("sh").args(["-c", script, &days.to_string()])).succeeded();
}

/// A sweep that is slow to finish is taken up by the next run.
fn sweep(user: &User) {
    let stamp = user.mortise_home.join("swept");
    _ = fs::remove_file(&stamp);
    wait_until(|| user.run(&["plugin", "list"]).code == Some(0) && stamp.exists());
}

fn names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn long_outputs_leave_room_on_a_small_disk() {
    let user = User::new();
    let flood = bash("yes 0123456789abcdefghijklmnopqrstuvwxyz | head -n 300000");
    let replies = [vec![bash("echo mine >/tmp/saved")], vec![flood; 5], vec![says("done")]];
    let model = ModelServer::replaying(replies.concat());
    let script =
        r#"ask go && cat "$S"/scratch/*/bundled/saved && df --output=avail "$S" | tail -1"#;
    let printed = on_a_small_disk(&user, &model, script).succeeded();
    let free: u32 = printed.strip_prefix("done\nmine\n").expect(&printed).trim().parse().unwrap();
    assert!(free > 5 << 10, "{free} KiB are left");
    for result in &model.results()[1..] {
        result.has("of 300000. The disk had room for only the first 1").has(" KiB: /tmp/bash-");
    }
}

#[test]
fn a_session_on_a_full_disk_fails_aloud_and_goes_on_once_there_is_room() {
    let user = User::new();
    let model = ModelServer(Server::start(|request, socket| {
        let was_asked = |word: &str| String::from_utf8_lossy(&request.body).contains(word);
        let answer = match (was_asked("prompt-2"), was_asked("prompt-3")) {
            (_, true) => "third".into(),
            (true, _) => "Longer than the room in the file's last block. ".repeat(2000),
            _ => "first".into(),
        };
        respond(socket, 200, &["content-type: text/event-stream"], says(&answer));
    }));
    let script = r#"ask prompt-1; cat /dev/zero >"$S/filler" 2>/dev/null
        ask prompt-2 -c; echo "exit $?"; ask new; echo "exit $?"
        rm "$S/filler"; ask prompt-3 -c; ls "$S"/work-*/ | wc -l"#;
    let ran = on_a_small_disk(&user, &model, script);
    ran.stderr.has("cannot save the session").has("No space left").has("Make room on that disk");
    ran.stderr.has("--no-session runs without").lacks("unfinished line");
    assert_eq!(ran.succeeded(), "first\nexit 1\nexit 1\nthird\n1\n");
    let last = model.bodies().pop().unwrap()["messages"].to_string();
    last.has("prompt-1").has("first").has("prompt-3");
}

#[test]
fn the_session_is_synced_once_before_the_agent_settles() {
    let user = User::new();
    let list = calls(&[("ls", json!({}))]);
    let model = ModelServer::replaying(vec![list.clone(), list, says("done")]);
    let mut traced = user.program("strace");
    traced.args([
        "-fy",
        "-s",
        "100000",
        "-o",
        "trace",
        "-e",
        "trace=fsync,fdatasync,write,pwritev2",
        BINARY,
    ]);
    Ran::of(traced.args(["--mode", "json", "go"]).args(model.flags())).succeeded();

    let trace = user.read("trace");
    let before = trace.split_once("agent_settled").unwrap().0;
    let synced = before.lines().filter(|line| line.contains("sync(") && !line.contains("/cache/"));
    let synced: Vec<_> =
        synced.map(|line| PathBuf::from(line.split(['<', '>']).nth(1).unwrap())).collect();
    let session = synced.first().unwrap();
    assert_eq!(session.extension().unwrap(), "jsonl");
    assert_eq!(synced, session.ancestors().take(4).collect::<Vec<_>>());
    assert_eq!(synced[3], user.mortise_home);
}

#[test]
fn logs_are_bounded_together_and_the_oldest_go_first() {
    let user = User::new();
    let space = run_in(&user, &[], "echo mine >/tmp/bash-notes.log");
    // The size counts, though a file with a hole takes no room.
    for (age, bytes) in [(1, 1000), (2, 1 << 30), (3, 1000)] {
        let log = File::create(space.join(format!("bash-0000000{age}.log"))).unwrap();
        log.set_len(bytes).unwrap();
        log.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
    }
    let other = run_in(&user, &[], "seq 100000");
    assert_eq!(names(&space), ["bash-00000001.log", "bash-notes.log"]);
    assert_eq!(names(&other).len(), 1);
}

#[test]
fn a_sweep_takes_old_logs_and_leftovers_but_nothing_of_a_session_that_exists() {
    let user = User::new();
    let save = "seq 100000; echo mine >/tmp/saved";
    let session_of = |space: &Path| {
        let links = space.with_file_name("sessions");
        fs::read_link(links.join(&names(&links)[0])).unwrap()
    };
    let shelved = run_in(&user, &[], save);
    let outside = run_in(&user, &["--session", "s.jsonl"], save);
    let deleted = run_in(&user, &[], save);
    fs::remove_file(session_of(&deleted)).unwrap();
    let unnoted = run_in(&user, &["--session", "old.jsonl"], save);
    fs::remove_dir_all(unnoted.with_file_name("sessions")).unwrap();
    let unmounted =
        run_in(&user, &["--session", user.write("usb/s.jsonl", "").to_str().unwrap()], save);
    fs::remove_dir_all(user.path("usb")).unwrap();
    let forked = run_in(&user, &[], save);
    let parent = session_of(&forked);
    let mut rpc = Rpc::start(&user, &ModelServer::replaying(Vec::new()));
    rpc.ok(json!({ "type": "switch_session", "sessionPath": parent }));
    rpc.ok(json!({ "type": "clone" }));
    drop(rpc);
    fs::remove_file(parent).unwrap();

    let unsaved = run_in(&user, &["--no-session"], save);
    let temporary = unsaved.ancestors().nth(2).unwrap();
    let strangers = [temporary.join("mortise-notes/a"), user.mortise_home.join("plugins/.tmp")];
    let drafts = [".tmpA1b2C3", "plugins/.tmpA1b2C3"].map(|it| user.mortise_home.join(it));
    strangers.iter().chain(&drafts).for_each(|path| drop(user.write(path, "")));

    sweep(&user);
    assert!(drafts.iter().all(|draft| draft.exists()));
    assert_eq!([&shelved, &deleted, &unsaved].map(|space| names(space).len()), [2; 3]);

    let_pass(&user, 8);
    sweep(&user);
    assert_eq!(names(&deleted), ["saved"]);
    assert!(!drafts.iter().any(|draft| draft.exists()));

    let_pass(&user, 31);
    sweep(&user);
    for space in [shelved, outside, unnoted, unmounted, forked] {
        assert_eq!(names(&space), ["saved"], "{space:?}");
    }
    assert!(!deleted.parent().unwrap().exists());
    assert_eq!(names(temporary), ["mortise-notes"]);
    assert!(strangers.iter().all(|path| path.exists()));
}

#[test]
fn scratch_space_that_is_in_use_is_never_swept() {
    let mut user = User::new().with(&["--no-session"]);
    let replies =
        vec![bash("echo mine >/tmp/saved"), says("done"), bash("cat /tmp/saved"), says("done")];
    let model = ModelServer::replaying(replies);
    let mut rpc = Rpc::start(&user, &model);
    rpc.ask("save");
    user.flags.clear();
    let_pass(&user, 400);
    sweep(&user);
    rpc.ask("read");
    assert_eq!(model.results()[1], "mine\n");
}
