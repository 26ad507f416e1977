// Runs the conformance plugin against each of the SDK's fakes.
import { deepEqual, equal, rejects, throws } from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import * as mortise from "#mortise";
import { Host } from "#mortise/testing";

const URL = "http://127.0.0.1:8000/a";
const call = async (host, tool, text) => (await host.call(tool, { text })).text;

test("arguments that no call could bring are refused", async () => {
  const host = await Host.start();
  await rejects(host.call("greet", { name: null }), /needs `name`/);
  await rejects(host.call("greet", { name: 5 }), /name cannot be 5/);
  await rejects(host.call("greet", { name: "a", age: 1 }), /no parameter `age`/);
  equal(await call(host, "echo", new Date(0)), "1970-01-01T00:00:00.000Z");
  deepEqual(host.progress, ["halfway"]);
});

test("HTTP", async () => {
  const host = await Host.start();
  host.respond(URL, "", { status: 307, headers: { location: "/b" } });
  host.respond("http://127.0.0.1:8000/b", "made", { status: 201, method: "post" });
  host.respond("http://127.0.0.1:8000/b", [1]);
  equal(await call(host, "post", `${URL}?q`), "201 made");
  equal(host.requests[1].headers["x-key"], "{{secret:TOKEN}}");
  equal(await call(host, "login", URL), "200");
  await rejects(call(host, "post", `${URL}b`), /nothing answers POST/);
  await rejects(call(host, "post", "https://example.com"), /net:example.com is not among/);
});

test("SQL", async () => {
  const host = await Host.start();
  host.database("shop", (_, [sku, least]) => [{ sku, sold: least + 1 }]);
  equal(await call(host, "total", "a"), "a 2");

  const script = "CREATE TABLE orders (sku, qty); INSERT INTO orders VALUES ('a', 3)";
  if (!(await import("node:sqlite").catch(() => undefined)))
    return throws(() => host.database("shop", script), /needs Node.js 22/);
  host.database("shop", script);
  equal(await call(host, "total", "a"), "a 3");
  throws(() => mortise.sql.query("shop", "DELETE FROM orders"), /readonly/);
});

test("state", async () => {
  const host = await Host.start();
  host.env.COLOUR = "red";
  mortise.state.workspace.set("key", 5);
  equal(await call(host, "keep", "key"), "1 gone,key 1|6 gone,key 1");
  equal(await call(host, "remember", "key"), "1 red");
  equal(await call(host, "remember", "key"), "2 red");
  equal(await call(await Host.start(), "remember", "key"), "1 undefined");
});

test("files, programs and tools", async () => {
  const host = await Host.start();
  writeFileSync(`${host.workspace}/a`, "one\n");
  equal(await call(host, "shout", "a"), "1 10 10 18");
  equal(await call(host, "copy", "a"), "one!\n");
  equal(readFileSync(`${host.workspace}/copy.txt`, "utf8"), "one!\n");
  host.programs.printf = (args) => args.join(" ");
  equal(await call(host, "native", "a"), "<%s> a");
  host.tools.echo = ({ text }) => text;
  host.tools.fail = () => new mortise.Output("no", { isError: true });
  equal(await call(host, "delegate", "a"), "2 echo 1 a");
});

test("the user and the model", async () => {
  const host = await Host.start();
  host.answers = [true, "grün", new mortise.NoAnswer("timed-out")];
  equal(await call(host, "interview", "Go?"), "1 1 timed-out invalid nobody-there");
  deepEqual([host.questions[0], host.notices], ["Go?", ["asked Go?"]]);
  host.replies = ["first", "second", "third", new Error("over the cap")];
  equal(await call(host, "consult", "a"), "first|second");
  deepEqual(host.prompts, ["a", "Echo a"]);
  await rejects(call(host, "consult", "a"), /over the cap/);
  for (const capability of ["model", "conversation", "steer", "state"])
    await rejects(call(host, "overreach", capability), RegExp(`${capability} is not among`));
});

test("the conversation, hooks and commands", async () => {
  const host = await Host.start();
  host.description.model = "a/b";
  host.messages = [
    { role: "user", text: "go" },
    { role: "assistant", text: "", calls: [{ callId: "1", tool: "t", arguments: { text: "x" } }] },
  ];
  await host.command("drive", "narrow");
  deepEqual((await call(host, "observe", "")).split("\n"), [
    "a/b 2 0",
    "user,assistant",
    "assistant t x",
    "0 echo,observe",
    "plugin:drive,skill:skill:manners,template:welcome",
  ]);
  await host.command("drive", "send");
  deepEqual(host.steered.flat(), ["send", "sent", "followUp", "followed"]);
  deepEqual(await host.command("drive", "prompt"), { prompt: "prompted" });
  deepEqual(await host.complete("drive", "a "), [{ label: "after-a" }]);
  const doubtful = { arguments: { text: "doubtful" } };
  deepEqual(await host.emit("before-call", { tool: "echo", ...doubtful }), { ask: "is that wise" });
  deepEqual(await host.emit("before-call", { tool: "fail", ...doubtful }), {});
});
