//! The generated side of `wit/`.

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "plugin-with-hooks",
    imports: {
        // These may stop to ask the user.
        "mortise:plugin/asking.request-all": async,
        "mortise:plugin/asking.suggest": async,
        "mortise:plugin/calls.[static]call.start": async,
        "mortise:plugin/conversation": async,
        "mortise:plugin/grants.request": async,
        "mortise:plugin/model.ask": async,
        "mortise:plugin/model.[static]agent.start": async,
        "mortise:plugin/outside.run": async,
        "mortise:plugin/process.spawn": async,
        "mortise:plugin/queries.run": async,
        "mortise:plugin/scoped-state": async,
        "mortise:plugin/sql.query": async,
        "mortise:plugin/state": async,
        "mortise:plugin/steering": async,
        "mortise:plugin/user.choose": async,
        "mortise:plugin/user.confirm": async,
        "mortise:plugin/user.input": async,
        // These trap on a handle that is not the guest's, or on other misuse.
        "mortise:plugin/calls.[method]call.ended": trappable,
        "mortise:plugin/calls.[static]call.finish": async | trappable,
        "mortise:plugin/crew.share": trappable,
        "mortise:plugin/crew.finish": trappable,
        "mortise:plugin/crew.take": async | trappable,
        "mortise:plugin/drafts.[method]draft.write": trappable,
        "mortise:plugin/drafts.[static]draft.commit": trappable,
        "mortise:plugin/files.[static]batch.finish": trappable,
        "mortise:plugin/folders.[method]folder.open-child": trappable,
        "mortise:plugin/folders.[method]folder.entries": trappable,
        "mortise:plugin/folders.[method]folder.read": trappable,
        "mortise:plugin/jobs.has-leftovers": trappable,
        "mortise:plugin/jobs.keep": trappable,
        "mortise:plugin/model.[static]agent.finish": async | trappable,
        "mortise:plugin/process.wait": trappable,
        "mortise:plugin/process.[method]channel.read": trappable,
        "mortise:plugin/process.[method]channel.write": trappable,
        "mortise:plugin/process.[method]channel.unread": trappable,
        "mortise:plugin/process.[method]channel.discard": trappable,
        "mortise:plugin/process.[method]child.status": trappable,
        "mortise:plugin/process.[method]child.kill": trappable,
        "mortise:plugin/queries.save": async | trappable,
        "mortise:plugin/served.[method]service.waiting": trappable,
        "mortise:plugin/served.[method]service.accept": trappable,
        "mortise:plugin/served.[method]invocation.arguments": trappable,
        "mortise:plugin/served.[method]invocation.directory": trappable,
        "mortise:plugin/served.[method]invocation.open": trappable,
        "mortise:plugin/served.[method]invocation.ended": trappable,
        "mortise:plugin/served.[static]invocation.exit": trappable,
    },
    exports: { default: async },
    with: {
        "mortise:plugin/calls.call": crate::calls::Call,
        "mortise:plugin/drafts.draft": crate::files::Draft,
        "mortise:plugin/files.batch": crate::files::Batch,
        "mortise:plugin/folders.folder": crate::files::Folder,
        "mortise:plugin/model.agent": crate::model::Agent,
        "mortise:plugin/process.channel": crate::process::Channel,
        "mortise:plugin/process.child": crate::process::Child,
        "mortise:plugin/served.service": crate::process::served::Service,
        "mortise:plugin/served.invocation": crate::process::served::Invocation,
    },
});

pub use exports::mortise::plugin::tools::{Block, Failure, Image, Output};
pub(crate) use exports::mortise::plugin::{hooks, tools};
pub(crate) use mortise::plugin::*;
pub use registry::{
    Hook as HookRegistration, SlashCommand as CommandRegistration, Tool as ToolRegistration,
};
pub use steering::Queue;
