/** The part of the host's validation that a test needs: arguments that no call could bring fail. */

import { isDeepStrictEqual } from "node:util";

/** @import { Schema } from "../types.ts" */

/**
 * `value` without the nulls that the host drops. Throws if it does not fit.
 * @param {unknown} value
 * @param {Schema} schema
 * @param {string} place
 * @returns {unknown}
 */
export function checked(value, schema, place) {
  if (!fits(value, schema))
    throw new TypeError(
      `${place} cannot be ${JSON.stringify(value)}; its schema is ${JSON.stringify(schema)}`,
    );
  if (Array.isArray(value))
    return value.map((item, at) => checked(item, schema.items ?? {}, `${place}/${at}`));
  if (typeof value !== "object" || value === null) return value;

  const { properties = {}, required = [], additionalProperties, patternProperties } = schema;
  const fields = Object.entries(value).flatMap(([name, field]) => {
    const inner = Object.hasOwn(properties, name) ? properties[name] : undefined;
    if (!inner && additionalProperties === false && !patternProperties)
      throw new TypeError(`${place} has no parameter \`${name}\``);
    if (field === null && inner && !fits(null, inner)) return [];
    return [[name, checked(field, inner ?? {}, `${place}/${name}`)]];
  });
  const missing = required.find((name) => !fields.some(([found]) => found === name));
  if (missing !== undefined) throw new TypeError(`${place} needs \`${missing}\``);
  return Object.fromEntries(fields);
}

/**
 * @param {unknown} value
 * @param {Schema} schema
 * @returns {boolean}
 */
function fits(value, { type, anyOf, minimum, maximum, enum: choices }) {
  if (Array.isArray(anyOf) && !anyOf.some((option) => fits(value, option))) return false;
  const kind = value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
  const isOf = (wanted = "") => (wanted === "integer" ? Number.isInteger(value) : wanted === kind);
  if (type !== undefined && ![type].flat().some(isOf)) return false;
  if (typeof value === "number" && (value < Number(minimum) || value > Number(maximum)))
    return false;
  return choices?.some((choice) => isDeepStrictEqual(choice, value)) ?? true;
}
