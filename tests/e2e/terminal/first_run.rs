//! The first run ever, which has the bundled plugins to compile.

use crate::support::model::{ModelServer, says};
use crate::support::pty::Terminal;
use crate::support::{Has, User};

fn start(user: &User, model: &ModelServer, arguments: &[&str]) -> Terminal {
    let mut command = user.command(arguments);
    command.args(model.flags());
    Terminal::run(command)
}

#[test]
fn the_interactive_terminal_says_what_it_is_compiling() {
    let (user, model) = (User::with_empty_cache(), ModelServer::replaying(vec![says("Hello.")]));
    let mut terminal = start(&user, &model, &["go"]);
    terminal.expect("Compiling").expect("Hello.").type_line("/quit\r");
    assert_eq!(terminal.finish().0, 0);
}

#[test]
fn print_mode_says_so_too_and_only_once() {
    let (user, model) = (User::with_empty_cache(), ModelServer::replaying(vec![says("Hello."); 2]));
    let run = || start(&user, &model, &["-p", "go"]).finish().1;
    run().split_once("Hello.").unwrap().0.has("Compiling");
    assert_eq!(run(), "Hello.\r\n");
}
