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
        json!({ "rows": [], "notes": ["No order is in this range. The table's dates run from 2026-06-09 to 2026-06-09."] })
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
    for date in ["'2026-02-30'", "'2026-06-301'", "'June 3rd'", "1781000000", "2461200.5"] {
        june(&with_order("1", date))
            .error()
            .has(&format!("the date `{}`", date.trim_matches('\'')))
            .has("year first");
    }
    june(&with_order("1", "NULL")).error().has("the date `NULL`");
    june(&with_order("1", "''")).error().has("cannot be read");
    for qty in ["'1,200'", "'three'", "NULL"] {
        let user = with_order(qty, "'2026-06-09'");
        user.call("query_sales", json!({ "start": "2026-06-01", "end": "2026-06-30", "limit": 1 }))
            .error()
            .has("not a number");
    }
}

#[test]
fn the_table_and_columns_can_be_named_and_an_error_lists_them() {
    const TABLES: &str = r#"CREATE TABLE returns (sku text, qty int, date date);
        CREATE TABLE "Order ""lines""" ("Item code" text, "Stückzahl" int, "Created at" date);
        INSERT INTO "Order ""lines""" VALUES ('x', 2, '2026-06-09')"#;
    let server = Postgres::get();
    let binding = format!("sales={}", server.url(&server.database(TABLES)));
    for user in [shop(TABLES), User::new().with(&["--db", &binding])] {
        june(&user).error().has("no table `orders`").has("returns (sku, qty, date)");
        let mut call =
            json!({ "start": "2026-06-01", "end": "2026-06-30", "table": "order lines" });
        call["columns"] = json!({ "sku": "item_code" });
        user.call("query_sales", call.clone())
            .error()
            .has("no column `qty` or `date`")
            .has("Item code, Stückzahl, Created at");
        call["columns"] = json!({ "sku": "item_code", "qty": "STÜCKZAHL", "date": "Created at" });
        assert_eq!(user.call("query_sales", call).json(), rows(&[("x", 2)]));
    }
}

#[test]
fn the_order_of_day_and_month_comes_from_the_data_or_the_call_and_is_never_guessed() {
    let server = Postgres::get();
    let users = |second: &str| {
        let table = format!(
            "CREATE TABLE orders (sku text, qty int, date text);
             INSERT INTO orders VALUES ('a', 1, '06/07/2026 9:05'), ('b', 2, '{second}')"
        );
        let export = User::new().with(&["--db", "sales=export.csv"]);
        export.write("export.csv", format!("sku,qty,date\na,1,06/07/2026 9:05\nb,2,{second}\n"));
        let binding = format!("sales={}", server.url(&server.database(&table)));
        [shop(&table), export, User::new().with(&["--db", &binding])]
    };
    let ask = |user: &User, end: &str, order: Value| {
        user.call("query_sales", json!({ "start": "2026-06-01", "end": end, "dateOrder": order }))
    };
    for user in users("30/06/2026") {
        assert_eq!(june(&user).json(), rows(&[("b", 2)]));
    }
    for user in users("6/30/2026") {
        assert_eq!(june(&user).json(), rows(&[("b", 2), ("a", 1)]));
    }
    for user in users("07/06/2026") {
        june(&user).error().has("/2026").has("day first or month first").has("dateOrder");
        assert_eq!(ask(&user, "2026-06-30", "dmy".into()).json(), rows(&[("b", 2)]));
        assert_eq!(ask(&user, "2026-06-30", "mdy".into()).json(), rows(&[("a", 1)]));
        ask(&user, "2026-06-30", "ymd".into()).error().has("is not year first");
        assert_eq!(ask(&user, "2026-12-31", Value::Null).json(), rows(&[("b", 2), ("a", 1)]));
    }
    let mixed = "CREATE TABLE orders (sku, qty, date); INSERT INTO orders VALUES ('a', 1, '13/06/2026'), ('b', 1, '06/13/2026')";
    june(&shop(mixed))
        .error()
        .has("`06/13/2026` is not day first, and `13/06/2026` is not month first");
}

#[test]
fn one_odd_date_far_into_a_table_still_counts() {
    let with_late = |date: &str| {
        shop(&format!(
            "CREATE TABLE orders (sku, qty, date DATETIME);
             WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 1096)
             INSERT INTO orders SELECT 'top', 1, date('2025-01-01', i || ' days') FROM n;
             INSERT INTO orders VALUES ('x', 1, {date})"
        ))
    };
    for date in
        ["'2026-6-3'", "'2026/06/03'", "'20/06/2026'", "'3 Jun 2026'", "20260603", "'2026年6月3日'"]
    {
        assert_eq!(june(&with_late(date)).json(), rows(&[("top", 30), ("x", 1)]), "{date}");
    }
    let january = json!({ "start": "2026-01-01", "end": "2026-01-31" });
    let found = with_late("'2026-1-5'").call("query_sales", january).json();
    assert_eq!(found, rows(&[("top", 31), ("x", 1)]));
    let some_days = json!({ "start": "2026-06-02", "end": "2026-06-15" });
    let found = with_late("'2026-06-3'").call("query_sales", some_days).json();
    assert_eq!(found, rows(&[("top", 14), ("x", 1)]));
    assert_eq!(june(&with_late("'2027-06-03'")).json(), rows(&[("top", 30)]));
    for date in ["NULL", "2010", "'soon'", "'2026-00-00'"] {
        june(&with_late(date)).error().has("cannot be read");
    }
}

#[test]
fn an_exports_quantity_is_never_guessed() {
    let export = |rows: &str| {
        let user = User::new().with(&["--db", "sales=export.csv"]);
        user.write("export.csv", format!("sku;qty;date;price\n{rows}"));
        june(&user)
    };
    export("a;1.200;2026-06-09;5\n").error().has("thousands from decimals in `1.200` on line 2");
    assert_eq!(export("a;1.200;2026-06-09;0,99\n").json(), rows(&[("a", 1200)]));
    assert_eq!(export("a;12.0;2026-06-09;5\n").ok(), r#"{"rows":[{"sku":"a","sold":12}]}"#);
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
    assert_eq!(on("2026-10-24")["rows"], json!([]));
    assert_eq!(on("2026-10-25"), rows(&[("x", 1)]));
}

#[test]
fn a_bad_range_is_an_error() {
    let user = with_order("1", "'2026-06-09'");
    let ask = |start, end| user.call("query_sales", json!({ "start": start, "end": end })).error();
    ask("2026-06-30", "2026-06-01").has("reversed");
    ask("2026-02-01", "2026-02-30").has(r#"end: "2026-02-30" is not a "date""#);
    ask("06/01/2026", "2026-06-30").has("such as 2026-06-01");
}

#[test]
fn monthly_files_count_together_and_a_payout_is_no_order() {
    let user = User::new().with(&["--db", "sales=shop"]);
    user.write("shop/orders May.csv", "sku,qty,date\n7,1,2026-05-31\n7,2,2026-06-01\n");
    user.write("shop/orders June.csv", "sku,qty,date\n7,3,2026-06-02\n,,2026-06-14\n");
    let found = june(&user).json();
    assert_eq!((&found["rows"], found.get("warnings")), (&rows(&[("7", 5)])["rows"], None));
    found["notes"][0].as_str().unwrap().has("orders_June, orders_May");

    user.write("shop/orders June (1).csv", "sku,qty,date\n7,3,2026-06-02\n");
    june(&user).ok().has("counted twice");
    user.write("shop/returns.csv", "sku,qty,date\n7,1,2026-06-03\n");
    june(&user).error().has("Name the right one");
}
