/** The engine's `fetch` follows no redirects, and neither does the host. */

const MAX_REDIRECTS = 10;

/**
 * Each redirect needs its own grant. Credentials stay with their origin.
 * @param {typeof fetch} send
 * @returns {typeof fetch}
 */
export function followRedirects(send) {
  return async (input, options = {}) => {
    const request = input instanceof Request ? input : undefined;
    if ((options.redirect ?? request?.redirect) === "manual") return send(input, options);
    const start = new URL(input instanceof Request ? input.url : input);
    let url = start;
    let method = options.method ?? request?.method ?? "GET";
    // Read whole, since a redirect may need it again.
    let body = options.body ?? (request?.body ? await request.arrayBuffer() : undefined);
    let headers = [...new Headers(options.headers ?? request?.headers)];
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
    throw new TypeError(`${start} redirects more than ${MAX_REDIRECTS} times`);
  };
}
