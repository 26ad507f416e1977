/** Stacks in the author's files and lines. The engine knows only those of the bundle. */

/** The build puts the JSON of `Origins` here, which is parsed only when there is an error. */
const ORIGINS = "MORTISE_ORIGINS";

/**
 * For each line of the bundle, its stretches. Columns count from 0, and a source's lines from 1.
 * @typedef {[start: number, file: number, line: number, column: number]} Stretch
 * @typedef {{ files: string[], lines: Stretch[][] }} Origins
 */

/**
 * One line for each frame, but for the SDK's own.
 * @param {Error} error
 */
export function authorsStack(error) {
  /** @type {Origins} */
  const { files, lines } = JSON.parse(ORIGINS);
  const frames = String(error.stack).matchAll(/^(.*)@.*entry\.js:(\d+):(\d+)$/gm);
  return [...frames].flatMap(([, name, line, column]) => {
    const stretches = lines[Number(line) - 1] ?? [];
    const found = stretches.findLast(([start]) => start < Number(column)) ?? stretches[0];
    if (found === undefined) return [];
    const place = `${files[found[1]]}:${found[2]}:${found[3] + 1}`;
    return name ? `    at ${name.replace(/^async\*/, "async ")} (${place})` : `    at ${place}`;
  });
}
