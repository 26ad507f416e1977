/** Native programs, in the jail. Needs `exec:NAME`. */

import { process as host } from "#bindings";
import { concatenate, decode, encode, fromHost, using, workspace } from "./host.js";

/** @import { Channel, Child } from "mortise:plugin/process@0.1.0" */

const READ_BYTES = 65536;
const FOREVER = 2 ** 32 - 1;

/**
 * Runs a program from the user's PATH to its end, in the workspace, with no input.
 * @param {string} program
 * @param {readonly string[]} args
 */
export function run(program, args = []) {
  const environment = host.environment();
  const path = environment.find(([name]) => decode(name) === "PATH")?.[1];
  const found = host.which(encode(program), path ?? new Uint8Array());
  if (found === undefined) throw new Error(`${program} is not installed`);

  return fromHost(() => {
    const [[out, stdout], [err, stderr]] = [host.pipe(), host.pipe()];
    const stdin = host.open(encode("/dev/null"), "read");
    const command = {
      arguments: [program, ...args].map(encode),
      environment,
      directory: encode(workspace()),
      stdin,
      stdout,
      stderr,
    };
    try {
      return using(host.spawn({ program: { tag: "native", val: found }, ...command }), (child) =>
        collect(child, [out, err]),
      );
    } finally {
      for (const channel of [stdin, out, stdout, err, stderr]) using(channel, () => {});
    }
  });
}

/**
 * @param {Child} child
 * @param {Channel[]} channels
 */
function collect(child, channels) {
  /** @type {Uint8Array[][]} */
  const outputs = channels.map(() => []);
  for (;;) {
    const status = child.status();
    for (const [at, channel] of channels.entries()) {
      for (let chunk = channel.read(READ_BYTES); chunk?.length; chunk = channel.read(READ_BYTES))
        outputs[at].push(chunk);
    }
    if (status !== undefined) {
      const [stdout, stderr] = outputs.map((chunks) =>
        new TextDecoder().decode(concatenate(chunks)),
      );
      return { status, stdout, stderr };
    }
    host.wait(channels, [], [child], FOREVER);
  }
}
