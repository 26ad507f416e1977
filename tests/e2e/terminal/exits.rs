//! The terminal is left as it was found.

use rustix::process::Signal;

use super::support::{LiveModel, READY, Tmux};
use crate::support::model::{ModelServer, says};
use crate::support::{BINARY, Has, Ran, User};

#[test]
fn a_signal_in_mid_reply_restores_the_terminal() {
    for (signal, code) in [(Signal::TERM, 143), (Signal::HUP, 129), (Signal::INT, 130)] {
        let (user, model) = (User::new(), LiveModel::start());
        let tmux = Tmux::start(&user, &model.server, &["go"]);
        model.say(&["So far"]);
        tmux.wait("So far");
        tmux.signal(signal);
        tmux.wait(&format!("exit {code}, restored")).has("So far").lacks("───");
        assert_eq!([tmux.variable("cursor_flag"), tmux.variable("wrap_flag")], ["1", "1"]);
        tmux.paste("pasted\n").wait("pasted\npasted").lacks("200~");
    }
}

#[test]
fn control_c_twice_quits_and_so_does_a_failure_to_start() {
    let user = User::new();
    let tmux = Tmux::start(&user, &ModelServer::replaying(Vec::new()), &[]);
    tmux.press(&["C-c"]).wait("Ctrl+C again quits");
    tmux.press(&["C-c"]).wait("exit 130, restored");
    let keyless = Tmux::run(&user, &[BINARY, "--model", "openai"]);
    keyless.wait("exit 2, restored").has("needs a key").lacks("───");
}

#[test]
fn control_z_gives_the_terminal_to_the_shell_until_fg() {
    let user = User::new();
    let tmux = Tmux::run(&user, &["bash", "--norc", "-i"]);
    user.write("script.json", "[]");
    tmux.send(&format!("{BINARY} --model script:script.json")).wait(READY);
    tmux.write("draft").press(&["C-z"]).wait("Stopped").lacks("───");
    tmux.send("fg").wait_for_draft("draft");
    tmux.press(&["C-a"]).write("my ").wait_for_draft("my draft");
}

#[test]
fn in_a_pipeline_it_prints_the_answer_alone() {
    let (user, model) = (User::new(), ModelServer::replaying(vec![says("**Plain**")]));
    assert_eq!(Ran::fed(user.command(&[]).args(model.flags()), "go").succeeded(), "**Plain**\n");
    user.run(&[]).failed(2).has("give a prompt");
}
