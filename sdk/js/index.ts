/**
 * Write a Mortise tool with `registerTool`. The standard `fetch`, `console` and timers work; there
 * is no Node.js, so files, programs and variables are reached through this module.
 */

import * as grants from "mortise:plugin/grants@0.1.0";
import { report } from "mortise:plugin/progress@0.1.0";
import { getEnvironment } from "wasi:cli/environment@0.2.12";
import { fromHost } from "./host.ts";

export * as files from "./files.ts";
export { run } from "./process.ts";
export { Output, registerHook, registerTool } from "./registry.ts";
export type { FromSchema, Schema } from "./schema.ts";
export * as seen from "./seen.ts";
export * as sql from "./sql.ts";
export * as state from "./state.ts";
export * as tools from "./tools.ts";

/** Shows the user more text while the call runs. The model does not see it. */
export function progress(text: string): void {
  report(text);
}

/**
 * Returns if the tool holds `capability` or the user now grants it, and otherwise throws.
 * HTTP, SQL, programs and state ask by themselves. File operations never do.
 */
export function request(capability: string): void {
  fromHost(() => grants.request(capability));
}

/** A variable's value. Needs `env:NAME`. */
export function env(name: string): string | undefined {
  return getEnvironment().find(([key]) => key === name)?.[1];
}

/** A placeholder for a header's value, which the host fills in. Needs `secret:NAME@HOST`. */
export function secret(name: string): string {
  return `{{secret:${name}}}`;
}
