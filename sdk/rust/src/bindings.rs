//! The generated side of `wit/`, which authors never see.

wit_bindgen::generate!({ path: "../../wit", world: "plugin-with-hooks" });

pub use exports::mortise::plugin::{hooks, tools};
pub use mortise::plugin::*;

#[cfg(target_family = "wasm")]
use crate::export::Plugin;

#[cfg(target_family = "wasm")]
export!(Plugin);
