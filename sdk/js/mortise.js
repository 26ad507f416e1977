/**
 * Write a Mortise tool with `registerTool`. The standard `fetch`, `console` and timers work; there
 * is no Node.js, so files, programs and variables are reached through this module.
 */

import * as host from "#bindings";
import { encode, fromHost } from "./host.js";

export * as conversation from "./conversation.js";
export * as files from "./files.js";
export * as model from "./model.js";
export { run } from "./process.js";
export {
  Output,
  registerCommand,
  registerHook,
  registerSkill,
  registerTemplate,
  registerText,
  registerTool,
} from "./registry.js";
export * as seen from "./seen.js";
export * as sql from "./sql.js";
export * as state from "./state.js";
export * as steer from "./steer.js";
export * as tools from "./tools.js";
export * as user from "./user.js";
export { NoAnswer } from "./user.js";

/** @typedef {import("./types.ts").Events} Events */
/** @typedef {import("./types.ts").Schema} Schema */
/**
 * @template S
 * @typedef {import("./types.ts").FromSchema<S>} FromSchema
 */

/**
 * Shows the user more text while the call runs. The model does not see it.
 * @param {string} text
 */
export function progress(text) {
  host.progress.report(text);
}

/**
 * Returns if the tool holds `capability` or the user now grants it, and otherwise throws.
 * HTTP, SQL, programs and state ask by themselves. File operations never do.
 * @param {string} capability
 */
export function request(capability) {
  fromHost(() => host.grants.request(capability));
}

/**
 * A variable's value. Needs `env:NAME`.
 * @param {string} name
 */
export function env(name) {
  return host.environment.getEnvironment().find(([key]) => key === name)?.[1];
}

/**
 * A placeholder that the host fills in: in a header, a query, or a form or JSON body.
 * Needs `secret:NAME@HOST`.
 * @param {string} name
 */
export function secret(name) {
  return `{{secret:${name}}}`;
}

/**
 * A value for the `authorization` header. Either part can be a `secret`.
 * @param {string} user
 * @param {string} password
 */
export function basicAuth(user, password) {
  return `Basic ${btoa(String.fromCharCode(...encode(`${user}:${password}`)))}`;
}
