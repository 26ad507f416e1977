//! What is recorded, by whatever means it was changed.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::{assert_tree, bash, native, round_trip, tree, write_large};
use crate::jail::person::Person;
use crate::support::components::component;
use crate::support::mcp::McpClient;
use crate::support::{Has, Ran, User};

fn project() -> User {
    let user = User::new();
    user.write("notes.txt", "one\ntwo\n");
    user.write("src/main.rs", "fn main() {}\n");
    user.write("src/deep/lib.rs", "// lib\n");
    fs::create_dir(user.path("empty")).unwrap();
    symlink("notes.txt", user.path("link")).unwrap();
    user
}

fn repository() -> User {
    let user = project();
    user.write(".gitignore", "*.db\n");
    user.git(&["init", "-q"]);
    for number in 0..4 {
        user.write("src/main.rs", format!("// {number}\n"));
        user.git(&["add", "-A"]);
        user.git(&["commit", "-qm", "more"]);
    }
    user.write("src/deep/lib.rs", "// not committed\n");
    user.write("untracked/plan.md", "plan");
    user.write("ignored.db", "rows");
    user
}

#[test]
fn each_kind_of_change_is_taken_back_whether_built_in_or_native() {
    let user = project();
    for script in [
        "echo new >notes.txt; echo more >>src/main.rs; echo x >src/new",
        "rm -rf *",
        "mv src lib; echo changed >lib/main.rs; mkdir src; mv notes.txt src/main.rs",
        "chmod 600 notes.txt; chmod 700 src; rmdir empty; mkdir -p a/b/c",
        "rm link; ln -s src link; rm -r src; ln -s /etc src",
        "rm -r src notes.txt; echo file >src; mkdir notes.txt; touch notes.txt/in",
        "sed -i.bak s/one/1/ notes.txt; cp -r src copy",
    ] {
        round_trip(&user, script);
        round_trip(&user, &native(script));
    }
    round_trip(
        &user,
        &format!("mv src a; {}; echo 3 >a/deep/new; mv a b", native("echo 2 >a/main.rs")),
    );
}

#[test]
fn the_file_tools_a_plugin_an_mcp_client_and_a_program_with_no_jail_are_recorded() {
    let user = project();
    let before = tree(&user.workspace);
    user.call("write", json!({ "path": "new/dir/file", "content": "x" })).ok();
    McpClient::start(&user).call("bash", json!({ "command": native("rm -r src") })).ok();
    let flags = ["--plugins", &component("probe"), "--allow", "write:.", "--allow", "exec:rm"];
    user.call_with("native", json!({ "program": "rm", "arguments": ["link"] }), &flags).ok();
    user.call_with("bash", json!({ "command": native("echo 1 >notes.txt") }), &["--no-jail"]).ok();
    (0..4).for_each(|_| drop(user.run(&["undo"]).succeeded()));
    assert_tree(&user, &before, "after four undos");
    user.run(&["undo"]).failed(1).has("nothing to undo");
}

#[test]
fn a_granted_place_outside_the_workspace_is_recorded_and_scratch_space_is_not() {
    let user = project();
    let file = user.write(user.outside.join("f"), "old");
    let script = native(&format!("echo new >{}; echo x >/tmp/x", file.display()));
    let grant = format!("write:{}", user.outside.display());
    let called = user.call_with("bash", json!({ "command": script }), &["--allow", &grant]);
    assert_eq!(called.0["receipt"]["changed"], json!([file]));
    assert_eq!(called.0["receipt"]["created"], json!(null));
    user.run(&["undo"]).succeeded();
    assert_eq!(user.read(file), "old");
}

#[test]
fn a_receipt_says_what_changed_and_the_model_is_told_of_deletions() {
    let user = project();
    let called = bash(&user, &native("rm -r src; echo 3 >>notes.txt; mkdir -p a/b; touch link"));
    let receipt = &called.0["receipt"];
    assert_eq!(
        json!([receipt["created"], receipt["changed"], receipt["deleted"]]),
        json!([["a/"], ["notes.txt"], ["src/"]])
    );
    called.ok().has("[Deleted: src/]");
    bash(&user, &native("echo 4 >>notes.txt")).ok().lacks("Deleted");
}

#[test]
fn gits_destructive_commands_are_undone_whole_with_a_large_ignored_file() {
    let user = repository().with(&["--allow", "write:.git"]);
    write_large(&user.path("large.db"), "large");
    round_trip(&user, "rm -rf *");
    round_trip(&user, "git clean -fdx").ok().has("large.db");
    round_trip(&user, "git checkout .");
    let prune = "git reset -q --hard HEAD~3 && git reflog expire --expire=now --all && git gc -q --prune=now";
    round_trip(&user, prune);
    user.git(&["fsck", "--strict"]);
}

#[test]
fn upstreams_new_repositories_and_worktrees_are_undone_too() {
    let user = repository();
    round_trip(&user, "git init -q new && cd new && touch a && git add a");
    let user = user.with(&["--allow", "write:.git", "--allow", "write:../beside"]);
    round_trip(&user, "git branch -q --track topic");
    round_trip(&user, "git worktree add -q ../beside");
    assert!(!user.path("../beside").exists());

    user.git(&["worktree", "add", "-q", "../beside"]);
    let before = tree(&user.path("../beside"));
    let named = [
        "write:.git",
        "write:.git/worktrees/beside/commondir",
        "write:../beside",
        "write:../beside/.git",
    ];
    let user = user.with(&named.map(|it| ["--allow", it]).concat());
    round_trip(&user, "git worktree remove ../beside");
    assert_eq!(tree(&user.path("../beside")), before);
}

#[test]
fn a_large_file_survives_being_moved_replaced_or_emptied_by_a_built_in() {
    let user = project();
    write_large(&user.path("src/large"), "large");
    for script in [native("mv src lib"), native("mv notes.txt src/large"), ": >src/large".into()] {
        assert_eq!(round_trip(&user, &script).0["receipt"]["notKept"], json!(null), "{script}");
    }
}

#[test]
fn large_files_of_one_size_and_time_are_told_apart() {
    let user = project();
    for name in ["shard0", "shard1", "shard2"] {
        write_large(&user.path(name), name);
        fs::File::open(user.path(name)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    round_trip(&user, &native("mv shard1 shard0; rm shard2"));
}

#[test]
fn each_name_of_a_file_with_several_is_recorded() {
    let user = project();
    fs::hard_link(user.path("notes.txt"), user.path("src/twin")).unwrap();
    round_trip(&user, &native("echo changed >notes.txt; ln src/main.rs a; ln src/main.rs b"));
}

#[test]
fn what_could_not_be_kept_is_named() {
    let user = project();
    write_large(&user.path("large"), "large");
    user.write("node_modules/a/index.js", "a");
    let called = bash(&user, &native("echo x >large; rm -r node_modules; rm notes.txt"));
    called.ok().has("cannot undo this for: large, node_modules/");
    let undone = user.run(&["undo"]);
    undone
        .stdout
        .has("large: there is no copy, since it is too large")
        .has("a build makes it again");
    undone.failed(1);
    assert_eq!(user.read("notes.txt"), "one\ntwo\n");
}

#[test]
fn a_builds_files_are_left_out_but_a_project_cannot_pass_for_them() {
    let user = project();
    user.write("app/pyvenv.cfg", "home = /usr/bin");
    user.write("app/server.py", "serve()");
    let tag = "echo 'Signature: 8a477f597d28d172789f06886806bc55' >";
    let build = native(&format!("mkdir target; {tag}target/CACHEDIR.TAG; echo o >target/o"));
    assert_eq!(bash(&user, &build).0["receipt"]["created"], json!(null));
    round_trip(&user, &native(&format!("{tag}src/CACHEDIR.TAG; rm src/main.rs app/server.py")));
}

#[test]
fn a_repository_that_a_call_makes_goes_with_it() {
    round_trip(&project(), "git init -q made && git -C made status --short");
}

#[test]
fn closed_directories_do_not_stop_an_ordinary_user() {
    let person = Person::new();
    person.sh("mkdir -p a/b c; echo 1 | tee a/b/kept >a/b/f; echo 2 >c/f; chmod 555 c");
    let before = tree(&person.workspace);
    let run = person.start(&[]);
    run.ok("rm a/b/f; chmod 500 a/b; chmod 000 a; chmod u+w c; rm c/f; echo 3 >c/g; chmod u-w c");
    run.finish();
    Ran::of(person.mortise().arg("undo")).succeeded();
    assert_tree(&person, &before, "after the undo");
    Ran::of(person.mortise().arg("redo")).succeeded();
    assert_eq!(person.sh("stat -c %a a; chmod 700 a; ls a/b c"), "0\na/b:\nkept\n\nc:\ng\n");
}

#[test]
fn an_undo_never_writes_through_a_link() {
    let user = project();
    bash(&user, "rm src/main.rs").ok();
    fs::remove_dir_all(user.path("src")).unwrap();
    symlink(&user.outside, user.path("src")).unwrap();
    user.run(&["undo", "--force"]).stdout.has("leave   src/main.rs");
    assert!(tree(&user.outside).is_empty());
}

#[test]
fn a_diff_is_a_patch_that_git_can_reverse() {
    let user = project();
    let before = tree(&user.workspace);
    let script =
        "sed -i s/two/2/ notes.txt; chmod +x notes.txt; rm src/deep/lib.rs; touch src/deep/kept
        printf 'no end' >'a\tb'; rm link; ln -s src link";
    bash(&user, script).ok();
    let diff = user.run(&["diff"]).succeeded();
    diff.has("--- a/notes.txt\n+++ b/notes.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n");
    Ran::fed(user.program("git").args(["apply", "--reverse"]), diff).succeeded();
    assert_tree(&user, &before, "after the patch");
}

#[test]
fn a_dry_run_and_a_run_without_undo_leave_things_alone() {
    let user = project();
    user.call_with("bash", json!({ "command": native("rm link") }), &["--no-undo"]).ok();
    assert!(!user.mortise_home.join("undo").exists());
    bash(&user, "rm notes.txt").ok();
    assert_eq!(user.run(&["undo", "--dry-run"]).succeeded(), "restore notes.txt\n");
    Ran::of(user.command(&["undo"]).current_dir(user.path("src")))
        .failed(1)
        .has("work, so try there");
    assert!(!user.path("notes.txt").exists());
}
