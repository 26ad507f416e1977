// Has Mortise and pi hold the same conversation with one loopback server, on each API, and prints
// the fields in which their requests differ. `docs/requests.md` explains those. `pi-requests` calls this.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { promisify } from "node:util";
import { completeSimple, getModel } from "@earendil-works/pi-ai/compat";

const [binary, streams] = process.argv.slice(2);
const PNG =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4//8/AAX+Av4N70a4AAAAAElFTkSuQmCC";
/** Each is continued by the next, which is the change of model. */
const MODELS = [
  ["messages", "anthropic", "claude-opus-5-5"],
  ["responses", "openai", "gpt-6.2-sol"],
  ["gemini", "google", "gemini-4-argon"],
  ["chat", "deepseek", "deepseek-flash"],
  ["messages", "anthropic", "claude-haiku-4-5"],
];

// Every reply thinks, speaks and makes two calls, of which the second reads an image.
let api = "";
let latest = {};
const server = createServer(async (request, response) => {
  latest = JSON.parse(Buffer.concat(await request.toArray()).toString());
  const stream = readFileSync(`${streams}/${api}.sse`, "utf8")
    .replaceAll("b.txt", "b.png")
    .replaceAll("SIGNED", "U0lHTkVE");
  response.writeHead(200, { "content-type": "text/event-stream" }).end(stream);
});
await new Promise((listening) => server.listen(0, "127.0.0.1", listening));
const origin = `http://127.0.0.1:${server.address().port}`;

const root = mkdtempSync(`${tmpdir()}/pi-requests-`);
const work = `${root}/work`;
mkdirSync(work);
mkdirSync(`${root}/home`);
writeFileSync(`${work}/a.txt`, "alpha");
writeFileSync(`${work}/b.png`, Buffer.from(PNG, "base64"));
const providers = new Set(MODELS.map(([, provider]) => provider));
const tables = [...providers].map((name) => `[providers.${name}]\nbase_url = "${origin}/v1"\n`);
writeFileSync(`${root}/home/config.toml`, tables.join(""));

/**
 * Runs Mortise for two turns, and gives its events.
 * @param {string[]} flags
 * @returns {Promise<any[]>}
 */
async function mortise(flags) {
  const all = ["--mode", "json", "--tools", "read", "--thinking", "high", "--max-turns", "2"];
  const env = { HOME: root, MORTISE_HOME: `${root}/home` };
  const run = promisify(execFile)(binary, [...all, ...flags], { cwd: work, env });
  run.child.stdin.end();
  const { stdout } = await run.catch((outOfTurns) => outOfTurns);
  return stdout.trim().split("\n").map(JSON.parse);
}

/**
 * A line for each value, with a list's items named by their role or type.
 * @param {any} value
 * @param {string} path
 * @returns {string[]}
 */
function fields(value, path = "") {
  if (Array.isArray(value) && value.length > 0) {
    return value.flatMap((item) => fields(item, `${path}[${item.role ?? item.type ?? ""}]`));
  }
  if (value !== null && typeof value === "object" && Object.keys(value).length > 0) {
    return Object.entries(value).flatMap(([key, inner]) => fields(inner, `${path}.${key}`));
  }
  // Each program makes up ids of its own, and pi keeps tools in another place.
  const isId = /[._]id$/.test(path);
  const place = path.replace(".input[developer].tools", ".tools");
  return [isId ? place : `${place} = ${JSON.stringify(value).slice(0, 50)}`];
}

/** @type {any} */
const context = { messages: [] };
for (const [modelsApi, provider, id] of MODELS) {
  api = modelsApi;
  const flags = ["--session", `${root}/s.jsonl`, "--model", `${provider}/${id}`, "Look.", "@b.png"];
  const events = await mortise(flags);
  const ours = latest;

  // pi gets the system prompt, tools, prompt and results that Mortise had.
  context.systemPrompt ??= ours.system[0].text;
  context.tools ??= ours.tools.map(({ name, description, input_schema: parameters }) => ({
    name,
    description,
    parameters,
  }));
  const baseUrl = api === "messages" ? origin : `${origin}/v1`;
  const model = { ...getModel(provider, id), baseUrl };
  const options = { apiKey: "none", reasoning: "high", sessionId: events[0].id };
  let calls = [];
  for (const message of events.find((event) => event.type === "agent_end").messages) {
    if (message.role === "assistant") {
      const reply = await completeSimple(model, context, options);
      if (reply.errorMessage) throw new Error(`${id}: ${reply.errorMessage}`);
      calls = reply.content.filter((block) => block.type === "toolCall");
      context.messages.push(reply);
    } else {
      context.messages.push({ ...message, toolCallId: calls.shift()?.id, timestamp: Date.now() });
    }
  }

  const [mine, theirs] = [ours, latest].map((body) => new Set(fields(body)));
  console.log(`\n${provider}/${id}`);
  for (const line of mine) if (!theirs.has(line)) console.log(`  Mortise ${line}`);
  for (const line of theirs) if (!mine.has(line)) console.log(`  pi      ${line}`);
}
server.close();
rmSync(root, { recursive: true });
