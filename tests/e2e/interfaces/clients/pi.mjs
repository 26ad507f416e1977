// Drives `--mode rpc` with pi's own RpcClient.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { binary, calls, fails, held, model, outside, play, says, tools, until } from "./stage.mjs";

const { RpcClient } = await import(`${tools}/pi/package/dist/modes/rpc/rpc-client.js`);

/** The client always runs `node PATH`, so it is given a `node` that runs the program itself. */
async function start(options) {
  mkdirSync(`${outside}/bin`, { recursive: true });
  writeFileSync(`${outside}/bin/node`, '#!/bin/sh\nexec "$@"\n', { mode: 0o755 });
  const env = { PATH: `${outside}/bin:${process.env.PATH}` };
  const client = new RpcClient({ cliPath: binary, env, ...options });
  client.events = [];
  client.onEvent((event) => client.events.push(event));
  client.event = (type) => until(() => client.events.findLast((it) => it.type === type));
  await client.start();
  return client;
}

const isRecent = (time) => Math.abs(Date.now() - time) < 600_000;

async function getters(args) {
  const client = await start({ args });
  assert.deepEqual(await client.getEntries(), { entries: [], leafId: null });
  const last = held(says("second"));
  model.will(says("first"), calls("ls", {}), last);
  await client.promptAndWait("one");
  const before = await client.getEntries();
  await client.prompt("two");
  await until(() => last.isAsked);

  assert.equal((await client.getState()).isStreaming, true);
  const messages = await client.getMessages();
  const roles = ["user", "assistant", "user", "assistant", "toolResult"];
  assert.deepEqual(
    messages.map((it) => it.role),
    roles,
  );
  assert.ok(messages.every((it) => isRecent(it.timestamp)));
  assert.equal(messages[1].usage.totalTokens, 110);
  assert.equal(await client.getLastAssistantText(), "first");
  assert.deepEqual(
    (await client.getForkMessages()).map((it) => it.text),
    ["one", "two"],
  );
  assert.ok((await client.getAvailableModels()).some((it) => it.id === "small"));
  assert.ok((await client.getCommands()).some((it) => it.name === "compact"));
  const stats = await client.getSessionStats();
  const counts = [stats.userMessages, stats.assistantMessages, stats.toolCalls, stats.toolResults];
  assert.deepEqual([...counts, stats.totalMessages], [2, 2, 1, 1, 5]);
  assert.deepEqual([stats.tokens.total, stats.cost, stats.isCostKnown], [220, 0.4, true]);
  assert.equal(stats.contextUsage.contextWindow, 100_000);
  const { entries, leafId } = await client.getEntries(before.leafId);
  assert.deepEqual(
    entries.map((it) => it.message.role),
    roles.slice(2),
  );
  assert.equal(leafId, entries.at(-1).id);
  await assert.rejects(client.getEntries("nowhere"), /since/);
  assert.equal((await client.getTree()).leafId, leafId);
  assert.match(readFileSync((await client.exportHtml()).path, "utf8"), /first/);

  const settled = client.waitForIdle();
  last.release();
  await settled;
  const { message } = await client.event("message_end");
  assert.ok(isRecent(message.timestamp));
  assert.deepEqual([message.usage.totalTokens, message.usage.cost.total], [110, 0.2]);
  assert.deepEqual((await client.event("turn_end")).message, message);
  assert.equal((await client.event("message_update")).usage.output, 10);
}

await play({
  getters_answer_during_a_run: () => getters([]),
  getters_answer_during_a_run_that_is_not_saved: () => getters(["--no-session"]),

  async models_and_levels_cycle() {
    assert.equal((await (await start({ provider: "local" })).getState()).model.id, "small");
    const client = await start({ provider: "local", model: "big" });
    assert.equal((await client.getState()).model.id, "big");
    assert.equal((await client.cycleModel()).model.id, "small");
    assert.equal((await client.cycleModel()).model.id, "big");
    assert.equal((await client.setModel("local", "small")).contextWindow, 50_000);
    assert.equal((await client.getAvailableThinkingLevels()).length, 7);
    await client.setThinkingLevel("low");
    assert.deepEqual(await client.cycleThinkingLevel(), { level: "medium" });
    model.will(says("hello"));
    await client.promptAndWait("go");
    assert.deepEqual(
      [model.bodies[0].model, model.bodies[0].reasoning_effort],
      ["small", "medium"],
    );
  },

  async queue_modes_say_how_many_messages_enter() {
    const client = await start();
    const first = held(says("1"));
    model.will(first, says("2"), says("3"), says("4"));
    await client.prompt("go");
    await until(() => first.isAsked);
    await client.steer("dropped");
    assert.deepEqual(await client.clearQueue(), { steering: ["dropped"], followUp: [] });
    await client.setSteeringMode("one-at-a-time");
    await client.setFollowUpMode("all");
    const state = await client.getState();
    assert.deepEqual([state.steeringMode, state.followUpMode], ["one-at-a-time", "all"]);
    for (const text of ["left", "right"]) await client.steer(text);
    for (const text of ["then", "finally"]) await client.followUp(text);
    const settled = client.waitForIdle();
    first.release();
    await settled;
    const texts = (await client.getMessages()).map((it) => it.content[0].text);
    assert.deepEqual(texts, ["go", "1", "left", "2", "right", "3", "then", "finally", "4"]);
  },

  async retries_and_compaction_can_be_switched_off() {
    const client = await start();
    model.will(fails(503, "overloaded", { "retry-after": "100" }));
    const settled = client.waitForIdle();
    await client.prompt("go");
    await client.event("auto_retry_start");
    await client.abortRetry();
    await settled;
    assert.equal((await client.event("auto_retry_end")).success, false);
    assert.match((await client.event("agent_end")).errorMessage, /overloaded/);

    await client.setAutoRetry(false);
    model.will(fails(503, "overloaded"));
    await client.promptAndWait("go");
    assert.equal(model.bodies.length, 2);

    model.will(says("long ".repeat(2000)), says("short"));
    await client.promptAndWait("one");
    await client.promptAndWait("two");
    const overflows = async () => {
      model.replies = [fails(413, "too large"), says("a summary"), says("done")];
      return (await client.promptAndWait("three")).some((it) => it.type === "compaction_start");
    };
    await client.setAutoCompaction(false);
    assert.equal((await client.getState()).autoCompactionEnabled, false);
    assert.equal(await overflows(), false);
    await client.setAutoCompaction(true);
    assert.equal(await overflows(), true);
  },

  async bash_is_a_call_of_the_sandboxed_tool() {
    const client = await start();
    const ran = await client.bash("echo made > made.txt; echo shown; exit 3");
    assert.deepEqual(
      [ran.output, ran.exitCode, ran.cancelled, ran.truncated],
      ["shown\n", 3, false, false],
    );
    assert.equal(readFileSync("made.txt", "utf8"), "made\n");
    const update = await client.event("bash_execution_update");
    assert.deepEqual([update.id, update.delta], ["req_1", "shown\n"]);
    await client.send({ type: "bash", command: "echo private", excludeFromContext: true });

    // Nothing leaves the sandbox unless the user says so.
    client.onEvent(({ type, method, id }) => {
      if (type !== "extension_ui_request" || method !== "select") return;
      const no = { type: "extension_ui_response", id, value: "no" };
      client.process.stdin.write(`${JSON.stringify(no)}\n`);
    });
    writeFileSync(`${outside}/decoy`, "a decoy's contents");
    const tried = await client.bash(`sh -c 'cat ${outside}/decoy; touch ${outside}/mark'`);
    assert.doesNotMatch(tried.output, /a decoy's contents/);
    assert.ok(!existsSync(`${outside}/mark`));

    const slow = client.bash("echo begun; sleep 1000");
    await until(() => client.events.some((it) => it.delta === "begun\n"));
    await client.abortBash();
    const { output, cancelled, exitCode } = await slow;
    assert.deepEqual([output, cancelled, exitCode], ["begun\n", true, undefined]);

    const reply = held(says("seen"));
    model.will(reply);
    await client.prompt("look");
    await until(() => reply.isAsked);
    assert.match(model.heard(), /exit-code=\\"3\\">\\nshown/);
    assert.doesNotMatch(model.heard(), /echo private/);
    await client.abortBash();
    assert.equal((await client.getState()).isStreaming, true);
    await client.abort();
    assert.equal((await client.bash("seq 100000")).truncated, true);

    const without = await start({ args: ["--tools", "read"] });
    await assert.rejects(without.bash("touch never"), /bash/);
    assert.ok(!existsSync("never"));
  },

  async sessions_are_named_forked_and_exported() {
    const client = await start();
    model.will(says("long ".repeat(2000)), says("2"), says("a summary"));
    await client.promptAndWait("one");
    // The client's own `setSessionName` does not look at the response.
    assert.match((await client.send({ type: "set_session_name", name: " " })).error, /1 to 200/);
    await client.setSessionName("Counting");
    await client.promptAndWait("two");
    assert.doesNotMatch(model.heard(), /Counting/);
    const { sessionFile, sessionName } = await client.getState();
    assert.equal(sessionName, "Counting");
    assert.equal((await client.compact()).summary, "a summary");
    const { path } = await client.exportHtml("page.html");
    assert.match(readFileSync(path, "utf8"), /<title>Counting<.*long long/s);

    assert.deepEqual(await client.clone(), { cancelled: false });
    assert.equal((await client.fork((await client.getForkMessages())[1].entryId)).text, "two");
    await client.newSession();
    assert.equal((await client.getState()).sessionName, null);
    await client.switchSession(sessionFile);
    assert.equal((await client.getState()).sessionName, "Counting");
    await client.stop();
  },

  async a_long_session_has_a_tree() {
    const timestamp = new Date().toISOString();
    const lines = [{ type: "session", version: 1, id: "ab", timestamp, cwd: "/", scratch: "ab" }];
    const add = (id, parentId) => {
      const message = { role: "user", content: [{ type: "text", text: id }] };
      lines.push({ type: "message", id, parentId, timestamp, message });
    };
    for (let place = 0; place < 50_000; place++) add(`e${place}`, place ? `e${place - 1}` : null);
    add("side", "e0");
    add("root", null);
    writeFileSync("long.jsonl", lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
    const { tree, leafId } = await (await start({ args: ["--session", "long.jsonl"] })).getTree();
    const ids = (nodes) => nodes.map((node) => node.entry.id);
    assert.deepEqual(
      [ids(tree), ids(tree[0].children), leafId],
      [["e0", "root"], ["e1", "side"], "root"],
    );
    let node = tree[0];
    while (node.children.length) [node] = node.children;
    assert.equal(node.entry.id, "e49999");
  },
});
