/** From what an author writes to the contract's JSON, for a real call and a test alike. */

import { toJson } from "./host.js";
import { Output } from "./registry.js";

/** @import { Command, CommandOutput, Completion, Schema, Tool } from "./types.ts" */

/**
 * @param {Tool<Schema>} tool
 * @returns {Schema}
 */
export function schemaOf(tool) {
  return { type: "object", properties: {}, additionalProperties: false, ...tool.parameters };
}

/** @param {unknown} value */
export function toOutput(value) {
  if (value instanceof Output) return value;
  return new Output(typeof value === "string" ? value : (toJson(value) ?? ""));
}

/**
 * @param {Command} command
 * @param {string} argument
 * @returns {Promise<CommandOutput>}
 */
export async function commandOutput(command, argument) {
  const value = (await command.run(argument)) ?? {};
  if (typeof value === "string") return { text: value };
  if (
    typeof value !== "object" ||
    Object.keys(value).some((it) => it !== "text" && it !== "prompt")
  )
    throw new TypeError("a command returns nothing, a string, or { text, prompt }");
  return value;
}

/**
 * @param {Command} command
 * @param {string} before
 * @returns {Promise<Completion[]>}
 */
export async function completions(command, before) {
  const found = (await command.complete?.(before)) ?? [];
  return Array.from(found, (one) => (typeof one === "string" ? { label: one } : one));
}
