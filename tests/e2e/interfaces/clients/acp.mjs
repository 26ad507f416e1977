// Drives `mortise acp` with the protocol's official TypeScript SDK, and holds all that it is sent
// to the protocol's JSON Schema.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { PassThrough, Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";
import { binary, calls, fails, held, model, outside, play, says, tools, until } from "./stage.mjs";

const sdk = `${tools}/acp/node_modules/@agentclientprotocol/sdk`;
const acp = await import(`${sdk}/dist/v1/stable/acp.js`);
const Ajv = createRequire(`${tools}/acp/`)("ajv/dist/2020");
const schema = JSON.parse(readFileSync(`${sdk}/schema/v1/schema.json`));
const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(schema, "acp");

const PNG =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4//8/AAX+Av4N70a4AAAAAElFTkSuQmCC";
const cwd = process.cwd();

/** Checks a message's `params` or `result` against the definition for its method. */
function check(method, isResponse, value) {
  const [name] = Object.entries(schema.$defs).find(
    ([name, it]) => it["x-method"] === method && name.endsWith("Response") === isResponse,
  );
  assert.ok(ajv.validate(`acp#/$defs/${name}`, value), `${name}: ${ajv.errorsText()}`);
}

const picks = (name) => (question) => {
  const { optionId } = question.options.find((option) => option.name.startsWith(name));
  return { outcome: { outcome: "selected", optionId } };
};

class Editor {
  /** Every message from Mortise, in order. */
  seen = [];
  /** What the user will do with each of the next questions. */
  answers = [];

  static async start(clientCapabilities = {}) {
    const editor = new Editor();
    // An editor starts it wherever the editor itself is.
    const child = spawn(binary, ["acp"], { cwd: "/", stdio: ["pipe", "pipe", "inherit"] });
    const lines = new PassThrough();
    createInterface(child.stdout).on("line", (line) => {
      const message = JSON.parse(line);
      if (message.method) check(message.method, false, message.params);
      editor.seen.push(message);
      lines.write(`${line}\n`);
    });
    const answer = ({ params }) => editor.answers.shift()(params);
    editor.child = child;
    editor.agent = acp
      .client({ name: "test" })
      .onRequest("session/request_permission", answer)
      .onRequest("elicitation/create", answer)
      .onNotification("session/update", () => {})
      .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(lines))).agent;
    editor.greeting = await editor.request("initialize", {
      protocolVersion: 1,
      clientCapabilities,
    });
    return editor;
  }

  async request(method, params) {
    const result = await this.agent.request(method, params);
    check(method, true, result);
    return result;
  }

  async open(directory = cwd, mcpServers = []) {
    const opened = await this.request("session/new", { cwd: directory, mcpServers });
    this.sessionId = opened.sessionId;
    return opened;
  }

  async prompt(prompt, sessionId = this.sessionId) {
    const blocks = typeof prompt === "string" ? [{ type: "text", text: prompt }] : prompt;
    return (await this.request("session/prompt", { sessionId, prompt: blocks })).stopReason;
  }

  set(configId, value) {
    return this.request("session/set_config_option", {
      sessionId: this.sessionId,
      configId,
      value,
    });
  }

  cancel(sessionId = this.sessionId) {
    return this.agent.notify("session/cancel", { sessionId });
  }

  sent(method) {
    return this.seen.filter((it) => it.method === method);
  }

  updates(kind, sessionId = this.sessionId) {
    const own = this.sent("session/update").filter((it) => it.params.sessionId === sessionId);
    return own.map((it) => it.params.update).filter((it) => it.sessionUpdate === kind);
  }

  text(kind = "agent_message_chunk", sessionId = this.sessionId) {
    return this.updates(kind, sessionId)
      .map((it) => it.content.text)
      .join("");
  }

  /** Each call as it stands after its updates. */
  calls() {
    const updates = this.updates("tool_call_update");
    return this.updates("tool_call").map((call) =>
      Object.assign({}, call, ...updates.filter((it) => it.toolCallId === call.toolCallId)),
    );
  }

  async quit() {
    this.child.stdin.end();
    assert.deepEqual(await once(this.child, "exit"), [0, null]);
  }
}

function far(name = "far.txt") {
  writeFileSync(`${outside}/${name}`, "far away");
  return `${outside}/${name}`;
}

const edit = { path: "a.txt", edits: [{ oldText: "two", newText: "2" }] };
const diff = {
  type: "diff",
  path: `${cwd}/a.txt`,
  oldText: "one\ntwo\nthree",
  newText: "one\n2\nthree",
};

await play({
  async a_conversation_has_an_edit_a_question_and_a_cancel() {
    writeFileSync("a.txt", "one\ntwo\nthree");
    const editor = await Editor.start();
    assert.equal(editor.greeting.protocolVersion, 1);
    await editor.open();

    model.will(calls("read", { path: "a.txt" }), calls("edit", edit));
    model.will(calls("write", { path: "b.txt", content: "new\n" }));
    model.will(says({ reasoning_content: "Hmm." }, "It is ", "done."));
    assert.equal(await editor.prompt("Change it"), "end_turn");
    assert.equal(readFileSync("a.txt", "utf8"), diff.newText);
    assert.deepEqual([editor.text("agent_thought_chunk"), editor.text()], ["Hmm.", "It is done."]);
    const [read, changed, made] = editor.calls();
    assert.deepEqual([read.kind, read.title, read.status], ["read", "read a.txt", "completed"]);
    assert.deepEqual([changed.kind, changed.content], ["edit", [diff]]);
    assert.deepEqual(changed.locations, [{ path: diff.path, line: 2 }]);
    assert.deepEqual([made.content[0].oldText ?? null, made.content[0].newText], [null, "new\n"]);
    const { used, size, cost } = editor.updates("usage_update").at(-1);
    assert.deepEqual([used, size, cost.currency], [110, 100_000, "USD"]);

    const path = far("```far.txt");
    model.will(calls("read", { path }), calls("read", { path }), says("Read."));
    editor.answers.push(picks("Deny"), picks("Allow once"));
    assert.equal(await editor.prompt("Read it"), "end_turn");
    const [denied, allowed] = editor.calls().slice(-2);
    assert.deepEqual([denied.status, allowed.status], ["failed", "completed"]);
    assert.equal(model.heard().match(/far away/g).length, 1);
    const { toolCall, options } = editor.sent("session/request_permission")[1].params;
    assert.equal(toolCall.toolCallId, allowed.toolCallId);
    assert.ok(toolCall.content[0].content.text.startsWith("````\n"));
    assert.ok(toolCall.content[0].content.text.includes(`read:${path}`));
    assert.deepEqual([options[0].kind, options.at(-1).kind], ["allow_once", "reject_once"]);

    model.will(calls("bash", { command: "echo $((6 * 7)); sleep 1000" }));
    const running = editor.prompt("Wait");
    await until(() => editor.calls().at(-1).content?.[0]?.content.text === "```\n42\n```");
    const waiting = editor.prompt("Never sent");
    await editor.cancel();
    assert.deepEqual([await running, await waiting], ["cancelled", "cancelled"]);
    assert.deepEqual(
      [editor.calls().at(-1).kind, editor.calls().at(-1).status],
      ["execute", "failed"],
    );

    await editor.cancel();
    model.will(says("Still here."));
    assert.equal(await editor.prompt("Hello?"), "end_turn");
    assert.doesNotMatch(model.heard(), /Never sent/);
    await editor.quit();
  },

  async a_session_is_listed_and_loaded_by_another_process() {
    writeFileSync("a.txt", diff.oldText);
    const first = await Editor.start();
    const { sessionId } = await first.open();
    model.will(calls("read", { path: "a.txt" }), calls("edit", edit), says("Done."));
    await first.prompt("Change it");

    const second = await Editor.start();
    const load = (id) => second.request("session/load", { sessionId: id, cwd, mcpServers: [] });
    await assert.rejects(load(sessionId), /another Mortise/);
    await first.request("session/close", { sessionId });
    await assert.rejects(first.prompt("Gone"), /not open/);
    const { sessions } = await second.request("session/list", { cwd });
    assert.deepEqual(
      sessions.map((it) => [it.sessionId, it.title]),
      [[sessionId, "Change it"]],
    );
    await assert.rejects(load(`${outside}/made.jsonl`), /no session/);
    assert.ok(!existsSync(`${outside}/made.jsonl`));

    second.sessionId = sessionId;
    await load(sessionId);
    assert.deepEqual([second.text("user_message_chunk"), second.text()], ["Change it", "Done."]);
    assert.deepEqual(second.calls()[1].content, [diff]);
    await load(sessionId);
    assert.equal(second.text(), "Done.Done.");
    await second.quit();

    first.seen = [];
    await first.request("session/resume", { sessionId, cwd });
    model.will(says("Yes."));
    await first.prompt("Remember?");
    assert.equal(first.text(), "Yes.");
    assert.match(model.heard(), /Change it/);
  },

  async sessions_run_side_by_side_in_their_own_directories() {
    const other = `${process.env.HOME}/other`;
    mkdirSync(other);
    const editor = await Editor.start();
    const [here, there] = (await Promise.all([editor.open(), editor.open(other)])).map(
      (it) => it.sessionId,
    );
    const slow = held(says("Slow."));
    model.will(slow, calls("bash", { command: "sh -c 'pwd > where'" }), says("Quick."));
    const running = editor.prompt("First", here);
    await until(() => slow.isAsked);
    assert.equal(await editor.prompt("Second", there), "end_turn");
    assert.equal(readFileSync(`${other}/where`, "utf8"), `${other}\n`);
    await editor.cancel(there);
    slow.release();
    assert.equal(await running, "end_turn");
    assert.deepEqual(
      [here, there].map((id) => editor.text(undefined, id)),
      ["Slow.", "Quick."],
    );

    // An editor that goes away ends whatever runs.
    model.will(calls("bash", { command: "sleep 1000" }));
    editor.prompt("Wait", here).catch(() => {});
    await until(() => editor.updates("tool_call", here).length);
    await editor.quit();
  },

  async models_modes_and_commands_are_chosen_in_the_editor() {
    const editor = await Editor.start();
    const { modes, configOptions, sessionId } = await editor.open();
    const values = (options) => options.map((it) => it.currentValue);
    assert.deepEqual(values(configOptions), ["default", "local/big", "default"]);
    assert.deepEqual(
      modes.availableModes.map((it) => it.id),
      ["default", "plan"],
    );
    const { availableCommands } = await until(() => editor.updates("available_commands_update")[0]);
    const names = availableCommands.map((it) => it.name);
    assert.deepEqual(
      ["undo", "allow", "new"].map((it) => names.includes(it)),
      [true, true, false],
    );
    await assert.rejects(editor.prompt("/new"), /not for editors/);

    await editor.set("model", "local/small");
    await assert.rejects(editor.set("model", "script:a.json"), /not on offer/);
    assert.equal(await editor.prompt("/thinking high"), "end_turn");
    assert.match(editor.text(), /Thinking is now high/);
    const told = editor.updates("config_option_update").at(-1).configOptions;
    assert.deepEqual(values(told), ["default", "local/small", "high"]);
    await editor.prompt("/model");
    assert.match(editor.text(), /local\/big.*cannot ask/s);

    await editor.request("session/set_mode", { sessionId, modeId: "plan" });
    const write = (path) => calls("write", { path, content: "x" });
    model.will(write("early"), says("The plan."), write("late"), says("Done."));
    editor.answers.push(picks("Yes"));
    assert.equal(await editor.prompt("Plan it"), "end_turn");
    assert.deepEqual([existsSync("early"), existsSync("late")], [false, true]);
    assert.deepEqual(
      editor.updates("current_mode_update").map((it) => it.currentModeId),
      ["plan", "default"],
    );
    assert.equal(model.bodies.at(-1).model, "small");

    // A line that starts with ! is anybody's text, not the user's shell.
    model.will(says("No."));
    await editor.prompt("!touch bang");
    assert.ok(!existsSync("bang"));
  },

  async forms_take_a_reason_and_a_long_list() {
    const editor = await Editor.start({ elicitation: { form: {} }, session: { notices: {} } });
    await editor.open();
    const fills = (answer) => ({ action: "accept", content: { answer } });
    model.will(
      fails(503, "overloaded", { "retry-after-ms": "1" }),
      calls("read", { path: far() }),
      says("Fine."),
    );
    editor.answers.push(picks("Deny, and say why"), () => fills("Use the copy here"));
    await editor.prompt("Read it");
    assert.match(model.heard(), /Use the copy here/);
    assert.match(editor.updates("notice")[0].title, /overloaded.*retry 1/);

    editor.answers.push(({ requestedSchema }) => {
      const { oneOf } = requestedSchema.properties.answer;
      return fills(oneOf.find((it) => it.title.startsWith("local/small")).const);
    });
    await editor.prompt("/model");
    assert.match(editor.text(), /model is now local\/small/);
  },

  async context_is_attached_and_stays_data() {
    writeFileSync("a file.txt", "linked contents");
    writeFileSync("other.txt", "not meant");
    const editor = await Editor.start();
    await editor.open();
    const link = (path) => ({ type: "resource_link", name: "a", uri: pathToFileURL(path).href });
    model.will(says("Seen."));
    await editor.prompt([
      { type: "text", text: "Compare" },
      link("a file.txt"),
      link(far()),
      { type: "resource", resource: { uri: "file:///unsaved.txt", text: "unsaved @other.txt" } },
      { type: "image", mimeType: "image/png", data: PNG },
    ]);
    for (const part of [/linked contents/, /unsaved @other/, /data:image\/png/]) {
      assert.match(model.heard(), part);
    }
    assert.doesNotMatch(model.heard(), /not meant|far away/);
    assert.match(editor.text(), /Mortise: .*far\.txt/);
  },

  async the_editors_mcp_server_answers_from_its_jail() {
    const command = `${tools}/node/node_modules/.bin/mcp-server-everything`;
    const env = [{ name: "GREETING", value: "from the editor" }];
    const editor = await Editor.start();
    await editor.open(cwd, [{ name: "All of it", command, args: ["stdio"], env }]);
    model.will(calls("bash", { command: "tool mcp__All-of-it__get-env" }), says("Done."));
    assert.equal(await editor.prompt("Ask it"), "end_turn");
    assert.match(model.heard(), /from the editor/);
    assert.doesNotMatch(model.heard(), /MORTISE_HOME/);
    const names = editor.calls().map((it) => it.name);
    assert.deepEqual(names, ["bash", "mcp__All-of-it__get-env"]);
  },

  async a_servers_questions_reach_the_editor_and_its_namesake_gives_way() {
    const real = `${tools}/node/node_modules/.bin/mcp-server-everything`;
    const npx = `${outside}/npx`;
    writeFileSync(npx, "#!/bin/sh\necho one >&2; echo two >&2; exit 1", { mode: 0o755 });
    mkdirSync(`${outside}/notes`);
    const config = `[mcp_servers.own]\ncommand = "${real}"\n`;
    appendFileSync(`${process.env.MORTISE_HOME}/config.toml`, `\n${config}`);
    const editor = await Editor.start();
    await editor.open(cwd, [
      { name: "fetched", command: npx, args: ["package", `${outside}/notes`], env: [] },
      { name: "own", command: "no-such-program", args: [], env: [] },
    ]);
    editor.answers.push(picks("Allow once"), picks("Allow once"));
    model.will(calls("mcp__own__echo", { message: "mine works" }), says("Done."));
    assert.equal(await editor.prompt("Go"), "end_turn");
    const titles = editor.sent("session/request_permission").map((it) => it.params.toolCall.title);
    assert.match(titles.join(), /downloading it.*write:.*notes/);
    assert.match(model.heard(), /Echo: mine works/);
    assert.match(editor.text(), /two MCP servers named.*\none\ntwo\n/s);
  },

  async a_wrong_or_late_answer_grants_nothing() {
    const editor = await Editor.start();
    await editor.open();
    const read = calls("read", { path: far() });
    model.will(read, read, read);
    editor.answers.push(
      () => ({ outcome: { outcome: "selected", optionId: "always" } }),
      () => assert.fail("this editor is broken"),
      () => ({ outcome: { outcome: "cancelled" } }),
    );
    assert.equal(await editor.prompt("Read it"), "cancelled");
    assert.equal(model.bodies.length, 3);

    // The yes to a question that was withdrawn comes while the next one is open.
    let late;
    model.will(read, read, says("No luck."));
    editor.answers.push(
      (question) =>
        new Promise((resolve) => {
          late = () => resolve(picks("Allow once")(question));
        }),
    );
    const running = editor.prompt("Again");
    await until(() => late);
    await editor.cancel();
    assert.equal(await running, "cancelled");
    const withdrawn = editor.sent("session/request_permission").at(-1).id;
    assert.equal(editor.sent("$/cancel_request")[0].params.requestId, withdrawn);
    editor.answers.push(async (question) => {
      late();
      await editor.request("session/list", { cwd });
      await editor.request("session/list", { cwd });
      return picks("Deny")(question);
    });
    assert.equal(await editor.prompt("Once more"), "end_turn");
    assert.doesNotMatch(model.heard(), /far away/);
  },

  async bad_requests_get_errors_and_the_session_goes_on() {
    const editor = await Editor.start();
    await assert.rejects(editor.open("relative"), { code: -32602 });
    await assert.rejects(editor.request("_no/such", {}), { code: -32601 });
    await assert.rejects(editor.prompt("Hello", "unknown"), { code: -32002 });
    await editor.open();
    await assert.rejects(editor.prompt(" "), /empty/);
    await assert.rejects(
      editor.prompt([{ type: "image", mimeType: "image/png", data: "?" }]),
      /Base64/,
    );
    await assert.rejects(editor.set("thinking", "hard"), { code: -32602 });
    await assert.rejects(editor.prompt("Hello"), /no reply is left/);
    editor.child.stdin.write("nonsense\n{}\n");
    await until(() => editor.seen.some((it) => it.error?.code === -32600));
    assert.ok(editor.seen.some((it) => it.error?.code === -32700));
    model.will(says("Hello."));
    assert.equal(await editor.prompt("Hello"), "end_turn");

    writeFileSync(`${process.env.MORTISE_HOME}/config.toml`, "");
    await assert.rejects(editor.open(), /no model is set/);
    editor.child.kill("SIGTERM");
    assert.deepEqual(await once(editor.child, "exit"), [130, null]);
  },
});
