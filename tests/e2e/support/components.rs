//! The plugins under `tests/plugins`, and the examples in Rust, built on first use.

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
            &names
                .iter()
                .map(String::as_str)
                .chain(["commit-on-exit", "guard"])
                .collect::<Vec<_>>(),
        )
    });
    built.join(format!("{name}.wasm")).to_str().unwrap().to_owned()
}

/// A plugin that registers what `lines` say; see `tests/plugins/mimic`.
pub fn mimic(lines: &[&[&str]]) -> Vec<u8> {
    let mut wasm = std::fs::read(component("mimic")).unwrap();
    let script: String = lines.iter().map(|fields| fields.join("\t") + "\n").collect();
    let start =
        wasm.windows(8192).position(|window| window.iter().all(|&byte| byte == b'@')).unwrap();
    wasm[start..start + script.len()].copy_from_slice(script.as_bytes());
    wasm
}

impl super::User {
    /// A user who has loaded the probe, and given it these capabilities.
    pub fn with_probe(capabilities: &[&str]) -> Self {
        let user = Self::new().with(&["--plugins", &component("probe")]);
        static COMPILED: OnceLock<()> = OnceLock::new();
        COMPILED.get_or_init(|| drop(user.run(&["plugin", "list"]).succeeded()));
        capabilities
            .iter()
            .fold(user, |user, capability| user.with(&["--allow", &format!("probe={capability}")]))
    }
}
