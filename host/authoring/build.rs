//! Embeds the SDKs, so that an installed binary can start and build a plugin with no checkout.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use wit_bindgen_core::wit_parser::Resolve;

fn main() -> Result<()> {
    let workspace = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    for input in ["sdk", "wit"] {
        println!("cargo::rerun-if-changed={}", workspace.join(input).display());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let kit = out.join("kit");
    _ = fs::remove_dir_all(&kit);

    copy(&workspace.join("sdk"), &kit.join("sdk"))?;
    copy(&workspace.join("wit"), &kit.join("wit"))?;
    // The same again as one package with its dependencies, as binding generators take it.
    copy(&workspace.join("sdk/guest.wit"), &kit.join("world/guest.wit"))?;
    copy(&workspace.join("wit"), &kit.join("world/deps/mortise"))?;
    copy(&wasi_definitions(&workspace)?, &kit.join("world/deps"))?;
    generate_c_bindings(&kit)?;

    let mut list = String::new();
    for file in files(&kit)? {
        writeln!(list, "({:?}, include_bytes!({file:?})),", file.strip_prefix(&kit)?)?;
    }
    Ok(fs::write(out.join("kit.rs"), format!("[{list}]"))?)
}

/// WASI's own WIT files, which come with the `wasip2` crate that the Rust SDK uses.
fn wasi_definitions(workspace: &Path) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var("CARGO")?);
    let output = cargo
        .current_dir(workspace)
        .args(["metadata", "--format-version=1", "--filter-platform=wasm32-wasip2"])
        .output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let wasip2 = packages.find(|package| {
        package["name"] == "wasip2"
            && package["version"].as_str().is_some_and(|version| version.starts_with("2."))
    });
    let manifest =
        wasip2.and_then(|package| package["manifest_path"].as_str()).context("no wasip2 crate")?;
    Ok(Path::new(manifest).with_file_name("wit/deps"))
}

/// Done here, so that C authors need only a compiler.
fn generate_c_bindings(kit: &Path) -> Result<()> {
    let mut resolve = Resolve::default();
    let (package, _) = resolve.push_dir(kit.join("world"))?;
    let world = resolve.select_world(&[package], None)?;
    let mut generated = wit_bindgen_core::Files::default();
    wit_bindgen_c::Opts::default().build().generate(&mut resolve, world, &mut generated)?;
    generated
        .iter()
        .try_for_each(|(name, bytes)| Ok(fs::write(kit.join("sdk/c").join(name), bytes)?))
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    for file in files(from)? {
        let target: PathBuf = to.join(file.strip_prefix(from)?).components().collect();
        fs::create_dir_all(target.parent().context("no parent")?)?;
        fs::copy(file, target)?;
    }
    Ok(())
}

/// In order, and without what linters and interpreters leave behind.
fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if path.is_file() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        if !matches!(
            entry.file_name().as_encoded_bytes(),
            [b'.', ..] | b"__pycache__" | b"node_modules" | b"target"
        ) {
            found.extend(files(&entry.path())?);
        }
    }
    found.sort();
    Ok(found)
}
