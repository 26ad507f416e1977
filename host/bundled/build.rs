mod guests;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use sha2::{Digest, Sha256};

/// In the order that their tools are offered. Each is the package `NAME-plugin`.
const PLUGINS: &[&str] = &["files", "bash", "fetch", "sql", "sales", "chart", "time", "agent"];
/// Users may have had these names before Mortise did, as they may any command's.
const GIVE_WAY: &[&str] = &["chart", "agent"];
/// Each has one tool, of its own name, and is not compiled until a database is bound.
const NEED_A_DATABASE: &[&str] = &["chart"];
/// Commands of the shell. Each is the package `NAME-command`.
const COMMANDS: &[&str] = &["jq", "document-text"];

/// Cargo writes the first only into a directory that it has made itself.
const TARGET_MARKS: [&str; 2] = ["CACHEDIR.TAG", ".rustc_info.json"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let workspace = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    for input in ["host/text", "plugins", "sdk/rust", "wit", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", workspace.join(input).display());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // Cargo marks its target directory. Building there lets debug and release share the guests.
    let is_target = |directory: &&Path| TARGET_MARKS.iter().any(|it| directory.join(it).exists());
    let target = out.ancestors().find(is_target).unwrap_or(&out);

    let mut list = String::new();
    // Built apart, so that the features that a command asks of a library do not grow the plugins.
    for (names, is_command) in [(PLUGINS, false), (COMMANDS, true)] {
        let kind = if is_command { "command" } else { "plugin" };
        let packages: Vec<_> = names.iter().map(|name| format!("{name}-{kind}")).collect();
        let packages: Vec<_> = packages.iter().map(String::as_str).collect();
        let built = guests::build(&workspace, target, &packages);
        for name in names {
            // A copy, so that the bytes embedded are the bytes hashed even if another build follows.
            let suffix = if is_command { "" } else { "_plugin" };
            let wasm = fs::read(built.join(format!("{name}{suffix}.wasm")))?;
            let copy = out.join(format!("{name}.deflated"));
            fs::write(&copy, miniz_oxide::deflate::compress_to_vec(&wasm, 6))?;
            let sha256 = hex::encode(Sha256::digest(wasm));
            let needs_database = NEED_A_DATABASE.contains(name);
            let gives_way = is_command || GIVE_WAY.contains(name);
            writeln!(
                list,
                "Bundled {{ name: {name:?}, deflated: include_bytes!({copy:?}), sha256: {sha256:?}, is_command: {is_command}, needs_database: {needs_database}, gives_way: {gives_way} }},"
            )?;
        }
    }
    Ok(fs::write(out.join("plugins.rs"), format!("[{list}]"))?)
}
