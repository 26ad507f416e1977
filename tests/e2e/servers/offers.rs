//! How a server's tools, results and questions reach the model and the user.

use serde_json::{Value, json};

use super::{model_calling, starts, table, with_server};
use crate::interfaces::rpc_client::Rpc;
use crate::support::model::{ModelServer, calls, says};
use crate::support::pty::Terminal;
use crate::support::{Has, Ran, User};

fn first_request(user: &User, flags: &[&str]) -> Value {
    let model = ModelServer::replaying(vec![says("done")]);
    Ran::of(user.command(&["-p", "go"]).args(flags).args(model.flags())).succeeded();
    model.bodies().remove(0)
}

fn offered(request: &Value) -> Vec<&str> {
    let names = request["tools"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|it| it["function"]["name"].as_str());
    names.filter(|name| name.starts_with("mcp__")).collect()
}

#[test]
fn a_few_tools_are_offered_directly_and_a_known_server_starts_at_its_first_call() {
    let user = with_server("");
    let request = first_request(&user, &[]);
    let names = offered(&request);
    assert!(names.contains(&"mcp__t__echo"));
    let odd = names.last().unwrap();
    assert_eq!(odd.has("mcp__t__odd_name_xx").len(), 64);
    request["tools"].to_string().lacks(r#""$ref":"#).has("Its parameters:");

    assert_eq!(first_request(&user, &[])["tools"], request["tools"]);
    assert_eq!(starts(&user), 1);
    assert_eq!(user.call(odd, json!({ "text": "odd" })).ok(), "odd");
    assert_eq!(starts(&user), 2);
    user.call("mcp__t__echo", json!({ "text": 1 })).error().has("arguments are not valid");
    assert_eq!(starts(&user), 2);
}

#[test]
fn many_tools_stay_out_of_the_request_and_are_found_in_the_shell() {
    let user = User::new();
    let bare = first_request(&user, &[]).to_string().len();
    user.configure(
        &(0..10)
            .map(|n| table(&user, &format!("s{n}"), "env = { TOOLS = 30 }"))
            .collect::<String>(),
    );
    let script = "tool --search kind17x s3 | head -1; tool mcp__s3__find_17 --help; tool mcp__s3__find_17 --text found";
    let model = ModelServer::replaying(vec![
        calls(&[("bash", json!({ "command": script }))]),
        says("done"),
    ]);
    user.prompt(&model).succeeded();
    model.results()[0].has("mcp__s3__find_17\tFinds kind17x.").has("--limit").has("found");

    let [first, second] = &model.bodies()[..] else { panic!() };
    assert!(offered(first).is_empty());
    assert!(first.to_string().has("tool --search").has("s9: find_0").len() <= bare + 1500);
    assert_eq!(
        (&first["tools"], &first["messages"][0]),
        (&second["tools"], &second["messages"][0])
    );
    assert_eq!(
        offered(&first_request(&user, &["--tools", "mcp__s1__find_2"])),
        ["mcp__s1__find_2"]
    );
    assert_eq!(offered(&first_request(&user, &["--deny", "tool:*"])).len(), 300);
}

#[test]
fn the_user_chooses_for_each_server() {
    let user = User::new();
    let many = table(&user, "many", "env = { TOOLS = 40 }\noffer = \"direct\"");
    user.configure(&(many + &table(&user, "one", "env = { TOOLS = 1 }\noffer = \"shell\"")));
    let request = first_request(&user, &[]);
    assert_eq!(offered(&request).len(), 40);
    request["messages"][0].to_string().has("one: find_0").lacks("many:");
}

#[test]
fn progress_images_and_structured_results_come_through() {
    let user = with_server("");
    let ran = user.run(&["call", "mcp__t__rich", "--json"]);
    ran.stderr.has("| halfway");
    let result: Value = ran.succeeded().parse().unwrap();
    assert_eq!(result["content"][0]["mimeType"], "image/png");
    assert_eq!(result["content"][1]["text"], r#"{"total":7}"#);
    assert_eq!(result["details"], json!({ "total": 7 }));
}

#[test]
fn a_servers_question_is_a_choice_under_its_own_name() {
    let user = with_server("");
    assert_eq!(user.call("mcp__t__ask", json!({})).json(), json!({ "action": "cancel" }));

    let model = model_calling(&[("ask", json!({}))]);
    let mut rpc = Rpc::start(&user, &model);
    rpc.prompt("go");
    let steps = [
        ("Allow write:*?", "1. Answer it"),
        ("size", "12"),
        ("size (give at most 9)", "7"),
        ("colour", "2. blue"),
    ];
    for (text, value) in steps {
        let question = rpc.until("extension_ui_request");
        assert_eq!(question["title"], format!("The MCP server `t` asks: {text}"));
        assert!(question["id"].as_str().unwrap().starts_with("choice-"));
        rpc.send(json!({ "type": "extension_ui_response", "id": question["id"], "value": value }));
    }
    rpc.until("agent_end");
    let answer: Value = model.results()[0].parse().unwrap();
    assert_eq!(answer, json!({ "action": "accept", "content": { "size": 7, "colour": "blue" } }));
}

#[test]
fn an_optional_field_is_typed_or_left_empty() {
    let user = with_server("");
    let mut terminal =
        Terminal::run(user.command(&["call", "mcp__t__ask", r#"{"is_optional": true}"#]));
    terminal.expect("Allow write:*?").type_line("1");
    terminal.expect("a (if empty").type_line("1").expect("b (if empty").type_line("");
    terminal.finish().1.has(r#""content": {"a": "1"}"#);
}

#[test]
fn a_local_server_of_the_current_revision_alone_is_reached_from_the_shell_too() {
    let user = with_server("env = { MODERN = 1 }");
    user.call("bash", json!({ "command": "tool mcp__t__echo --text modern" })).ok().has("modern");
}
