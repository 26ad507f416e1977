//! `mortise doctor`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::support::model::{ModelServer, says};
use crate::support::postgres::Postgres;
use crate::support::server::{Server, respond};
use crate::support::{Has, Ran, User};

/// With no toolchain to be found.
fn doctor(user: &User, model: Option<&ModelServer>, flags: &[&str]) -> Ran {
    let mut command = user.command(&["doctor"]);
    command.args(model.into_iter().flat_map(ModelServer::flags)).args(flags);
    Ran::of(command.env("PATH", &user.outside).env("MORTISE_API_KEY", "the-secret-key"))
}

#[test]
fn a_sound_setup_passes_and_missing_toolchains_are_only_noted() {
    let (user, model) = (User::new(), ModelServer::replaying(vec![says("OK")]));
    user.write("AGENTS.md", "private instructions");
    let report = doctor(&user, Some(&model), &[]).succeeded();
    for line in
        ["ok    model    custom/test", "ok    key", "ok    jail", "ok    cache", "ok    plugins"]
    {
        report.has(line);
    }
    report.has("note  rust").has("rustup").has("pip install").lacks("the-secret-key");
    assert_eq!(model.0.requests()[0].headers["authorization"], "Bearer the-secret-key");
    model.bodies()[0].to_string().lacks("private");

    doctor(&user, Some(&model), &["--offline"]).succeeded().has("not tried");
    assert_eq!(model.bodies().len(), 1);
}

#[test]
fn each_fault_is_named_with_its_remedy() {
    let user = User::new();
    user.configure("modle = 'x'");
    user.write(user.mortise_home.join("plugins/broken.wasm"), "not a plugin");
    let ran = doctor(&user, None, &[]);
    ran.stdout.has("FAIL  config").has("modle").has("FAIL  model").has("ANTHROPIC_API_KEY");
    ran.stdout.has("FAIL  plugins").has("broken.wasm").has("Rebuild it");
    ran.failed(1);

    let refuse = |_: &_, socket: &mut _| respond(socket, 401, &[], "\u{1b}[2Jbad key");
    let ran = doctor(&User::new(), Some(&ModelServer(Server::start(refuse))), &[]);
    ran.stdout.has("FAIL  key").has("bad key").has("Check the key").lacks("\u{1b}");
    ran.failed(1);

    let user = User::with_empty_cache();
    let cache = user.mortise_home.join("cache/compiled");
    fs::create_dir_all(&cache).unwrap();
    fs::set_permissions(&cache, Permissions::from_mode(0o777)).unwrap();
    doctor(&user, None, &[]).stdout.has("FAIL  cache").has("another user can write");
}

#[test]
fn each_bound_database_is_tried() {
    let server = Postgres::get();
    let url = server.url(&server.database("CREATE TABLE a (n int); CREATE TABLE b (n int)"));
    let user = User::new();
    user.sqlite("shop.sqlite", "CREATE TABLE t (n)");
    user.write("broken.sqlite", "SQLite format 3\0, and no more of it");
    user.configure(&format!("[databases]\nup = '{url}'\nshut = '{}'", url.replace(":hunter2", "")));
    let user = user.with(&["--db", "lite=shop.sqlite", "--db", "broken=broken.sqlite"]);
    let report = doctor(&user, None, &[]).stdout;
    report.has("ok    db       lite: ").has("FAIL  db       broken: ").lacks("hunter2");
    report.has("ok    db       up: Postgres; tables and views: 2");
    report.has("FAIL  db       shut: ").has("asks for a password");
    doctor(&user, None, &["--offline"]).stdout.has("shut: not tried").has("ok    db       lite: ");
}

#[test]
fn an_empty_cache_is_called_so() {
    doctor(&User::with_empty_cache(), None, &[]).stdout.has("ok    cache    empty so far");
}
