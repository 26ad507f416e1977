use std::fs;
use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicBool, Ordering};

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use serde_json::json;

use crate::support::components::mimic;
use crate::support::{Has, User, seeded};

#[test]
fn a_symlink_is_judged_by_where_it_leads() {
    let user = User::with_probe(&["write:."]);
    let (inside, outside) =
        (user.write("real/f", "inside"), user.write(user.outside.join("f"), "secret"));
    user.write(".env", "secret");
    for (target, link) in [
        (&inside, "absolute"),
        (&outside, "out"),
        (&user.outside, "out-dir"),
        (&user.outside.join("new"), "dangling"),
        (&".env".into(), "env"),
        (&"loop".into(), "loop"),
    ] {
        symlink(target, user.path(link)).unwrap();
    }
    assert_eq!(user.steps(&["read absolute"]).ok(), "inside");
    user.is_denied(&[
        "read out",
        "read out-dir/f",
        "list out-dir",
        "entries out-dir",
        "write dangling x",
        "replace out x",
        "chmod out 777",
        "read env",
    ]);
    user.steps(&["symlink ../../outside/f mine", "read mine"]).error().has("Denied");
    user.steps(&["read loop"]).error().has("loop");
    user.steps(&["remove out", "remove-tree out-dir"]).ok();
    assert_eq!(user.read(outside), "secret");
}

#[test]
fn env_and_git_are_protected_when_they_only_lead_elsewhere() {
    let user = User::with_probe(&["write:."]);
    for (file, target, link) in [
        ("config/dev", "config/dev", ".env"),
        ("app/settings", "settings", "app/.env"),
        ("data/config", "data", ".git"),
    ] {
        user.write(file, "secret");
        symlink(target, user.path(link)).unwrap();
    }
    user.is_denied(&[
        "read .env",
        "read config/dev",
        "read app/.env",
        "write .git/config x",
        "write data/config x",
    ]);
    fs::remove_file(user.path(".git")).unwrap();
    user.write(".git", "gitdir: data\n");
    user.is_denied(&["write data/config x"]);
}

#[test]
fn a_hard_link_opens_no_way_round() {
    let user = User::with_probe(&["write:."]).with(&["--deny", "read:private"]);
    let outside = user.write(user.outside.join("f"), "shared");
    let hidden = [
        user.write(".env", "secret"),
        user.write("../.ssh/id", "secret"),
        user.write("private/f", "secret"),
    ];
    for (number, path) in hidden.iter().enumerate() {
        fs::hard_link(path, user.path(format!("alias{number}"))).unwrap();
    }
    fs::hard_link(&outside, user.path("package")).unwrap();

    user.is_denied(&["read alias0", "read alias1", "read alias2", "link ../../outside/f mine"]);
    user.is_denied(&["write package x", "append package x", "chmod package 777", "touch package"]);
    assert_eq!(
        user.steps(&["read package", "replace package mine", "read package"]).ok(),
        "sharedmine"
    );
    assert_eq!(user.read(outside), "shared");
}

#[test]
fn a_link_in_the_workspace_cannot_widen_a_grant() {
    let user = User::with_probe(&["read:docs"]);
    user.write(user.outside.join("f"), "secret");
    symlink(&user.outside, user.path("docs")).unwrap();
    user.is_denied(&["read docs/f"]);
}

#[test]
fn a_granted_path_cannot_become_a_link_for_the_next_run() {
    let user = User::with_probe(&["write:.", "write:../out"]);
    user.is_denied(&["symlink / ../out"]);
    user.steps(&["symlink / link", "rename link ../out"]).error().has("Denied");
}

#[test]
fn the_links_that_lead_to_a_plugin_are_read_only_too() {
    let user = User::with_probe(&["write:."]).with(&["--plugins", "first"]);
    user.write("build/p.wasm", mimic(&[&["p", r#"{"type":"object"}"#]]));
    fs::create_dir(user.path("real")).unwrap();
    for (target, link) in
        [("second", "first"), ("real", "second"), ("../build/p.wasm", "real/p.wasm")]
    {
        symlink(target, user.path(link)).unwrap();
    }
    user.is_denied(&["remove first", "remove second", "replace build/p.wasm x"]);
}

#[test]
fn a_link_swapped_in_after_the_decision_leads_nowhere() {
    let user = User::with_probe(&["read:."]);
    user.write("d/f", "inside");
    user.write(user.outside.join("f"), "secret");
    symlink(&user.outside, user.path("e")).unwrap();
    let is_done = AtomicBool::new(false);
    let seen = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                renameat_with(CWD, user.path("d"), CWD, user.path("e"), RenameFlags::EXCHANGE)
                    .unwrap();
            }
        });
        let called = user.call(
            "try_files",
            json!({ "steps": ([["read", "d/f"], ["batch", "d/f"]].repeat(5000)) }),
        );
        is_done.store(true, Ordering::Relaxed);
        called
    });
    seen.ok().has("inside").lacks("secret");
}

/// Each file holds its own real path, so a read shows which file a spelling reached.
#[test]
fn paths_resolve_as_the_kernel_resolves_them() {
    let path = || {
        prop::collection::vec(
            prop::sample::select(vec!["a", "b", "k", "l", "m", "..", "..", ".", "work"]),
            0..4,
        )
    };
    let strategy =
        (prop::collection::vec((path(), any::<bool>()), 12), prop::collection::vec(path(), 300));
    let reached = std::cell::Cell::new([0, 0]);
    let run = TestRunner::new(seeded(12)).run(&strategy, |(targets, paths)| {
        let user = User::with_probe(&["read:."]);
        for directory in ["", "a", "a/b", "b", ".."] {
            let file = user.write(user.path(directory).join("f"), "");
            fs::write(&file, file.canonicalize().unwrap().to_str().unwrap()).unwrap();
        }
        let links = ["", "a", "a/b", "b"]
            .into_iter()
            .flat_map(|directory| ["k", "l", "m"].map(|name| user.path(directory).join(name)));
        for (link, (target, is_absolute)) in links.zip(targets) {
            let base = if is_absolute { user.workspace.to_str().unwrap() } else { "." };
            symlink(format!("{base}/{}", target.join("/")), link).unwrap();
        }

        let paths: Vec<_> = paths.iter().map(|names| format!("./{}/f", names.join("/"))).collect();
        let steps: Vec<_> = paths.iter().map(|path| ["read", path]).collect();
        let seen = user.call("try_files", json!({ "steps": steps })).json();
        for (path, seen) in paths.iter().zip(seen.as_array().unwrap()) {
            let real = fs::read_to_string(user.path(path)).ok();
            let allowed =
                real.as_deref().filter(|real| real.starts_with(user.workspace.to_str().unwrap()));
            prop_assert_eq!(seen.as_str(), allowed, "{}", path);
            let [inside, outside] = reached.get();
            reached.set([
                inside + u32::from(allowed.is_some()),
                outside + u32::from(real.is_some() && allowed.is_none()),
            ]);
        }
        Ok(())
    });
    run.unwrap();
    assert!(
        reached.get().iter().all(|&count| count > 100),
        "too few paths reached a file: {reached:?}"
    );
}
