//! The official servers, each in its jail.

use serde_json::json;

use super::paths::granting;
use crate::support::model::{ModelServer, says};
use crate::support::{Has, Ran, User};

fn add(name: &str, arguments: &[&str]) -> User {
    let user = User::new();
    user.git(&["init", "-q"]);
    user.write("a.txt", "the text");
    let program = format!("mcp-server-{name}");
    Ran::of(user.command(&["mcp", "add", name, "--yes", "--", &program]).args(arguments))
        .succeeded();
    user
}

#[test]
fn filesystem_works_in_the_directory_that_it_was_given() {
    let user = add("filesystem", &["."]);
    let path = user.path("a.txt");
    assert_eq!(
        user.call("mcp__filesystem__read_text_file", json!({ "path": path })).ok(),
        "the text"
    );
    user.call("mcp__filesystem__write_file", json!({ "path": path, "content": "new" })).ok();
    assert_eq!(user.read("a.txt"), "new");
    user.run(&["undo"]).succeeded();
    assert_eq!(user.read("a.txt"), "the text");
    let secret = user.write(".env", "KEY=decoy");
    user.call("mcp__filesystem__read_text_file", json!({ "path": secret })).error().lacks("decoy");
}

#[test]
fn memory_remembers_from_one_run_to_the_next() {
    // Its default is beside its program, which only `npx` puts where it can write.
    let user = User::new();
    let file = "MEMORY_FILE_PATH=/tmp/home/memory.jsonl";
    user.run(&["mcp", "add", "memory", "--env", file, "--", "mcp-server-memory"]).succeeded();
    let entity = json!({ "name": "Ada", "entityType": "person", "observations": ["likes tea"] });
    user.call("mcp__memory__create_entities", json!({ "entities": [entity] })).ok();
    user.call("mcp__memory__read_graph", json!({})).ok().has("likes tea");
}

#[test]
fn everything_has_tools_resources_and_prompts() {
    let user = add("everything", &[]);
    user.call("mcp__everything__get-sum", json!({ "a": 2, "b": 3 })).ok().has("5");
    let resources = user.call("mcp__everything__list_resources", json!({})).ok();
    let uri = resources.split('\t').next().unwrap();
    user.call("mcp__everything__read_resource", json!({ "uri": uri })).ok().has("Everything");

    let model = ModelServer::replaying(vec![says("done")]);
    let prompt = |line: &str| Ran::of(user.command(&["-p", line]).args(model.flags()));
    prompt("/mcp__everything__args-prompt")
        .stderr
        .has("write /mcp__everything__args-prompt CITY [STATE]");
    prompt("/mcp__everything__args-prompt 'San Jose' California").succeeded();
    model.bodies()[0]["messages"].to_string().has("San Jose, California");
}

#[test]
fn git_reads_the_repository() {
    let user = add("git", &["--repository", "."]);
    user.call("mcp__git__git_status", json!({ "repo_path": user.workspace })).ok().has("a.txt");
}

#[test]
fn git_asks_to_write_the_repository_and_commits_as_the_user() {
    let user = add("git", &["--repository", "."]);
    user.write("../.gitconfig", "[user]\nname = Ada\nemail = ada@example.com");
    let files = json!({ "repo_path": user.workspace, "files": ["a.txt"] });
    user.call("mcp__git__git_add", files.clone()).error().has("--allow git=write:.git");
    granting(&user, "mcp__git__git_add", &files, ".git");
    let message = json!({ "repo_path": user.workspace, "message": "First" });
    granting(&user, "mcp__git__git_commit", &message, ".git");
    let log = Ran::of(user.program("git").args(["log", "--stat"])).succeeded();
    log.has("Ada <ada@example.com>").has("a.txt");
}

#[test]
fn memory_keeps_a_file_of_the_users() {
    let user = User::new();
    let file = user.write(user.outside.join("data/memory.jsonl"), "");
    let variable = format!("MEMORY_FILE_PATH={}", file.display());
    user.run(&["mcp", "add", "m", "--yes", "-e", &variable, "--", "mcp-server-memory"]).succeeded();
    let entity = json!({ "name": "Ada", "entityType": "person", "observations": [] });
    user.call("mcp__m__create_entities", json!({ "entities": [entity] })).ok();
    user.read(file).has("Ada");
}

#[test]
fn time_goes_by_another_name_in_rules_than_the_bundled_plugin() {
    let user = add("time", &[]);
    user.call("mcp__time__get_current_time", json!({ "timezone": "Asia/Tokyo" }))
        .ok()
        .has("+09:00");
    user.run(&["mcp", "list"]).succeeded().has("named mcp-time in rules");
}
