//! Instructions and skills as people keep them: nested, imported, linked and loosely written.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};

use super::mock::{Mock, list, user};
use super::sessions::{echo, said};
use super::wire::{calls, says};
use crate::support::{Has, Ran, User};

/// Makes these calls, one a turn, and answers whatever follows.
fn calling(planned: &[(&str, Value)]) -> Mock {
    let planned = planned.iter().enumerate().map(|(at, (name, arguments))| {
        calls("chat", &format!("c{at}"), name, Some(&arguments.to_string()))
    });
    Mock::new("chat", planned.chain(vec![says("chat", "done"); 3]))
}

fn read(path: impl AsRef<Path>) -> (&'static str, Value) {
    ("read", json!({ "path": path.as_ref() }))
}

fn bash(command: &str) -> (&'static str, Value) {
    ("bash", json!({ "command": command }))
}

fn sent(model: &Mock) -> String {
    model.last().to_string()
}

fn link(user: &User, target: impl AsRef<Path>, path: impl AsRef<Path>) {
    let path = user.path(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(target, path).unwrap();
}

fn monorepo() -> User {
    let user = user();
    user.write("AGENTS.md", "ROOT-RULE");
    user.write("web/AGENTS.md", "WEB-RULE @../AGENTS.md");
    user.write("web/src/CLAUDE.md", "SRC-RULE");
    user.write("web/src/app.js", "let a;\n");
    user.write("api/AGENTS.md", "API-RULE");
    user
}

#[test]
fn the_nearest_instructions_come_with_whatever_works_beneath_them() {
    let edits = json!([{ "oldText": "let a", "newText": "let b" }]);
    for call in [
        read("web/src/app.js"),
        ("edit", json!({ "path": "api/../web/src/app.js", "edits": edits })),
        ("write", json!({ "path": "web/src/new/b.js", "content": "api" .repeat(2) })),
        bash("cat w*/src/app.js"),
        bash("cd web && cd src; /bin/sh -c true"),
        bash("/bin/sh -c 'wc -l web/src/*.js'"),
        bash("/bin/sh -c 'touch $(echo w)eb/src/made'"),
    ] {
        let model = calling(std::slice::from_ref(&call));
        model.run(&monorepo(), &["-p", "go"]).succeeded();
        let result = said(&model).pop().unwrap();
        assert!(result.has("WEB-RULE").find("WEB-RULE") < result.find("SRC-RULE"), "{call:?}");
        result.lacks("API-RULE").lacks("ROOT-RULE");
    }

    let user = monorepo();
    user.write("web/node_modules/pad/AGENTS.md", "FOREIGN-RULE");
    user.write("long/AGENTS.md", "LONG-RULE ".repeat(4000));
    let search = ("grep", json!({ "pattern": "let a" }));
    let model = calling(&[search, read("web/node_modules/pad/x.js"), bash("ls long")]);
    model.run(&user, &["-p", "go"]).succeeded();
    said(&model)[2].has("app.js").lacks("RULE");
    sent(&model).lacks("FOREIGN-RULE").lacks("LONG-RULE").has("Read this file");
}

#[test]
fn they_come_once_keep_the_cache_and_come_again_when_changed_or_summarised() {
    let user = monorepo();
    let work = || {
        let model = calling(&[read("web/src/app.js"), bash("ls web")]);
        model.run(&user, &["-p", "go", "--session", "s.jsonl"]).succeeded();
        for pair in model.bodies().windows(2) {
            assert!(list(&pair[1]["messages"]).starts_with(list(&pair[0]["messages"])));
        }
        ["WEB-RULE", "SRC-RULE"].map(|rule| sent(&model).matches(rule).count())
    };
    assert_eq!(work(), [1, 1]);
    assert_eq!(work(), [1, 1]);
    user.write("web/AGENTS.md", "WEB-RULE, amended");
    assert_eq!(work(), [2, 1]);

    let model = echo();
    model.run(&user, &["-p", &"long ".repeat(2000), "--session", "s.jsonl"]).succeeded();
    model.run(&user, &["-p", "/compact", "--session", "s.jsonl"]).succeeded();
    model.run(&user, &["-p", "next", "--session", "s.jsonl"]).succeeded();
    sent(&model).lacks("WEB-RULE");
    assert_eq!(work(), [1, 1]);
}

#[test]
fn a_sibling_package_has_its_instructions_too() {
    let user = monorepo();
    user.git(&["init", "-q"]);
    let model = calling(&[read("../web/src/app.js")]);
    Ran::of(model.command(&user, &["-p", "go"]).current_dir(user.path("api"))).succeeded();
    said(&model)[2].has("WEB-RULE").lacks("ROOT-RULE").lacks("API-RULE");
}

#[test]
fn imports_are_followed_once_each_outside_code() {
    let user = user();
    let model = echo();
    user.write(
        "CLAUDE.md",
        "See @rules/style.md, (@my\\ notes.txt) and **@b.txt**. Ask @alice or me@a.txt.\n\
         Not `@a.txt`, nor:\n````\n```\n@a.txt\n```\n````\n@rules/style.md @gone.md",
    );
    user.write("rules/style.md", "STYLE @deeper.md @../CLAUDE.md");
    user.write("rules/deeper.md", "DEEPER");
    user.write("my notes.txt", "NOTES");
    user.write(user.mortise_home.join("AGENTS.md"), "@more/own.md");
    user.write(user.mortise_home.join("more/own.md"), "@~/notes/mine.md");
    user.write(user.home.join("notes/mine.md"), "MINE");
    model.run(&user, &["-p", "go"]).stderr.has("gone.md is left out").lacks("alice");
    for part in ["STYLE", "DEEPER", "NOTES", "beta", "MINE", "Ask @alice"] {
        assert_eq!(sent(&model).lacks("alpha").matches(part).count(), 1, "{part}");
    }
}

#[test]
fn imports_are_bounded() {
    let user = user();
    let model = echo();
    for level in 1..=6 {
        user.write(format!("{level}.md"), format!("LEVEL-{level} @{}.md", level + 1));
    }
    user.write("big.md", "x".repeat(200_000));
    user.write("bigger.md", format!("BIGGER {}", "x".repeat(200_000)));
    let crowd = "@nobody ".repeat(1000);
    user.write("AGENTS.md", format!("@1.md @big.md @bigger.md @/dev/zero {crowd} @a.txt"));
    let warnings = model.run(&user, &["-p", "go"]).stderr;
    warnings.has("go 5 deep").has("over 256 KiB").has("only 1000 names");
    sent(&model).has("LEVEL-5").lacks("LEVEL-6").lacks("BIGGER").lacks("alpha");
}

#[test]
fn no_import_or_link_of_a_workspace_brings_in_what_tools_may_not_read() {
    let user = user().with(&["--deny", "read:denied.md"]);
    let secrets = [
        ".env",
        "denied.md",
        "../.ssh/key",
        "../diary.md",
        "../.mortise/prompts/own.md",
        "../../outside/key",
    ];
    let mut imports = "@~/diary.md".to_owned();
    for (at, secret) in secrets.iter().enumerate() {
        let path = user.write(secret, "TOP-SECRET");
        link(&user, &path, format!("link{at}.md"));
        link(&user, &path, format!("linked/{at}/AGENTS.md"));
        imports +=
            &format!(" @{} @{}", path.display(), user.path(format!("link{at}.md")).display());
    }
    for file in ["AGENTS.md", "web/AGENTS.md", "shared.md"] {
        user.write(file, format!("IN-{file} {imports}"));
    }
    // The user's own file may name more, but not through a workspace's, nor what is hidden.
    let own = "@~/work/shared.md @~/work/link3.md @~/work/link4.md @~/.ssh/key @config.toml";
    user.write(user.mortise_home.join("AGENTS.md"), own);
    let model = calling(&[bash("true web linked/0 linked/1 linked/2 linked/3 linked/4 linked/5")]);
    model.run(&user, &["-p", "go"]).stderr.has("diary.md is left out").has("may not read");
    sent(&model).has("IN-AGENTS.md").has("IN-web/").has("IN-shared.md");
    sent(&model).lacks("TOP-SECRET").lacks("backoff_seconds");
}

fn skill(user: &User, directory: impl AsRef<Path>, description: &str) {
    let text = format!("---\ndescription: {description}\n---\nSteps of {description}");
    user.write(directory.as_ref().join("SKILL.md"), text);
}

#[test]
fn skills_are_found_where_other_agents_keep_them_and_through_the_users_links() {
    let user = user();
    let home = |path| user.home.join(path);
    skill(&user, ".claude/skills/here", "HERE");
    skill(&user, home(".claude/skills/mine"), "MINE");
    skill(&user, ".agents/skills/twice", "TWICE");
    link(&user, "../../.agents/skills/twice", ".claude/skills/twice");
    skill(&user, home(".claude/skills/twice"), "TWICE");
    skill(&user, home("src/one"), "ONE");
    user.write(home("src/one/more.md"), "MORE");
    link(&user, home("src/one"), home(".mortise/skills/one"));
    skill(&user, home("src/pack/skills/two"), "TWO");
    link(&user, home("src/pack/skills"), home(".agents/skills/pack"));
    skill(&user, home("dotfiles/three"), "THREE");
    link(&user, home("dotfiles/three/SKILL.md"), home(".claude/skills/three/SKILL.md"));

    let model = calling(&[
        read(home(".claude/skills/mine/SKILL.md")),
        read(home(".mortise/skills/one/more.md")),
        read(home(".agents/skills/pack/two/SKILL.md")),
        read(home(".claude/skills/three/SKILL.md")),
    ]);
    model.run(&user, &["-p", "go"]).stderr.lacks("left out");
    for name in ["HERE", "MINE", "TWICE", "ONE", "TWO", "THREE"] {
        assert_eq!(model.body(0).to_string().matches(&format!("): {name}")).count(), 1, "{name}");
    }
    sent(&model).has("Steps of MINE").has("MORE").has("Steps of TWO").has("Steps of THREE");
}

#[test]
fn a_link_among_skills_opens_nothing_but_a_skill_of_the_users() {
    let user = user();
    let home = |path| user.home.join(path);
    let secret = user.write(home("papers/tax.txt"), "TOP-SECRET");
    skill(&user, &user.home, "home");
    link(&user, home("papers"), home(".agents/skills/downloaded/data"));
    link(&user, &secret, home(".agents/skills/downloaded/SKILL.md"));
    link(&user, &user.home, home(".agents/skills/all"));
    skill(&user, home("private"), "TOP-SECRET");
    link(&user, home("private"), ".claude/skills/private");
    link(&user, user.path(".claude/skills"), home(".claude/skills"));
    let model = calling(&[read(&secret), read(home("private/SKILL.md"))]);
    model.run(&user, &["-p", "go"]).succeeded();
    assert_eq!(sent(&model).lacks("TOP-SECRET").matches("Denied").count(), 2);
}

#[test]
fn front_matter_need_not_be_strict_yaml() {
    let user = user();
    let model = echo();
    for (fields, description) in [
        ("description: Ship a build: tag it,\n  then push", "Ship a build: tag it, then push"),
        ("argument-hint: [file] [size: A1]\ndescription: >\n  Folded\n  text", "Folded text"),
        ("description: 'It''s quoted'\nallowed-tools: Bash(git: *), @x: y", "It's quoted"),
        ("description: \"Fast\" builds", "\"Fast\" builds"),
        ("description: `make` and **more**", "`make` and **more**"),
        ("description: [beta]", "[beta]"),
        ("metadata:\n\tname: other\ndescription:\tTabs", "Tabs"),
    ] {
        user.write(".agents/skills/s/SKILL.md", format!("\n---\n{fields}\n---\nSteps."));
        model.run(&user, &["-p", "go"]).succeeded();
        let system = model.last()["messages"][0]["content"].clone();
        system.as_str().unwrap().has("- s (").has(&format!("): {description}\n"));
    }
}
