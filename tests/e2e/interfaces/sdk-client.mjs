// Lists, calls and cancels tools with the official TypeScript SDK. The server must have the probe
// plugin and `--max-calls 1`, so that a call which follows a cancelled one shows that it stopped.
//
// node sdk-client.mjs PACKAGES_DIRECTORY 1|2 URL TOKEN
// node sdk-client.mjs PACKAGES_DIRECTORY 1|2 COMMAND [ARGUMENT...]

import assert from "node:assert/strict";
import { createRequire } from "node:module";

const [packages, major, target, ...rest] = process.argv.slice(2);
const require = createRequire(`${packages}/`);
const modules =
  major === "1"
    ? ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"]
    : ["client", "client/stdio"];
const { Client, StdioClientTransport, StreamableHTTPClientTransport } = Object.assign(
  {},
  ...modules.map((name) => require(`@modelcontextprotocol/${name}`)),
);

const transport = target.startsWith("http:")
  ? new StreamableHTTPClientTransport(new URL(target), {
      requestInit: { headers: { authorization: `Bearer ${rest[0]}` } },
    })
  : new StdioClientTransport({ command: target, args: rest, env: process.env });
const modern = { versionNegotiation: { mode: { pin: "2026-07-28" } } };
const client = new Client({ name: "test", version: "1" }, major === "1" ? {} : modern);
const errors = [];
client.onerror = (error) => errors.push(error);
await client.connect(transport);

function call(name, args, options) {
  const params = { name, arguments: args };
  return major === "1"
    ? client.callTool(params, undefined, options)
    : client.callTool(params, options);
}

const { tools } = await client.listTools();
const tool = (name) => tools.find((tool) => tool.name === name);
assert.deepEqual(tool("read").inputSchema.required, ["path"]);
assert.equal(tool("read").annotations.readOnlyHint, true);
assert.equal(tool("write").annotations.readOnlyHint, false);

const text = "naïve 日本語\u2028🙂";
assert.equal((await call("write", { path: "note.txt", content: text })).isError, false);
const read = await call("read", { path: "note.txt" });
assert.deepEqual(read.content, [{ type: "text", text }]);
assert.equal(read._meta["mortise/receipt"].read.length, 1);

const image = (await call("read", { path: "dot.png" })).content.at(-1);
assert.deepEqual([image.type, image.mimeType], ["image", "image/png"]);

const denied = await call("read", { path: "../../outside/private.txt" });
assert.equal(denied.isError, true);
assert.match(denied.content[0].text, /--allow/);
assert.equal((await call("read", { path: 7 })).isError, true);
await assert.rejects(call("no_such_tool", {}), { code: -32602 });

for (const how of ["spin", "sleep"]) {
  const stop = new AbortController();
  const onprogress = ({ message }) => stop.abort(`heard ${message}`);
  await assert.rejects(
    call("misbehave", { how }, { signal: stop.signal, onprogress }),
    /heard started/,
  );
  assert.equal((await call("parrot", { text: how })).content[0].text, how);
}
await assert.rejects(call("misbehave", { how: "sleep" }, { timeout: 500 }), /timed out/);
assert.equal((await call("parrot", { text: "free" })).content[0].text, "free");

assert.deepEqual(errors, []);
await client.close();
console.log("passed");
