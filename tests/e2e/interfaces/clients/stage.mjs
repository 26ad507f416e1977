// What the clients' scenarios share: their arguments, and a model that says what it is given.
//
// node SCRIPT SCENARIO MORTISE TOOLS_DIRECTORY OUTSIDE_DIRECTORY

import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export const [scenario, binary, tools, outside] = process.argv.slice(2);

/** Only there so that a broken test ends. */
const PATIENCE_MS = 120_000;

const stream = (deltas, reason) => (response) => {
  const usage = { prompt_tokens: 100, completion_tokens: 10 };
  const chunks = deltas.map((delta) => ({ choices: [{ index: 0, delta }] }));
  chunks.push({ choices: [{ index: 0, delta: {}, finish_reason: reason }], usage });
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.end(`${chunks.map((it) => `data: ${JSON.stringify(it)}\n\n`).join("")}data: [DONE]\n\n`);
};

export const says = (...parts) =>
  stream(
    parts.map((part) => (typeof part === "string" ? { content: part } : part)),
    "stop",
  );

/** Every call has the same id, as with some real servers. */
export const calls = (name, args) => {
  const call = { index: 0, id: "call_0", function: { name, arguments: JSON.stringify(args) } };
  return stream([{ tool_calls: [call] }], "tool_calls");
};

export const fails = (status, message, headers) => (response) =>
  response.writeHead(status, headers).end(JSON.stringify({ error: { message } }));

/** A reply that waits for its `release`, and says by `isAsked` that its request has come. */
export function held(reply) {
  const hold = (response) => {
    hold.isAsked = true;
    hold.release = () => reply(response);
  };
  return hold;
}

export async function until(find) {
  while (!find()) await sleep(5);
  return find();
}

export const model = {
  replies: [],
  bodies: [],
  will: (...replies) => model.replies.push(...replies),
  /** The messages of the latest request, as text. */
  heard: () => JSON.stringify(model.bodies.at(-1).messages),
};

export async function play(scenarios) {
  const server = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(404).end();
    model.bodies.push(await json(request));
    (model.replies.shift() ?? fails(400, "no reply is left"))(response);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const config = `
    model = "local/big"
    [providers.local]
    base_url = "http://127.0.0.1:${server.address().port}/v1"
    default_model = "small"
    [providers.local.models.big]
    context_window = 100_000
    price = { input = 1000, output = 10000 }
    [providers.local.models.small]
    context_window = 50_000`;
  writeFileSync(`${process.env.MORTISE_HOME}/config.toml`, config);
  setTimeout(() => {
    throw new Error("the scenario is stuck");
  }, PATIENCE_MS);
  await scenarios[scenario]();
  console.log("passed");
  process.exit();
}
