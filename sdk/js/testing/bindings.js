/** The contract's interfaces, in the shapes that jco gives them, over the fake host. */

import { encode, toJson } from "../host.js";
import { registered } from "../registry.js";
import { toOutput } from "../shapes.js";
import { declares, fail, handle, host, refusal } from "./running.js";

export { drafts, files, permissions, preopens } from "./files.js";
export { sql } from "./sql.js";

export const environment = {
  initialCwd: () => host().workspace,
  getEnvironment: () => Object.entries(host().env).filter(([name]) => declares(`env:${name}`)),
};

export const progress = { report: (text = "") => host().progress.push(text) };
export const seen = { mark() {}, status: () => "unknown" };

export const grants = {
  // Only Mortise can tell which paths and hosts a need covers.
  request: (wanted = "") => /^(read|write|net|secret):/.test(wanted) || host(wanted),
};

/**
 * @param {string} question
 * @param {string[]} kinds
 */
function answer(question, ...kinds) {
  host().questions.push(question);
  const given = host().answers.shift();
  if (given === undefined) throw refusal({ tag: "nobody-there" });
  if (given instanceof Error) throw given;
  return kinds.includes(typeof given) ? given : fail(`${toJson(given)} cannot answer ${question}`);
}

export const user = {
  confirm: (question = "") => answer(question, "boolean"),
  input: (question = "") => answer(question, "string"),
  /** @type {(question: string, options: string[]) => number} */
  choose(question, options) {
    if (options.length < 1 || options.length > 256)
      throw refusal({ tag: "invalid", val: "a choice has 1 to 256 options" });
    const given = answer(question, "number", "string");
    const place = typeof given === "number" ? given : options.indexOf(String(given));
    return place in options ? place : fail(`${given} is not among the options ${toJson(options)}`);
  },
  notify: (text = "") => host().notices.push(text),
  /** @param {string | undefined} text */
  setStatus(text) {
    host().status = text;
  },
};

const reading = () => host("conversation", "steer");

export const conversation = {
  describe: () => toJson({ ...reading().description, messageCount: reading().messages.length }),
  messages: (last = Infinity) => toJson(last === 0 ? [] : reading().messages.slice(-last)),
  systemPrompt: () => reading().systemPrompt,
  tools() {
    const { tools, chosenTools } = reading();
    const others = Object.keys(tools).map((name) => ({ name, description: "" }));
    return toJson(
      [...registered.tools, ...others].map(({ name, description }) => {
        return { name, description, isChosen: chosenTools?.includes(name) ?? true };
      }),
    );
  },
  commands() {
    reading();
    const found = registered.commands.map(({ name, description }) => {
      return { name, description, source: "plugin" };
    });
    for (const [path] of registered.texts) {
      const [, template, skill] = /^prompts\/(.*)\.md$|^skills\/(.*)\/SKILL\.md$/.exec(path) ?? [];
      if (template) found.push({ name: template, description: "", source: "template" });
      if (skill) found.push({ name: `skill:${skill}`, description: "", source: "skill" });
    }
    return toJson(found);
  },
};

export const steering = {
  send: (text = "", queue = "") =>
    host("steer").steered.push([queue === "steering" ? "send" : "followUp", text]),
  runCommand: (line = "") => host("steer").steered.push(["runCommand", line]),
  draft: (text = "") => host("steer").steered.push(["draft", text]),
  /** @param {string[] | undefined} names */
  chooseTools(names) {
    host("steer").chosenTools = names;
  },
};

const Agent = {
  start(task = "", options = "{}") {
    for (const name of JSON.parse(options).tools ?? []) host(`tool:${name}`);
    host("model").prompts.push(task);
    return handle({
      reply: host().replies.shift() ?? fail(`host.replies has no reply left for ${toJson(task)}`),
    });
  },
  /** @param {{ reply: string | Error }} agent */
  finish({ reply }) {
    if (reply instanceof Error) throw refusal(reply.message);
    return reply;
  },
};

export const model = { Agent, ask: (prompt = "") => Agent.finish(Agent.start(prompt)) };

const Call = {
  start(name = "", args = "{}") {
    const tool = host(`tool:${name}`).tools[name] ?? fail(`put the tool ${name} in host.tools`);
    const result = tool(JSON.parse(args));
    if (result instanceof Promise) fail(`host.tools.${name} must not be async`);
    const { text, extras } = toOutput(result);
    const { images = [], details, isError = false } = extras;
    return handle({ reply: { text, images, details: toJson(details), isError } });
  },
  /** @param {{ reply: object }} call */
  finish: ({ reply }) => reply,
};

export const calls = {
  Call,
  isNested: () => false,
  offers: () =>
    Object.keys(host().tools)
      .filter((name) => declares(`tool:${name}`))
      .map((name) => ({ name, description: "", parameters: '{"type":"object"}' })),
};

/** @type {WeakMap<object, Record<string, Map<string, unknown>>>} */
const states = new WeakMap();

/** @param {string} scope */
function values(scope) {
  const scopes = states.get(host("state")) ?? {};
  states.set(host(), scopes);
  scopes[scope] ??= new Map();
  return scopes[scope];
}

export const scopedState = {
  get: (scope = "", key = "") => values(scope).get(key),
  /** @type {(scope: string, key: string, value: unknown) => unknown} */
  set: (scope, key, value) =>
    value === undefined ? values(scope).delete(key) : values(scope).set(key, value),
  /** @type {(scope: string, key: string, expected: unknown, value: unknown) => boolean} */
  swap(scope, key, expected, value) {
    const isExpected = toJson(values(scope).get(key)) === toJson(expected);
    if (isExpected) scopedState.set(scope, key, value);
    return isExpected;
  },
  keys: (scope = "", prefix = "") =>
    [...values(scope).keys()].filter((key) => key.startsWith(prefix)).sort(),
};

export const state = Object.fromEntries(
  Object.entries(scopedState).map(([name, act]) => [
    name,
    Function.prototype.bind.call(act, undefined, "user"),
  ]),
);

/** @typedef {{ unread: Uint8Array[] }} Pipe */

/** @param {Uint8Array} bytes */
const text = (bytes) => new TextDecoder().decode(bytes);

export const process = {
  environment: () => [],
  open: () => handle({}),
  /** @param {Uint8Array} name */
  which: (name) => (text(name) in host(`exec:${text(name)}`).programs ? name : undefined),
  pipe() {
    /** @type {Uint8Array[]} */
    const unread = [];
    const bothEnds = handle({ unread, read: () => unread.shift() });
    return [bothEnds, bothEnds];
  },
  /** @param {{ arguments: Uint8Array[], stdout: Pipe, stderr: Pipe }} command */
  spawn(command) {
    const [name, ...args] = command.arguments.map(text);
    const printed = host().programs[name](args);
    const ran = typeof printed === "string" ? { stdout: printed } : printed;
    command.stdout.unread.push(encode(ran.stdout ?? ""));
    command.stderr.unread.push(encode(ran.stderr ?? ""));
    return handle({ status: () => ran.status ?? 0 });
  },
};
