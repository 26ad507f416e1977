// Every Node in Mortise's jail loads this first, so that its `fetch` uses the proxy.

const [major, minor] = process.versions.node.split(".").map(Number);
const obeysVariables = major >= 24 || (major === 22 && minor >= 21);

if (obeysVariables && major === 22) {
  hideWarning("UNDICI-EHPA");
} else if (!obeysVariables && typeof fetch === "function") {
  globalThis.fetch = throughProxy(fetch);
}

/** Node 22 says at each start that its use of the proxy is an experiment. */
function hideWarning(code) {
  const printers = process.listeners("warning");
  process.removeAllListeners("warning");
  for (const print of printers) {
    process.on("warning", (warning) => warning.code === code || print(warning));
  }
}

function throughProxy(original) {
  let dispatcher;
  return function fetch(input, init) {
    if (!isRemote(input) || Object(init).dispatcher) return original(input, init);
    // This makes Node load its client, whose class has no public name.
    new Headers();
    const Usual = globalThis[Symbol.for("undici.globalDispatcher.1")].constructor;
    // Any other is the program's own proxy or mock.
    if (!/^_?Agent$/.test(Usual.name)) return original(input, init);
    dispatcher = dispatcher || new Usual({ connect: tunnel });
    return original(input, { ...init, dispatcher });
  };
}

function isRemote(input) {
  try {
    const host = new URL(input.url || input).hostname.replace(/^\[|\]$/g, "");
    const direct = (process.env.no_proxy || "").split(",");
    return Boolean(process.env.https_proxy && host) && !direct.includes(host);
  } catch {
    return false;
  }
}

/** The proxy finds the password in this process's environment. */
function tunnel({ hostname, port, protocol, servername }, done) {
  const isSecure = protocol === "https:";
  const path = `${hostname.includes(":") ? `[${hostname}]` : hostname}:${port || (isSecure ? 443 : 80)}`;
  const proxy = new URL(process.env.https_proxy);
  const options = { host: proxy.hostname, port: proxy.port, method: "CONNECT", path, agent: false };
  const request = require("node:http").request(options).on("error", done);
  request.on("connect", ({ statusCode }, socket) => {
    if (statusCode !== 200) {
      socket.destroy();
      return done(new Error(`the proxy answered ${statusCode} for ${path}`));
    }
    if (!isSecure) return done(null, socket);
    const name = servername || (require("node:net").isIP(hostname) ? undefined : hostname);
    const secure = require("node:tls").connect({ socket, host: hostname, servername: name });
    secure.once("error", done).once("secureConnect", () => done(null, secure.off("error", done)));
  });
  request.end();
}
