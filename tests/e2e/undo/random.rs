//! Random destructive runs, with the user at work in between.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use super::{Tree, assert_tree, native, runs, tree, write_large};
use crate::interfaces::rpc_client::Rpc;
use crate::support::model::{ModelServer, says};
use crate::support::{User, seeded, wait_until};

/// As a shell spells them.
const NAMES: [&str; 9] = [
    "a",
    "d",
    "d/a",
    "d/e",
    "d/e/f",
    "./-rf",
    "'two words/ü 日本'",
    "'line\nbreak'",
    r#""$(printf 'not\377utf8')""#,
];

#[derive(Clone, Copy, Debug)]
enum Means {
    BuiltIn,
    Native,
    /// It acts once its call has ended.
    Background,
}

fn command() -> impl Strategy<Value = String> {
    let templates = [
        "echo N >A",
        "echo N >>A",
        "rm -rf A",
        "mv A B",
        "mkdir -p A",
        "cp -r A B",
        "ln -s nowhereN A",
        "chmod 750 A",
        "sed -i s/^/N/ A",
        "rm -rf A; mkdir -p A",
        "rm -rf A; echo N >A",
        "mv large A-large",
        "rm -f large",
    ];
    (select(templates.to_vec()), select(NAMES.to_vec()), select(NAMES.to_vec()), 0..100_u32)
        .prop_map(|(template, a, b, number)| {
            template.replace('N', &number.to_string()).replace('B', b).replace('A', a)
        })
}

fn script() -> impl Strategy<Value = (Means, String)> {
    let means = prop_oneof![3 => Just(Means::BuiltIn), 3 => Just(Means::Native), 1 => Just(Means::Background)];
    (means, vec(command(), 1..6).prop_map(|commands| commands.join("\n")))
}

fn furnish(user: &User) {
    for name in ["a", "d/a", "d/e/f", "-rf", "two words/ü 日本", "line\nbreak", "mine/kept"] {
        user.write(name, format!("the first {name}\n"));
    }
    user.write(OsStr::from_bytes(b"not\xffutf8"), "bytes");
    write_large(&user.path("large"), "large");
}

/// `tree`, with the user's own directory as it is now.
fn with_own_work(mut tree: Tree, now: &Tree) -> Tree {
    tree.retain(|path, _| !path.starts_with("mine"));
    tree.extend(now.clone().into_iter().filter(|(path, _)| path.starts_with("mine")));
    tree
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(12) })]

    #[test]
    fn every_prompt_is_undone_and_redone_whole(prompts in vec(vec(script(), 1..4), 2..5)) {
        let user = User::new();
        furnish(&user);
        let mut replies = Vec::new();
        for scripts in &prompts {
            let (late, at_once): (Vec<_>, _) = scripts.iter().partition(|it| matches!(it.0, Means::Background));
            replies.extend(at_once.iter().map(|(means, script)| match means {
                Means::Native => runs(&native(script)),
                _ => runs(script),
            }));
            let late: String = late.iter().map(|(_, script)| format!("{script}\n")).collect();
            if !late.is_empty() {
                replies.push(runs(&native(&format!("(sleep 0.3\n{late}touch ended) >/dev/null 2>&1 &"))));
            }
            replies.push(says("done"));
        }
        let model = ModelServer::replaying(replies);
        let mut rpc = Rpc::start(&user, &model);

        let mut trees = vec![tree(&user.workspace)];
        for (number, scripts) in prompts.iter().enumerate() {
            let ended = || user.path("ended").metadata().and_then(|it| it.modified()).ok();
            let ended_before = ended();
            rpc.ask("go");
            if scripts.iter().any(|it| matches!(it.0, Means::Background)) {
                wait_until(|| ended() != ended_before);
                std::thread::sleep(Duration::from_millis(500));
            }
            trees.push(tree(&user.workspace));
            user.write(format!("mine/{number}"), "my own");
            fs::write(user.path("mine/kept"), number.to_string()).unwrap();
        }

        let now = tree(&user.workspace);
        let back = trees.iter().rev().skip(1).map(|tree| ("undo", tree));
        for (direction, expected) in back.chain(trees.iter().skip(1).map(|tree| ("redo", tree))) {
            let done = rpc.ok(json!({ "type": direction }));
            assert_tree(&user, &with_own_work(expected.clone(), &now), &format!("after {direction}: {done}"));
        }
    }
}
