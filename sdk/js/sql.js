/** Read-only queries on the databases that the user bound. Needs `sql:NAME`. */

import { sql as host } from "#bindings";
import { fromHost } from "./host.js";

/** @import { Value as HostValue } from "mortise:plugin/sql@0.1.0" */

/**
 * An integer is a `bigint` only where a `number` could not hold it.
 * @typedef {null | boolean | number | bigint | string | Uint8Array} Value
 */

/**
 * Runs one statement, with `params` bound to $1, $2 and so on, and returns an object for each row.
 * `first` stops after that many rows. A result past the host's cap throws, and is never cut quietly.
 * @param {string} database
 * @param {string} statement
 * @param {readonly Value[]} [params]
 * @param {number} [first]
 * @returns {Record<string, Value>[]}
 */
export function query(database, statement, params = [], first) {
  const { columns, rows, truncated } = fromHost(() =>
    host.query(database, statement, params.map(toHost), first),
  );
  if (truncated && rows.length !== first)
    throw new Error(`the result is too large after ${rows.length} rows; narrow the query`);
  if (new Set(columns).size < columns.length)
    throw new Error("two columns have the same name; rename one with AS");
  return rows.map((row) =>
    Object.fromEntries(row.map((value, at) => [columns[at], toValue(value)])),
  );
}

/** The bound databases that this tool holds or may ask for. */
export function databases() {
  return host.databases();
}

/**
 * @param {Value} value
 * @returns {HostValue}
 */
function toHost(value) {
  if (value === null) return { tag: "null" };
  if (ArrayBuffer.isView(value)) return { tag: "blob", val: value };
  if (typeof value === "boolean") return { tag: "boolean", val: value };
  if (typeof value === "string") return { tag: "text", val: value };
  if (typeof value === "bigint" || Number.isSafeInteger(value))
    return { tag: "integer", val: BigInt(value) };
  if (typeof value === "number") return { tag: "real", val: value };
  throw new TypeError(`${value} cannot be a query's parameter`);
}

/**
 * @param {HostValue} value
 * @returns {Value}
 */
function toValue(value) {
  if (value.tag === "null") return null;
  return value.tag === "integer" && Number.isSafeInteger(Number(value.val))
    ? Number(value.val)
    : value.val;
}
