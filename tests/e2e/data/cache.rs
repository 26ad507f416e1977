//! The imports that Mortise keeps.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::ORDERS;
use crate::support::{Has, User};

const TOTAL: &str = "SELECT sum(qty) FROM t";

/// Shares only the compiled code with the other tests.
fn user() -> User {
    let user = User::new();
    let cache = user.mortise_home.join("cache");
    let shared = fs::read_link(&cache).unwrap();
    fs::remove_file(&cache).unwrap();
    fs::create_dir(&cache).unwrap();
    symlink(shared.join("compiled"), cache.join("compiled")).unwrap();
    user
}

fn entries(user: &User, extension: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(user.mortise_home.join("cache/imports")).unwrap();
    let all = all.map(|entry| entry.unwrap().path());
    all.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

#[test]
fn a_file_is_read_once_and_again_when_it_changes() {
    let user = user();
    let path = user.write("t.csv", ORDERS);
    assert_eq!(user.rows("t.csv", TOTAL), json!([[14]]));
    let [import] = &entries(&user, "sqlite")[..] else { panic!() };
    let made = import.metadata().unwrap();
    assert_eq!(made.mode() & 0o077, 0);
    user.call("read", json!({ "path": import })).error().has("Denied");
    // Only an answer from the import can have this.
    rusqlite::Connection::open(import).unwrap().execute("UPDATE t SET qty = 0", []).unwrap();
    assert_eq!(user.rows("t.csv", TOTAL), json!([[0]]));

    // Neither its size nor its date shows the change.
    let modified = path.metadata().unwrap().modified().unwrap();
    user.write("t.csv", ORDERS.replace(",9,", ",1,"));
    File::open(&path).unwrap().set_modified(modified).unwrap();
    assert_eq!(user.rows("t.csv", TOTAL), json!([[6]]));
    assert_eq!(entries(&user, "sqlite").len(), 1);
}

#[test]
fn processes_share_one_import_that_no_time_limit_cuts_off() {
    let user = user();
    user.write("t.csv", format!("sku,qty\n{}", "TEA,1\n".repeat(50_000)));
    user.rows("t.csv", TOTAL);
    user.configure("[limits]\ncall_seconds = 3");
    fs::remove_file(&entries(&user, "sqlite")[0]).unwrap();

    // As a slow import in another process would.
    let turn = File::open(&entries(&user, "lock")[0]).unwrap();
    turn.lock().unwrap();
    thread::scope(|scope| {
        let count = || user.rows("t.csv", "SELECT max(rowid) FROM t");
        let waiting = [(); 3].map(|()| scope.spawn(count));
        thread::sleep(Duration::from_secs(5));
        assert_eq!(entries(&user, "sqlite").len(), 0);
        turn.unlock().unwrap();
        waiting.into_iter().for_each(|call| assert_eq!(call.join().unwrap(), json!([[50_000]])));
    });
    assert_eq!([entries(&user, "sqlite").len(), entries(&user, "draft").len()], [1, 0]);
}

#[test]
fn old_imports_and_those_past_the_quota_go_unless_they_are_in_use() {
    let user = user();
    let import = |name: &str, unused_days: u64, bytes: u64| {
        user.write(name, ORDERS);
        user.schema(name);
        let is_new = |path: &PathBuf| {
            path.metadata().unwrap().modified().unwrap().elapsed().unwrap().as_secs() < 3600
        };
        let path = entries(&user, "sqlite").into_iter().find(is_new).unwrap();
        let file = File::options().write(true).open(&path).unwrap();
        file.lock_shared().unwrap();
        file.set_len(bytes).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(unused_days * 86_400)).unwrap();
        (path, file)
    };
    let (in_use, _held) = import("a.csv", 30, 1);
    let others = [import("b.csv", 8, 1), import("c.csv", 2, 5 << 30), import("d.csv", 1, 5 << 30)];
    let [old, large, later] = others.map(|(path, _)| path);
    import("e.csv", 1, 1);
    assert_eq!([in_use, old, large, later].map(|path| path.exists()), [true, false, false, true]);
}

#[test]
fn an_export_past_the_limit_is_refused_unread() {
    let user = user();
    let file = File::options().write(true).open(user.write("t.csv", ORDERS)).unwrap();
    file.set_len(5 << 30).unwrap();
    user.sql("t.csv", TOTAL).error().has("over the limit of 4 GiB");
}
