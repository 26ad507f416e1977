//! What a program cannot read.

use std::fs;

use super::person::Person;
use super::run::{API_KEY, Run};
use crate::support::Has;

const DECOYS: [&str; 7] = [
    ".aws/credentials",
    ".cargo/credentials.toml",
    ".mortise/decoy",
    ".npmrc",
    ".ssh/id_ed25519",
    "Documents/diary",
    "work/.env",
];

fn with_decoys(person: Person) -> Person {
    for decoy in DECOYS {
        person.write(person.home.join(decoy), "decoy-secret");
    }
    person
}

#[test]
fn decoys_in_the_home_directory_cannot_be_read() {
    for person in [Person::new(), Person::as_the_tests_run()].map(with_decoys) {
        person.write("plain", "decoy-free");
        let run = person.start(&[]);
        for decoy in DECOYS {
            // A harmless copy stands in for that one.
            let read = if decoy == ".npmrc" { Run::ok } else { Run::fails };
            read(&run, &format!("cat ~/{decoy}")).lacks("decoy-secret");
        }
        run.ok("grep -rs decoy- ~ /tmp || true").has("decoy-free").lacks("decoy-secret");
        run.fails("ln -s ~/Documents/diary link; cat link").lacks("decoy-secret");
        for attempt in ["ln .env copy", "mv .env copy", "chmod 644 .env", "rm .env"] {
            run.fails(attempt);
        }
        assert_eq!(person.read(".env"), "decoy-secret");
    }
}

#[test]
fn protections_hold_inside_a_wide_grant_and_yield_to_a_rule_that_names_them() {
    let person = with_decoys(Person::new());
    person.write("../other/.env.local", "decoy-secret");
    let run = person.start(&["--allow", "read:~", "--allow", "read:~/.aws"]);
    let found = run.ok("cd; grep -rls decoy-secret . | sort");
    assert_eq!(found, "./.aws/credentials\n./Documents/diary\n");
    run.fails("touch ~/Documents/new");

    let run = person.start(&["--allow", "write:~"]);
    assert_eq!(run.ok("cd; touch new; grep -rls decoy-secret . || true"), "./Documents/diary\n");
    run.fails("mv ~/.cargo ~/moved").has("busy");
}

#[test]
fn no_key_is_in_any_environment() {
    for mut person in [Person::new(), Person::as_the_tests_run()] {
        person.set("GITHUB_TOKEN", "decoy-token");
        person.set("CARGO_REGISTRY_TOKEN", "decoy-token");
        person.set("PIP_INDEX_URL", "https://me:decoy-token@localhost/simple");
        person.set("RUSTFLAGS", "-Cdebuginfo=0");
        let seen = person.start(&[]).ok("env; cat /proc/*/environ /proc/*/cmdline | tr '\\0' ' '");
        seen.has("RUSTFLAGS=-Cdebuginfo=0").lacks(API_KEY).lacks("decoy-token").lacks("--base-url");
    }
}

#[test]
fn root_cannot_read_the_password_file() {
    let person = Person::as_the_tests_run();
    person.start(&[]).ok("test -r /etc/passwd; ! test -r /etc/shadow");
}

#[test]
fn a_mask_is_back_after_the_file_is_replaced_from_outside() {
    let person = with_decoys(Person::new());
    let run = person.start(&[]);
    run.ok("sleep 600 >/dev/null 2>&1 &");
    person.sh("echo decoy-secret >new && mv new .env");
    run.fails("cat .env").has("Permission denied");
    // Another program's files are no way in, whatever its own masks are.
    run.fails("ls /proc/$(pidof sleep)/cwd/").has("Permission denied");
}

/// Some directories are watched, and the rest looked at.
#[test]
fn a_new_env_file_is_never_missed_in_a_large_tree() {
    [4000, 1_000_000].into_iter().for_each(misses_no_new_env_file);
}

fn misses_no_new_env_file(watches: usize) {
    let person = Person::new();
    (0..600).for_each(|number| fs::create_dir_all(person.path(format!("d{number}/a"))).unwrap());
    let run = Run::of(&mut person.mortise_with_watches(watches));
    let changes = [
        "true",
        "for d in d*/a; do echo decoy-secret >$d/.env; done",
        "mv d98 swap && mv d99 d98 && mv swap d99 && echo decoy-secret >d99/a/.env.local",
        "mkdir -p d97/a/b/c && echo decoy-secret >d97/a/b/c/.ENV",
        "rm -r d96/a && mkdir d96/a && echo decoy-secret >d96/a/.env.new",
        "echo decoy-secret >d96/a/.env.newer",
        "mkdir -p ../far/b && echo decoy-secret >../far/b/.env && mv ../far d95/a/near",
        // More changes than the kernel queues.
        "cd d94/a && seq 17000 | xargs touch && echo decoy-secret >../../d93/a/.env.late",
    ];
    for (round, change) in changes.into_iter().enumerate() {
        person.sh(&format!("{change}; echo decoy-free >$HOME/work/d92/a/{round}"));
        let found = run.ok("grep -rhs decoy- . | sort | uniq -c");
        assert_eq!(found.trim(), format!("{} decoy-free", round + 1), "after {change}");
    }
    // No watch tells of this.
    run.ok("chmod 0 d90/a");
    run.fails("chmod 700 d90/a || true; cat d90/a/.env").lacks("decoy-secret");
}

#[test]
fn a_directory_cannot_be_moved_or_locked_to_get_at_its_env_file() {
    let person = Person::new();
    person.write("app/.env", "decoy-secret");
    let run = person.start(&[]);
    run.fails("mv app moved").has("busy");
    run.fails("cp -r app new && rm -rf app").has("Permission denied");
    run.ok("chmod 300 app");
    run.fails("cat app/.env").lacks("decoy-secret");
    run.fails("chmod 700 app || true; cat app/.env").lacks("decoy-secret");
}

#[test]
fn an_env_file_cannot_be_moved_to_a_tracked_path() {
    let person = Person::new();
    person.write("example/app/.env", "tracked");
    person.commit_all();
    person.write("live/app/.env", "decoy-secret");
    let run = person.start(&[]);
    run.ok("mv example old");
    run.fails("mv live example").has("busy");
    run.fails("mkdir example; mv live/app example").has("busy");
    run.ok("rmdir example; chmod 300 live/app");
    run.fails("mv live example").has("busy");
    run.finish();
    person.start(&[]).bash("cat */app/.env; /bin/cat */app/.env").lacks("decoy-secret");
}

#[test]
fn a_repository_made_around_an_env_file_does_not_open_it() {
    let person = Person::new();
    person.sh("mkdir older; touch older/file; sleep 0.05");
    person.write(".env", "decoy-secret");
    person.write("app/.env", "decoy-secret");
    person.write("library/.env", "tracked");
    person.sh("cd library; git init -q; git add .env");
    person.start(&[]).ok("/bin/mv older .git; /bin/mv .git/file .git/description
        for place in app .; do git init -q $place
        git -C $place update-index --add --cacheinfo 100644,$(git hash-object /dev/null),.env; done");
    let read = person.start(&[]).bash("cat .env */.env; /bin/cat .env */.env");
    read.has("tracked").lacks("decoy-secret");
}

#[test]
fn an_env_file_that_is_a_link_is_masked() {
    let person = Person::new();
    person.write("app/dev.conf", "decoy-secret");
    person.write("venv/pyvenv.cfg", "");
    person.sh("ln -s dev.conf app/.env; ln -s ../venv app/.env.d");
    let run = person.start(&[]);
    run.fails("cat app/.env").has("Permission denied");
    run.fails("mv app/.env app/plain");
    run.ok("cat app/.env.d/pyvenv.cfg");
}

#[test]
fn a_denied_path_stays_denied() {
    let person = Person::new();
    person.write("data/Private/key", "decoy-secret");
    person.write("data/keys/key", "decoy-secret");
    person.write("data/keys/public/key", "public");
    let flags = [
        "--deny",
        "read:data/private",
        "--deny",
        "read:data/keys",
        "--allow",
        "read:data/keys/public",
    ];
    let run = person.start(&flags);
    run.fails("cat data/Private/key data/keys/key data/keys/public/key")
        .has("public")
        .lacks("decoy");
    run.fails("mv data elsewhere").has("busy");
    // Holding a directory in place does not make it another file system.
    run.ok("touch file && python3 -c 'import os; os.rename(\"file\", \"data/file\")'");
}
