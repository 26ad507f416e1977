//! Builds this workspace's guests. The tests build theirs the same way.

use std::path::{Path, PathBuf};
use std::process::Command;

const TARGET: &str = "wasm32-wasip2";

/// Settings for the host's build, which an outer cargo passes down.
const HOST_SETTINGS: &[&str] =
    &["CARGO_BUILD_TARGET", "CLIPPY_ARGS", "RUSTC_WORKSPACE_WRAPPER", "RUSTFLAGS"];

/// Returns the directory that holds the components.
pub fn build(workspace: &Path, target: &Path, packages: &[&str]) -> PathBuf {
    let mut cargo = cargo(workspace, target, "build");
    cargo.args(["--profile", "guest", "--target", TARGET]);
    cargo.args(packages.iter().flat_map(|name| ["--package", name]));
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+simd128");
    let status = cargo.status().expect("cargo can be run");
    assert!(
        status.success(),
        "the plugins did not build. If {TARGET} is missing, scripts/setup adds it"
    );
    target.join("guests").join(TARGET).join("guest")
}

/// Builds beneath the host's `target` directory, but apart from the host's build, whose lock the
/// outer cargo holds.
pub fn cargo(workspace: &Path, target: &Path, verb: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(workspace).args([verb, "--quiet", "--target-dir"]).arg(target.join("guests"));
    for setting in HOST_SETTINGS {
        cargo.env_remove(setting);
    }
    cargo
}
