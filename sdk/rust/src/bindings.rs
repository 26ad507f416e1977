//! The generated side of `wit/`, which authors never see.

#![allow(unsafe_code)]

wit_bindgen::generate!({ path: "../../wit", world: "plugin", additional_derives: [PartialEq] });

pub use exports::mortise::plugin::tools;
pub use mortise::plugin::*;

use crate::export::Plugin;

#[cfg(target_family = "wasm")]
export!(Plugin);
