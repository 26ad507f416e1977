//! A guard: keeps the model's `write` and `edit` off lock files, which their own tools maintain.
//!
//! ```sh
//! cargo build --release --target wasm32-wasip2 --package guard
//! mortise --plugins target/wasm32-wasip2/release/guard.wasm --allow guard=hooks -p '…'
//! ```

use std::path::Path;

use mortise_sdk::hook::{BeforeCall, Verdict};
use mortise_sdk::{Result, hook};

const LOCK_FILES: &[(&str, &str)] =
    &[("Cargo.lock", "cargo"), ("package-lock.json", "npm"), ("uv.lock", "uv")];

#[hook(tools = ["write", "edit"])]
fn no_lock_files(call: BeforeCall) -> Result<Verdict> {
    let name = Path::new(call.arguments["path"].as_str().unwrap_or_default())
        .file_name()
        .unwrap_or_default();
    Ok(match LOCK_FILES.iter().find(|(file, _)| name.eq_ignore_ascii_case(file)) {
        Some((file, owner)) => {
            Verdict::block(format!("{file} is generated. Change the manifest and run {owner}."))
        }
        None => Verdict::Allow,
    })
}
