/** What the SDK's modules share. */

import { environment } from "#bindings";

/** @param {string} text */
export const encode = (text) => new TextEncoder().encode(text);

/**
 * Throws on bytes that are not UTF-8, since writing back a lossy text would lose them.
 * @param {Uint8Array} bytes
 */
export const decode = (bytes) =>
  new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);

export const workspace = () => environment.initialCwd() ?? "/";

/**
 * @param {Uint8Array[]} chunks
 * @returns {Uint8Array}
 */
export function concatenate(chunks) {
  const whole = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    whole.set(chunk, offset);
    offset += chunk.length;
  }
  return whole;
}

/**
 * The bindings have globals of their own, so `instanceof` knows nothing that they make.
 * @param {unknown} error
 * @returns {error is { payload: unknown }}
 */
export function isFromHost(error) {
  return typeof error === "object" && error !== null && "payload" in error;
}

/**
 * Turns the bindings' error into an ordinary one.
 * @template T
 * @param {() => T} call
 * @param {string} [subject]
 */
export function fromHost(call, subject) {
  try {
    return call();
  } catch (error) {
    if (!isFromHost(error)) throw error;
    throw new Error(subject === undefined ? String(error.payload) : `${subject}: ${error.payload}`);
  }
}

/** @param {unknown} value */
export function toJson(value) {
  return JSON.stringify(value, (_, inner) => {
    if (inner instanceof Map) return Object.fromEntries(inner);
    if (inner instanceof Set) return [...inner];
    return typeof inner === "bigint" ? String(inner) : inner;
  });
}

/**
 * Handles are few, and the collector may never come for them.
 * @template {object} H
 * @template T
 * @param {H} handle
 * @param {(handle: H) => T} use
 */
export function using(handle, use) {
  try {
    return use(handle);
  } finally {
    const dispose = Reflect.get(handle, Symbol.dispose ?? Symbol.for("dispose"));
    /** @type {() => void} */ (dispose).call(handle);
  }
}
