mod guests;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use sha2::{Digest, Sha256};

/// In the order that their tools are offered. Each is the package `NAME-plugin`.
const PLUGINS: &[&str] = &["files", "bash", "fetch", "sql", "sales", "time"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let workspace = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    for input in ["plugins", "sdk/rust", "wit", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", workspace.join(input).display());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // Cargo tags its target directory. Building there lets debug and release share the guests.
    let target =
        out.ancestors().find(|directory| directory.join("CACHEDIR.TAG").exists()).unwrap_or(&out);

    let packages: Vec<_> = PLUGINS.iter().map(|name| format!("{name}-plugin")).collect();
    let built =
        guests::build(&workspace, target, &packages.iter().map(String::as_str).collect::<Vec<_>>());

    let mut list = String::new();
    for name in PLUGINS {
        // A copy, so that the bytes embedded are the bytes hashed even if another build follows.
        let wasm = fs::read(built.join(format!("{name}_plugin.wasm")))?;
        let copy = out.join(format!("{name}.wasm"));
        fs::write(&copy, &wasm)?;
        let sha256 = hex::encode(Sha256::digest(wasm));
        writeln!(
            list,
            "Bundled {{ name: {name:?}, wasm: include_bytes!({copy:?}), sha256: {sha256:?} }},"
        )?;
    }
    Ok(fs::write(out.join("plugins.rs"), format!("[{list}]"))?)
}
