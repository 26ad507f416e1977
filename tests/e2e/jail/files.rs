//! What a program can write, and what `/tmp` is.

use std::fs;

use super::person::Person;
use crate::support::{Has, wait_until};

#[test]
fn writes_go_to_the_grants_and_nowhere_else() {
    for person in [Person::new(), Person::as_the_tests_run()] {
        let (readable, writable) = (person.outside.join("in"), person.outside.join("out"));
        person.write(readable.join("file"), "original");
        fs::create_dir(&writable).unwrap();
        let grants =
            [format!("read:{}", readable.display()), format!("write:{}", writable.display())];
        let run = person.start(&["--allow", &grants[0], "--allow", &grants[1]]);
        let outside = person.outside.display();
        run.ok(&format!("cp {outside}/in/file here; cp here {outside}/out/there"));
        assert_eq!(person.read(writable.join("there")), "original");
        for path in ["~/new", "../../new", &format!("{outside}/new"), &format!("{outside}/in/file")]
        {
            run.fails(&format!("echo changed >{path}")).has("Read-only file system");
        }
        run.fails(&format!("chmod 777 {outside}/in/file"));
        run.ok("for d in / /usr /etc /sys /dev /proc/sys/kernel/core_pattern; do ! test -w $d || exit; done");
        assert_eq!(person.read(readable.join("file")), "original");
    }
}

#[test]
fn a_denial_of_everything_leaves_the_programs() {
    let person = Person::new();
    person.write("src/lib.rs", "code");
    person.write("notes", "decoy-secret");
    let run = person.start(&["--deny", "write:*"]);
    run.fails("cat src/lib.rs; touch new").has("code").has("Read-only file system");
    let run = person.start(&["--deny", "read:*", "--allow", "read:src"]);
    run.fails("cat src/lib.rs notes").has("code").lacks("decoy-secret");
}

#[test]
fn a_workspace_at_the_home_directory_shows_nothing() {
    let mut person = Person::new();
    person.write("../diary", "decoy-secret");
    person.enter("..");
    person.start(&[]).fails("pwd; cat diary").has("/home\n").has("No such file");
}

#[test]
fn tmp_is_scratch_space_for_the_whole_run() {
    let person = Person::new();
    let real = tempfile::Builder::new().tempfile_in("/tmp").unwrap();
    let run = person.start(&[]);
    run.ok("echo kept >/tmp/note; printf '#!/bin/sh\\necho ran' >/tmp/tool; chmod +x /tmp/tool");
    run.bash("/tmp/tool").has("ran");
    assert_eq!(run.ok("cat /tmp/note"), "kept\n");
    run.fails(&format!("ls {}", real.path().display()));
    run.ok("rm /tmp/note /tmp/tool");
    run.finish();
    assert_eq!(fs::read_dir(person.outside.with_file_name("tmp")).unwrap().count(), 0);
}

#[test]
fn a_protected_path_that_is_missing_cannot_be_made_and_leaves_no_trace() {
    let person = Person::new();
    person.write("README", "");
    rusqlite::Connection::open(person.path("shop.db"))
        .unwrap()
        .execute_batch("create table t(a)")
        .unwrap();
    person.commit_all();
    let mut run = person.start(&["--db", "shop=shop.db", "--deny", "write:deploy/keys"]);
    for attempt in
        ["echo x >shop.db", "echo x >shop.db-wal", "mkdir -p deploy/keys", "rm -r deploy"]
    {
        run.fails(attempt);
    }
    assert_eq!(run.ok("git status --short"), "");
    let listing = || person.sh("ls");
    assert_eq!(listing(), "README\nshop.db\n");

    run.ok("sleep 600 >/dev/null 2>&1 &");
    run.fails("echo x >shop.db-wal");
    listing().has("shop.db-wal");
    // The user's own SQLite takes one of them for its log.
    let log = fs::File::open(person.path("shop.db-wal")).unwrap();
    run.process.kill().unwrap();
    wait_until(|| listing() == "README\nshop.db\nshop.db-wal\n");
    drop(log);
}

#[test]
fn a_file_that_is_input_cannot_be_written_through_its_descriptor() {
    let person = Person::new();
    person.write("fixed", "original\n");
    let run = person.start(&["--deny", "write:fixed"]);
    let result = run.bash("/bin/dash -c 'cat; echo changed >/proc/self/fd/0' <fixed");
    result.has("original").has("Read-only file system");
    assert_eq!(person.read("fixed"), "original\n");
    run.bash("/bin/dash -c 'echo through >/dev/stdout' >out");
    assert_eq!(person.read("out"), "through\n");
}

#[test]
fn names_need_not_be_text() {
    let person = Person::new();
    person.sh("d=$(printf 'caf\\351, x:y'); mkdir \"$d\"; echo decoy-secret >\"$d/.env\"");
    person.start(&[]).ok("cat caf*/.env 2>&1 | grep -ac 'Permission denied'");
}
