//! The generated side of `wit/`, which authors never see.

wit_bindgen::generate!({ path: "../../wit", world: "plugin-with-hooks" });

pub use exports::mortise::plugin::{hooks, tools};
pub use mortise::plugin::*;

#[cfg(target_family = "wasm")]
use crate::export::Plugin;
// These take the place of the same names above.
#[cfg(not(target_family = "wasm"))]
pub use crate::testing::imports::{
    calls, conversation, crew, files, grants, model, progress, queries, scoped_state, sql, state,
    steering, user,
};

#[cfg(target_family = "wasm")]
export!(Plugin);
