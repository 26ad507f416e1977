//! `MORTISE_LOG` leaves the screen to the conversation.

use std::fs;
use std::os::unix::fs::MetadataExt;

use super::support::{READY, Tmux};
use crate::support::model::{ModelServer, says};
use crate::support::{BINARY, Has, User};

#[test]
fn the_log_goes_to_a_private_file_that_is_named_and_old_ones_go() {
    let user = User::new();
    let directory = user.mortise_home.join("logs");
    for number in 10..22 {
        user.write(directory.join(format!("20{number}.log")), "");
    }
    let model = ModelServer::replaying(vec![says("hello there")]);
    let flags = model.flags();
    let command = ["env", "MORTISE_LOG=debug", BINARY].into_iter();
    let tmux =
        Tmux::run(&user, &command.chain(flags.iter().map(String::as_str)).collect::<Vec<_>>());
    tmux.wait(READY);
    let screen = tmux.send("go").settle("hello there").replace('\n', "");

    let mut logs: Vec<_> = fs::read_dir(&directory).unwrap().map(|it| it.unwrap().path()).collect();
    logs.sort();
    assert_eq!((logs.len(), &logs[0]), (10, &directory.join("2013.log")));
    screen.has(&format!("The log is in {}", logs[9].display())).lacks("DEBUG");
    user.read(&logs[9]).has("answered HTTP 200");
    assert_eq!(fs::metadata(&logs[9]).unwrap().mode() & 0o777, 0o600);
}
