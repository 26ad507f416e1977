/**
 * Has the user confirm dangerous shell commands. It reads a command's text, so it catches slips and
 * not a model that hides what it does: that is the sandbox's job.
 *
 *     mortise plugin build
 *     mortise --plugins dist --allow permission-gate=hooks --allow permission-gate=state
 */

import * as mortise from "#mortise";

const { workspace } = mortise.state;

/** `[^;&|\n]*` keeps a pattern within one command of a script. */
const DANGERS: [pattern: RegExp, reason: string][] = [
  [/\brm\b[^;&|\n]*\s(-[a-zA-Z]*[rR]|--recursive)/, "it deletes whole directories"],
  [/\b(sudo|doas)\s/, "it runs as another user"],
  [/\bchmod\b[^;&|\n]*\s0?777\b/, "it lets everybody change files"],
  [/\bgit\b[^;&|\n]*\spush\b[^;&|\n]*\s(--force|-f\b|\+)/, "it can overwrite a remote's history"],
  [/\bgit\b[^;&|\n]*\s(reset\s+--hard|clean\s+-[a-z]*f)/, "it discards work that is not committed"],
  [/\b(curl|wget)\b[^;&\n]*\|\s*(ba|z)?sh\b/, "it runs a script from the network"],
];

const isOn = (): boolean => workspace.get<boolean>("on") ?? true;

mortise.registerHook({
  name: "gate",
  event: "before-call",
  tools: ["bash"],
  needs: ["state"],
  run(call) {
    const danger = DANGERS.find(([pattern]) => pattern.test(String(call.arguments.command)));
    if (danger && isOn()) return { ask: danger[1] };
  },
});

mortise.registerCommand({
  name: "gate",
  description: "Turn the questions about dangerous commands on or off, for this workspace",
  argumentHint: "[on|off]",
  needs: ["state"],
  complete: (before) => (before.trim() ? [] : ["on", "off"]),
  run(argument) {
    if (argument === "on" || argument === "off") workspace.set("on", argument === "on");
    else if (argument !== "") throw new Error("use /gate on or /gate off");
    return `The gate is ${isOn() ? "on" : "off"} in this workspace.`;
  },
});
