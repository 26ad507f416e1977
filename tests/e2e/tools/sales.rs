use serde_json::{Value, json};

use crate::support::postgres::Postgres;
use crate::support::{Called, Has, User};

const ORDERS: &str = "INSERT INTO orders VALUES
    ('early', 99, '2026-05-31 23:59:59'), ('late', 99, '2026-07-01 00:00:00'),
    ('b', 2, '2026-06-01 00:00:00'), ('b', 3, '2026-06-30 23:59:59'),
    ('B', 5, '2026-06-15 12:00:00'), ('a', 5, '2026-06-15 12:00:00'),
    ('чай', 9, '2026-06-02 08:00:00'), ('чай', -1, '2026-06-03 08:00:00')";

fn shop(sql: &str) -> User {
    let user = User::new().with(&["--db", "sales=shop.sqlite"]);
    user.sqlite("shop.sqlite", sql);
    user
}

fn with_order(qty: &str, date: &str) -> User {
    shop(&format!(
        "CREATE TABLE orders (sku, qty, date); INSERT INTO orders VALUES ('top', 50, '2026-06-09'), ('x', {qty}, {date})"
    ))
}

fn june(user: &User) -> Called {
    user.call("query_sales", json!({ "start": "2026-06-01", "end": "2026-06-30" }))
}

fn rows(rows: &[(&str, i64)]) -> Value {
    json!({ "rows": rows.iter().map(|(sku, sold)| json!({ "sku": sku, "sold": sold })).collect::<Vec<_>>() })
}

#[test]
fn both_engines_count_whole_days_and_break_ties_by_sku() {
    let server = Postgres::get();
    let on_postgres = |columns: &str| {
        let name = server.database(&format!("CREATE TABLE orders ({columns}); {ORDERS}"));
        User::new().with(&["--db", &format!("sales={}", server.url(&name))])
    };
    for user in [
        shop(&format!(
            "CREATE TABLE orders (sku TEXT COLLATE NOCASE, qty INTEGER, date DATETIME); {}",
            ORDERS.replace("'B'", "'C'")
        )),
        shop(&format!(
            "CREATE TABLE Orders (SKU TEXT, Qty TEXT, Date TEXT); {}",
            ORDERS.replace("'B'", "'C'")
        )),
    ] {
        assert_eq!(
            june(&user).ok(),
            r#"{"rows":[{"sku":"чай","sold":8},{"sku":"C","sold":5},{"sku":"a","sold":5},{"sku":"b","sold":5}]}"#
        );
    }
    for columns in [
        r#"sku text COLLATE "und-x-icu", qty int, date timestamp"#,
        "sku varchar, qty numeric(9, 2), date date",
        "sku text, qty bigint, date text",
    ] {
        assert_eq!(
            june(&on_postgres(columns)).json(),
            rows(&[("чай", 8), ("B", 5), ("a", 5), ("b", 5)])
        );
    }
}

#[test]
fn the_limit_is_ten_by_default() {
    let user = shop(
        "CREATE TABLE orders AS SELECT 'sku' || value AS sku, value AS qty, '2026-06-09' AS date FROM json_each('[1,2,3,4,5,6,7,8,9,10,11,12]')",
    );
    assert_eq!(june(&user).json()["rows"].as_array().unwrap().len(), 10);
    let top = user
        .call("query_sales", json!({ "start": "2026-06-09", "end": "2026-06-09", "limit": 1.0 }));
    assert_eq!(top.json(), rows(&[("sku12", 12)]));
    assert_eq!(
        user.call("query_sales", json!({ "start": "2020-01-01", "end": "2020-12-31" })).json(),
        rows(&[])
    );
}

#[test]
fn every_year_first_spelling_counts() {
    for date in [
        "'2026-06-30T23:59:59.999+09:00'",
        "'2026/06/30'",
        "'2026-6-3 9:05'",
        "'2026.06.30'",
        "' 2026-06-30 '",
        "20260630",
        "CAST('2026-06-30' AS BLOB)",
        "'2026-06-01T00:30:00+09:00'",
    ] {
        assert_eq!(june(&with_order("1", date)).json(), rows(&[("top", 50), ("x", 1)]), "{date}");
    }
}

#[test]
fn data_that_cannot_be_read_is_an_error_and_never_a_partial_answer() {
    for date in [
        "'06/07/2026'",
        "'2026-02-30'",
        "'2026-06-301'",
        "'June 3rd'",
        "1781000000",
        "2461200.5",
        "NULL",
    ] {
        june(&with_order("1", date))
            .error()
            .has(&format!("the date `{}`", date.trim_matches('\'')))
            .has("year first");
    }
    june(&with_order("1", "''")).error().has("cannot be read");
    for qty in ["'1,200'", "'three'", "NULL"] {
        let user = with_order(qty, "'2026-06-09'");
        user.call("query_sales", json!({ "start": "2026-06-01", "end": "2026-06-30", "limit": 1 }))
            .error()
            .has("not a number");
    }
    june(&shop("CREATE TABLE other (a)")).error().has("no such table: orders");
    june(&shop("CREATE TABLE orders (sku, amount, date)")).error().has("no such column: qty");
}

#[test]
fn a_postgres_date_that_is_no_day_is_an_error() {
    let server = Postgres::get();
    for date in ["NULL", "'infinity'", "'-infinity'"] {
        let name = server.database(&format!(
            "CREATE TABLE orders (sku text, qty int, date timestamptz); {ORDERS}, ('x', 1, {date})"
        ));
        let user = User::new().with(&["--db", &format!("sales={}", server.url(&name))]);
        june(&user).error().has(&format!("the date `{}`", date.trim_matches('\'')));
    }
}

#[test]
fn a_day_whose_midnight_comes_twice_starts_at_the_first() {
    let server = Postgres::get();
    let name = server.database(
        "ALTER USER ROLE SET timezone = 'Atlantic/Azores';
        CREATE TABLE orders AS SELECT 'x' AS sku, 1 AS qty, timestamptz '2026-10-25 00:30+00' AS date",
    );
    let user = User::new().with(&["--db", &format!("sales={}", server.url(&name))]);
    let on = |day| user.call("query_sales", json!({ "start": day, "end": day })).json();
    assert_eq!([on("2026-10-24"), on("2026-10-25")], [rows(&[]), rows(&[("x", 1)])]);
}

#[test]
fn a_bad_range_is_an_error() {
    let user = with_order("1", "'2026-06-09'");
    let ask = |start, end| user.call("query_sales", json!({ "start": start, "end": end })).error();
    ask("2026-06-30", "2026-06-01").has("reversed");
    ask("2026-02-01", "2026-02-30").has(r#"end: "2026-02-30" is not a "date""#);
    ask("06/01/2026", "2026-06-30").has("such as 2026-06-01");
}
