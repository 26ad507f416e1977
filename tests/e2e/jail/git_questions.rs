//! A git command that writes asks before it starts, once, for all that it will write.

use serde_json::json;

use super::git::{COMMITS, with_repository};
use super::person::Person;
use super::run::Run;
use crate::interfaces::rpc_client::Rpc;
use crate::support::Has;
use crate::support::model::{ModelServer, calls, says};

/// Runs each command as a call, and allows all for the run. Gives what each question wanted, with
/// `~` for the home directory.
#[track_caller]
fn questions(person: &Person, commands: &[&str]) -> Vec<String> {
    let replies = commands.iter().map(|it| calls(&[("bash", json!({ "command": it }))]));
    let model = ModelServer::replaying(replies.chain([says("done")]).collect());
    let mut rpc = Rpc::start(person, &model);
    rpc.prompt("go");
    let mut asked = Vec::new();
    loop {
        let record =
            rpc.until_any(&["extension_ui_request", "tool_execution_end", "agent_settled"]);
        match record["type"].as_str().unwrap() {
            "extension_ui_request" if record["permission"].is_object() => {
                let wanted = record["permission"]["wanted"].as_array().unwrap().iter();
                let wanted: Vec<_> = wanted.map(|it| it["capability"].as_str().unwrap()).collect();
                asked.push(wanted.join(" ").replace(person.home.to_str().unwrap(), "~"));
                let id = &record["id"];
                rpc.send(json!({ "type": "extension_ui_response", "id": id, "value": "run" }));
            }
            "tool_execution_end" => assert_eq!(record["isError"], false, "{record}"),
            "agent_settled" => return asked,
            _ => {}
        }
    }
}

/// On `main`. The branch `other` differs in both directories.
fn with_two_branches() -> Person {
    let person = Person::as_the_tests_run();
    person.write("app/main.c", "one\n");
    person.write("lib/util.c", "one\n");
    person.commit_all();
    person.sh("git switch -qc other; echo two | tee app/main.c >lib/util.c; git commit -qam two
        git switch -q main; git config alias.co 'checkout -q'");
    person
}

#[test]
fn reading_never_asks_and_writing_asks_once() {
    let person = with_two_branches();
    let reading =
        "git status; git diff; git log; git branch; git stash list; git tag; git remote -v";
    assert_eq!(questions(&person, &[reading, "git config user.name"]), [""; 0]);
    let writing = ["git init -q; git switch -qc topic", "touch a; git add a; git commit -qm a"];
    assert_eq!(questions(&person, &writing), ["write:~/work/.git"]);
    assert_eq!(person.sh("git log -1 --format=%s%d"), "a (HEAD -> topic)\n");
    let asked = questions(&person, &["git remote add origin ../far"]);
    assert_eq!(asked, ["write:~/work/.git write:~/work/.git/config"]);
    assert_eq!(person.sh("git remote"), "origin\n");
}

#[test]
fn from_a_subdirectory_the_question_has_the_work_tree_only_if_git_may_write_there() {
    let mut person = with_two_branches();
    person.enter("app");
    let within = "echo x >main.c; git restore main.c; git -C .. -c a.b=c commit --allow-empty -m a";
    assert_eq!(questions(&person, &[within]), ["write:~/work/.git"]);
    let both = ["write:~/work write:~/work/.git"];
    assert_eq!(questions(&person, &["git co other"]), both);
    assert_eq!(person.read("../lib/util.c"), "two\n");

    person.write("../.git/hooks/pre-commit", "#!/bin/sh\necho hooked >lib/util.c\n");
    person.sh("chmod +x ../.git/hooks/pre-commit");
    let asked = questions(&person, &["git switch -qc topic", "git commit -qm b --allow-empty"]);
    assert_eq!(asked, ["write:~/work/.git write:~/work"]);
    assert_eq!(person.read("../lib/util.c"), "hooked\n");
}

#[test]
fn a_worktree_asks_for_the_real_git_directory_and_a_forged_one_for_nothing() {
    let mut person = with_two_branches();
    person.sh("git worktree add -q ../linked other");
    person.write("../download/.git", "gitdir: ../work/.git\n");
    person.enter("../linked");
    assert_eq!(questions(&person, &["git commit -qm a --allow-empty"]), ["write:~/work/.git"]);
    person.enter("../download");
    assert_eq!(questions(&person, &["! git add ."]), [""; 0]);
}

#[test]
fn with_nobody_to_ask_git_does_not_start() {
    let mut person = with_two_branches();
    let root = person.workspace.display().to_string();
    person.enter("app");
    let refused = person.start(&["--allow", "write:../.git"]).bash("git checkout other");
    refused.has(&format!("--allow write:{root}")).lacks(".git");
    assert_eq!(person.sh("git status -sb; cat main.c"), "## main\none\n");
    person.write("main.c", "changed\n");
    person.start(&[]).bash("git stash").has(&format!("--allow write:{root}/.git"));
}

#[test]
fn worktrees_come_and_go_whole() {
    let person = with_two_branches();
    for place in ["inner", "../beside/outer"] {
        questions(&person, &[&format!("git worktree add -q {place} other")]);
        assert_eq!(person.read(format!("{place}/lib/util.c")), "two\n");
        person.write(format!("{place}/app/.env"), "decoy-secret");

        let remove = format!("git worktree remove --force {place}");
        person.start(&COMMITS).bash(&remove).has("/commondir").has("app/.env");
        assert_eq!(person.sh(&format!("git -C {place} status -s")), "?? app/.env\n");
        assert_eq!(questions(&person, &[&remove]).len(), 1);
        assert!(!person.path(place).exists());
        person.sh("git worktree list").lacks("other");
    }
    questions(&person, &["! git worktree add -q ../failed no-such-branch"]);
    assert!(!person.path("../failed").exists());
    person.sh("git worktree add -q gone other; rm -r gone");
    assert_eq!(questions(&person, &["git worktree prune"]).len(), 1);
    person.sh("git worktree list").lacks("other");
}

#[test]
fn a_call_can_fill_the_repository_that_it_made_and_is_judged_for_that_too() {
    let person = with_repository();
    let run = person.start(&[]);
    let fill = "git init -q new && cd new && touch a && git add a && git commit -qm a && git log";
    run.bash(fill).has("Author").lacks("Denied");
    run.bash("git -C new tag later").has("--allow write:new/.git");
    run.bash("/bin/true; git add .").has("--allow write:.git");

    run.bash("git init -q b && git -C b config core.fsmonitor ./monitor").has("mortise trust");
    run.bash("git init -q c && git -C c add . && echo >c/.git/hooks/pre-commit").has("Denied");
    assert!(!person.path("c/.git/hooks/pre-commit").exists());
}

#[test]
fn a_repository_is_deleted_whole_or_refused_in_a_few_lines() {
    let person = with_two_branches();
    person.sh("git clone -q . inner");
    let refused = person.start(&["--allow", "write:inner/.git"]).bash("rm -rf inner");
    refused.has("--allow write:inner/.git/config").has("--allow write:inner/.git/hooks");
    assert_eq!(refused.matches("cannot remove").count(), 1, "{refused}");
    person.sh("git -C inner fsck");
    assert_eq!(questions(&person, &["rm -rf inner"]).len(), 1);
    assert!(!person.path("inner").exists());
}

#[test]
fn where_there_is_no_jail_only_the_program_is_asked_for() {
    let person = with_repository();
    let script = "echo 0 >/proc/sys/user/max_user_namespaces && exec \"$@\"";
    let mut mortise = person.start_program("unshare".as_ref());
    mortise.args(["-r", "sh", "-c", script, "-"]).arg(person.binary());
    Run::of(mortise.args(["--allow", "unjailed:git"])).bash("git commit -qam second");
    assert_eq!(person.sh("git log -1 --format=%s"), "second\n");
}
