//! Which `.env` files an index opens.

use super::person::Person;
use crate::support::Has;

const READ_ALL: &str = "cat .env */.env; /bin/cat .env */.env";

#[test]
fn an_index_that_a_program_wrote_opens_no_file_that_the_user_fills_in_later() {
    let person = Person::new();
    let run = person.start(&[]);
    run.ok("for d in app .; do git init -q $d; touch $d/.env; git -C $d add .env; done");
    run.ok("cat app/.env");
    person.sh("sleep 0.05; echo decoy-secret | tee .env >app/.env");
    run.bash(READ_ALL).has("denied").lacks("decoy-secret");
    run.finish();
    person.start(&[]).bash(READ_ALL).has("denied").lacks("decoy-secret");
    person.sh("rm .git/made-in-jail");
    person.start(&[]).bash("cat .env").has("decoy-secret");
}

#[test]
fn every_form_of_index_is_understood() {
    let person = Person::new();
    person.sh("make() {
            git init -q $2 $1; cd $1; long=$(printf %0200d 0); mkdir .a .a/$long z
            touch .a/$long/file $(seq -f .a/%g 200); echo $1-open >z/.env; echo decoy-secret >.env
            git add -A; git update-index $3; git rm -q --cached .env; cd ..
        }
        make two '' --index-version=2; make four '' --index-version=4
        make long-hash --object-format=sha256 --untracked-cache; make split '' --split-index
        make three '' --index-version=3; git -C three add -N .env
        make replaced '' --split-index; cd replaced; git config splitIndex.maxPercentChange 100
        echo later-open | tee $(seq -f .a/%g 150) >z/.env; git add .a z");
    let read = person.start(&[]).bash("cat */.env */z/.env");
    for form in ["two", "three", "four", "long-hash", "split", "later"] {
        read.has(&format!("{form}-open"));
    }
    read.lacks("decoy-secret");
}

#[test]
fn an_index_that_is_no_index_opens_nothing_and_stops_nothing() {
    let person = Person::new();
    person.sh("for d in pipe huge deep; do git init -q $d; echo decoy-secret >$d/.env; done
        mkfifo pipe/.git/index; truncate -s 100G huge/.git/index");
    // No entries, and a tree extension that nests a million times.
    let tree = "\0-1 1\n".repeat(1_000_000);
    let length = u32::try_from(tree.len()).unwrap().to_be_bytes();
    let index = [&b"DIRC\0\0\0\x02\0\0\0\0TREE"[..], &length, tree.as_bytes(), &[0; 20]];
    person.write("deep/.git/index", index.concat());
    person.start(&[]).bash(READ_ALL).has("denied").lacks("decoy-secret");
}

#[test]
fn a_tracked_file_past_a_limit_stays_hidden() {
    let person = Person::new();
    person.sh(
        "git init -q large; yes decoy-secret | head -c 17M >large/.env; git -C large add .env
        git init -q many; cd many; echo decoy-secret >.env.last; echo within | tee .env.1
        git add .; blob=$(git hash-object .env.1)
        seq -f \"100644 $blob\t.env.%g\" 10000 | git update-index --index-info",
    );
    let read = person.start(&[]).bash("head -1 large/.env many/.env.1 many/.env.last");
    read.has("within").has("denied").lacks("decoy-secret");
}
