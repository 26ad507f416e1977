//! Queries on a large export and a large table, beside the `sqlite3` program. It writes about 2 GB
//! of scratch files. `docs/performance.md` has the figures.

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../e2e/support/mod.rs"]
mod support;
mod times;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::time::{Duration, Instant};

use jiff::ToSpan;
use jiff::civil::date;
use serde_json::{Value, json};

use crate::support::mcp::McpClient;
use crate::support::{Ran, User};
use crate::times::median;

const ROUNDS: usize = 5;
const EXPORT_ROWS: u64 = 5_000_000;
const TABLE_ROWS: u64 = 10_000_000;

const JUNE: &str =
    "SELECT sku, sum(qty) FROM orders WHERE date >= '2026-06-01' AND date < '2026-07-01'
                    GROUP BY sku ORDER BY 2 DESC, 1 LIMIT 10";
const ALL_TIME: &str =
    "SELECT sku, sum(qty) FROM orders WHERE date >= '2024-01-01' AND date < '2027-01-01'
                        GROUP BY sku ORDER BY 2 DESC, 1 LIMIT 10";

fn main() {
    let user = User::with_empty_cache();
    write_export(&user);
    // Compiles every plugin, `chart` included.
    user.run(&["plugin", "list", "--db", "any=orders.csv"]).succeeded();
    println!("| Job | Mortise | `sqlite3` | Ratio |\n|---|---|---|---|");
    export(&user);
    table(&user);
    memory(&user);
}

fn write_export(user: &User) {
    let days: Vec<_> =
        date(2024, 1, 1).series(1.day()).take(1000).map(|it| it.to_string()).collect();
    let mut out = BufWriter::new(File::create(user.path("orders.csv")).unwrap());
    writeln!(out, "id,sku,qty,price,date").unwrap();
    for id in 0..EXPORT_ROWS {
        let sku = id * 7 % 4999;
        let price = (id % 9000) as f64 / 100.0;
        let day = &days[(id % 1000) as usize];
        let quantity = id % 9 + 1;
        writeln!(
            out,
            "{id},SKU-{sku},{quantity},{price:.2},{day} {:02}:{:02}:00",
            id % 24,
            id % 60
        )
        .unwrap();
    }
    out.into_inner().unwrap().sync_all().unwrap();
}

fn export(user: &User) {
    let query = json!({ "database": "orders.csv", "query": JUNE });
    let ask = || lines(&user.call("sql", query.clone()).json());
    compare(
        &format!("First query on a CSV of {EXPORT_ROWS} rows, with the import"),
        || {
            forget_imports(user);
            _ = fs::remove_file(user.path("imported.sqlite"));
        },
        ask,
        || sqlite3(user, &["imported.sqlite", ".import --csv orders.csv orders", JUNE]),
    );
    compare("A later query on it", || {}, ask, || sqlite3(user, &["imported.sqlite", JUNE]));

    let all = "SELECT * FROM orders";
    let save = json!({ "database": "orders.csv", "query": all, "saveTo": "copy.csv" });
    compare(
        "Saving all of its rows as CSV",
        || {
            ["copy.csv", "other.csv"]
                .into_iter()
                .for_each(|name| _ = fs::remove_file(user.path(name)))
        },
        || format!("{}\n", user.call("sql", save.clone()).json()["rowCount"]),
        || {
            let count = "SELECT max(rowid) FROM orders";
            sqlite3(user, &["-csv", "imported.sqlite", ".output other.csv", all, ".output", count])
                .replace('\r', "")
        },
    );
}

fn table(user: &User) {
    user.sqlite(
        "shop.sqlite",
        &format!(
            "CREATE TABLE orders AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {TABLE_ROWS})
             SELECT 'SKU-' || (i * 7 % 5000) AS sku, i % 9 + 1 AS qty, datetime('2024-01-01', (i % 1000) || ' days', (i % 86400) || ' seconds') AS date FROM n"
        ),
    );
    for (span, start, end, query) in [
        ("one month", "2026-06-01", "2026-06-30", JUNE),
        ("all of them", "2024-01-01", "2026-12-31", ALL_TIME),
    ] {
        let range = json!({ "start": start, "end": end });
        let binding = ["--db", "sales=shop.sqlite"];
        compare(
            &format!("`query_sales` on {TABLE_ROWS} rows, for {span}"),
            || {},
            || lines(&user.call_with("query_sales", range.clone(), &binding).json()),
            || sqlite3(user, &["shop.sqlite", query]),
        );
    }
}

/// A server stays for its own figures to be read.
fn memory(user: &User) {
    forget_imports(user);
    let mut client = McpClient::start(user);
    let process = client.process.id();
    let figure = |file: &str, name: &str| -> u64 {
        let text = fs::read_to_string(format!("/proc/{process}/{file}")).unwrap();
        let value = text.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        value.trim_end_matches("kB").trim().parse().unwrap()
    };
    let mut ask =
        |query: &str| client.call("sql", json!({ "database": "orders.csv", "query": query })).ok();
    ask(ALL_TIME);
    let before = figure("io", "rchar:");
    ask("SELECT * FROM orders LIMIT 1");
    let read = figure("io", "rchar:") - before;
    let size = user.path("orders.csv").metadata().unwrap().len();
    assert!(read < size / 100, "a later query read {read} bytes");
    println!(
        "\nThe CSV has {} MiB. Importing it and grouping all of its rows peaks at {} MiB of memory, and a later query of one row reads {} KiB.",
        size >> 20,
        figure("status", "VmHWM:") >> 10,
        read >> 10
    );
}

/// Times whole processes, in turn, and checks that they agree.
fn compare(job: &str, prepare: impl Fn(), ours: impl Fn() -> String, theirs: impl Fn() -> String) {
    let time = |work: &dyn Fn() -> String| {
        let start = Instant::now();
        (work(), start.elapsed())
    };
    let round = |_| {
        prepare();
        let (our_answer, our_time) = time(&ours);
        let (their_answer, their_time) = time(&theirs);
        assert_eq!(our_answer, their_answer);
        [our_time, their_time]
    };
    let rounds: Vec<[Duration; 2]> = (0..ROUNDS).map(round).collect();
    let [ours, theirs] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side])));
    println!("| {job} | {ours:.0} ms | {theirs:.0} ms | {:.2} |", ours / theirs);
}

fn forget_imports(user: &User) {
    _ = fs::remove_dir_all(user.mortise_home.join("cache/imports"));
}

fn sqlite3(user: &User, arguments: &[&str]) -> String {
    Ran::of(user.program("sqlite3").args(arguments)).succeeded()
}

/// A result's rows, as `sqlite3` prints them.
fn lines(result: &Value) -> String {
    let line = |row: &Value| {
        let sku = row.get("sku").or(row.get(0)).unwrap().as_str().unwrap();
        format!("{sku}|{}\n", row.get("sold").or(row.get(1)).unwrap())
    };
    result["rows"].as_array().unwrap().iter().map(line).collect()
}
