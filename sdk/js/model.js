/** Using the conversation's model. Needs `model`. The call's clock stops while it waits. */

import { model as host } from "#bindings";
import { fromHost, toJson, using } from "./host.js";

/** @typedef {import("./types.ts").AgentOptions} AgentOptions */

/**
 * One request, with no tools and nothing of the conversation.
 * @param {string} prompt
 * @param {string} instructions The system prompt.
 */
export function ask(prompt, instructions = "") {
  return fromHost(() => host.ask(prompt, instructions));
}

/**
 * Runs a sub-agent, with a context of its own, and waits for its answer.
 * @param {string} task
 * @param {AgentOptions} options
 */
export function run(task, options = {}) {
  return new Agent(task, options).finish();
}

/** A sub-agent under way, so that several can run at once. The end of the call stops it. */
export class Agent {
  /** @type {import("mortise:plugin/model@0.1.0").Agent | undefined} */
  #agent;

  /**
   * @param {string} task
   * @param {AgentOptions} options
   */
  constructor(task, options = {}) {
    this.#agent = fromHost(() => host.Agent.start(task, toJson(options)));
  }

  /** Waits for its answer. */
  finish() {
    const agent = this.#agent;
    if (agent === undefined) throw new Error("the sub-agent was already finished or cancelled");
    this.#agent = undefined;
    return fromHost(() => host.Agent.finish(agent));
  }

  /** Stops it, unless it is over. */
  cancel() {
    if (this.#agent !== undefined) using(this.#agent, () => {});
    this.#agent = undefined;
  }
}
