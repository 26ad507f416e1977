/**
 * Runs a plugin's tools, hooks and commands in an ordinary test, against a fake host.
 *
 *     const host = await Host.start();
 *     assert.equal((await host.call("greet", { name: "Ada" })).text, "Hello, Ada!");
 */

import fs from "node:fs";
import { register } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { followRedirects } from "../fetch.js";
import { toJson } from "../host.js";
import { registered } from "../registry.js";
import { commandOutput, completions, schemaOf, toOutput } from "../shapes.js";
import { checked } from "./arguments.js";
import { calls, fail, host, hosts } from "./running.js";
import { sqlite } from "./sql.js";

/** @import { Description, Events, Message } from "../types.ts" */
/** @import { NoAnswer } from "../user.js" */
/** @import { Database } from "./sql.js" */

/** @typedef {{ status?: number, headers?: HeadersInit, method?: string }} ResponseOptions */

const PROJECT = new URL("../../../../", import.meta.url);

const scratch = fs.mkdtempSync(join(tmpdir(), "mortise-"));
process.on("exit", () => fs.rmSync(scratch, { recursive: true, force: true }));
process.setSourceMapsEnabled(true);
register("./loader.js", import.meta.url);

/**
 * Each starts empty. What a tool throws reaches the test. So does an AssertionError, if it uses
 * what it did not declare or what the test did not prepare.
 */
export class Host {
  /** @type {string} Where relative paths start. Its files are real. */
  workspace = fs.mkdtempSync(join(scratch, "workspace-"));
  /** @type {(boolean | number | string | NoAnswer)[]} The user's. With none, nobody is there. */
  answers = [];
  /** @type {(string | Error)[]} What the model and sub-agents answer or fail with, in order. */
  replies = [];
  /** @type {Record<string, (args: Record<string, unknown>) => unknown>} Other tools' results. */
  tools = {};
  /** @type {Record<string, (args: string[]) => string | { status?: number, stdout?: string, stderr?: string }>} */
  programs = {};
  /** @type {Record<string, Database>} */
  databases = {};
  /** @type {Record<string, string>} */
  env = {};
  /** @type {Omit<Description, "messageCount">} */
  description = {
    sessionId: null,
    sessionName: null,
    model: null,
    thinking: null,
    contextTokens: null,
    contextWindow: null,
    cost: null,
    isRunning: false,
    isPlanning: false,
  };
  /** @type {Message[]} */
  messages = [];
  systemPrompt = "";

  // What the plugin has done.
  /** @type {{ method: string, url: string, headers: Record<string, string>, body: string }[]} */
  requests = [];
  /** @type {string[]} */
  questions = [];
  /** @type {string[]} */
  prompts = [];
  /** @type {string[]} */
  notices = [];
  /** @type {string[]} */
  progress = [];
  /** @type {string | undefined} */
  status;
  /** @type {[how: string, text: string][]} */
  steered = [];
  /** @type {string[] | undefined} */
  chosenTools;

  /** @type {{ url: string, method?: string, make(): Response }[]} */
  #responses = [];

  /** Imports `plugin.ts` or `plugin.js`, and gives a new host for it. */
  static async start() {
    globalThis.fetch = followRedirects((input, options) =>
      host().#send(new Request(input, options)),
    );
    const typeScript = new URL("plugin.ts", PROJECT);
    await import((fs.existsSync(typeScript) ? typeScript : new URL("plugin.js", PROJECT)).href);
    hosts.latest = new Host();
    return hosts.latest;
  }

  /**
   * Calls a tool. The arguments go by way of JSON and its schema, as a model's do.
   * @param {string} name
   * @param {object} args
   */
  async call(name, args = {}) {
    const tool = find(registered.tools, name);
    const valid = checked(viaJson(args), schemaOf(tool), name);
    const { text, extras } = toOutput(await this.#run(tool.needs, () => tool.execute(valid)));
    const { images = [], details = null, isError = false, terminate = false } = extras;
    return { text, images, details: viaJson(details), isError, terminate };
  }

  /**
   * Runs the hooks on an event, and gives their changes.
   * @template {keyof Events} E
   * @param {E} event
   * @param {Partial<Events[E][0]>} fields
   * @returns {Promise<Events[E][1]>}
   */
  async emit(event, fields = {}) {
    const hooks = registered.hooks.filter((hook) => hook.event === event);
    if (hooks.length === 0) fail(`the plugin has no hook on ${event}`);
    const changes = {};
    for (const hook of hooks) {
      if ("tool" in fields && hook.tools?.length && !hook.tools.includes(String(fields.tool)))
        continue;
      const needs = [needOf(event), ...(hook.needs ?? [])];
      Object.assign(changes, await this.#run(needs, () => hook.run(viaJson(fields))));
    }
    return viaJson(changes);
  }

  /** @param {string} name */
  async command(name, argument = "") {
    const command = find(registered.commands, name);
    return this.#run(command.needs, () => commandOutput(command, argument));
  }

  /** @param {string} name */
  async complete(name, before = "") {
    const command = find(registered.commands, name);
    return this.#run(command.needs, () => completions(command, before));
  }

  /**
   * Answers requests for `url`, with any query if it has none. Several responses for one URL come
   * in order, and the last one repeats.
   * @param {string} url
   * @param {unknown} body Text or bytes, and anything else as JSON.
   * @param {ResponseOptions} options
   */
  respond(url, body = "", { method, ...options } = {}) {
    const make = () => {
      if (body instanceof Uint8Array) return new Response(body.slice(), options);
      return typeof body === "string"
        ? new Response(body || null, options)
        : Response.json(body, options);
    };
    this.#responses.push({ url: new URL(url).href, method: method?.toUpperCase(), make });
  }

  /**
   * Binds a database, which the plugin can only read.
   * @param {string} name
   * @param {string | Database} source SQL that fills one in memory, or a function that gives rows.
   */
  database(name, source) {
    this.databases[name] = typeof source === "string" ? sqlite(source) : source;
  }

  /**
   * @template T
   * @param {readonly string[] | undefined} needs
   * @param {() => T} act
   * @returns {T}
   */
  #run(needs, act) {
    return calls.run({ host: this, needs: needs ?? [] }, act);
  }

  /** @param {Request} request */
  async #send(request) {
    const { method, url } = request;
    const { hostname, port, protocol } = new URL(url);
    host(`net:${hostname}`, `net:${hostname}:${port || (protocol === "https:" ? 443 : 80)}`);
    const headers = Object.fromEntries(request.headers);
    this.requests.push({ method, url, headers, body: await request.text() });
    for (const known of [url, url.split("?")[0]]) {
      const queue = this.#responses.filter(
        (it) => it.url === known && (it.method ?? method) === method,
      );
      if (queue.length > 1) this.#responses.splice(this.#responses.indexOf(queue[0]), 1);
      if (queue.length > 0) return queue[0].make();
    }
    return fail(`nothing answers ${method} ${url}; prepare that with host.respond`);
  }
}

/**
 * @template {{ name: string }} T
 * @param {T[]} known
 * @param {string} name
 */
function find(known, name) {
  const found = known.find((it) => it.name === name);
  return found ?? fail(`the plugin has no ${name}, only ${toJson(known.map((it) => it.name))}`);
}

/** @param {string} event */
function needOf(event) {
  if (["before-call", "after-call", "context"].includes(event)) return "hooks";
  return ["input", "before-switch", "before-compact"].includes(event) ? "steer" : "conversation";
}

/** @param {unknown} value */
function viaJson(value) {
  return JSON.parse(toJson(value));
}
