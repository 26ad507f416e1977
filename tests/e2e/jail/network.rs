//! The proxy and forwarded ports. Every server here is the test's own, on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use super::person::Person;
use crate::support::server::{Server, respond};
use crate::support::{Has, wait_until};

/// Loopback addresses would otherwise go straight to the jail's own.
const CURL: &str = "curl -sS --fail-with-body --noproxy ''";

fn server() -> Server {
    Server::start(|request, socket| {
        respond(socket, 200, &[], [b"payload:", &request.body[..]].concat())
    })
}

#[test]
fn the_proxy_carries_a_download_only_with_its_grant() {
    let (person, server, other) = (Person::new(), server(), server());
    let (url, grant) = (server.url("/file?a=b"), format!("net:127.0.0.1:{}", server.port));
    for flags in [&[][..], &["--allow", "net:*"], &["--allow", "net:127.0.0.1", "--deny", &grant]] {
        let run = person.start(flags);
        run.fails(&format!("{CURL} '{url}'")).has("403").has(&grant);
        run.fails(&format!("{CURL} --proxytunnel '{url}'")).has("403");
    }
    person.start(&[]).bash(&format!("{CURL} '{url}'")).has(&format!("--allow {grant}"));
    assert!(server.requests().is_empty());

    let run = person.start(&["--allow", &grant]);
    assert_eq!(run.ok(&format!("{CURL} '{url}'")), "payload:");
    assert_eq!(run.ok(&format!("{CURL} --proxytunnel -d sent '{url}'")), "payload:sent");
    // On one connection to the proxy, each request is judged by itself.
    run.fails(&format!("{CURL} '{url}' {}", other.url("/"))).has("payload:").has("403");
    assert!(other.requests().is_empty());
    let request = &server.requests()[0];
    assert_eq!(request.path, "/file?a=b");
    assert!(!request.headers.contains_key("proxy-authorization"));
}

/// Unlike curl, git sends the proxy its password only when challenged.
#[test]
fn git_finds_its_way_through_the_proxy() {
    let person = Person::new();
    let server = Server::start(|request, socket| match request.path.starts_with("/info/refs") {
        true => respond(socket, 200, &[], format!("{}\trefs/heads/main\n", "1".repeat(40))),
        false => respond(socket, 404, &[], ""),
    });
    let run = person.start(&["--allow", "net:127.0.0.1"]);
    run.ok(&format!("git ls-remote {}", server.url("/"))).has("refs/heads/main");
}

#[test]
fn a_wildcard_does_not_reach_a_name_for_this_machine() {
    let (person, server) = (Person::new(), server());
    let run = person.start(&["--allow", "net:*"]);
    run.fails(&format!("{CURL} http://localhost:{}/", server.port)).has("public addresses only");
    assert!(server.requests().is_empty());
}

#[test]
fn a_grant_of_every_local_port_leaves_the_jails_own_reachable() {
    let (person, server) = (Person::new(), server());
    person.write("page", "inside");
    let run = person.start(&["--allow", "net:127.0.0.1"]);
    let fetch = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())";
    assert_eq!(run.ok(&format!("python3 -c '{fetch}' {}", server.url("/"))), "payload:\n");
    // The port is one that nothing outside can have.
    let taken = tokio::net::TcpSocket::new_v4().unwrap();
    taken.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let port = taken.local_addr().unwrap().port();
    let own = run.ok(&format!(
        "python3 -m http.server -b 127.0.0.1 {port} >/dev/null 2>&1 &
        until curl -sf 127.0.0.1:{port}/page; do sleep 0.02; done"
    ));
    assert_eq!(own, "inside");
}

#[test]
fn a_programs_password_for_the_proxy_ends_with_it() {
    let (person, server) = (Person::new(), server());
    let run = person.start(&["--allow", "net:127.0.0.1"]);
    run.ok("echo $HTTP_PROXY >/tmp/proxy");
    run.fails(&format!("{CURL} --proxy $(cat /tmp/proxy) {}", server.url("/"))).has("407");
    assert!(server.requests().is_empty());
}

#[test]
fn a_client_that_sends_no_password_has_the_one_in_its_own_environment() {
    let (person, server) = (Person::new(), server());
    let run = person.start(&["--allow", "net:127.0.0.1"]);
    let fetch = format!("{CURL} --proxy ${{HTTP_PROXY#*@}} {}", server.url("/"));
    run.ok("sleep 600 >/dev/null 2>&1 &");
    run.fails(&format!("env -i {fetch}")).has("407");
    assert!(server.requests().is_empty());
    assert_eq!(run.ok(&fetch), "payload:");
    assert_eq!(run.ok(&format!("{fetch} --proxytunnel")), "payload:");
}

#[test]
fn a_local_port_is_forwarded_inward_for_any_protocol() {
    let (person, database) = (Person::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = database.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let (mut client, mut query) = (database.accept().unwrap().0, String::new());
        client.read_to_string(&mut query).unwrap();
        client.write_all(query.to_uppercase().as_bytes()).unwrap();
    });
    let ask = format!(
        "python3 -c 'import socket; s = socket.create_connection((\"localhost\", {port})); \
         s.send(b\"select\"); s.shutdown(socket.SHUT_WR); print(s.recv(9).decode())'"
    );
    person.start(&[]).fails(&ask).has("refused");
    assert_eq!(person.start(&["--allow", &format!("net:localhost:{port}")]).ok(&ask), "SELECT\n");
}

#[test]
fn a_published_port_leads_to_a_server_inside() {
    let person = Person::new();
    person.write("page", "served");
    // Bound and not listening, this keeps the port from other tests but not from Mortise.
    let reserved = tokio::net::TcpSocket::new_v4().unwrap();
    reserved.set_reuseaddr(true).unwrap();
    reserved.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = reserved.local_addr().unwrap();
    let port = address.port().to_string();
    let serve = format!(
        "python3 -m http.server -b 127.0.0.1 {port} >/dev/null 2>&1 &
        until curl -s localhost:{port}/page; do sleep 0.02; done"
    );

    let unpublished = person.start(&[]);
    unpublished.ok(&serve);
    assert!(TcpStream::connect(address).is_err());

    let run = person.start(&["--publish", &port]);
    run.ok(&serve);
    let (mut client, mut page) = (TcpStream::connect(address).unwrap(), String::new());
    client.write_all(b"GET /page HTTP/1.0\r\n\r\n").unwrap();
    client.read_to_string(&mut page).unwrap();
    page.has("served");

    person.start(&["--publish", &port]).bash("git --version").has("cannot publish port");
    run.finish();
    wait_until(|| TcpStream::connect(address).is_err());
}
