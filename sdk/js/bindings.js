/** The host's interfaces. Under Node.js, `#bindings` leads to fakes of them instead. */

export * as calls from "mortise:plugin/calls@0.1.0";
export * as conversation from "mortise:plugin/conversation@0.1.0";
export * as drafts from "mortise:plugin/drafts@0.1.0";
export * as files from "mortise:plugin/files@0.1.0";
export * as grants from "mortise:plugin/grants@0.1.0";
export * as model from "mortise:plugin/model@0.1.0";
export * as permissions from "mortise:plugin/permissions@0.1.0";
export * as process from "mortise:plugin/process@0.1.0";
export * as progress from "mortise:plugin/progress@0.1.0";
export * as registry from "mortise:plugin/registry@0.1.0";
export * as scopedState from "mortise:plugin/scoped-state@0.1.0";
export * as seen from "mortise:plugin/seen@0.1.0";
export * as sql from "mortise:plugin/sql@0.1.0";
export * as state from "mortise:plugin/state@0.1.0";
export * as steering from "mortise:plugin/steering@0.1.0";
export * as user from "mortise:plugin/user@0.1.0";
export * as environment from "wasi:cli/environment@0.2.12";
export * as preopens from "wasi:filesystem/preopens@0.2.12";
