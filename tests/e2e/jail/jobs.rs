//! What a call leaves running, as the model finds it in later calls.

use std::fs::File;

use serde_json::json;

use super::person::Person;
use crate::support::{Has, wait_until};

/// Says each step, in colour, once the file of that name exists.
const STEPS: &str = r#"for step; do
    until [ -e $step ]; do sleep 0.02; done
    printf '1%%\r\033[32mnow\033[0m %s\n' $step
done; exit 7"#;

/// Like a development server, it dies if another has the port.
const SERVER: &str = "import socket, time
time.sleep(0.4)
port = socket.create_server(('127.0.0.1', 8000))
print('\\033[1mListening\\033[0m on', 8000, flush=True)
time.sleep(600)";

#[test]
fn a_job_is_listed_read_and_waited_for() {
    let person = Person::new();
    person.write("steps", STEPS);
    let run = person.start(&[]);
    run.bash("echo first\nsh steps a b c &")
        .has("first\n\n[Still running, as job %1.")
        .has("`jobs %1` prints its new output, `wait %1 --for PATTERN`");
    assert_eq!(run.bash("jobs"), "[1] Running  sh steps a b c &\n");
    assert_eq!(run.bash("touch a; wait %1 --for 'now a$'"), "now a\n");
    assert_eq!(run.bash("jobs %1"), "[1] Running  sh steps a b c &\n");

    // What has been read does not match again, and a wait's timeout spares the job.
    let again = run.call(json!({ "command": "wait %1 --for 'now a'", "timeout": 0.3 }));
    again.has("timed out").has("Job %1 goes on");
    run.bash("touch b; until jobs | grep -q 'of new output'; do sleep 0.02; done; jobs %sh > raw");
    assert_eq!(run.bash("tail -1 raw | cat -v"), "1%^M^[[32mnow^[[0m b\n");

    run.bash("touch c; wait")
        .has("now c\n\nCommand exited with code 7")
        .has("[Job %1 (sh steps a b c &) has ended with status 7.]");
    assert_eq!(run.bash("jobs; wait %1; echo $?"), "7\n");
    run.bash("wait %1 --for more").has("%1 has ended, and no new line matched").has("code 1");
    run.bash("wait %2").has("%2: no such job").has("code 127");
}

#[test]
fn a_server_is_started_awaited_and_restarted_in_one_call_each() {
    let person = Person::new();
    person.write("server.py", SERVER);
    let run = person.start(&[]);
    let start = "python3 server.py & wait --for listening && echo up";
    run.bash(&format!("set -eu; {start}")).has("Listening on 8000\nup\n").has("job %1");
    run.bash(&format!("kill %1; {start}"))
        .has("Listening on 8000\nup\n")
        .has("as job %2")
        .has("Job %1 (set -eu; python3 server.py &) has ended with status 143");
    run.bash(start).has("Address already in use").has("no line matched").lacks("Still running");

    // After its own `&`, a script's `%1` is bash's, and so are `wait` and `jobs -p` with no operand.
    let own = "wait; jobs -p; sleep 600 & sleep 601 & kill %1 %2; wait; echo done";
    assert_eq!(run.bash(own), "done\n");
    person.write("tidy", "kill %2 || jobs");
    run.bash("eval bash tidy").has("no such job").lacks("Running");
    run.bash("kill -0 %2 && kill -HUP %2").has("takes a process id").has("code 2");
    run.bash("kill $(jobs -p)").has("Job %2").has("has ended");
}

#[test]
fn the_end_of_a_job_comes_with_the_next_result_once() {
    let person = Person::new();
    person.write("steps", STEPS);
    let run = person.start(&[]);
    run.bash("sh steps a &");
    let ended = run.bash("touch a; while kill -0 %1; do sleep 0.02; done");
    assert_eq!(ended, "[Job %1 (sh steps a &) has ended with status 7. Its last output:]\nnow a");
    assert_eq!(run.bash("true"), "(no output)");
}

#[test]
fn a_job_that_floods_keeps_running_and_only_its_end_is_kept() {
    let person = Person::new();
    let run = person.start(&[]);
    run.bash("{ until [ -e go ]; do sleep 0.02; done; seq 3000000; } &");
    run.bash("touch go; while kill -0 %1; do sleep 0.02; done").has("`jobs %1` prints its last");
    run.bash("jobs %1 > all; sed -n 2p all; tail -1 all; tail -n +3 all | wc -c")
        .has("[20 MiB of earlier output was not kept]\n3000000\n1048576\n");
}

#[test]
fn a_wait_for_output_that_goes_to_a_file_fails_at_once() {
    let person = Person::new();
    let run = person.start(&[]);
    run.bash("sleep 600 > log 2>&1 &").has("with its output redirected").lacks("--for");
    run.bash("wait %1 --for ready").has("until grep -q").lacks("timed out");
    run.bash("sleep 600 > log 2>&1 & wait --for ready").has("until grep -q").lacks("timed out");
    run.bash("cd . && sleep 600 > log 2>&1 &").has("with its output redirected");
}

#[test]
fn kill_ends_a_daemon_that_ignores_term_with_or_without_the_jail() {
    for (flags, detach) in [(&[][..], "setsid"), (&["--no-jail"], "")] {
        let person = Person::new();
        person.write(
            "daemon",
            format!("trap '' TERM; {detach} flock lock sh -c 'touch up; sleep 600' &"),
        );
        let run = person.start(flags);
        run.bash("sh daemon").has("job %1");
        wait_until(|| person.path("up").exists());
        run.bash("kill %1").has("Job %1 (sh daemon) has ended");
        assert!(File::open(person.path("lock")).unwrap().try_lock().is_ok());
    }
}

#[test]
fn past_32_jobs_an_ended_one_makes_room_or_the_result_says_so() {
    let person = Person::new();
    let run = person.start(&[]);
    (1..=32).for_each(|number| _ = run.bash("sleep 600 &").has(&format!("job %{number}")));
    run.bash("sleep 600 &").has("32 jobs are running already");
    run.bash("kill %5; sleep 600 &").has("job %33");
}

#[test]
fn what_the_jail_kept_from_a_job_is_explained_with_its_output() {
    let person = Person::new();
    person.write(".env", "KEY=decoy");
    person.write("late", "until [ -e $1 ]; do sleep 0.02; done; cat ./.env");
    let run = person.start(&[]);
    run.bash("sh late a &").lacks("read:.env");
    run.bash("touch a; wait %1").has("read:.env");
    run.bash("sh late b &");
    run.bash("touch b; while kill -0 %2; do sleep 0.02; done").has("read:.env");
}
