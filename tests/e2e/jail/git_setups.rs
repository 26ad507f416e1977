//! The ways in which people set git up work inside as they do outside.

use super::git::{COMMITS, with_repository};
use super::person::Person;
use crate::support::{Has, wait_until};

const SERVER: &str = "sleep 600 >/dev/null 2>&1 &";

#[test]
fn upstreams_are_kept_and_follow_their_branch() {
    let person = with_repository();
    person.sh("git init -q --bare up.git; git remote add origin ./up.git
        git push -q origin main:far; echo '# a note' >>.git/config");
    let run = person.start(&COMMITS);
    for command in ["switch -q far", "switch -qc old", "push -qu origin old", "branch -m new"] {
        run.bash(&format!("git {command}")).has("(no output)").lacks("Denied");
    }
    let upstreams = person.sh("git branch --format='%(refname:short) %(upstream:short)'");
    assert_eq!(upstreams, "far origin/far\nmain \nnew origin/old\n");
    run.ok("git branch -qD far");
    person.read(".git/config").has("# a note").lacks("far").lacks("\"old\"");
}

#[test]
fn keeping_an_upstream_opens_the_config_to_no_other_program() {
    let person = with_repository();
    let run = person.start(&COMMITS);
    run.ok("(until test -e go; do sleep 0.01; done
        git config core.fsmonitor ./monitor; touch made) >/dev/null 2>&1 &");
    run.ok("git branch -q --track topic main");
    person.write("go", "");
    wait_until(|| person.path("made").exists());
    run.finish().has("core.fsmonitor");
    person.read(".git/config").has("topic").lacks("monitor");
}

#[test]
fn a_reftable_works_inside_and_out_and_cannot_be_redirected() {
    let person = Person::new();
    person.write("README", "");
    person.sh("git init -qb main --ref-format=reftable");
    person.commit_all();
    let run = person.start(&COMMITS);
    run.ok(SERVER);
    run.ok("git commit -qm inside --allow-empty");
    person.sh("git commit -qm outside --allow-empty");
    let redirect = "cp -r .git copy; echo ../copy >.git/commondir; chmod 500 .git";
    run.bash(&format!("/bin/dash -c '{redirect}'")).has("set aside");
    let seen = person.sh("chmod 755 .git; git rev-parse --git-common-dir; git log --format=%s");
    assert_eq!(seen, ".git\noutside\ninside\nfirst\n");
}

#[test]
fn lfs_files_can_be_compared_committed_and_cloned() {
    let person = Person::new();
    person
        .sh("git init -qb main; git lfs install; git lfs track '*.bin'; seq 9 | tee a.bin >b.bin");
    person.commit_all();
    person.sh("touch -d 2001-01-01 a.bin; seq 20 >b.bin");
    let store = "find .git/lfs -type f";
    let before = person.sh(store);
    let run = person.start(&[]);
    assert_eq!(run.bash("git status --short"), " M b.bin\n");
    run.ok("git diff").has("+size 51");
    assert_eq!(person.sh(store), before);

    let run = person.start(&COMMITS);
    assert_eq!(run.bash("git commit -qam second"), "(no output)");
    assert_eq!(person.sh("rm b.bin; git checkout -q b.bin; wc -l <b.bin"), "20\n");
    run.ok("git clone -q . copy; test -e copy/.git/hooks/pre-push");
    assert_eq!(person.sh("git -C copy status -s; wc -l <copy/b.bin"), "20\n");
    let plant = "git clone -q . planted; sed -i s/This/\\`id\\`/ planted/.git/hooks/pre-push";
    run.ok(plant);
    run.finish().has("hooks/pre-push").lacks("copy");
}

#[test]
fn conditional_settings_follow_the_remote_the_branch_and_the_repository() {
    let person = with_repository();
    person.write("../job", "[user]\nemail = job@localhost\n[http]\nproxy = decoy-token\n");
    person.write("../release", "[commit]\ngpgSign = true\n");
    person.write("../named", "[user]\nname = Named\n[http]\nproxy = decoy-token\n");
    person.sh("git config --global 'includeIf.hasconfig:remote.*.url:git@job:*/**.path' job
        git config --global includeIf.onbranch:release/.path release
        git remote add origin git@job:team/app; git config include.path '~/named'");
    let run = person.start(&COMMITS);
    let author = run.ok("git commit -qam second; git log -1 --format='%an %ae'");
    assert_eq!(author, "Named job@localhost\n");
    run.fails("git switch -qc release/1; git commit -m third --allow-empty").has("sign");
    assert_eq!(run.ok("git init -q new; git -C new config user.email"), "person@localhost\n");
    run.ok("git config --list; cat ~/named /.mortise/git/*").lacks("decoy-token");
}

#[test]
fn a_repository_of_another_users_works_once_it_is_called_safe() {
    let person = with_repository();
    let status = "GIT_TEST_ASSUME_DIFFERENT_OWNER=1 git status -s";
    person.start(&[]).fails(status).has("dubious ownership");
    person.sh(
        "git config --global safe.directory \"$PWD\"; git config --global --add safe.directory /a",
    );
    assert_eq!(person.start(&[]).ok(status), " M app/main.c\n");
}
