//! A model server for any of the four APIs, which can also fail and stall.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::wire::check_history;
use crate::support::server::{Request, Server, respond};
use crate::support::{Ran, User};

pub const APIS: [&str; 4] = ["chat", "responses", "messages", "gemini"];
pub const QUICK_RETRIES: &str = "[requests]\nretries = 2\nbackoff_seconds = 0.001\n";
pub const PNG: &[u8] = b"\x89PNG\x0d\x0a\x1a\x0a\0\0\0\x0dIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0\x90wS\xde\0\0\0\x0cIDATx\x9cc\xf8\xff\xff\x3f\0\x05\xfe\x02\xfe\x0d\xefF\xb8\0\0\0\0IEND\xaeB\x60\x82";

#[derive(Clone)]
pub enum Reply {
    Stream(String),
    Status(u16, &'static [&'static str], String),
    /// Sends the first text, and then the second over and over.
    Stall(String, &'static str),
    /// Sends the first text, then the second over and over for this long, and then the third.
    Pause(String, &'static str, Duration, String),
    HangUp,
}

impl From<String> for Reply {
    fn from(stream: String) -> Self {
        Self::Stream(stream)
    }
}

pub fn refusal(status: u16, message: &str) -> Reply {
    error(status, json!({ "message": message }))
}

pub fn error(status: u16, error: Value) -> Reply {
    Reply::Status(status, &[], json!({ "error": error }).to_string())
}

pub struct Mock {
    pub server: Server,
    pub api: &'static str,
}

impl Mock {
    pub fn new(api: &'static str, replies: impl IntoIterator<Item = impl Into<Reply>>) -> Self {
        let replies: Vec<_> = replies.into_iter().map(Into::into).collect();
        let replies = Mutex::new(replies.into_iter());
        Self::answering(api, move |_| {
            replies.lock().unwrap().next().unwrap_or(refusal(400, "no reply is left"))
        })
    }

    /// Like a real server, it refuses a history whose calls and results do not pair up.
    pub fn answering(
        api: &'static str,
        answer: impl Fn(&Value) -> Reply + Send + Sync + 'static,
    ) -> Self {
        Self::serving(api, move |_, body| {
            check_history(api, body).map_or_else(|fault| refusal(400, &fault), |()| answer(body))
        })
    }

    /// Leaves all to `answer`, which gets the request's path and body.
    pub fn serving(
        api: &'static str,
        answer: impl Fn(&str, &Value) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let server = Server::start(move |request, socket| {
            keep_for_type_check(api, request);
            send(answer(&request.path, &serde_json::from_slice(&request.body).unwrap()), socket);
        });
        Self { server, api }
    }

    pub fn command(&self, user: &User, arguments: &[&str]) -> Command {
        let mut command = user.command(arguments);
        command.env("MORTISE_MODEL", "test").env("MORTISE_BASE_URL", self.server.url("/v1"));
        command.args(["--api", self.api]);
        command
    }

    pub fn run(&self, user: &User, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(user, arguments))
    }

    /// The events of a run that must succeed.
    #[track_caller]
    pub fn events(&self, user: &User, arguments: &[&str]) -> Vec<Value> {
        lines(&self.run(user, &[&["--mode", "json"], arguments].concat()).succeeded())
    }

    /// A `[providers.NAME]` table that points here.
    pub fn as_provider(&self, name: &str) -> String {
        format!(
            "[providers.{name}]\nbase_url = {:?}\napi = {:?}\n",
            self.server.url("/v1"),
            self.api
        )
    }

    pub fn count(&self) -> usize {
        self.server.requests().len()
    }

    #[track_caller]
    pub fn body(&self, number: usize) -> Value {
        serde_json::from_slice(&self.server.requests()[number].body).unwrap()
    }

    pub fn bodies(&self) -> Vec<Value> {
        let requests = self.server.requests();
        requests.iter().map(|request| serde_json::from_slice(&request.body).unwrap()).collect()
    }

    #[track_caller]
    pub fn last(&self) -> Value {
        self.body(self.count() - 1)
    }
}

fn send(reply: Reply, socket: &mut TcpStream) {
    match reply {
        Reply::Stream(body) => respond(socket, 200, &["content-type: text/event-stream"], body),
        Reply::Status(status, headers, body) => respond(socket, status, headers, body),
        Reply::Stall(start, filler) => {
            _ = write!(socket, "HTTP/1.1 200 OK\r\n\r\n{start}");
            while socket.write_all(filler.as_bytes()).is_ok() {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        Reply::Pause(start, filler, time, end) => {
            _ = write!(socket, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{start}");
            let began = Instant::now();
            while began.elapsed() < time && socket.write_all(filler.as_bytes()).is_ok() {
                std::thread::sleep(Duration::from_millis(10));
            }
            _ = socket.write_all(end.as_bytes());
            _ = socket.shutdown(std::net::Shutdown::Write);
        }
        Reply::HangUp => _ = socket.shutdown(std::net::Shutdown::Both),
    }
}

/// `sdk-types` sets the variable, and then checks these against the providers' own types.
fn keep_for_type_check(api: &str, request: &Request) {
    if let Some(directory) = std::env::var_os("MORTISE_KEEP_BODIES") {
        let mut hash = DefaultHasher::new();
        request.body.hash(&mut hash);
        let name = format!("{api}-{:016x}.json", hash.finish());
        std::fs::write(Path::new(&directory).join(name), &request.body).unwrap();
    }
}

/// A user with two files to read, who waits little for retries.
pub fn user() -> User {
    let user = User::new();
    user.configure(QUICK_RETRIES);
    user.write("a.txt", "alpha");
    user.write("b.txt", "beta");
    user
}

pub fn lines(text: &str) -> Vec<Value> {
    text.split_terminator('\n').map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn of_type<'a>(records: &'a [Value], kind: &str) -> Vec<&'a Value> {
    records.iter().filter(|record| record["type"] == kind).collect()
}

/// The finished messages of this role among a run's events.
pub fn messages<'a>(events: &'a [Value], role: &str) -> Vec<&'a Value> {
    let messages = of_type(events, "message_end").into_iter().map(|event| &event["message"]);
    messages.filter(|message| message["role"] == role).collect()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
