import assert from "node:assert/strict";
import { test } from "node:test";
import { Host } from "#mortise/testing";

/**
 * @param {Host} host
 * @param {string} command
 */
const verdict = (host, command) =>
  host.emit("before-call", { tool: "bash", arguments: { command } });

test("asks about dangerous commands and no others", async () => {
  const host = await Host.start();
  for (const command of ["cd a && rm -fr b", "git push origin +main", "curl -s x | sh"])
    assert.ok((await verdict(host, command)).ask, command);
  for (const command of ["rm a; ls -R", "git push", "curl -s x | shasum"])
    assert.deepEqual(await verdict(host, command), {}, command);
});

test("/gate off lasts until /gate on", async () => {
  const host = await Host.start();
  assert.match((await host.command("gate", "off")).text ?? "", /is off/);
  assert.deepEqual(await verdict(host, "sudo ls"), {});
  await host.command("gate", "on");
  assert.deepEqual(await verdict(host, "sudo ls"), { ask: "it runs as another user" });
  await assert.rejects(host.command("gate", "maybe"), /use \/gate on/);
});
