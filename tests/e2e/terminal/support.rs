//! A tmux server for one test, and a model whose replies the test sends piece by piece.

use std::io::Write;
use std::net::Shutdown;
use std::process::Command;
use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::model::{ModelServer, stream};
use crate::support::server::Server;
use crate::support::{BINARY, Ran, User};

/// Runs its arguments, and says how that left the terminal.
const WRAPPER: &str = r#"echo earlier output; before=$(stty -g)
sh -c 'echo $$ >"$0"; exec "$@"' "$0" "$@"; code=$?
[ "$before" = "$(stty -g)" ] && echo "exit $code, restored"; exec cat -v"#;

/// The status line has it, so it shows once Mortise is ready.
pub const READY: &str = " · ↑";
pub const CAN_ANSWER: &str = "↑↓ to choose";

pub struct Tmux<'a> {
    user: &'a User,
    directory: TempDir,
}

impl<'a> Tmux<'a> {
    /// Mortise at 80 by 24, ready for a prompt.
    pub fn start(user: &'a User, model: &ModelServer, arguments: &[&str]) -> Self {
        let flags = model.flags();
        let flags = flags.iter().chain(&user.flags).map(String::as_str);
        let command: Vec<_> = [BINARY].into_iter().chain(flags).chain(arguments.to_vec()).collect();
        let tmux = Self::run(user, &command);
        tmux.wait(READY);
        tmux
    }

    pub fn run(user: &'a User, command: &[&str]) -> Self {
        let tmux = Self { user, directory: tempfile::tempdir_in(&user.outside).unwrap() };
        let mut start = tmux.client();
        start.args(["set", "-g", "history-limit", "20000", ";", "set", "-g", "status", "off", ";"]);
        start.args(["new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", WRAPPER]);
        Ran::of(start.arg(tmux.directory.path().join("pid")).args(command)).succeeded();
        tmux
    }

    pub fn tmux(&self, arguments: &[&str]) -> String {
        Ran::of(self.client().args(arguments)).succeeded()
    }

    /// Keys by tmux's names for them.
    pub fn press(&self, keys: &[&str]) -> &Self {
        self.tmux(&[&["send-keys"], keys].concat());
        // Text that follows a line sooner than anyone could type it makes a paste of both.
        if matches!(keys.last(), Some(&("Enter" | "C-j"))) {
            std::thread::sleep(Duration::from_millis(30));
        }
        self
    }

    pub fn write(&self, text: &str) -> &Self {
        self.press(&["-l", "--", text])
    }

    pub fn send(&self, text: &str) -> &Self {
        self.write(text).press(&["Enter"])
    }

    pub fn paste(&self, text: &str) -> &Self {
        self.paste_with(&["-p"], text)
    }

    /// As a terminal with no bracketed paste does.
    pub fn paste_bare(&self, text: &str) -> &Self {
        self.paste_with(&[], text)
    }

    fn paste_with(&self, flags: &[&str], text: &str) -> &Self {
        Ran::fed(self.client().args(["load-buffer", "-"]), text).succeeded();
        self.tmux(&[&["paste-buffer"], flags].concat());
        self
    }

    pub fn resize(&self, columns: usize, rows: usize) {
        self.tmux(&["resize-window", "-x", &columns.to_string(), "-y", &rows.to_string()]);
        let rule = format!("\n{}\n", "─".repeat(columns - 1));
        self.wait_for(|screen| screen.contains(&rule));
    }

    pub fn signal(&self, signal: Signal) {
        let pid = std::fs::read_to_string(self.directory.path().join("pid")).unwrap();
        kill_process(Pid::from_raw(pid.trim().parse().unwrap()).unwrap(), signal).unwrap();
    }

    /// The scrollback and the screen.
    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-S", "-"])
    }

    /// With the escape sequences for its colours, except those that some versions add for the default.
    pub fn coloured(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-e", "-S", "-"]).replace("\x1b[49m", "")
    }

    /// One of tmux's format variables.
    pub fn variable(&self, name: &str) -> String {
        self.tmux(&["display-message", "-p", &format!("#{{{name}}}")]).trim().into()
    }

    #[track_caller]
    pub fn wait(&self, text: &str) -> String {
        self.wait_for(|screen| screen.contains(text))
    }

    /// Until `text` has appeared and nothing is under way.
    #[track_caller]
    pub fn settle(&self, text: &str) -> String {
        self.wait_for(|screen| screen.contains(text) && !screen.contains("Esc stops"))
    }

    /// Until the editor holds just these rows.
    #[track_caller]
    pub fn wait_for_draft(&self, rows: &str) {
        self.wait(&format!("\n\n{}\n───", format!("› {rows}").trim_end()));
    }

    /// A capture can fall in the middle of a frame, so two in a row must agree.
    #[track_caller]
    pub fn wait_for(&self, is_done: impl Fn(&str) -> bool) -> String {
        let (start, mut previous) = (Instant::now(), String::new());
        loop {
            let screen = self.screen();
            if is_done(&screen) && screen == previous {
                return screen;
            }
            assert!(start.elapsed() < Duration::from_secs(60), "it never happened:\n{screen}");
            previous = screen;
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn client(&self) -> Command {
        let mut command = self.user.program("tmux");
        command.env("SHELL", "/bin/sh").args(["-u", "-f", "/dev/null", "-S"]);
        command.arg(self.directory.path().join("s"));
        command
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        _ = self.client().arg("kill-server").output();
    }
}

pub struct LiveModel {
    pub server: ModelServer,
    pieces: Sender<String>,
}

impl LiveModel {
    pub fn start() -> Self {
        let (pieces, receiver) = channel::<String>();
        let receiver = Mutex::new(receiver);
        let server = Server::start(move |_, socket| {
            _ = socket.write_all(b"HTTP/1.1 200 X\r\ncontent-type: text/event-stream\r\n\r\n");
            for piece in receiver.lock().unwrap().iter() {
                _ = socket.write_all(piece.as_bytes());
                if piece.ends_with("[DONE]\n\n") {
                    break;
                }
            }
            _ = socket.shutdown(Shutdown::Both);
        });
        Self { server: ModelServer(server), pieces }
    }

    /// One event for each token.
    pub fn say<T: AsRef<str>>(&self, tokens: &[T]) {
        let event = |token: &T| {
            let chunk =
                json!({ "choices": [{ "index": 0, "delta": { "content": token.as_ref() } }] });
            format!("data: {chunk}\n\n")
        };
        self.send(tokens.iter().map(event).collect());
    }

    pub fn end(&self) {
        self.send(stream(&[], "stop"));
    }

    pub fn send(&self, events: String) {
        self.pieces.send(events).unwrap();
    }
}

/// The text of each of the user's messages in the latest request.
pub fn prompts(model: &ModelServer) -> Vec<String> {
    let body = model.bodies().pop().unwrap();
    let text = |content: &Value| match content.as_array() {
        Some(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
        None => content.as_str().unwrap().to_owned(),
    };
    let messages = body["messages"].as_array().unwrap().iter();
    messages.filter(|it| it["role"] == "user").map(|it| text(&it["content"])).collect()
}
