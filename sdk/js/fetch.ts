/** The engine's `fetch` follows no redirects, and neither does the host. */

const MAX_REDIRECTS = 10;

/** Each redirect needs its own grant. Credentials stay with their origin. */
export function followRedirects(send: typeof fetch): typeof fetch {
  return async (input, options = {}) => {
    if (input instanceof Request || options.redirect === "manual") return send(input, options);
    let url = new URL(input);
    let { method = "GET", body } = options;
    let headers = [...new Headers(options.headers)];
    for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
      const response = await send(url.href, { ...options, method, body, headers });
      const location = response.headers.get("location");
      if (location === null || ![301, 302, 303, 307, 308].includes(response.status))
        return response;
      const target = new URL(location, url);
      if (target.origin !== url.origin) {
        headers = headers.filter(
          ([name, value]) =>
            name !== "authorization" && name !== "cookie" && !value.includes("{{secret:"),
        );
      }
      if (response.status === 303 || (response.status < 303 && method.toUpperCase() === "POST")) {
        [method, body] = ["GET", undefined];
      }
      url = target;
    }
    throw new TypeError(`${input} redirects more than ${MAX_REDIRECTS} times`);
  };
}
