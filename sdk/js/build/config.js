/** For jco's bundler. */

import { warnOfIntl } from "./intl.js";
import { embedOrigins, locator } from "./origins.js";

const inspect = {
  name: "mortise",

  /**
   * jco rewrites some regular expressions and gives no map, which would lose all of that file's
   * lines. They stay where they are, and `map: null` says so.
   * @param {{ plugins: { name: string, transform: Function }[] }} options
   */
  options({ plugins }) {
    for (const plugin of plugins.flat(Infinity).filter((it) => it.name === "jco-engine-compat")) {
      const rewrite = plugin.transform;
      plugin.transform = (/** @type {unknown[]} */ ...given) => {
        const code = rewrite(...given);
        return typeof code === "string" ? { code, map: null } : code;
      };
    }
  },

  /**
   * @this {{ parse(code: string): object }}
   * @param {unknown} _options
   * @param {Record<string, { code: string, sourcemapFileName: string, map: object }>} bundle
   */
  generateBundle(_options, bundle) {
    const chunk = bundle["entry.js"];
    const locate = locator(chunk.map);
    warnOfIntl(chunk.code, this.parse(chunk.code), locate);
    chunk.code = embedOrigins(chunk.code, locate);
    // jco takes one file and no more.
    delete bundle[chunk.sourcemapFileName];
  },
};

export default {
  // The host supplies these modules, and the engine has big integers.
  external: [/^mortise:/],
  transform: { target: "es2022" },
  plugins: [inspect],
  // Beside the entry, so that the map's paths start from `.mortise`.
  output: { dir: ".", sourcemap: "hidden", sourcemapExcludeSources: true },
};
