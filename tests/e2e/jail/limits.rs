//! What bounds programs, and the host's work for them.

use std::fs::{File, FileTimes};
use std::time::UNIX_EPOCH;

use super::person::Person;
use crate::support::server::Server;
use crate::support::{Has, Ran};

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
    let person = Person::new();
    person.write("app/main.c", "");
    person.commit_all();
    person.sh("truncate -s 513M .git/index");
    person.start(&["--deny", "read:app"]).bash("git status").has("over 512 MiB");
}

#[test]
fn rules_about_paths_are_limited() {
    let rules: Vec<_> = (0..2001).map(|number| format!("--allow=read:{number}")).collect();
    let person = Person::new();
    let run = person.start(&rules.iter().map(String::as_str).collect::<Vec<_>>());
    run.bash("/bin/true").has("2000 rules about paths").has("name directories");
}

#[test]
fn programs_go_first_when_memory_runs_out() {
    let person = Person::new();
    let run = person.start(&[]);
    let own = std::fs::read_to_string("/proc/self/oom_score_adj").unwrap();
    assert_eq!(
        run.ok("cat /proc/self/oom_score_adj /proc/1/oom_score_adj"),
        format!("1000\n{own}")
    );
    run.fails("echo 0 >/proc/self/oom_score_adj").has("Read-only file system");
}

/// Prints how many more watches the user can have.
const COUNT_WATCHES: &str = "
import ctypes, glob
libc = ctypes.CDLL(None)
watcher = libc.inotify_init()
print(sum(libc.inotify_add_watch(watcher, path, 2) >= 0 for path in glob.glob(b'many/*')))";

#[test]
fn half_of_the_users_watches_are_left_however_many_runs_there_are() {
    let person = Person::new();
    person.write("count.py", COUNT_WATCHES);
    let script = r#"echo 1000 >/proc/sys/user/max_inotify_watches; mkdir many; cd many; mkdir $(seq 1000)
        cd ..; for n in $(seq 10); do
            "$0" call bash "{\"command\": \"/bin/sh -c 'touch $n.up; until test -e done; do sleep 0.1; done'\"}" &
        done >/dev/null
        for n in $(seq 10); do until test -e $n.up; do sleep 0.01; done; done
        /usr/bin/python3 count.py; touch done; wait"#;
    let mut command = person.start_program("unshare".as_ref());
    let left = Ran::of(command.args(["-rn", "sh", "-ec", script]).arg(person.binary())).succeeded();
    assert!((500..1000).contains(&left.trim().parse().unwrap()), "{left}");
}

#[test]
fn a_large_directory_on_the_path_is_not_read_to_the_bottom() {
    let mut person = Person::new();
    person.sh("mkdir -p ~/large/near ~/project; cd ~/large; echo decoy | tee .env >near/.env
        mkdir -p $(seq -f near/%g/deep 300)
        cd ~/project; git init -q; mkdir -p $(seq -f %g/deep 300); echo decoy >300/deep/.env");
    person.put_on_path(person.home.join("large"));
    person.put_on_path(person.home.join("project"));
    let run = person.start(&[]);
    // Listing a directory would update its access time.
    let deep = person.home.join("large/near/1/deep");
    File::open(&deep).unwrap().set_times(FileTimes::new().set_accessed(UNIX_EPOCH)).unwrap();
    let read = run.fails("cat ~/large/.env ~/large/near/.env ~/project/300/deep/.env");
    assert_eq!(read.matches("Permission denied").count(), 3, "{read}");
    assert_eq!(deep.metadata().unwrap().accessed().unwrap(), UNIX_EPOCH);
}
