//! Questions that a program's own connections and ports bring about.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use super::{Attended, QUESTION, bash, needing};
use crate::support::server::{Server, respond};
use crate::support::{Has, User, wait_until};

const CURL: &str = "curl -sS --fail-with-body --noproxy ''";

fn server() -> Server {
    Server::start(|_, socket| respond(socket, 200, &[], "payload"))
}

/// Beneath the range that the kernel picks from, where only a port of each test's own is tried.
fn free_port(first: u16) -> u16 {
    (first..).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

fn get(port: u16) -> Option<String> {
    let mut socket = TcpStream::connect(("127.0.0.1", port)).ok()?;
    socket.write_all(b"GET /page HTTP/1.0\r\n\r\n").ok()?;
    let mut response = String::new();
    socket.read_to_string(&mut response).ok()?;
    response.ends_with("from the jail").then_some(response)
}

#[test]
fn the_proxy_holds_connections_through_one_question() {
    let (user, server) = (User::new(), server());
    let url = server.url("/");
    let download = bash(&format!(
        "{CURL} --no-progress-meter --parallel --parallel-immediate {url} {url} {url}"
    ));
    let mut run = Attended::start(&user, &vec![download; 3]);
    assert_eq!(run.next(&["once"]), "payload".repeat(3));
    assert_eq!(run.wanted(), [format!("net:127.0.0.1:{}", server.port)]);
    run.next(&["no"]).has("the user refused it").lacks("needs");
    run.next(&[]).has("the user refused it");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_name_that_a_wildcard_cannot_reach_is_asked_for() {
    let (user, server) = (User::new().with(&["--allow", "net:*"]), server());
    let mut run =
        Attended::start(&user, &[bash(&format!("{CURL} http://localhost:{}/", server.port))]);
    assert_eq!(run.next(&["once"]), "payload");
    run.questions[0]["title"].as_str().unwrap().has("public addresses only");
}

#[test]
fn a_question_outlasts_a_clients_patience_and_goes_with_its_program() {
    let (user, server) = (User::new(), server());
    let retrying =
        format!("sh -c \"until {CURL} --max-time 0.2 {}; do echo >>tries; done\"", server.url("/"));
    let mut run = Attended::start(&user, &[bash(&retrying), bash(&retrying)]);
    run.rpc.prompt("go");
    let question = run.rpc.until(QUESTION);
    wait_until(|| user.path("tries").metadata().is_ok_and(|tries| tries.len() > 2));
    run.answer(&question, "once");
    assert_eq!(run.rpc.until_any(&[QUESTION, "agent_settled"])["type"], "agent_settled");

    run.rpc.prompt("go");
    let question = run.rpc.until(QUESTION);
    run.rpc.ok(json!({ "type": "abort" }));
    std::thread::sleep(std::time::Duration::from_secs(2));
    run.answer(&question, "once");
    run.rpc.until("response").to_string().has("no question with this id");
}

#[test]
fn a_denial_in_mid_run_reaches_a_program_that_is_running() {
    let server = server();
    let user = User::new().with(&["--allow", &format!("net:127.0.0.1:{}", server.port)]);
    let script = format!("sh -c \"while {CURL} {}; do sleep 0.05; done\"", server.url("/"));
    let mut run = Attended::start(&user, &[bash(&script)]);
    run.rpc.prompt("go");
    wait_until(|| !server.requests().is_empty());
    run.command("/deny net:*");
    run.rpc.until("agent_settled");
    run.model.results()[0].has("rules deny net:*");
}

#[test]
fn a_port_is_offered_once_a_program_in_the_background_listens_on_it() {
    let (user, port) = (User::new(), free_port(21100));
    user.write("page", "from the jail");
    let serve = format!("python3 -m http.server {port}");
    let script = [bash(&format!("timeout 1.5 {serve}")), bash(&format!("{serve} &"))];
    let mut run = Attended::start(&user, &script);
    run.next(&[]);
    run.next(&[]);
    let question = run.rpc.until(QUESTION);
    assert_eq!(question["permission"]["wanted"][0]["capability"], format!("publish:{port}"));
    assert_eq!(get(port), None);
    run.answer(&question, "always");
    wait_until(|| get(port).is_some());
    drop(run);

    let mut run = Attended::start(&user, &[script[1].clone(), bash("kill %1")]);
    run.next(&[]);
    wait_until(|| get(port).is_some());
    run.next(&[]);
    wait_until(|| TcpListener::bind(("127.0.0.1", port)).is_ok());
}

#[test]
fn the_model_hears_why_a_port_is_not_published() {
    let (user, port) = (User::new(), free_port(21300));
    let script = [bash(&format!("python3 -m http.server {port} &")), bash("true"), bash("true")];
    let mut run = Attended::start(&user, &script);
    run.next(&[]);
    let question = run.rpc.until(QUESTION);
    run.answer(&question, "no-because");
    let reason = run.rpc.until(QUESTION);
    run.answer(&reason, "I use a tunnel");
    run.next(&[]);
    run.next(&[]);
    assert_eq!(run.model.bodies().last().unwrap().to_string().matches("I use a tunnel").count(), 1);
}

#[test]
fn a_forwarded_port_is_never_offered_and_its_denial_is_named() {
    let (user, port) = (User::new(), free_port(21400));
    let _server = TcpListener::bind(("127.0.0.1", port)).unwrap();
    let need = format!("net:localhost:{port}");
    let script = [
        bash("sleep 600 &"),
        needing("/bin/true", &[&need]),
        bash("sleep 600 &"),
        bash(&format!("curl -sS localhost:{port}")),
    ];
    let mut run = Attended::start(&user, &script);
    run.next(&[]);
    run.next(&["run"]);
    std::thread::sleep(std::time::Duration::from_secs(1));
    run.next(&[]);
    run.command(&format!("/deny {need}"));
    run.next(&[]).has(&format!("rules deny {need}"));
}

#[test]
fn publish_opens_a_port_at_any_time() {
    let (user, port) = (User::new(), free_port(21200));
    user.write("page", "from the jail");
    let mut run = Attended::start(&user, &[bash(&format!("python3 -m http.server {port}"))]);
    run.rpc.prompt("go");
    run.rpc.until("tool_execution_start");
    run.rpc.confirm(&format!("/publish {port}"));
    wait_until(|| get(port).is_some());

    let taken = server();
    run.rpc.confirm(&format!("/publish {}", taken.port)).has("choose another");
}
