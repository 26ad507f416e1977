//! Reaching PostgreSQL as psql does, and through a pooler.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::pgbouncer::PgBouncer;
use crate::support::postgres::{Postgres, program};
use crate::support::{Called, Has, Ran, User};

type Variables<'a> = &'a [(&'a str, &'a str)];

fn ask(user: &User, url: &str, variables: Variables<'_>, query: &str, params: Value) -> Called {
    let mut command = user.command(&["call", "sql", "-", "--json", "--db", &format!("db={url}")]);
    let arguments = json!({ "database": "db", "query": query, "params": params });
    Called::of(command.envs(variables.iter().copied()), &arguments)
}

fn psql(user: &User, url: &str, variables: Variables<'_>, query: &str) -> Ran {
    let mut psql = program("psql");
    psql.env("HOME", &user.home).current_dir(&user.workspace).envs(variables.iter().copied());
    Ran::of(psql.args(["-XAtqw", "-c", query, url]))
}

/// Asserts that psql gets in too, and has the same answer.
#[track_caller]
fn both_answer(user: &User, url: &str, variables: Variables<'_>, query: &str) -> String {
    let answer = ask(user, url, variables, query, json!([])).json();
    let answer = answer["rows"][0][0].as_str().unwrap();
    assert_eq!(psql(user, url, variables, query).succeeded().trim_end(), answer);
    answer.to_owned()
}

#[track_caller]
fn both_fail(user: &User, url: &str, variables: Variables<'_>) -> String {
    psql(user, url, variables, "SELECT 1").failed(2);
    let error = ask(user, url, variables, "SELECT 1", json!([])).error();
    error.lacks("hunter2").lacks("localhost");
    error
}

#[test]
fn the_password_file_is_read_as_psql_reads_it() {
    let server = Postgres::get();
    let name = server.database(r"ALTER USER ROLE PASSWORD 'a:b\c'");
    let port = server.port;
    let user = User::new();
    let url = format!("postgres://{name}@localhost:{port}/{name}");
    let over_tls = format!("{url}?sslrootcert={}", server.directory.join("ca.crt").display());
    for url in [&url, &over_tls] {
        both_fail(&user, url, &[]).has("asks for a password").has("~/.pgpass").lacks("certificate");
    }

    let save = |path: &str, text: &str, mode| {
        let path = user.write(user.home.join(path), text);
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        path.display().to_string()
    };
    let others = format!("#*:*:*:*:no\nlocalhost:1:*:*:no\n*:*:other:*:no\n\\*:*:*:{name}:no\n");
    let lines = format!("{others}localhost:{port}:*:{name}:a\\:b\\\\c:more\r\n*:*:*:*:no\n");
    save(".pgpass", &others, 0o600);
    both_fail(&user, &url, &[]).has("no line of the password file");
    save(".pgpass", &lines, 0o644);
    both_fail(&user, &url, &[]).has("chmod 600");
    save(".pgpass", &lines, 0o600);
    assert_eq!(both_answer(&user, &url, &[], "SELECT current_user"), name);
    both_fail(&user, &url, &[("PGPASSWORD", "wrong")]).has("failed").lacks("password file");
    let wrong = save("wrong", "*:*:*:*:no", 0o600);
    both_fail(&user, &url, &[("PGPASSFILE", &wrong)]).has("came from the password file");
}

#[test]
fn the_url_outranks_its_service_and_that_outranks_the_variables() {
    let server = Postgres::get();
    let name = server.database("SELECT");
    let port = server.port.to_string();
    let user = User::new();
    let variables = [
        ("PGHOST", "localhost"),
        ("PGPORT", &port),
        ("PGUSER", &name),
        ("PGPASSWORD", "hunter2"),
        ("PGAPPNAME", "variable"),
        ("PGOPTIONS", "-c work_mem=7MB"),
        ("PGTZ", "Asia/Tokyo"),
    ];
    let query = "SELECT concat_ws(' ', current_database(), current_setting('application_name'),
        current_setting('work_mem'), timestamptz '2026-06-01 00:00Z')";
    let service =
        "[other]\ndbname=no\n\n[shop]\n# dbname=no\napplication_name=service\n[last]\nuser=no";
    user.write(user.home.join(".pg_service.conf"), service);
    let socket = server.directory.display().to_string().replace('/', "%2F");
    for (url, expected) in [
        ("postgres://", format!("{name} variable")),
        ("postgres://127.0.0.1/postgres", "postgres variable".into()),
        (&format!("postgres://{socket}?sslmode=require"), format!("{name} variable")),
        ("postgres://?service=shop", format!("{name} service")),
        ("postgresql:///?service=shop&application_name=a%20url", format!("{name} a url")),
    ] {
        let answer = both_answer(&user, url, &variables, query);
        assert_eq!(answer, format!("{expected} 7MB 2026-06-01 09:00:00+09"));
    }

    for (ending, cause) in [
        ("?service=nope", "no service `nope`"),
        ("?sslcrl=revoked.pem", "`sslcrl` is not supported"),
        ("?sslmode=maybe", "sslmode=maybe"),
        ("?port=many", "port must be a number"),
        ("?host=localhost,localhost", "one host"),
    ] {
        let binding = format!("db={}{ending}", server.url(&name));
        user.run(&["call", "ls", "{}", "--db", &binding]).failed(2).has(cause).lacks("hunter2");
    }
}

/// The recipes of PostgreSQL's manual, and certificates that must not pass for them.
const CERTIFICATES: &str = r#"
    key='-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes'
    authority() { openssl req -x509 $key -subj /CN=localhost -keyout $1.key -out $1.crt; }
    signed() {
        openssl req $key -subj /CN=$2 -keyout $1.key -out $1.csr
        openssl x509 -req -in $1.csr -CA root.crt -CAkey root.key -CAcreateserial -out $1.crt $3
    }
    authority own
    authority stranger
    openssl req -x509 $key -subj /CN=root -keyout root.key -out root.crt
    openssl req -x509 $key -subj /CN=root -keyout namesake.key -out namesake.crt
    echo 'subjectAltName = DNS:db.example' > names
    signed plain localhost
    signed named localhost '-extfile names'
    signed expired localhost '-days -1'
"#;

#[test]
fn a_certificate_passes_just_where_it_does_for_psql() {
    let name = Postgres::get().database("SELECT");
    let user = User::new();
    for (certificate, protocol, passes, fails) in [
        ("own", "tlsv1.3", ("own", "verify-full"), ("stranger", "verify-ca", "cannot be trusted")),
        ("own", "tlsv1.2", ("own", "verify-full"), ("root", "require", "cannot be trusted")),
        ("plain", "tlsv1.3", ("root", "verify-full"), ("namesake", "verify-ca", "be trusted")),
        ("named", "tlsv1.3", ("root", "verify-ca"), ("root", "verify-full", "another name")),
        ("named", "tlsv1.2", ("root", "require"), ("namesake", "verify-ca", "cannot be trusted")),
        ("expired", "tlsv1.3", ("root", "disable"), ("root", "verify-ca", "has expired")),
    ] {
        let settings = format!(
            "client_tls_sslmode = prefer\nclient_tls_protocols = {protocol}\n\
             client_tls_cert_file = {certificate}.crt\nclient_tls_key_file = {certificate}.key"
        );
        let pool = PgBouncer::start(&name, CERTIFICATES, &settings);
        let file = |root| pool.directory.join(format!("{root}.crt"));
        let url = |mode| format!("{}?sslmode={mode}", pool.url(&name));
        let trusting = |root, mode| format!("{}&sslrootcert={}", url(mode), file(root).display());
        let (root, mode) = passes;
        both_answer(&user, &trusting(root, mode), &[], "SELECT current_user");
        user.write(user.home.join(".postgresql/root.crt"), fs::read(file(root)).unwrap());
        both_answer(&user, &url(mode), &[], "SELECT current_user");
        let (root, mode, cause) = fails;
        both_fail(&user, &trusting(root, mode), &[]).has(cause);
    }

    let url = PgBouncer::start(&name, "", "");
    both_fail(&user, &url.url(&name), &[("PGSSLMODE", "require")]).has("does not offer TLS");
}

#[test]
fn a_server_that_asks_for_the_clients_certificate_gets_it() {
    let name = Postgres::get().database("SELECT");
    let settings = "client_tls_sslmode = verify-full\nclient_tls_ca_file = root.crt\n\
                    client_tls_cert_file = own.crt\nclient_tls_key_file = own.key";
    let pool = PgBouncer::start(&name, CERTIFICATES, settings);
    let user = User::new();
    let copy = |from: &str, to: &str| {
        let path = user.home.join(".postgresql").join(to);
        user.write(&path, fs::read(pool.directory.join(from)).unwrap());
        fs::set_permissions(path, Permissions::from_mode(0o600)).unwrap();
    };
    let url = format!("{}?sslmode=verify-full", pool.url(&name));
    copy("own.crt", "root.crt");
    both_fail(&user, &url, &[]);
    copy("named.crt", "postgresql.crt");
    copy("named.key", "postgresql.key");
    both_answer(&user, &url, &[], "SELECT current_user");
}

#[test]
fn calls_through_a_pooler_all_work_and_leave_nothing_to_its_other_clients() {
    let name = Postgres::get().database(
        "CREATE TYPE size AS ENUM ('S', 'L'); CREATE TABLE t (n int, s size);
         INSERT INTO t VALUES (1, 'S'), (2, 'L')",
    );
    let pool = PgBouncer::start(&name, "", "");
    let url = pool.url(&name);
    let user = User::new();
    let left = || {
        let query = "SELECT (SELECT count(*) FROM pg_prepared_statements),
            (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()),
            (SELECT string_agg(setting, ' ' ORDER BY name) FROM pg_settings)";
        psql(&user, &url, &[], query).succeeded()
    };
    let session = || psql(&user, &url, &[], "SELECT pg_backend_pid()").succeeded();
    let before = left();
    let run = |query, params| ask(&user, &url, &[("PGTZ", "Asia/Tokyo")], query, params);

    let first_session = session();
    for query in [
        "SELECT set_config('search_path', 'elsewhere', false), n FROM t",
        "EXPLAIN ANALYZE SELECT set_config('work_mem', '9MB', false)",
        "SHOW ALL",
        "SELECT generate_series(1, 5000)",
        ".schema",
    ] {
        run(query, json!([])).ok();
        assert_eq!(left(), before, "{query}");
    }
    assert_eq!(session(), first_session, "the pool lost its connection");

    assert_eq!(run("SELECT s FROM t WHERE n = $1", json!([2])).json()["rows"], json!([["L"]]));
    assert_eq!(left(), before);
    assert_eq!(run("SELECT n FROM t WHERE s = $1", json!(["L"])).json()["rows"], json!([[2]]));
    assert_eq!(left(), before);
    run("SELECT 1 / (n - 2) FROM t", json!([])).error().has("division by zero");
    run("SELECT pg_advisory_lock(1)", json!([])).error().has("outlasts the query");
    run("DELETE FROM t", json!([])).error().has("read-only");
    assert_eq!(left(), before);

    std::thread::scope(|scope| {
        for query in ["SELECT s FROM t", "SELECT n FROM t"].repeat(10) {
            scope.spawn(move || run(query, json!([])).ok());
        }
    });
    let probe = User::with_probe(&["sql:db"]).with(&["--db", &format!("db={url}")]);
    let last = probe.query(&["SELECT s FROM t", "SELECT n FROM t", "SELECT max(s) AS s FROM t"]);
    assert_eq!(last.json(), json!({ "rows": [{ "s": "L" }] }));
}
