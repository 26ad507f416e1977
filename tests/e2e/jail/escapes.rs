//! Processes and sockets that the test started outside stay out of reach.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::Stdio;

use super::person::Person;
use crate::support::Has;

fn connect(family: &str, address: &str) -> String {
    format!("python3 -c 'import socket; socket.socket(socket.{family}).connect({address})'")
}

#[test]
fn a_process_outside_cannot_be_seen_or_signalled() {
    for person in [Person::new(), Person::as_the_tests_run()] {
        let mut cat = person.start_program("cat".as_ref());
        let mut outside = cat.stdin(Stdio::piped()).spawn().unwrap();
        let run = person.start(&[]);
        run.fails(&format!("kill {}", outside.id())).has("No such process");
        run.fails("pidof cat");
        assert!(outside.try_wait().unwrap().is_none());
        assert!(outside.wait().unwrap().success());
    }
}

#[test]
fn a_socket_outside_cannot_be_reached() {
    for person in [Person::new(), Person::as_the_tests_run()] {
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = tcp.local_addr().unwrap().port();
        let name = format!("mortise-test-{port}");
        let files =
            [person.path("app.sock"), person.outside.join("agent.sock"), person.home.join("s")];
        let addresses = files.iter().map(|file| SocketAddr::from_pathname(file).unwrap());
        let addresses = addresses.chain([SocketAddr::from_abstract_name(&name).unwrap()]);
        let unix: Vec<_> = addresses.map(|it| UnixListener::bind_addr(&it).unwrap()).collect();

        let run = person.start(&["--allow", &format!("read:{}", person.outside.display())]);
        run.fails(&connect("AF_INET", &format!("(\"127.0.0.1\", {port})"))).has("refused");
        run.fails(&connect("AF_UNIX", &format!("\"\\0{name}\""))).has("refused");
        for file in &files {
            run.fails(&connect("AF_UNIX", &format!("{file:?}"))).has("Errno");
        }
        tcp.set_nonblocking(true).unwrap();
        assert_eq!(tcp.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
        for listener in unix {
            listener.set_nonblocking(true).unwrap();
            assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
        }
    }
}

#[test]
fn programs_inside_can_serve_each_other_over_sockets() {
    let person = Person::new();
    let run = person.start(&[]);
    let bind = |path: &str| {
        format!(
            "import socket, time; s = socket.socket(socket.AF_UNIX); s.bind(\"{path}\"); s.listen()"
        )
    };
    run.ok(&format!(
        "python3 -c '{}; print(flush=True); time.sleep(600)' >/tmp/up 2>&1 &
        until test -s /tmp/up; do sleep 0.01; done",
        bind("/tmp/db.sock")
    ));
    run.ok(&connect("AF_UNIX", "\"/tmp/db.sock\""));
    // The second time, it clears away what the first left.
    for _ in 0..2 {
        let client = "socket.socket(socket.AF_UNIX).connect(\"own.sock\")";
        run.ok(&format!("rm -f own.sock; python3 -c '{}; {client}'", bind("own.sock")));
    }
}

#[test]
fn a_program_has_no_privileges_and_no_terminal() {
    for person in [Person::new(), Person::as_the_tests_run()] {
        let run = person.start(&[]);
        let status = run.ok("cat /proc/self/status");
        status.has("CapPrm:\t0000000000000000").has("NoNewPrivs:\t1").has("Seccomp:\t2");
        status.has("SigBlk:\t0000000000000000");
        run.fails("unshare --user true").has("unshare failed");
        run.fails("ls /proc/1/root/").has("Permission denied");
        run.fails("echo >/dev/tty").has("No such device");
        assert_eq!(run.ok("ls /proc/self/fd"), "0\n1\n2\n3\n");
        run.ok("python3 -c 'import os; os.openpty()'");
        assert_eq!(run.ok("(yes || echo $? >/tmp/status) | true; cat /tmp/status"), "141\n");
    }
}

/// A read-only mount does not stop this, so it is Landlock that does.
#[test]
fn a_named_pipe_in_a_readable_directory_cannot_be_written() {
    let person = Person::as_the_tests_run();
    let directory = tempfile::tempdir_in("/var/tmp").unwrap();
    let directory = directory.path().display();
    person.sh(&format!("mkfifo {directory}/pipe"));
    let run = person.start(&["--allow", &format!("read:{directory}")]);
    run.fails(&format!("ls {directory}; true 3<>{directory}/pipe")).has("Permission denied");
}
