//! The generated side of `wit/`.

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "plugin-with-hooks",
    imports: {
        // These may stop to ask the user.
        "mortise:plugin/calls.[static]call.start": async,
        "mortise:plugin/grants.request": async,
        "mortise:plugin/process.spawn": async,
        "mortise:plugin/sql.query": async,
        "mortise:plugin/state": async,
        // These trap on a handle that is not the guest's.
        "mortise:plugin/calls.[method]call.ended": trappable,
        "mortise:plugin/calls.[static]call.finish": async | trappable,
        "mortise:plugin/drafts.[method]draft.write": trappable,
        "mortise:plugin/drafts.[static]draft.commit": trappable,
        "mortise:plugin/files.[static]batch.finish": trappable,
        "mortise:plugin/process.wait": trappable,
        "mortise:plugin/process.[method]channel.read": trappable,
        "mortise:plugin/process.[method]channel.write": trappable,
        "mortise:plugin/process.[method]channel.unread": trappable,
        "mortise:plugin/process.[method]channel.discard": trappable,
        "mortise:plugin/process.[method]child.status": trappable,
        "mortise:plugin/process.[method]child.kill": trappable,
    },
    exports: { default: async },
    with: {
        "mortise:plugin/calls.call": crate::calls::Call,
        "mortise:plugin/drafts.draft": crate::files::Draft,
        "mortise:plugin/files.batch": crate::files::Batch,
        "mortise:plugin/process.channel": crate::process::Channel,
        "mortise:plugin/process.child": crate::process::Child,
    },
});

pub use exports::mortise::plugin::tools::{Block, Failure, Image, Output};
pub(crate) use exports::mortise::plugin::{hooks, tools};
pub(crate) use mortise::plugin::*;
pub use registry::{Hook as HookRegistration, Tool as ToolRegistration};
