//! What `sql` can be pointed at, and who may read it.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::ORDERS;
use crate::support::postgres::Postgres;
use crate::support::{Has, User};

#[test]
fn a_file_needs_no_flag_and_several_can_be_joined() {
    let user = User::new();
    user.write("Orders 2026-06.csv", ORDERS);
    user.write("data/costs.jsonl", r#"{"sku":"TEA","cost":2}"#);
    user.sqlite("names.db", "CREATE TABLE costs AS SELECT 'TEA' AS sku, 'Sencha' AS name");
    let query = "SELECT name, sum(qty * cost) FROM Orders_2026_06
                 JOIN data.costs USING (sku) JOIN shop.costs USING (sku)";
    let mut call = json!({ "database": "Orders 2026-06.csv", "query": query, "attach": ["data", "shop=names.db"] });
    let joined = user.call("sql", call.clone());
    assert_eq!(joined.json()["rows"], json!([["Sencha", 24]]));
    assert_eq!(
        joined.0["receipt"]["read"],
        json!(["Orders 2026-06.csv", "data", "data/costs.jsonl", "names.db"])
    );
    call["query"] = ".schema".into();
    user.call("sql", call).ok().has("Attached as shop").has("\"cost\" INTEGER");

    user.sql("Orders 2026-06.csv", "SELECT * FROM orders")
        .error()
        .has("The tables are: Orders_2026_06.");
    user.sql("orders.csv", "SELECT 1").error().has("there is no file `orders.csv`");
    let attach =
        json!({ "database": "data", "attach": ["names.db"], "query": "DELETE FROM names.costs" });
    user.call("sql", attach).error().has("read-only");
    user.sql("data", "ATTACH 'names.db' AS more").error().has("read-only");
}

#[test]
fn postgres_is_not_joined() {
    let server = Postgres::get();
    let user = User::new().with(&["--db", &format!("pg={}", server.url(&server.database("")))]);
    user.write("t.csv", ORDERS);
    for (database, attached) in [("pg", "t.csv"), ("t.csv", "pg")] {
        let call = json!({ "database": database, "attach": [attached], "query": "SELECT 1" });
        user.call("sql", call).error().has("Save the rows");
    }
}

#[test]
fn an_import_is_served_only_to_who_may_read_its_file() {
    let user = User::new();
    let outside = user.write(user.outside.join("pay.csv"), ORDERS).display().to_string();
    user.write("hr/pay.csv", ORDERS);
    user.write("hr/staff.csv", ORDERS);
    symlink(&outside, user.path("link.csv")).unwrap();
    let ask = |database: &str, flags: &[&str]| {
        user.call_with("sql", json!({ "database": database, "query": "SELECT * FROM pay" }), flags)
    };
    ask(&outside, &["--allow", &format!("read:{outside}")]).ok().has("TEA");
    ask(&outside, &[]).error().has("Denied read:");
    ask("link.csv", &[]).error().has("Denied read:");
    let attach = json!({ "database": "hr", "attach": [outside], "query": "SELECT 1" });
    user.call("sql", attach).error().has("Denied read:");

    for (database, binding) in [("hr", "unused=hr"), ("bound", "bound=hr")] {
        ask(database, &["--db", binding]).ok().has("TEA");
        let denied = ask(database, &["--db", binding, "--deny", "read:hr/pay.csv"]);
        denied.error().has("no such table: pay").has("pay.csv is left out");
    }
}

#[test]
fn a_binding_gives_queries_and_no_more() {
    let user = User::new();
    user.write(user.outside.join("shop/orders.csv"), ORDERS);
    user.write(user.outside.join("secret.csv"), ORDERS);
    symlink(user.outside.join("secret.csv"), user.outside.join("shop/secret.csv")).unwrap();
    let binding = format!("shop={}", user.outside.join("shop").display());
    let user = user.with(&["--db", &binding, "--db", "own=own.csv"]);
    user.write("own.csv", ORDERS);

    user.sql("shop", "SELECT * FROM orders").ok().has("TEA");
    user.sql("shop", "SELECT * FROM secret").error().has("it is a symbolic link");
    user.schema("shop").lacks("outside");
    let denied = user.call_with(
        "sql",
        json!({ "database": "shop", "query": "SELECT 1" }),
        &["--deny", "sql:shop"],
    );
    denied.error().has("Denied sql:shop");
    user.call("write", json!({ "path": "own.csv", "content": "" })).error().has("read-only");
}

#[test]
fn a_directory_has_a_table_for_each_export_and_names_those_that_failed() {
    let user = User::new();
    user.write("shop/orders.CSV", ORDERS);
    user.write("shop/orders.txt", ORDERS.replace(',', "\t"));
    user.write("shop/README.txt", "Orders, as exported\nby the till, daily\n");
    user.write("shop/~$lock.xlsx", "x");
    user.write("shop/july.csv", "a,b\n1,2,3\n");
    user.write("shop/august.ods", "PK");
    user.schema("shop")
        .has("tables and views: 2")
        .has("august.ods is left out: of workbooks, only XLSX")
        .has("\"orders_2\"")
        .has("WARNING: july.csv is left out: line 2 has 3 fields")
        .lacks("lock");
    user.sql("shop", "SELECT count(*) FROM orders").ok().has("[[3]]").has("july.csv is left out");
    fs::create_dir(user.path("empty")).unwrap();
    user.sql("empty", ".schema").error().has("holds no CSV");
}

#[test]
fn a_database_in_wal_mode_is_read_whole_and_gains_no_files() {
    let user = User::new();
    let writer = rusqlite::Connection::open(user.path("live.db")).unwrap();
    writer.execute_batch("PRAGMA journal_mode = wal; CREATE TABLE t AS SELECT 1 AS n").unwrap();
    assert_eq!(user.rows("live.db", "SELECT n FROM t"), json!([[1]]));
    // As a backup would have it: with its log, and without the log's index.
    for suffix in ["", "-wal"] {
        let bytes = fs::read(user.path(format!("live.db{suffix}"))).unwrap();
        user.write(format!("copy/a #1?.db{suffix}"), bytes);
    }
    writer.close().unwrap();
    fs::copy(user.path("live.db"), user.path("copy/closed.db")).unwrap();

    for [first, second] in [["a #1?.db", "closed.db"], ["closed.db", "a #1?.db"]] {
        let call = json!({
            "database": format!("copy/{first}"),
            "attach": [format!("other=copy/{second}")],
            "query": "SELECT * FROM main.t, other.t",
        });
        assert_eq!(user.call("sql", call).json()["rows"], json!([[1, 1]]));
    }
    assert_eq!(fs::read_dir(user.path("copy")).unwrap().count(), 3);
}
