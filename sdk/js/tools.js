/** Calling other tools. Needs `tool:NAME`. */

import { calls as host } from "#bindings";
import { fromHost, toJson, using } from "./host.js";

/** @typedef {import("./types.ts").Reply} Reply */

/**
 * The tools on offer that this tool holds or may ask for.
 * @returns {{ name: string, description: string, parameters: object }[]}
 */
export function offers() {
  return host.offers().map((offer) => ({ ...offer, parameters: JSON.parse(offer.parameters) }));
}

/** Whether another tool made this call, and so should get a whole result or an error. */
export function isNested() {
  return host.isNested();
}

/**
 * Calls a tool and waits for it. A tool that fails throws, with its text.
 * @param {string} name
 * @param {object} args
 */
export function call(name, args = {}) {
  const reply = new Call(name, args).finish();
  if (reply.isError) throw new Error(reply.text);
  return reply;
}

/** A call under way, so that several can run at once. */
export class Call {
  #call;

  /**
   * @param {string} name
   * @param {object} args
   */
  constructor(name, args = {}) {
    this.#call = fromHost(() => host.Call.start(name, toJson(args)));
  }

  /**
   * Waits for the reply, which may be an error.
   * @returns {Reply}
   */
  finish() {
    const reply = host.Call.finish(this.#call);
    return { ...reply, details: JSON.parse(reply.details ?? "null") };
  }

  cancel() {
    using(this.#call, () => {});
  }
}
