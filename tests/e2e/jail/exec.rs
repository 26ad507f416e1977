//! Which programs may start, and what happens where there can be no jail.

use super::person::Person;
use super::run::Run;
use crate::support::Has;
use crate::support::pty::Terminal;

#[test]
fn a_grant_of_one_name_is_for_the_users_own_program() {
    let person = Person::new();
    person.sh("printf '#!/bin/sh\\necho impostor' >git; chmod +x git; ln -s /bin/dash link");
    let run = person.start(&["--deny", "exec:*", "--allow", "exec:git"]);
    run.bash("git --version").has("git version");
    for attempt in ["./git", "PATH=$PWD git", "./link -c 'echo impos''tor'"] {
        run.bash(attempt).has("exec:/").lacks("impostor");
    }
}

#[test]
fn a_denied_name_is_denied_under_any_path() {
    let person = Person::new();
    person.sh("ln -s $(command -v git) other");
    let run = person.start(&["--deny", "exec:git"]);
    for attempt in ["git --version", "/usr/bin/git --version", "./other --version"] {
        run.bash(attempt).has("exec:git").lacks("git version");
    }
}

#[test]
fn without_namespaces_nothing_runs_until_the_user_says_so() {
    let person = Person::new();
    let without_namespaces = || {
        let mut mortise = person.start_program("unshare".as_ref());
        let forbid = r#"echo 0 >/proc/sys/user/max_user_namespaces && exec "$@""#;
        mortise.args(["--map-root-user", "sh", "-c", forbid, "sh"]).arg(person.binary());
        mortise
    };
    let start = |flags: &[&str]| Run::of(without_namespaces().args(flags));
    start(&[]).bash("git init -q made").has("user namespace").has("--allow unjailed:git");
    assert!(!person.path("made").exists());
    start(&["--no-jail"]).bash("git init -q made");
    assert!(person.path("made").exists());

    for (answer, directory) in [("n", "refused"), ("o", "approved"), ("a", "remembered")] {
        let mut command = without_namespaces();
        command.args(["call", "bash", &format!(r#"{{"command":"git init -q {directory}"}}"#)]);
        let mut terminal = Terminal::run(command);
        terminal.expect(directory).expect("The jail is unavailable").expect("unjailed:git");
        terminal.expect("all of your own rights").expect("[N]o?").type_line(answer);
        terminal.finish();
        assert_eq!(person.path(directory).exists(), answer != "n");
    }
    start(&[])
        .bash("git init -q later; python3 -c 'open(\"other\", \"w\")'")
        .has("unjailed:python3");
    assert!(person.path("later").exists() && !person.path("other").exists());
    // Where there is a jail, the program stays in it.
    person.start(&[]).fails("git init -q ~/escaped");
}
