/** Steering the conversation. Needs `steer`. */

import { steering as host } from "#bindings";
import { fromHost } from "./host.js";

/**
 * Queues a message for the model, which enters once the current batch of calls is done.
 * From a command or an `input` hook, it starts a run if there is none.
 * @param {string} text
 */
export function send(text) {
  fromHost(() => host.send(text, "steering"));
}

/**
 * Like `send`, but the message enters when the agent would otherwise stop.
 * @param {string} text
 */
export function followUp(text) {
  fromHost(() => host.send(text, "follow-up"));
}

/**
 * Leaves only these tools on offer, or with no list takes that back.
 * @param {readonly string[]} [names]
 */
export function chooseTools(names) {
  fromHost(() => host.chooseTools(names && [...names]));
}

/**
 * Runs /compact, /model, /thinking, /name, /new, /plan or /quit, once the agent is idle.
 * @param {string} line
 */
export function runCommand(line) {
  fromHost(() => host.runCommand(line));
}

/**
 * Puts text in the user's editor, once the agent is idle.
 * @param {string} text
 */
export function draft(text) {
  fromHost(() => host.draft(text));
}
