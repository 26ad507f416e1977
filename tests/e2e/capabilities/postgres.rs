use std::process::Stdio;

use serde_json::json;

use crate::support::postgres::Postgres;
use crate::support::{Has, User, wait_until};

fn bound_to(url: &str) -> User {
    User::with_probe(&["sql:db"]).with(&["--db", &format!("db={url}")])
}

#[test]
fn only_one_reading_statement_runs_even_for_a_role_that_may_write() {
    let server = Postgres::get();
    let name = server.database(
        "CREATE TABLE t (a serial); INSERT INTO t DEFAULT VALUES;
         CREATE FUNCTION wipe() RETURNS void AS 'DELETE FROM t' LANGUAGE sql",
    );
    let user = bound_to(&server.url(&name));
    for statement in [
        "DELETE FROM t",
        "WITH gone AS (DELETE FROM t RETURNING a) SELECT * FROM gone",
        "SELECT wipe()",
        "SELECT nextval('t_a_seq')",
        "COMMIT",
        "SET TRANSACTION READ WRITE",
        "DO $$ BEGIN END $$",
        "COPY t TO STDOUT",
        "EXPLAIN ANALYZE DELETE FROM t",
        "EXPLAIN ANALYZE SELECT wipe()",
        "EXPLAIN ANALYZE CREATE TABLE made AS SELECT 1",
        "/* /* */ */ explain (analyze, format 'json') SELECT 1 INTO made",
        "EXPLAIN (ANALYZE /* ) SELECT 1 -- */) CREATE MATERIALIZED VIEW made AS SELECT 1",
    ] {
        user.query(&[statement]).error().has("read-only");
    }
    for first in ["SELECT 1", "SHOW ALL", "EXPLAIN SELECT 1"] {
        user.query(&[&format!("{first}; COMMIT; DELETE FROM t")]).error().has("one statement");
    }
    assert_eq!(server.run(&name, "SELECT count(*) FROM t"), "1\n");

    let settings = [
        "SELECT set_config('application_name', 'changed', false)",
        "SELECT current_setting('application_name') AS name;",
    ];
    assert_eq!(user.query(&settings).json(), json!({ "rows": [{ "name": "" }] }));
}

#[test]
fn a_role_that_could_reach_the_servers_files_or_programs_is_refused() {
    let server = Postgres::get();
    for (setup, cause) in [
        ("ALTER USER ROLE SUPERUSER", "superuser"),
        ("ALTER USER ROLE NOINHERIT; GRANT admin TO ROLE", "superuser"),
        ("GRANT pg_read_server_files TO ROLE", "pg_read_server_files"),
        ("GRANT pg_execute_server_program TO ROLE", "pg_execute_server_program"),
    ] {
        bound_to(&server.url(&server.database(setup)))
            .query(&["SELECT 1"])
            .error()
            .has(cause)
            .has("only SELECT");
    }
}

#[test]
fn a_role_that_may_run_a_dangerous_function_gets_in_once_the_advice_is_followed() {
    let server = Postgres::get();
    for (setup, cause) in [
        ("CREATE EXTENSION dblink", "dblink"),
        (r#"CREATE SCHEMA "A b"; CREATE EXTENSION dblink SCHEMA "A b""#, "dblink"),
        ("GRANT EXECUTE ON FUNCTION pg_read_file(text) TO ROLE", "pg_read_file"),
    ] {
        let name = server.database(setup);
        let user = bound_to(&server.url(&name));
        let error = user.query(&["SELECT 1"]).error();
        let advice = &error[error.has(cause).find("REVOKE").unwrap()..];
        server.run(&name, advice.split_inclusive(';').next().unwrap());
        user.query(&["SELECT 1"]).ok();
    }
}

#[test]
fn a_query_cannot_end_its_roles_other_sessions() {
    let server = Postgres::get();
    let name = server.database("SELECT");
    let user = bound_to(&server.url(&name));
    let sleeping =
        format!("FROM pg_stat_activity WHERE usename = '{name}' AND wait_event = 'PgSleep'");
    let sleepers = || server.run(&name, &format!("SELECT count(*) {sleeping}"));
    let sleep = json!({ "database": "db", "statements": ["SELECT pg_sleep(3600)"] }).to_string();
    user.configure("[limits]\ncall_seconds = 120\nquery_seconds = 120");
    let mut other = user.command(&["call", "query", &sleep]).stdout(Stdio::null()).spawn().unwrap();
    wait_until(|| sleepers() == "1\n");
    for call in [
        "pg_terminate_backend(pid)",
        "pg_catalog.PG_CANCEL_BACKEND(pid)",
        "(pid).\"pg_cancel_backend\"",
        "U&\"pg_termin\\0061te_backend\"(pid)",
        "query_to_xml('SELECT pg_term' || 'inate_backend(' || pid || ')', true, true, '')",
        "ts_stat('SELECT pg_can' || 'cel_backend(' || pid || ')::text::tsvector')",
        "pg_logical_emit_message(false, 'a', 'b')",
    ] {
        user.query(&[&format!("SELECT {call} {sleeping}")]).error().has("pass it as a parameter");
    }
    assert_eq!(sleepers(), "1\n");
    user.query(&["SELECT slot_name AS posts_stat FROM pg_replication_slots"]).ok();
    other.kill().and_then(|()| other.wait()).unwrap();
}

#[test]
fn tls_is_verified_and_errors_keep_the_address_from_the_plugin() {
    let server = Postgres::get();
    let url = server.url(&server.database("SELECT"));
    let trusting =
        format!("?sslmode=verify-full&sslrootcert={}", server.directory.join("ca.crt").display());
    let is_encrypted = ["SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"];
    assert_eq!(
        bound_to(&format!("{url}{trusting}")).query(&is_encrypted).json(),
        json!({ "rows": [{ "ssl": true }] })
    );

    let untrusted = format!("{url}?sslmode=require");
    let wrong_name = format!("{}{trusting}", url.replace("localhost", "127.0.0.1"));
    // Not a loopback address, so TLS is required without being asked for.
    let by_default = url.replace("localhost", "0.0.0.0");
    for url in [untrusted, wrong_name, by_default] {
        bound_to(&url)
            .query(&["SELECT 1"])
            .error()
            .has("TLS certificate")
            .lacks("hunter2")
            .lacks("localhost");
    }
    bound_to(&url.replace("hunter2", "wrong"))
        .query(&["SELECT 1"])
        .error()
        .has("password authentication failed");
}

#[test]
fn a_query_is_bounded_in_rows_bytes_and_time() {
    let server = Postgres::get();
    let name = server.database("SELECT");
    let user = bound_to(&server.url(&name));
    user.query(&["SELECT repeat('x', 140000000)"]).error().has("far too large");
    user.configure("[limits]\nquery_rows = 3000000000");
    user.query(&["SELECT 1"]).ok();
    for count in [20_000, 20_001] {
        let query = format!("SELECT generate_series(1, {count}) AS n");
        let script = format!("tool sql --database db --format tsv --query '{query}' | tail -n 1");
        user.call("bash", json!({ "command": script })).ok().has(&count.to_string());
    }
    user.configure("[limits]\nquery_rows = 2\nquery_seconds = 2");
    assert_eq!(
        user.query(&["SELECT generate_series(1, 1000000000) AS n"]).json(),
        json!({ "rows": [{ "n": 1 }, { "n": 2 }], "truncated": true })
    );
    user.query(&["SELECT set_config('statement_timeout', '0', false), pg_sleep(3600)"])
        .error()
        .has("the query was stopped at its time limit of 2 s");
    let sleepers = format!(
        "SELECT count(*) FROM pg_stat_activity WHERE usename = '{name}' AND wait_event = 'PgSleep'"
    );
    wait_until(|| server.run(&name, &sleepers) == "0\n");
}
