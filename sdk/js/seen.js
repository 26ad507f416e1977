/** What the model has seen of files, so that a tool can refuse to replace what it has not. */

import { seen as host } from "#bindings";
import { fromHost } from "./host.js";

/**
 * Notes that this call shows the model these lines of a file, as the call last opened or committed
 * it, or shows that it is missing.
 * @param {string} path
 * @param {number} [first]
 * @param {number} [last]
 */
export function mark(path, first = 1, last) {
  const lines = { first: BigInt(first), last: last === undefined ? undefined : BigInt(last) };
  fromHost(() => host.mark(path, lines));
}

/**
 * What the model had seen of `path` when it made this call. Outside a conversation, a file that no
 * call has shown is `unknown`.
 * @param {string} path
 */
export function status(path) {
  return fromHost(() => host.status(path));
}
