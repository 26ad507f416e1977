/** The engine has no `Intl`, and would ignore a time zone and give the wrong hour. */

const UTC = /^(Etc\/)?(UTC|GMT)$/i;

for (const name of /** @type {const} */ ([
  "toLocaleString",
  "toLocaleDateString",
  "toLocaleTimeString",
])) {
  const inUtc = Date.prototype[name];
  /**
   * @param {unknown} [_locales]
   * @param {{ timeZone?: string }} [options]
   */
  Date.prototype[name] = function (_locales, options) {
    if (options?.timeZone === undefined || UTC.test(options.timeZone)) return inUtc.call(this);
    throw new RangeError(
      `${name} cannot use ${options.timeZone}: a plugin has no Intl. Use a package that brings its own time zones, such as moment-timezone`,
    );
  };
}
