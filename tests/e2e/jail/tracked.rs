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
}

#[test]
fn a_tracked_file_is_open_only_while_it_holds_what_git_does() {
    let person = Person::new();
    person.write(".gitattributes", "windows/.env eol=crlf\n");
    person.write("windows/.env", "K=example\r\n");
    person.write(".env", "K=changeme00\n");
    person.commit_all();
    let run = person.start(&[]);
    assert_eq!(run.bash(READ_ALL), "K=changeme00\nK=example\r\n".repeat(2));
    // The size and the modification time stay the same.
    person.sh("touch -r .env ~/time; echo decoy-secret >.env; touch -r ~/time .env");
    run.bash(&format!("{READ_ALL}; grep -r decoy .")).has("denied").lacks("decoy-secret");
    person.sh("git update-index --assume-unchanged .env");
    run.bash(READ_ALL).has("denied").lacks("decoy-secret");
    person.sh("git update-index --no-assume-unchanged .env; echo K=new >.env; git add .env");
    run.bash(READ_ALL).has("K=new").lacks("denied");
}

#[test]
fn git_neither_shows_nor_commits_nor_empties_one_that_the_user_filled_in() {
    let person = Person::new();
    person.write(".env", "K=changeme\n");
    person.write("code", "one\n");
    person.commit_all();
    person.write(".env", "K=decoy-secret\n");
    person.write("code", "two\n");
    let diff = person.start(&[]).bash("git diff");
    diff.has("+two").has("leaves out").has("read:.env").lacks("K=");

    let run = person.start(&["--allow", "write:.git"]);
    assert_eq!(run.ok("git status -s"), " M .env\n M code\n");
    for command in ["git diff", "git commit -am all", "git stash"] {
        run.fails(command).has("Permission denied").lacks("K=");
    }
    run.bash("git stash").has("no longer holds what git tracks").has("git stash -- FILES");
    run.ok("git stash -q -- code; git stash pop -q");
    run.ok("git commit -qm second code");
    assert_eq!(
        person.sh("git show HEAD:.env HEAD:code; cat .env"),
        "K=changeme\ntwo\nK=decoy-secret\n"
    );
}

#[test]
fn a_tool_that_edits_one_is_told_that_it_is_hidden_now() {
    let person = Person::new();
    person.write(".env", "K=changeme\n");
    person.commit_all();
    let run = person.start(&[]);
    run.bash("echo PORT=1 >>.env").has("the change was made").has("--allow read:.env");
    run.bash("cat .env").has("no longer holds what git tracks");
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

/// Git gets a copy in which the files that it cannot read are marked.
#[test]
fn every_form_of_index_can_be_copied() {
    for (init, change) in [
        ("", "git update-index --index-version=4"),
        ("--object-format=sha256", "git add -N app/new"),
        ("", "git sparse-checkout set --sparse-index app lib"),
        (
            "",
            "git config splitIndex.maxPercentChange 100; git update-index --split-index
            echo x | tee app/3 app/70 app/15a; git rm -q app/5 app/199; git add app",
        ),
        (
            "",
            "git switch -qc a; echo a >app/1; git commit -qam a; git switch -q -
            echo b >app/1; git commit -qam b; git merge a || true",
        ),
    ] {
        let mut person = Person::new();
        person.sh(&format!(
            "git config --global user.name a; git config --global user.email a@b; git init -q {init}
            mkdir app lib far; touch lib/a far/a $(seq -f app/%g 200); git add .; git commit -qm one
            touch app/new; {change}; echo edited >app/9"
        ));
        person.enter("app");
        let look = "git ls-files --stage --sparse ..; git status -s";
        let run = person.start(&["--deny", "read:../lib"]);
        run.ok(&format!("({look}) >/tmp/seen"));
        let inside = run.ok("cat /tmp/seen");
        assert_eq!(inside, person.sh(look), "{change}");
    }
}

#[test]
fn an_index_that_is_no_index_opens_nothing_and_stops_nothing() {
    let mut person = Person::new();
    person.sh("for d in pipe huge deep; do git init -q $d; echo decoy-secret >$d/.env; done
        mkfifo pipe/.git/index; truncate -s 100G huge/.git/index");
    // No entries, and a tree extension that nests a million times.
    let tree = "\0-1 1\n".repeat(1_000_000);
    let length = u32::try_from(tree.len()).unwrap().to_be_bytes();
    let index = [&b"DIRC\0\0\0\x02\0\0\0\0TREE"[..], &length, tree.as_bytes(), &[0; 20]];
    person.write("deep/.git/index", index.concat());
    person.start(&[]).bash(READ_ALL).has("denied").lacks("decoy-secret");
    person.write("deep/inner/file", "");
    person.enter("deep/inner");
    assert_eq!(person.start(&["--deny", "read:../lib"]).ok("ls"), "file\n");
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
