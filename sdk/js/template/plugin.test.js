import assert from "node:assert/strict";
import { test } from "node:test";
import { Host } from "#mortise/testing";

test("greets by name", async () => {
  const host = await Host.start();
  assert.equal((await host.call("greet", { name: "Ada" })).text, "Hello, Ada!");
});
