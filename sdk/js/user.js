/** Talking to the user. Needs nothing. The call's clock stops while a question is open. */

import { user as host } from "#bindings";
import { isFromHost } from "./host.js";

/** @typedef {{ seconds?: number }} Limit The question is closed after that long. */

const MESSAGES = {
  "nobody-there": "nobody is there to answer",
  cancelled: "the user closed the question",
  "timed-out": "the user did not answer in time",
  invalid: "the question is not valid",
};

/** A question got no answer. After `cancelled`, the call can ask nothing more. */
export class NoAnswer extends Error {
  /**
   * @param {keyof typeof MESSAGES} reason
   * @param {string} message
   */
  constructor(reason, message = MESSAGES[reason]) {
    super(message);
    this.reason = reason;
  }
}

/**
 * Asks for yes or no. Like each question, it throws `NoAnswer` if it gets none.
 * @param {string} question
 * @param {Limit} limit
 */
export function confirm(question, { seconds } = {}) {
  return asking(() => host.confirm(question, seconds));
}

/**
 * Gives the place of the chosen option, from 0.
 * @param {string} question
 * @param {readonly string[]} options From 1 to 256 of them.
 * @param {Limit} limit
 */
export function choose(question, options, { seconds } = {}) {
  return asking(() => host.choose(question, [...options], seconds));
}

/**
 * Asks for a line of text.
 * @param {string} question
 * @param {Limit} limit
 */
export function input(question, { seconds } = {}) {
  return asking(() => host.input(question, seconds));
}

/**
 * Shows a notice, which the model does not see.
 * @param {string} text
 */
export function notify(text) {
  host.notify(text);
}

/**
 * Sets the plugin's item in the status line, which outlasts the call.
 * @param {string | undefined} text `undefined` removes it.
 */
export function setStatus(text) {
  host.setStatus(text);
}

/**
 * @template T
 * @param {() => T} ask
 */
function asking(ask) {
  try {
    return ask();
  } catch (error) {
    if (!isFromHost(error)) throw error;
    const { tag, val } = /** @type {{ tag: NoAnswer["reason"], val?: string }} */ (error.payload);
    throw new NoAnswer(tag, val);
  }
}
