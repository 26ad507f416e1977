/** Where in the author's files each part of the bundle came from. */

import { SourceMap } from "node:module";

/** @import { Origins, Stretch } from "../stack.js" */

/**
 * Takes a line and a column of the bundle, from 0. Gives nothing for the SDK's own code.
 * @typedef {(line: number, column: number) => Origin | undefined} Locate
 * @typedef {{ file: string, line: number, column: number }} Origin
 */

/**
 * @param {object} map
 * @returns {Locate}
 */
export function locator(map) {
  const sourceMap = new SourceMap(JSON.parse(map.toString()));
  return (line, column) => {
    const found = sourceMap.findEntry(line, column);
    if (found.generatedLine !== line || !found.originalSource?.startsWith("../")) return undefined;
    const file = found.originalSource.slice("../".length);
    return { file, line: found.originalLine + 1, column: found.originalColumn };
  };
}

/**
 * The npm package that a file is part of, if any.
 * @param {string} file
 */
export function packageOf(file) {
  return /.*node_modules\/((@[^/]+\/)?[^/]+)/.exec(file)?.[1];
}

/**
 * Fills in the table of `stack.js`, and moves no line.
 * @param {string} code
 * @param {Locate} locate
 */
export function embedOrigins(code, locate) {
  /** @type {Map<string, number>} */
  const files = new Map();
  const lines = code.split("\n").map((text, line) => {
    /** @type {Stretch[]} */
    const stretches = [];
    for (let start = 0; start < text.length; start++) {
      const origin = locate(line, start);
      if (origin === undefined) continue;
      const file = files.get(origin.file) ?? files.size;
      files.set(origin.file, file);
      const last = stretches.at(-1);
      if (last?.[2] !== origin.line || last[3] !== origin.column)
        stretches.push([start, file, origin.line, origin.column]);
      // A package can be large, so only the start of each of its lines is kept.
      if (packageOf(origin.file)) break;
    }
    return stretches;
  });
  /** @type {Origins} */
  const origins = { files: [...files.keys()], lines };
  return code.replace('"MORTISE_ORIGINS"', () => JSON.stringify(JSON.stringify(origins)));
}
