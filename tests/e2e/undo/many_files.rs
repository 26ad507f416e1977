//! Packs, and what one run's snapshot spares the next.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::{assert_tree, bash, native, round_trip, tree};
use crate::support::{Has, Ran, User, wait_until};

/// Enough to be packed. Some are empty, and some the same.
fn with_many_files() -> User {
    let user = User::new();
    for number in 0..1200 {
        let text = format!("text {}.", number % 1100).repeat(number % 50);
        user.write(format!("d{}/f{number}", number % 3), text);
    }
    user
}

fn packs(user: &User) -> Vec<PathBuf> {
    let packs = fs::read_dir(user.mortise_home.join("undo/v1/packs")).unwrap();
    packs.map(|entry| entry.unwrap().path()).collect()
}

fn is_stored(user: &User, text: &str) -> bool {
    let store = user.mortise_home.join("undo");
    Ran::of(user.program("grep").args(["-rqF", text]).arg(store)).code == Some(0)
}

#[test]
fn packed_files_come_back_and_hold_no_secret() {
    let user = with_many_files();
    user.write(".env", "decoy");
    fs::hard_link(user.path(".env"), user.path("twin")).unwrap();
    round_trip(&user, &native("rm -r d0; echo more >>d1/f1; mv d2 moved"));
    assert!((1..10).contains(&packs(&user).len()));
    assert!(is_stored(&user, "text 7.") && !is_stored(&user, "decoy"));
}

#[test]
fn a_collection_takes_out_of_a_pack_only_what_nothing_names() {
    let user = with_many_files();
    bash(&user, "/bin/true").ok();
    fs::remove_file(user.path("d1/f301")).unwrap();
    let whole = tree(&user.workspace);
    bash(&user, &native("rm -r d0 d1")).ok();
    assert!(is_stored(&user, "text 301."));

    let stamp = fs::File::create(user.mortise_home.join("undo/v1/collected")).unwrap();
    stamp.set_modified(SystemTime::now() - Duration::from_secs(2 * 24 * 3600)).unwrap();
    wait_until(|| {
        _ = fs::remove_file(user.mortise_home.join("swept"));
        user.run(&["plugin", "list"]).succeeded();
        !is_stored(&user, "text 301.")
    });
    bash(&user, &native("rm -r d2")).ok();
    (0..2).for_each(|_| drop(user.run(&["undo"]).succeeded()));
    assert_tree(&user, &whole, "after the collection");
}

#[test]
fn a_pack_that_was_cut_short_restores_nothing_wrong() {
    let user = with_many_files();
    bash(&user, &native("rm d1/f1")).ok();
    for pack in packs(&user) {
        let file = fs::File::options().write(true).open(pack).unwrap();
        file.set_len(file.metadata().unwrap().len() - 7).unwrap();
    }
    user.run(&["undo"]).stdout.has("d1/f1: there is no copy");
    assert!(!user.path("d1/f1").exists());
}

#[test]
fn a_run_sees_all_that_changed_since_the_last_ones_snapshot() {
    let user = User::new();
    for file in ["edited/f", "emptied/f", "grown/f", "replaced/f", "same/deep/f"] {
        user.write(file, "old");
    }
    // Until a directory's time has settled, it is read again anyway.
    let settle = || std::thread::sleep(Duration::from_millis(50));
    settle();
    bash(&user, "/bin/true").ok();
    user.write("edited/f", "new");
    user.write("grown/g", "new");
    user.write("same/deep/er/f", "new");
    fs::remove_file(user.path("emptied/f")).unwrap();
    fs::remove_dir_all(user.path("replaced")).unwrap();
    user.write("replaced", "new");
    settle();
    round_trip(&user, &native("rm -r *"));
}
