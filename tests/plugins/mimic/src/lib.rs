//! Written against the WIT alone, so that it can register what the SDK never would. A test
//! overwrites [`SCRIPT`] in the built file: one tool to a line, with tabs between its fields.

#![allow(unsafe_code)]

wit_bindgen::generate!({ path: "../../../wit", world: "plugin" });

use exports::mortise::plugin::tools::{Block, Failure, Guest, Output};
use mortise::plugin::{crew, files, grants, registry};

static SCRIPT: [u8; 8192] = [b'@'; 8192];

fn lines() -> impl Iterator<Item = Vec<&'static str>> {
    let script = str::from_utf8(std::hint::black_box(&SCRIPT)).unwrap_or_default();
    script.trim_end_matches('@').lines().map(|line| line.split('\t').collect())
}

struct Mimic;

impl Guest for Mimic {
    fn init() -> Result<(), String> {
        for line in lines() {
            match line[..] {
                ["fail"] => return Err("no licence key".into()),
                ["panic"] => panic!("during init"),
                ["peek", path] => drop(std::fs::read(path).map_err(|error| error.to_string())?),
                // A refusal is ignored, as a careless plugin would.
                [name, parameters, ref needs @ ..] => {
                    drop(registry::register_tool(&registry::Tool {
                        name: name.into(),
                        description: "A mimic.".into(),
                        parameters: parameters.into(),
                        needs: needs.iter().map(|&need| need.into()).collect(),
                        options: "{}".into(),
                    }))
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Asks for each thing that the tool declared. One called `echo…` gives back its arguments.
    fn execute(_: String, name: String, arguments: String) -> Result<Output, Failure> {
        if name == "batches" {
            return Err(Failure { message: hoard_batches(), details: None });
        }
        misuse_crew(&name);
        let mut needs =
            lines().filter(|line| line[0] == name).flat_map(|line| line.into_iter().skip(2));
        needs
            .try_for_each(grants::request)
            .map_err(|message| Failure { message, details: None })?;
        let text = if name.starts_with("echo") { arguments } else { format!("the mimic's {name}") };
        Ok(Output { content: vec![Block::Text(text)], details: None, terminate: false })
    }
}

/// What the host says to too many paths, too long a path, and too many batches.
fn hoard_batches() -> String {
    let start = |count, length| files::Batch::start(&vec!["x".repeat(length); count]);
    let mut tries = vec![start(257, 1), start(1, 4097)];
    tries.extend((0..17).map(|_| start(256, 4096)));
    tries.iter().filter_map(|tried| tried.as_ref().err()).map(|said| format!("{said}\n")).collect()
}

fn misuse_crew(name: &str) {
    match name {
        "share_many" if !crew::is_helper() => (0..9000).for_each(|_| crew::share(&[])),
        "share_much" if !crew::is_helper() => (0..600).for_each(|_| crew::share(&vec![0; 1 << 20])),
        "finish_twice" => (0..2).for_each(|_| crew::finish(&[], false)),
        "take_early" => drop(crew::take()),
        _ => {}
    }
}

#[cfg(target_family = "wasm")]
export!(Mimic);
