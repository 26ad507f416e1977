//! What counts as a server's key, and where it is redacted.

use serde_json::{Value, json};

use super::{PYTHON, script, with_server};
use crate::support::server::{Server, respond};
use crate::support::{Has, Ran, User};

#[test]
fn a_key_that_is_a_word_is_redacted_only_where_it_stands_as_the_key() {
    let user = with_server(
        r#"env = { URL = "postgresql://postgres:postgres@db/app", ADMIN_PASS = "admin", TOKEN = "k3Y9x2Lq" }"#,
    );
    let echo = |text: &str| user.call("mcp__t__echo", json!({ "text": text })).ok();
    let ordinary =
        "image: postgres:16, postgresql://postgres@db/app, user admin, ADMIN_PASS=admins";
    assert_eq!(echo(ordinary), ordinary);
    assert_eq!(
        echo(r#"postgresql://postgres:postgres@db/app {"ADMIN_PASS": "admin"} xk3Y9x2Lq"#),
        r#"postgresql://postgres:[redacted password]@db/app {"ADMIN_PASS": "[redacted ADMIN_PASS]"} x[redacted TOKEN]"#
    );
}

#[test]
fn keys_are_taken_out_of_json_and_connection_strings_and_nothing_else_is() {
    let user = User::new();
    let mut add = user.command(&["mcp", "add", "t"]);
    for variable in [
        r#"HEADERS={"Authorization": "Bearer decoy-1", "Version": "2022"}"#,
        "CONNECTION_STRING=Server=x;User Id=sa;Password=decoy 2;Encrypt=no",
        "MYSQL_PWD=decoy-3",
        "PG=host=x password=decoy-4 port=1",
        "MAX_TOKENS=1000",
    ] {
        add.args(["-e", variable]);
    }
    add.args(["--", PYTHON]).arg(script(&user));
    Ran::of(add.args(["--config", r#"{"apiKey":"decoy\"5","region":"eu"}"#])).succeeded();

    let stored: Value =
        user.read(user.mortise_home.join("mcp.json")).lacks("decoy").parse().unwrap();
    let stored = &stored["mcpServers"]["t"];
    assert_eq!(stored["args"][2], r#"{"apiKey":"{{secret:t.apiKey}}","region":"eu"}"#);
    let variables = json!({
        "HEADERS": r#"{"Authorization": "Bearer {{secret:t.Authorization}}", "Version": "2022"}"#,
        "CONNECTION_STRING": "Server=x;User Id=sa;Password={{secret:t.Password}};Encrypt=no",
        "MYSQL_PWD": "{{secret:t.MYSQL_PWD}}",
        "PG": "host=x password={{secret:t.password}} port=1",
        "MAX_TOKENS": "1000",
    });
    assert_eq!(stored["env"], variables);
    user.call("mcp__t__about", json!({})).ok().has("Encrypt=no").lacks("decoy");
}

#[test]
fn a_refused_key_comes_with_the_way_to_replace_it() {
    let user = User::new();
    let site = Server::start(|_, socket| respond(socket, 401, &["www-authenticate: Bearer"], ""));
    user.run(&["mcp", "add", "t", &site.url("/mcp"), "-H", "Authorization: Bearer wrong"])
        .failed(1)
        .has("mortise secret set t.Authorization");
}
