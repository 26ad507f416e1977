/** Reading the conversation. Needs `conversation`, which `steer` includes. */

import { conversation as host } from "#bindings";
import { fromHost } from "./host.js";

/** @typedef {import("./types.ts").Description} Description */
/** @typedef {import("./types.ts").Message} Message */

/** @returns {Description} */
export function describe() {
  return JSON.parse(fromHost(() => host.describe()));
}

/**
 * The messages in the model's context, or the `last` so many.
 * @param {number} [last]
 * @returns {Message[]}
 */
export function messages(last) {
  return JSON.parse(fromHost(() => host.messages(last)));
}

/** That of the latest run, and empty before the first. */
export function systemPrompt() {
  return fromHost(() => host.systemPrompt());
}

/**
 * A tool is not chosen if a plugin's `steer.chooseTools` leaves it out.
 * @returns {{ name: string, description: string, isChosen: boolean }[]}
 */
export function tools() {
  return JSON.parse(fromHost(() => host.tools()));
}

/**
 * The slash commands besides Mortise's own.
 * @returns {{ name: string, description: string, source: "plugin" | "template" | "skill" }[]}
 */
export function commands() {
  return JSON.parse(fromHost(() => host.commands()));
}
