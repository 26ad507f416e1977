//! The generated side of `wit/`.

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "plugin",
    imports: {
        // These may stop to ask the user.
        "mortise:plugin/grants": async,
        "mortise:plugin/sql.query": async,
        "mortise:plugin/state": async,
    },
    exports: { default: async },
});

pub use exports::mortise::plugin::tools::{Block, Failure, Image, Output};
pub(crate) use mortise::plugin::*;
pub use registry::Tool as Registration;
