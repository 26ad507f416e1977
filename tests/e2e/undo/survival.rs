//! Kills, a full disk, and two runs at once.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use proptest::prelude::Rng;
use proptest::test_runner::TestRunner;
use serde_json::json;

use super::{assert_tree, bash, native, tree};
use crate::jail::person::Person;
use crate::support::mcp::McpClient;
use crate::support::{BINARY, Has, Ran, User, seeded, wait_until};

const KILLS: usize = 200;

fn fill(user: &User) {
    for number in 0..60 {
        user.write(format!("d{}/f{number}", number % 6), format!("{number:>3000}"));
    }
}

/// Kills the command after `delay`, and waits until all that it started has ended.
fn kill_after(user: &User, arguments: &[&str], delay: Duration) {
    let mut command = user.command(arguments);
    let mut host = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    std::thread::sleep(delay);
    host.kill().and_then(|()| host.wait()).unwrap();
    let is_in_workspace = |process: fs::DirEntry| {
        process.path().join("cwd").read_link().is_ok_and(|cwd| cwd == user.workspace)
    };
    wait_until(|| !fs::read_dir("/proc").unwrap().flatten().any(is_in_workspace));
}

#[test]
fn kills_during_calls_and_during_undos_lose_nothing() {
    let user = User::new();
    fill(&user);
    let whole = tree(&user.workspace);
    let damage = "for f in d0/* d1/*; do echo x >$f; done; mv d2 moved; rm -r d3 d4; chmod 700 d5";
    let calls = [damage.to_owned(), native(damage)].map(|it| json!({ "command": it }).to_string());
    let time = |arguments: &[&str]| {
        let start = Instant::now();
        user.run(arguments).succeeded();
        start.elapsed()
    };
    let times = calls.each_ref().map(|call| (time(&["call", "bash", call]), time(&["undo"])));

    let last = Path::new("d5");
    let mut runner = TestRunner::new(seeded(1));
    let mut part_of = |time: Duration| time * (runner.rng().next_u32() % 1000) / 900;
    let (mut half_done, mut half_undone) = (0, 0);
    for round in 0..KILLS / 2 {
        let (call_time, undo_time) = times[round % 2];
        kill_after(&user, &["call", "bash", &calls[round % 2]], part_of(call_time));
        let damaged = tree(&user.workspace);
        half_done += usize::from(damaged != whole && damaged[last] == whole[last]);

        kill_after(&user, &["undo"], part_of(undo_time));
        half_undone += usize::from(![&whole, &damaged].contains(&&tree(&user.workspace)));
        let undone = user.run(&["undo"]);
        assert_tree(&user, &whole, &format!("in round {round}, after {undone:?}"));
    }
    assert!(half_done > 0 && half_undone > 0, "no kill landed midway: {half_done}, {half_undone}");
}

#[test]
fn an_undo_that_is_killed_at_any_of_its_changes_can_be_finished() {
    let user = User::new();
    user.write("d/e/f", "deep");
    user.write("file", "flat");
    let whole = tree(&user.workspace);
    for call in ["mkdirat", "unlinkat", "renameat", "fchmod", "fchmodat"] {
        for count in 1.. {
            bash(&user, "rm -r d file; echo x >d; mkdir file; touch file/in").ok();
            let mut strace = user.program("strace");
            let kill = format!("inject={call}:signal=KILL:when={count}");
            strace.args(["-f", "-o", "/dev/null", "-e", &kill, BINARY, "undo"]);
            let was_killed = Ran::of(&mut strace).code != Some(0);
            let undone = was_killed.then(|| user.run(&["undo"]));
            assert_tree(&user, &whole, &format!("after {call} {count}: {undone:?}"));
            if !was_killed {
                assert!(count > 1, "an undo makes no {call}");
                break;
            }
        }
    }
}

#[test]
fn what_the_user_does_after_a_kill_is_not_undone_with_it() {
    let person = Person::as_the_tests_run();
    fill(&person);
    let run = person.start(&[]);
    run.begin(&native("rm -r d0; echo agent >d1/f1; sleep 600"));
    wait_until(|| person.read("d1/f1") == "agent\n");
    std::thread::sleep(Duration::from_millis(300));
    drop(run);
    std::thread::sleep(Duration::from_secs(1));
    person.write("d2/f2", "mine");
    fs::rename(person.path("d3"), person.path("renamed")).unwrap();
    person.run(&["undo"]).stdout.has("restore d0/").has("revert  d1/f1").has("leave   d2/f2");
    assert_eq!(person.read("d2/f2"), "mine");
    assert!(person.path("renamed/f3").exists() && !person.path("d3/f3").exists());
}

/// Runs `script` where `$0` is Mortise, and `directory` has a disk of 4 MiB that `fill` fills.
fn on_a_small_disk(user: &User, directory: &str, script: &str) -> String {
    let start = format!(
        r#"D={directory}; mkdir -p "$D"; mount -t tmpfs -o size=4m small "$D" && cd "$PWD" || exit
        fill() {{ cat /dev/zero >"$D/filler" 2>/dev/null; }}"#
    );
    let script = format!("{start}\n{script}");
    Ran::of(user.program("unshare").args(["-rm", "sh", "-c", &script, BINARY])).succeeded()
}

#[test]
fn with_no_room_for_a_copy_nothing_is_changed_and_earlier_copies_stay() {
    let user = User::new();
    fill(&user);
    let whole = tree(&user.workspace);
    let script = r#"
        "$0" call bash '{"command":"rm -r d0"}' && fill
        "$0" call bash '{"command":"rm -r d1"}'
        "$0" call bash '{"command":"/bin/dash -c \"rm -r d2\""}'
        rm "$D/filler" && "$0" undo"#;
    let printed = on_a_small_disk(&user, "$MORTISE_HOME/undo", script);
    printed.has("Denied write:d1/").has("Denied exec:dash").has("--no-undo");
    assert_tree(&user, &whole, &printed);
}

#[test]
fn the_store_leaves_room_on_its_disk() {
    let user = User::new();
    (0..8).for_each(|number| {
        drop(user.write(number.to_string(), number.to_string().repeat(500_000)))
    });
    let script = r#""$0" call bash '{"command":"/bin/true"}'; df --output=avail "$D" | tail -1"#;
    let printed = on_a_small_disk(&user, "$MORTISE_HOME/undo", script);
    assert!(printed.lines().last().unwrap().trim().parse::<u32>().unwrap() > 1900, "{printed}");
}

#[test]
fn an_undo_that_fills_the_disk_goes_on_when_there_is_room() {
    let script = r#"
        seq 100000 >a; seq 200000 >b; cksum a b >../sums
        "$0" call bash '{"command":"rm a; echo >b"}'; fill
        "$0" undo; ls -A; rm filler
        "$0" undo && cksum a b | cmp - ../sums"#;
    on_a_small_disk(&User::new(), "$PWD", script)
        .has("the disk is full")
        .has("\nb\nfiller\nrestore a");
}

#[test]
fn two_runs_in_one_workspace_lose_nothing() {
    let user = User::new();
    fill(&user);
    let whole = tree(&user.workspace);
    let mut clients = [McpClient::start(&user), McpClient::start(&user)];
    for round in 0..10 {
        let scripts = [0, 1].map(|own| {
            let file = format!("d{own}/f{}", round * 6 + own);
            if round % 2 == 0 {
                native(&format!("rm {file}"))
            } else {
                format!("echo {round} >{file}")
            }
        });
        let ids = [0, 1].map(|own| clients[own].begin("bash", json!({ "command": scripts[own] })));
        clients.iter_mut().zip(ids).for_each(|(client, id)| drop(client.finish(id).ok()));
    }
    (0..20).for_each(|_| drop(user.run(&["undo"])));
    assert_tree(&user, &whole, "after every undo");
}
