/** Warns of code that needs `Intl`, which the engine is built without. */

import { packageOf } from "./origins.js";

/** @import { Locate } from "./origins.js" */
/** @typedef {{ type: string, start: number, name?: string, arguments?: Node[] }} Leaf */
/** @typedef {Leaf & { object?: Node, property?: Node, callee?: Node, init?: Node }} Node */

const REMEDY = "Format it yourself, or use a package that brings its own data";

/**
 * @param {string} code The bundle, which holds only what is used.
 * @param {object} tree Its syntax tree.
 * @param {Locate} locate
 */
export function warnOfIntl(code, tree, locate) {
  const warnings = new Set();
  walk(tree, (node) => {
    const fault = faultOf(node);
    if (fault === undefined) return;
    const before = code.slice(0, (node.callee?.property ?? node).start).split("\n");
    const origin = locate(before.length - 1, before[before.length - 1].length);
    if (origin === undefined) return;
    const name = packageOf(origin.file);
    warnings.add(
      name
        ? `warning: the package ${name} uses Intl or a locale. A plugin has neither, so those parts of it fail or ignore the locale.`
        : `warning: ${origin.file}:${origin.line}: ${fault}. ${REMEDY}.`,
    );
  });
  for (const warning of warnings) console.error(warning);
}

/** @param {Node} node */
function faultOf({ object, property, callee, init, arguments: given = [] }) {
  if ([object, property, init].some((part) => part?.name === "Intl"))
    return "a plugin has no Intl, so this will throw";
  const method = callee?.property?.name ?? "";
  const settings = given.length - Number(method === "localeCompare");
  if (/^(toLocale[A-Z]|localeCompare$)/.test(method) && settings > 0)
    return `a plugin has no Intl, so ${method} can follow no locale, option or time zone`;
  return undefined;
}

/**
 * @param {object} tree
 * @param {(node: Node) => void} visit
 */
function walk(tree, visit) {
  if ("type" in tree) visit(/** @type {Node} */ (tree));
  for (const inner of Object.values(tree)) {
    if (typeof inner === "object" && inner !== null) walk(inner, visit);
  }
}
