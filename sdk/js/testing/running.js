/** The fake host that is in use, and the needs of what it is running. */

import { AssertionError } from "node:assert";
import { AsyncLocalStorage } from "node:async_hooks";

/** @import { Host } from "./index.js" */

/** Holds a call's host and needs across its awaits. */
export const calls = new AsyncLocalStorage();
/** @type {{ latest?: Host }} Outside a call, a test may do anything with this one. */
export const hosts = {};

/**
 * The host, if the running tool declared one of `wanted`.
 * @param {string[]} wanted
 * @returns {Host}
 */
export function host(...wanted) {
  const found = calls.getStore()?.host ?? hosts.latest;
  if (found === undefined)
    throw new Error("this works only in Mortise, or after Host.start() in a test");
  if (wanted.length > 0 && !wanted.some(declares))
    fail(`${wanted[0]} is not among the needs that were declared`);
  return found;
}

/** @param {string} capability */
export function declares(capability) {
  /** @type {string[]} */
  const needs = calls.getStore()?.needs ?? ["*"];
  const pattern = (need = "") => need.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*");
  return needs.some((need) => new RegExp(`^${pattern(need)}$`).test(capability));
}

/**
 * @param {string} message
 * @returns {never}
 */
export function fail(message) {
  throw new AssertionError({ message });
}

/**
 * What the bindings throw for an error of the host's.
 * @param {unknown} payload
 */
export const refusal = (payload) => Object.assign(new Error(String(payload)), { payload });

/**
 * A resource, as the SDK can drop it.
 * @template {object} T
 * @param {T} members
 */
export const handle = (members) => ({ ...members, [Symbol.dispose]() {} });
