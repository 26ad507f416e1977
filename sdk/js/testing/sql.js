/** The contract's SQL, over SQLite in memory or a test's own function. */

import { createRequire } from "node:module";
import { declares, fail, host, refusal } from "./running.js";

/** @import { Value } from "../sql.js" */
/** @typedef {(statement: string, params: Value[]) => Record<string, Value>[]} Database */

/**
 * @param {string} script
 * @returns {Database}
 */
export function sqlite(script) {
  const connection = new (sqliteModule().DatabaseSync)(":memory:");
  connection.exec(`${script}\n; PRAGMA query_only = ON`);
  return (statement, params) => {
    const bound = params.map((param, at) => [`$${at + 1}`, toSqlite(param)]);
    try {
      const prepared = connection.prepare(statement);
      prepared.setReadBigInts(true);
      return prepared.all(Object.fromEntries(bound));
    } catch (error) {
      throw refusal(error instanceof Error ? error.message : error);
    }
  };
}

function sqliteModule() {
  try {
    return createRequire(import.meta.url)("node:sqlite");
  } catch {
    fail("SQLite needs Node.js 22.13 or later; or give host.database a function that returns rows");
  }
}

/**
 * Node.js binds no boolean, and every number as a real one.
 * @param {Value} param
 */
function toSqlite(param) {
  const isWhole = typeof param === "boolean" || Number.isSafeInteger(param);
  return isWhole ? BigInt(Number(param)) : param;
}

export const sql = {
  databases: () =>
    Object.keys(host().databases)
      .filter((name) => declares(`sql:${name}`))
      .map((name) => ({ name, dialect: "sqlite" })),

  /** @type {(name: string, statement: string, params: { val?: Value }[], first?: number) => {}} */
  query(name, statement, params, first = Infinity) {
    const database = host(`sql:${name}`).databases[name] ?? fail(`make ${name} with host.database`);
    const isSmall = (/** @type {Value} */ it) =>
      typeof it === "bigint" && Number.isSafeInteger(Number(it));
    const rows = database(
      statement,
      params.map(({ val = null }) => (isSmall(val) ? Number(val) : val)),
    );
    const columns = Object.keys(rows[0] ?? {});
    const toCell = (/** @type {Value} */ val) => ({ tag: isSmall(val) ? "integer" : "other", val });
    return {
      columns,
      rows: rows.slice(0, first).map((row) => columns.map((column) => toCell(row[column]))),
      truncated: rows.length > first,
    };
  },
};
