/** What the model has seen of files, so that a tool can refuse to replace what it has not. */

import * as host from "mortise:plugin/seen@0.1.0";
import { fromHost } from "./host.ts";

/**
 * Notes that this call shows the model these lines of a file, as the call last opened or committed
 * it, or shows that it is missing.
 */
export function mark(path: string, first = 1, last?: number): void {
  const lines = { first: BigInt(first), last: last === undefined ? undefined : BigInt(last) };
  fromHost(() => host.mark(path, lines));
}

/**
 * What the model had seen of `path` when it made this call. Outside a conversation, a file that no
 * call has shown is `unknown`.
 */
export function status(path: string): "whole" | "part" | "stale" | "unseen" | "unknown" {
  return fromHost(() => host.status(path));
}
