//! The first run ever, which compiles only the plugins that do not say what they offer.

use crate::support::components::mimic;
use crate::support::model::{ModelServer, says};
use crate::support::pty::Terminal;
use crate::support::{Has, User};

fn with_a_new_plugin() -> User {
    let user = User::with_empty_cache().with(&["--plugins", "p.wasm"]);
    user.write("p.wasm", mimic(&[&["t", r#"{"type":"object"}"#]]));
    user
}

fn start(user: &User, model: &ModelServer, arguments: &[&str]) -> Terminal {
    let mut command = user.command(arguments);
    command.args(model.flags());
    Terminal::run(command)
}

#[test]
fn the_bundled_plugins_are_not_waited_for() {
    let model = ModelServer::replaying(vec![says("Hello.")]);
    assert_eq!(start(&User::with_empty_cache(), &model, &["-p", "go"]).finish().1, "Hello.\r\n");
}

#[test]
fn the_interactive_terminal_says_what_it_is_compiling() {
    let user = with_a_new_plugin();
    let model = ModelServer::replaying(vec![says("Hello.")]);
    let mut terminal = start(&user, &model, &["go"]);
    terminal.expect("Compiling").expect("Hello.").type_line("/quit\r");
    assert_eq!(terminal.finish().0, 0);
}

#[test]
fn print_mode_says_so_too_and_only_once() {
    let user = with_a_new_plugin();
    let model = ModelServer::replaying(vec![says("Hello."); 2]);
    let run = || start(&user, &model, &["-p", "go"]).finish().1;
    run().split_once("Hello.").unwrap().0.has("Compiling");
    assert_eq!(run(), "Hello.\r\n");
}
