//! `saveTo`.

use std::fs;

use serde_json::{Value, json};

use super::ORDERS;
use crate::support::model::{ModelServer, calls, says};
use crate::support::postgres::Postgres;
use crate::support::{Called, Has, Ran, User};

fn user() -> User {
    let user = User::new();
    user.write("t.csv", ORDERS);
    user
}

fn saving(query: &str, path: &str) -> Value {
    json!({ "database": "t.csv", "query": query, "saveTo": path })
}

fn save(user: &User, query: &str, path: &str) -> Called {
    user.call("sql", saving(query, path))
}

#[test]
fn every_row_is_saved_past_the_cap_from_either_engine() {
    let server = Postgres::get();
    let user = user().with(&["--db", &format!("pg={}", server.url(&server.database("")))]);
    user.configure("[limits]\nquery_rows = 10");
    let query = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12000)
                 SELECT i, 'é' || i AS name FROM n";
    for (database, path, table) in [
        ("t.csv", "out/a.csv", "a"),
        ("t.csv", "b.xlsx", "Sheet1"),
        ("t.csv", "c.tsv", "c"),
        ("pg", "d.jsonl", "d"),
    ] {
        let saved =
            user.call("sql", json!({ "database": database, "query": query, "saveTo": path }));
        assert_eq!(saved.json()["rowCount"], 12_000);
        saved.ok().lacks("é1");
        let check = format!("SELECT sum(i), sum(name = 'é' || i) FROM {table}");
        assert_eq!(user.rows(path, &check), json!([[72_006_000, 12_000]]));
    }
    assert!(user.read("out/a.csv").starts_with("\u{feff}i,name\n1,é1\n"));
}

#[test]
fn text_is_never_a_formula() {
    let user = user();
    let query = r#"SELECT '=1+1' AS "@a", ' +A1' AS b, '-2+3' AS c, '-5' AS d, -1.5 AS e, '007' AS f,
                   NULL AS g, 1234567890123456789 AS h"#;
    save(&user, query, "out.csv").ok().has("formulas (4)");
    assert_eq!(
        user.read("out.csv"),
        "'@a,b,c,d,e,f,g,h\n'=1+1,' +A1,'-2+3,-5,-1.5,007,,1234567890123456789\n"
    );
    save(&user, query, "out.jsonl").ok();
    user.read("out.jsonl")
        .has(r#"{"@a":"=1+1","b":" +A1","c":"-2+3","d":"-5","e":-1.5,"f":"007","g":null,"#);
    save(&user, query, "out.xlsx").ok();
    Ran::of(user.program("unzip").args(["-p", "out.xlsx", "xl/worksheets/sheet1.xml"]))
        .succeeded()
        .has("<t>=1+1</t>")
        .has("<t>007</t>")
        .has("<v>-1.5</v>")
        .has("<t>1234567890123456789</t>")
        .lacks("<f>");
}

#[test]
fn a_save_needs_its_grant_and_can_be_undone() {
    let user = user();
    let all = "SELECT * FROM t";
    let no_writing = ["--deny", "write:*"];
    user.call_with("sql", saving(all, "out.csv"), &no_writing).error().has("Denied write:out.csv");
    user.call_with("sql", json!({ "database": "t.csv", "query": all }), &no_writing).ok();
    save(&user, all, user.outside.join("out.csv").to_str().unwrap()).error().has("Denied write:");

    user.write("out.csv", "mine");
    let saved = save(&user, all, "out.csv");
    assert_eq!(user.read("out.csv"), ORDERS);
    assert_eq!(saved.0["receipt"]["changed"], json!(["out.csv"]));
    user.run(&["undo"]).succeeded();
    assert_eq!(user.read("out.csv"), "mine");
}

#[test]
fn a_save_that_fails_changes_nothing() {
    let user = user();
    user.write("out.xlsx", "mine");
    for (query, path, cause) in [
        ("SELECT json(iif(qty = 9, '{', '1')) FROM t", "out.xlsx", "malformed JSON"),
        ("SELECT hex(zeroblob(20000))", "out.xlsx", "32767 characters"),
        ("SELECT sku, sku FROM t", "out.jsonl", "rename one with AS"),
        ("SELECT 1", "out.pdf", "must end in .csv"),
    ] {
        save(&user, query, path).error().has(cause);
    }
    user.configure("[limits]\nquery_seconds = 0.2");
    let endless =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n";
    save(&user, endless, "out.csv").error().has("time limit");
    assert_eq!(user.read("out.xlsx"), "mine");
    assert_eq!(fs::read_dir(&user.workspace).unwrap().count(), 2);
}

#[test]
fn a_model_is_told_once_before_it_saves_over_what_it_has_not_seen() {
    let user = user();
    user.write("out.csv", "mine");
    let reply = |query| calls(&[("sql", saving(query, "out.csv"))]);
    let replies = ["SELECT 1 AS a", "SELECT 2 AS a", "SELECT 3 AS a"].map(reply);
    let model = ModelServer::replaying(replies.into_iter().chain([says("done")]).collect());
    user.prompt(&model).succeeded();
    let results = model.results();
    results[0].has("nothing was written");
    results[1].has("savedTo");
    assert_eq!(user.read("out.csv"), "a\n3\n");
}

#[test]
fn a_call_writes_only_with_the_argument_that_its_tool_named() {
    let user = User::with_probe(&["write:."]);
    user.call("write_if_told", json!({})).error().has("did not declare");
    assert!(!user.path("told").exists());
    user.call("write_if_told", json!({ "told": true })).ok();
    assert!(user.path("told").exists());
}

#[test]
fn dates_and_money_are_saved_as_what_they_are() {
    let server = Postgres::get();
    let user = user().with(&["--db", &format!("pg={}", server.url(&server.database("")))]);
    let query = "SELECT date '2026-06-30' AS a, timestamp '2026-06-30 12:00' AS b,
                        '2026-02-30' AS c, CAST(-1234.5 AS money) AS d";
    user.call("sql", json!({ "database": "pg", "query": query, "saveTo": "out.xlsx" })).ok();
    Ran::of(user.program("unzip").args(["-p", "out.xlsx", "xl/worksheets/sheet1.xml"]))
        .succeeded()
        .has("<v>46203</v>")
        .has("<v>46203.5</v>")
        .has("<t>2026-02-30</t>")
        .has("<v>-1234.5</v>");
}
