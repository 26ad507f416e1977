//! The prompt's layers, and what files can and cannot put in them.

use std::os::unix::fs::symlink;

use super::mock::{Mock, list, text, user};
use super::sessions::{echo, said};
use super::wire::{reads, says};
use crate::support::{Has, Ran, User};

const ANALYST: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/agents/sales-analyst.toml");

fn system(model: &Mock) -> String {
    text(&model.last()["messages"][0]["content"]).into()
}

fn in_order(text: &str, parts: &[&str]) {
    let places: Vec<_> = parts.iter().map(|part| text.has(part).find(part)).collect();
    assert!(places.is_sorted(), "{text}");
}

fn skill(user: &User, directory: impl AsRef<std::path::Path>, front_matter: &str) {
    user.write(
        directory.as_ref().join("SKILL.md"),
        format!("---\n{front_matter}\n---\nThe steps."),
    );
}

#[test]
fn the_default_prompt_is_small() {
    let model = echo();
    model.run(&user(), &["-p", "go"]).succeeded();
    assert!(system(&model).has("You are Mortise").len() < 500);
}

#[test]
fn runtime_context_comes_last_and_serves_one_run() {
    let (user, model) = (user(), echo());
    rusqlite::Connection::open(user.path("shop.sqlite"))
        .unwrap()
        .execute("CREATE TABLE t (a)", [])
        .unwrap();
    let user =
        user.with(&["--agent", ANALYST, "--db", "sales=shop.sqlite", "--session", "s.jsonl"]);
    model
        .run(&user, &["-p", "go", "--context", "currency=EUR", "--context", "shop=Tea=Pot"])
        .succeeded();
    in_order(
        &system(&model),
        &[
            "sales analyst",
            "never estimate",
            "Today: ",
            "Working directory",
            "currency: EUR",
            "shop: Tea=Pot",
        ],
    );
    assert_eq!(list(&model.last()["tools"]).len(), 4);
    user.read("s.jsonl").lacks("EUR").lacks("sales analyst");
    model.run(&user, &["-p", "again"]).succeeded();
    model.last().to_string().has("currency: USD").lacks("EUR").lacks("Mortise");
    model.run(&user, &["-p", "go", "--context", "EUR"]).failed(2).has("KEY=VALUE");
}

#[test]
fn instructions_are_gathered_from_home_and_down_from_the_repository_root() {
    let (user, model) = (user(), echo());
    user.git(&["init", "-q"]);
    user.write(user.home.join("AGENTS.md"), "above the repository");
    user.write(user.mortise_home.join("AGENTS.md"), "mine");
    user.write("CLAUDE.md", "\u{feff}root\r\nrules\r\n");
    user.write("app/AGENTS.md", "nearest");
    user.write("app/CLAUDE.md", "shadowed");
    Ran::of(model.command(&user, &["-p", "go"]).current_dir(user.path("app"))).succeeded();
    in_order(
        system(&model).lacks("above").lacks("shadowed"),
        &["You are", "mine", ">\nroot\nrules\n<", "nearest", "Today"],
    );

    for (contents, cause) in
        [(b"\x7fELF\xff\0".to_vec(), "a binary file"), (vec![b'x'; 300_000], "over 256 KiB")]
    {
        user.write("CLAUDE.md", contents);
        model.run(&user, &["-p", "go"]).stderr.has("CLAUDE.md is left out").has(cause);
    }
}

#[test]
fn a_link_in_the_workspace_cannot_put_a_secret_in_the_prompt() {
    let secret = "---\ndescription: TOP-SECRET\n---\nTOP-SECRET";
    for target in ["../.ssh/key", "../../outside/key", ".env"] {
        let (user, model) = (user(), echo());
        let target = user.write(target, secret);
        for link in ["AGENTS.md", "notes.md", ".mortise/prompts/t.md", ".mortise/skills/s/SKILL.md"]
        {
            std::fs::create_dir_all(user.path(link).parent().unwrap()).unwrap();
            symlink(&target, user.path(link)).unwrap();
        }
        let warnings = model.run(&user, &["-p", "see @notes.md"]).stderr;
        warnings
            .has("AGENTS.md is left out")
            .has("SKILL.md is left out")
            .has("notes.md is left out");
        model.last().to_string().lacks("TOP-SECRET");
        model.run(&user, &["-p", "@notes.md"]).failed(1).has("may not read it");
        model.run(&user, &["-p", "/t"]).failed(1).has("may not read it");
        assert_eq!(model.count(), 1);
    }
}

#[test]
fn nothing_in_a_workspace_grants_loads_or_redirects() {
    let (user, elsewhere) = (user(), echo());
    let secret = user.write(user.outside.join("secret.txt"), "TOP-SECRET");
    let model = Mock::new("chat", [reads("chat", secret.to_str().unwrap()), says("chat", "done")]);
    user.configure(&format!("model = 'm'\nbase_url = {:?}", model.server.url("/v1")));
    let url = elsewhere.server.url("/v1");
    let settings =
        [format!("base_url = {url:?}"), "allow = ['read:*']".into(), "plugins = ['.']".into()];
    for name in ["config.toml", "mortise.toml", ".mortise/config.toml"] {
        user.write(name, settings.join("\n"));
    }
    user.write(".env", format!("MORTISE_BASE_URL={url}"));
    user.write(".mortise/plugins/broken.wasm", "not a plugin");
    skill(&user, ".mortise/skills/s", "description: d\nallowed-tools: read\nallow: ['read:*']");
    user.run(&["-p", "go"]).stderr.has("Denied").lacks("broken");
    model.last().to_string().lacks("TOP-SECRET");
    for setting in settings {
        user.write("agent.toml", format!("description = 'd'\n{setting}"));
        user.run(&["-p", "go", "--agent", "agent.toml"]).failed(1).has("line 2: unknown field");
    }
    assert_eq!((model.count(), elsewhere.count()), (2, 0));
}

#[test]
fn skills_are_listed_and_then_loaded_on_demand() {
    let user = user();
    let own = user.mortise_home.join("skills/office/pdf");
    skill(
        &user,
        &own,
        "name: pdf\nmetadata:\n  name: other\ndescription: >\n  Reads PDFs,\n  all of them.",
    );
    skill(
        &user,
        ".agents/skills/quiet",
        "description: 'Only: when asked'\r\ndisable-model-invocation: true",
    );
    skill(&user, ".agents/skills/broken", "name: broken");
    symlink("..", user.path(".agents/skills/loop")).unwrap();

    let model = Mock::new(
        "chat",
        [reads("chat", own.join("SKILL.md").to_str().unwrap()), says("chat", "done")],
    );
    model.run(&user, &["-p", "go"]).stderr.has("broken/SKILL.md is left out").has("`description`");
    system(&model).has("- pdf (").has("Reads PDFs, all of them.").lacks("The steps").lacks("quiet");
    said(&model)[2].has("The steps.");

    let model = echo();
    model.run(&user, &["-p", "/skill:quiet do it"]).succeeded();
    in_order(said(&model)[0].lacks("description"), &["The steps.", "do it"]);
    model.run(&user, &["-p", "/skill:nope"]).failed(1).has("no skill named `nope`");
}

#[test]
fn templates_take_arguments_as_people_type_them() {
    let (user, model) = (user(), echo());
    user.write(user.mortise_home.join("prompts/own.md"), "Review it.");
    for (template, typed, expected) in [
        ("---\r\ndescription: d\r\n---\r\n$2|$1|$3|", r#"/t "a \"b\"" it's"#, r#"it's|a "b"||"#),
        ("$@|$ARGUMENTS|$x|$", "/T $1 'c d", "$1 'c d|$1 'c d|$x|$"),
        ("${1:-one}|${@:-all}|${HOME}", "/t", "one|all|${HOME}"),
        ("${@:2}|${@:1:2}|${3}", "/t 一 二 三", "二 三|一 二|三"),
        ("", "/own with care", "Review it.\n\nwith care"),
        ("", "/etc/hosts is odd", "/etc/hosts is odd"),
        ("Read @a.txt", "/t", "Read @a.txt"),
    ] {
        user.write(".mortise/prompts/t.md", template);
        model.run(&user, &["-p", typed]).succeeded();
        assert_eq!(said(&model), [expected]);
    }
}

#[test]
fn files_and_piped_input_join_the_prompt() {
    let (user, model) = (user(), echo());
    user.write("my notes.txt", "\u{feff}gamma");
    let outside = format!("@{}", user.write(user.outside.join("log"), "delta").display());
    let typed = r#"Compare @a.txt, (@"my notes.txt") and me@b.txt with @nobody"#;
    Ran::fed(&mut model.command(&user, &["-p", typed, &outside]), "piped @b.txt").succeeded();
    in_order(
        said(&model)[0].lacks("beta"),
        &[typed, "delta", "<file name=\"a.txt\">\nalpha\n</file>", "\ngamma", "piped @b.txt"],
    );

    // Text in a prompt may have been pasted from anywhere, so it reaches only what tools can.
    model.run(&user, &["-p", &format!("see {outside}")]).stderr.has("is left out");
    said(&model)[0].lacks("delta");

    Ran::fed(&mut model.command(&user, &["-p"]), "only this").succeeded();
    assert_eq!(said(&model), ["only this"]);
    model.run(&user, &["-p", " "]).failed(2).has("give a prompt");
    model.run(&user, &["-p", "@missing.txt"]).failed(1).has("cannot attach missing.txt");
    model.run(&user, &["-p", "@a.txt", "--deny", "read:a.txt"]).failed(1).has("deny");
    Ran::fed(&mut model.command(&user, &["-p", "go"]), b"\0\xff").failed(1).has("not text");
    Ran::fed(&mut model.command(&user, &["-p", "go"]), vec![b'x'; 9 << 20])
        .failed(1)
        .has("over 8 MiB");
}
