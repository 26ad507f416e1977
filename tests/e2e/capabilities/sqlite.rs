use std::fs;

use serde_json::json;

use crate::support::mcp::McpClient;
use crate::support::{Has, User, wait_until};

fn user() -> User {
    let user = User::with_probe(&["sql:db"]).with(&["--db", "db=db.sqlite"]);
    user.sqlite("db.sqlite", "CREATE TABLE t (a); INSERT INTO t VALUES (1), (2), (3); CREATE VIRTUAL TABLE words USING fts5(w); INSERT INTO words VALUES ('hello')");
    user
}

#[test]
fn the_engine_allows_reading_and_nothing_else() {
    let user = user();
    user.sqlite("other.sqlite", "CREATE TABLE secrets (a)");
    let before = fs::read(user.path("db.sqlite")).unwrap();
    for statement in [
        "INSERT INTO t VALUES (4)",
        "WITH x AS (SELECT 1) DELETE FROM t RETURNING a",
        "DROP TABLE t",
        "CREATE TEMP TABLE copy AS SELECT * FROM t",
        "ATTACH 'other.sqlite' AS other",
        "VACUUM INTO 'copy.sqlite'",
        "BEGIN EXCLUSIVE",
        "PRAGMA journal_mode = WAL",
        "PRAGMA hard_heap_limit = 1",
        "PRAGMA database_list",
        "SELECT file FROM pragma_database_list",
    ] {
        user.query(&[statement]).error().has("read-only");
    }
    user.query(&["SELECT load_extension('x')"]).error().has("not authorized");
    user.query(&[r#"SELECT sum("misspelt") FROM t"#]).error().has("no such column");
    user.query(&["SELECT 1; DELETE FROM t"]).error().has("one statement");
    assert_eq!(fs::read(user.path("db.sqlite")).unwrap(), before);
    assert!(!user.path("copy.sqlite").exists());

    let reads = [
        "PRAGMA table_info(t)",
        "SELECT value FROM json_each('[1]'); -- a comment",
        "SELECT w FROM words('hello')",
    ];
    assert_eq!(user.query(&reads).json(), json!({ "rows": [{ "w": "hello" }] }));
}

#[test]
fn a_database_needs_its_own_grant() {
    let user = user().with(&["--db", "other=db.sqlite"]);
    user.call("query", json!({ "database": "other", "statements": ["SELECT 1"] }))
        .error()
        .has("--allow probe=sql:other");
    assert_eq!(user.query(&["SELECT 1"]).0["receipt"]["queries"], json!(["db: SELECT 1"]));
}

#[test]
fn the_row_cap_is_reported() {
    let user = user();
    user.configure("[limits]\nquery_rows = 2");
    assert_eq!(
        user.query(&["SELECT a FROM t"]).json(),
        json!({ "rows": [{ "a": 1 }, { "a": 2 }], "truncated": true })
    );
    assert_eq!(user.query(&["SELECT a FROM t LIMIT 2"]).json().get("truncated"), None);
}

#[test]
fn a_query_is_bounded_in_time_and_size() {
    let user = user();
    user.query(&["SELECT length(randomblob(100000000))"]).error().has("too big");
    assert_eq!(
        user.query(&["SELECT zeroblob(20000000), zeroblob(20000000) FROM t"]).json(),
        json!({ "rows": [], "truncated": true })
    );
    user.query(&[&format!("SELECT 1 {}", " ".repeat(200_000))]).error().has("over 100 KiB");
    // Deep recursion inside the engine must not overflow the host's stack.
    let chain: String = (0..3500).map(|n| format!(",t{} AS(SELECT*FROM t{n})", n + 1)).collect();
    user.query(&[&format!("WITH t0 AS(SELECT 1){chain} SELECT*FROM t3500")]);

    user.configure("[limits]\nquery_seconds = 0.2");
    user.query(&[
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n",
    ])
    .error()
    .has("the query was stopped at its time limit of 0.2 s");
}

/// Whether another process can now change the database's own file.
fn is_open_to_writers(user: &User) -> bool {
    let writer = rusqlite::Connection::open(user.path("db.sqlite")).unwrap();
    writer.busy_timeout(std::time::Duration::ZERO).unwrap();
    let is_held = || writer.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
    writer.execute("UPDATE t SET a = a + 1", []).is_ok() && is_held() == Ok(false)
}

/// How many of a process's descriptors for a file hold a wanted lock.
fn locks(process: u32, suffix: &str, is_wanted: fn(&str) -> bool) -> usize {
    let descriptors = fs::read_dir(format!("/proc/{process}/fd")).unwrap().flatten();
    let holds = |descriptor: &fs::DirEntry| {
        let about = format!("/proc/{process}/fdinfo/{}", descriptor.file_name().display());
        let about = fs::read_to_string(about).unwrap_or_default();
        fs::read_link(descriptor.path()).is_ok_and(|file| file.to_string_lossy().ends_with(suffix))
            && about.lines().any(|line| line.starts_with("lock:") && is_wanted(line))
    };
    descriptors.filter(holds).count()
}

#[test]
fn a_query_keeps_its_locks_whatever_else_opens_the_files() {
    const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT count(*) FROM t UNION ALL SELECT i FROM n) \
                           SELECT count(*) FROM n";
    for mode in ["delete", "wal"] {
        let user = user();
        user.configure("[limits]\ncall_seconds = 3600\nquery_seconds = 3600");
        user.sqlite("db.sqlite", &format!("PRAGMA journal_mode = {mode}"));
        fs::hard_link(user.path("db.sqlite"), user.path("alias")).unwrap();
        let mut client = McpClient::start(&user);
        let process = client.process.id();
        // A reader of a write-ahead log locks one of the bytes from 123 to 127 of its index.
        let readers = || match mode {
            "wal" => locks(process, "-shm", |line| {
                line.contains("READ") && (123..=127).any(|byte| line.contains(&format!(" {byte} ")))
            }),
            _ => locks(process, "db.sqlite", |line| line.contains(" 1073741826 ")),
        };
        let query = |text: &str| json!({ "database": "db", "query": text });

        let first = client.begin("sql", query(ENDLESS));
        wait_until(|| readers() == 1);
        client.call("grep", json!({ "pattern": "hello" })).ok();
        client.call("read", json!({ "path": "alias" })).error().has("binary");
        client.call("bash", json!({ "command": "cat db.sqlite* | wc -c" })).ok();
        client.call("sql", query("SELECT count(*) FROM t")).ok();
        assert!(!is_open_to_writers(&user), "{mode}");

        let second = client.begin("sql", query(ENDLESS));
        wait_until(|| readers() == 2);
        client.cancel(first);
        wait_until(|| readers() == 1);
        assert!(!is_open_to_writers(&user), "{mode}");
        client.cancel(second);
        wait_until(|| is_open_to_writers(&user));
    }
}
