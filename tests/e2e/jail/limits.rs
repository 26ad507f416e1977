//! What bounds programs, and the host's work for them.

use super::person::Person;
use crate::support::Has;
use crate::support::server::Server;

#[test]
fn processes_and_open_files_are_limited() {
    let person = Person::new();
    let run = person.start(&[]);
    for (option, most) in [("-Hp", 8192), ("-Sn", 65536)] {
        let limit = run.ok(&format!("ulimit {option}"));
        assert!(limit.trim().parse::<u64>().is_ok_and(|limit| limit <= most), "{option}: {limit}");
    }
}

#[test]
fn a_call_runs_only_so_many_programs_at_once() {
    let person = Person::new();
    let run = person.start(&[]);
    let pipeline = |cats| format!("/usr/bin/yes {}| /usr/bin/head -1", "| /bin/cat ".repeat(cats));
    assert_eq!(run.bash(&pipeline(30)).trim(), "y");
    run.bash(&pipeline(31)).has("too many commands are running at once");
}

#[test]
fn arguments_are_limited() {
    let person = Person::new();
    let run = person.start(&[]);
    assert_eq!(run.bash("/bin/echo $(seq 50000) | wc -w").trim(), "50000");
    run.bash("/bin/echo $(seq 300000)").has("Argument list too long");
}

#[test]
fn the_proxy_takes_only_so_many_connections_and_tunnels_count() {
    let (person, server) = (Person::new(), Server::start(|_, _| {}));
    person.write(
        "flood.py",
        r#"
import base64, os, socket, sys, urllib.parse
proxy = urllib.parse.urlparse(os.environ["HTTP_PROXY"])
login = base64.b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
request = f"CONNECT 127.0.0.1:{sys.argv[1]} HTTP/1.1\r\nProxy-Authorization: Basic {login}\r\n\r\n"
def tunnel():
    client = socket.create_connection((proxy.hostname, proxy.port))
    client.sendall(request.encode())
    return client, client.recv(999).decode()
tunnels = [tunnel() for _ in range(513)]
print(sum(" 200 " in answer for _, answer in tunnels), tunnels[-1][1])
tunnels.clear()
while " 200 " not in tunnel()[1]: pass
"#,
    );
    let run = person.start(&["--allow", "net:127.0.0.1"]);
    run.ok(&format!("python3 flood.py {}", server.port)).has("512 HTTP/1.1 503").has("use fewer");
}

#[test]
fn an_index_too_large_to_copy_is_refused() {
    let mut person = Person::new();
    person.write("app/main.c", "");
    person.commit_all();
    person.sh("truncate -s 513M .git/index");
    person.enter("app");
    person.start(&[]).bash("git status").has("over 512 MiB").has("allow reading");
}

#[test]
fn rules_about_paths_are_limited() {
    let rules: Vec<_> = (0..2001).map(|number| format!("--allow=read:{number}")).collect();
    let person = Person::new();
    let run = person.start(&rules.iter().map(String::as_str).collect::<Vec<_>>());
    run.bash("/bin/true").has("2000 rules about paths").has("name directories");
}
