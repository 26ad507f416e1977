/** Module hooks, so that Node.js takes the TypeScript and the imports that the bundler does. */

import { Buffer } from "node:buffer";
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";
import process from "node:process";
import { fileURLToPath, pathToFileURL } from "node:url";

/**
 * @param {string} specifier
 * @param {object} context
 * @param {Function} next
 */
export async function resolve(specifier, context, next) {
  try {
    return await next(specifier, context);
  } catch (error) {
    const stem = specifier.replace(/\.js$/, "");
    for (const ending of specifier.startsWith(".")
      ? [".ts", ".js", "/index.ts", "/index.js"]
      : []) {
      const found = await next(stem + ending, context).catch(() => undefined);
      if (found) return found;
    }
    throw error;
  }
}

/**
 * @param {string} url
 * @param {object} context
 * @param {Function} next
 */
export async function load(url, context, next) {
  if (!url.startsWith("file:") || url.includes("/node_modules/")) return next(url, context);
  const path = fileURLToPath(url);
  const module = (source = "") => ({ format: "module", source, shortCircuit: true });
  if (path.endsWith(".json")) return module(`export default ${readFileSync(path, "utf8")}`);
  if (!/\.m?ts$/.test(path)) return next(url, context);

  const bundler = await findBundler();
  if (bundler === undefined && process.features.typescript) return next(url, context);
  if (bundler === undefined)
    throw new Error("TypeScript needs Node.js 22.18 or later, or else `npm install` first");
  const settings = { target: "es2022", sourcemap: true };
  const { code, map, errors } = bundler.transformSync(path, readFileSync(path, "utf8"), settings);
  if (errors.length > 0) throw new SyntaxError(errors[0].message);
  const encoded = Buffer.from(JSON.stringify({ ...map, sources: [url] })).toString("base64");
  return module(`${code}\n//# sourceMappingURL=data:application/json;base64,${encoded}`);
}

/** The compiler that the build uses, which comes with jco. */
async function findBundler() {
  const own = fileURLToPath(new URL("../../../../node_modules/.bin", import.meta.url));
  const directories = [own, ...(process.env.PATH ?? "").split(delimiter)];
  const jco = directories.map((directory) => join(directory, "jco")).find(existsSync);
  if (jco === undefined) return undefined;
  return import(pathToFileURL(createRequire(realpathSync(jco)).resolve("rolldown/utils")).href);
}
