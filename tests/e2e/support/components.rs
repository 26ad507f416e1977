//! The plugins under `tests/plugins`, built on first use.

#[path = "../../../host/bundled/guests.rs"]
mod guests;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

pub fn target_directory() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

/// The path of a test plugin's `.wasm` file.
pub fn component(name: &str) -> String {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    let built = BUILT.get_or_init(|| {
        let entries = std::fs::read_dir(repository().join("tests/plugins")).unwrap();
        let names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        guests::build(
            &repository(),
            target_directory(),
            &names.iter().map(String::as_str).collect::<Vec<_>>(),
        )
    });
    built.join(format!("{name}.wasm")).to_str().unwrap().to_owned()
}
