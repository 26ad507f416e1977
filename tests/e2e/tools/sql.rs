use serde_json::json;

use crate::support::postgres::Postgres;
use crate::support::{Has, User};

const TABLES: &str = "CREATE TABLE items (id integer PRIMARY KEY, name text, price real);
    INSERT INTO items VALUES (1, 'it''s', 2.5), (2, NULL, 4)";

fn user() -> User {
    let server = Postgres::get();
    let user = User::new().with(&[
        "--db",
        "lite=db.sqlite",
        "--db",
        &format!("pg={}", server.url(&server.database(TABLES))),
    ]);
    user.sqlite("db.sqlite", TABLES);
    user
}

#[test]
fn both_engines_bind_parameters_and_describe_their_tables() {
    let user = user();
    for database in ["lite", "pg"] {
        let ask = |query: &str, params| {
            user.call("sql", json!({ "database": database, "query": query, "params": params }))
        };
        let found = ask(
            "SELECT id, name, price FROM items WHERE name = $2 OR id = $1 ORDER BY id",
            json!([2, "it's"]),
        )
        .json();
        assert_eq!(
            found,
            json!({ "columns": ["id", "name", "price"], "rows": [[1, "it's", 2.5], [2, null, 4.0]] })
        );
        assert_eq!(
            ask("SELECT id FROM items WHERE name = $1", json!(["' OR ''='"])).json()["rows"],
            json!([])
        );
        ask("SELECT id FROM items WHERE id = $1", json!([]))
            .error()
            .has("1 parameters, but 0 values");
        ask("SELECT nope FROM items", json!([])).error().has("nope");
        ask(".schema", json!([]))
            .ok()
            .has("items (id integer")
            .has("price real")
            .has("PRIMARY KEY");
        ask(".schema other", json!([])).ok().lacks("items");

        let many = ask(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n",
            json!([]),
        )
        .json();
        many["truncated"].as_str().unwrap().has("first 1000 rows");
    }
    user.call("sql", json!({ "database": "shop", "query": "SELECT 1" }))
        .error()
        .has("The databases are: lite, pg");
}

#[test]
fn postgres_values_keep_their_precision() {
    let query = "SELECT 12.50::numeric, 12345678901234567890.5, true, '\\x00ff'::bytea, date '2026-06-01', ARRAY[1, 2], 'NaN'::float8";
    let found = user().call("sql", json!({ "database": "pg", "query": query })).json();
    assert_eq!(
        found["rows"],
        json!([[12.5, "12345678901234567890.5", true, "\\x00ff", "2026-06-01", "{1,2}", "NaN"]])
    );
}

#[test]
fn long_values_and_statements_meet_limits_that_are_stated() {
    let user = user();
    let wide = |size| format!("SELECT '{}' AS a", "x".repeat(size));
    for database in ["lite", "pg"] {
        let ask = |query: String| user.call("sql", json!({ "database": database, "query": query }));
        let cut = ask(wide(9000)).json();
        assert_eq!(cut["rows"][0][0], "x".repeat(8192) + "…");
        cut["truncated"].as_str().unwrap().has("cut at 8 KiB");
        ask(wide(103_000)).error().has("over 100 KiB");
    }
    let huge = json!({ "database": "pg", "query": "SELECT repeat('x', 34000000)" });
    user.call("sql", huge).json()["truncated"].as_str().unwrap().has("select less");
}

#[test]
fn postgres_explains_shows_and_gives_its_comments() {
    let server = Postgres::get();
    let name = server.database(&format!(
        "{TABLES}; COMMENT ON TABLE items IS 'For sale'; COMMENT ON COLUMN items.price IS 'in cents'"
    ));
    let user = User::new().with(&["--db", &format!("pg={}", server.url(&name))]);
    let ask = |query: &str, params| {
        user.call("sql", json!({ "database": "pg", "query": query, "params": params }))
    };
    for query in [
        "EXPLAIN SELECT * FROM items",
        "-- why?\nexplain verbose (SELECT name FROM items) UNION SELECT 'a';",
        "EXPLAIN (SELECT 1)",
        "EXPLAIN(FORMAT JSON, COSTS off)TABLE items",
        "EXPLAIN (FORMAT XML) TABLE items",
        "EXPLAIN (ANALYZE, TIMING false, SUMMARY false) SELECT * FROM items",
        "show time zone;",
        "SHOW server_version",
    ] {
        let found = ask(query, json!([])).json();
        let rows = found["rows"].as_array().unwrap().iter();
        let lines: String = rows.map(|row| format!("{}\n", row[0].as_str().unwrap())).collect();
        assert_eq!(lines, server.run(&name, query));
    }
    ask("EXPLAIN ANALYZE SELECT * FROM items WHERE id = $1", json!([2])).ok().has("(id = 2)");
    ask("EXPLAIN SELECT nope FROM items", json!([])).error().has("nope");
    ask("SHOW TABLES", json!([])).error().has("unrecognized configuration parameter");
    let schema = ask(".schema", json!([])).ok();
    schema.has("name text, price real /* in cents */, PRIMARY KEY (id)) /* For sale */");
}
