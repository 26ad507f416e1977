/**
 * Values that outlive the call, private to the plugin and kept as JSON. Needs `state`.
 *
 * This module's functions keep them for the user, `workspace` for one workspace, and `session` for
 * one session, where they follow its branches.
 */

import { scopedState, state } from "#bindings";
import { decode, encode, fromHost, toJson } from "./host.js";

/**
 * @typedef {string | undefined} Text
 * @typedef {object} Texts One scope, as the host keeps it.
 * @property {(key: string) => Text} get
 * @property {(key: string, value: Text) => void} set
 * @property {(key: string, expected: Text, value: Text) => boolean} swap
 * @property {(prefix: string) => string[]} keys
 */

/** @param {Text} text */
const parse = (text) => (text === undefined ? undefined : JSON.parse(text));
/** @param {Text} text */
const toBytes = (text) => (text === undefined ? undefined : encode(text));

/** @param {Texts} texts */
function store(texts) {
  return {
    /**
     * @template [T=unknown]
     * @param {string} key
     * @returns {T | undefined}
     */
    get(key) {
      return parse(fromHost(() => texts.get(key)));
    },

    /**
     * @param {string} key
     * @param {unknown} value `undefined` removes the key.
     */
    set(key, value) {
      fromHost(() => texts.set(key, toJson(value)));
    },

    /** @param {string} key */
    remove(key) {
      fromHost(() => texts.set(key, undefined));
    },

    /**
     * Stores `change(old)` and returns it. If another call got there first, `change` runs again.
     * @template T
     * @param {string} key
     * @param {(old: T | undefined) => T} change
     */
    update(key, change) {
      for (;;) {
        const old = fromHost(() => texts.get(key));
        const value = change(parse(old));
        if (fromHost(() => texts.swap(key, old, toJson(value)))) return value;
      }
    },

    /** The keys that start with `prefix`, in order. */
    keys(prefix = "") {
      return fromHost(() => texts.keys(prefix));
    },
  };
}

/** @param {"workspace" | "session"} scope */
function scoped(scope) {
  return store({
    get: (key) => scopedState.get(scope, key),
    set: (key, value) => scopedState.set(scope, key, value),
    swap: (key, expected, value) => scopedState.swap(scope, key, expected, value),
    keys: (prefix) => scopedState.keys(scope, prefix),
  });
}

export const workspace = scoped("workspace");
export const session = scoped("session");

export const { get, set, remove, update, keys } = store({
  get(key) {
    const stored = state.get(key);
    return stored && decode(stored);
  },
  set: (key, value) => state.set(key, toBytes(value)),
  swap: (key, expected, value) => state.swap(key, toBytes(expected), toBytes(value)),
  keys: (prefix) => state.keys(prefix),
});
