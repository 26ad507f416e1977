//! A file that is named on the command line can be a pipe.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Stdio;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, kill_process};

use super::mock::user;
use super::sessions::{echo, said};
use crate::support::pty::Terminal;
use crate::support::{BINARY, Has, Ran, User, wait_until};

/// In `line`, `$0` is Mortise.
fn shell(user: &User, line: &str) -> Ran {
    Ran::of(user.program("bash").args(["-c", line, BINARY]))
}

#[test]
fn a_script_can_come_from_a_pipe() {
    let script = r#"echo '[{"text": "Played."}]'"#;
    for line in [
        format!(r#""$0" -p go --model script:<({script})"#),
        format!(r#"{script} | "$0" -p go --model script:/dev/stdin"#),
    ] {
        assert_eq!(shell(&user(), &line).succeeded(), "Played.\n");
    }
}

#[test]
fn so_can_an_agent_file_and_attachments() {
    let (user, model) = (user(), echo());
    let line = format!(
        r#"mkfifo named; timeout 120 sh -c 'echo third >named' >/dev/null 2>&1 &
        echo second | "$0" -p go @<(echo first) @/dev/stdin @named \
            --agent <(echo 'description = "A piper."') --model test --base-url {}"#,
        model.server.url("/v1")
    );
    shell(&user, &line).succeeded();
    model.last()["messages"][0].to_string().has("A piper.");
    said(&model)[0].has(">\nfirst\n").has("stdin\">\nsecond\n").has("named\">\nthird\n");
}

#[test]
fn standard_input_is_no_part_of_the_prompt_if_a_flag_names_it() {
    let user = user();
    user.write("turns.json", r#"[{"text": "{}"}]"#);
    for (flag, input) in [("--output-schema", "{}"), ("--mcp-config", r#"{"mcpServers": {}}"#)] {
        let line =
            format!(r#"echo '{input}' | "$0" -p go --model script:turns.json {flag} /dev/stdin"#);
        assert_eq!(shell(&user, &line).succeeded(), "{}\n");
    }
}

#[test]
fn a_pipe_is_not_attached_if_it_is_hidden_or_a_workspace_links_to_it() {
    let (user, model) = (user(), echo());
    shell(&user, "mkfifo .env").succeeded();
    symlink("/dev/stdin", user.path("notes")).unwrap();
    for name in ["@.env", "@notes"] {
        Ran::fed(&mut model.command(&user, &["-p", name]), "x").failed(1).has("may not read it");
    }
}

#[test]
fn ctrl_c_ends_the_wait_for_a_pipe() {
    let (user, model) = (user(), echo());
    shell(&user, "mkfifo fifo").succeeded();
    // This fails until Mortise has the other end.
    let open = || {
        let (flags, mut writer) = (OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, None);
        wait_until(|| {
            writer = rustix::fs::open(user.path("fifo"), flags, Mode::empty()).ok();
            writer.is_some()
        });
        writer
    };
    for argument in ["@fifo", "--agent=fifo", "--model=script:fifo"] {
        let mut command = model.command(&user, &["go", argument]);
        let mut host = command.stderr(Stdio::null()).spawn().unwrap();
        let writer = open();
        kill_process(Pid::from_child(&host), Signal::INT).unwrap();
        wait_until(|| host.try_wait().unwrap().is_some());
        assert_eq!(host.wait().unwrap().code(), Some(130));
        drop(writer);

        let mut command = model.command(&user, &["go", argument]);
        command.env("TERM", "xterm");
        let (mut terminal, _writer) = (Terminal::run(command), open());
        terminal.type_line("\x03\x03");
        assert_eq!(terminal.finish().0, 130);
    }
}

#[test]
fn a_config_that_is_linked_to_dev_null_is_empty() {
    let (user, model) = (user(), echo());
    let config = user.mortise_home.join("config.toml");
    fs::remove_file(&config).unwrap();
    symlink("/dev/null", config).unwrap();
    assert_eq!(model.run(&user, &["-p", "go"]).succeeded(), "re go\n");
}
