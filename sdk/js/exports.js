/** The contract's exports, over what the plugin registered. */

import { registry } from "#bindings";
import { followRedirects } from "./fetch.js";
import { toJson } from "./host.js";
import { Output, registered } from "./registry.js";
import { commandOutput, completions, schemaOf, toOutput } from "./shapes.js";
import { authorsStack } from "./stack.js";

globalThis.fetch = followRedirects(globalThis.fetch);

/**
 * Unlike `instanceof`, this takes the bindings' errors too, as for an argument of the wrong type.
 * @param {unknown} value
 * @returns {value is Error}
 */
function isError(value) {
  return value instanceof Error || Object.prototype.toString.call(value) === "[object Error]";
}

/**
 * Prints the stack for the author, and returns the message for the model.
 * @param {unknown} error
 */
function report(error) {
  if (!isError(error)) return error instanceof Object ? toJson(error) : String(error);
  console.error([error, ...authorsStack(error)].join("\n"));
  return error.name === "Error" ? error.message : String(error);
}

// The bindings take a thrown object's `payload` for a function's error.
export const tools = {
  init() {
    for (const tool of registered.tools) {
      const { name, description = "", needs = [], sequential = false, timeLimit } = tool;
      const parameters = toJson(schemaOf(tool));
      const options = toJson({ sequential, timeLimit });
      registry.registerTool({ name, description, parameters, needs: [...needs], options });
    }
    for (const { name, event, needs = [], tools = [], timeLimit } of registered.hooks) {
      const options = toJson({ tools, timeLimit });
      registry.registerHook({ name, event, needs: [...needs], options });
    }
    for (const command of registered.commands) {
      const { name, description = "", needs = [], argumentHint, timeLimit } = command;
      const options = toJson({ argumentHint, completes: Boolean(command.complete), timeLimit });
      registry.registerCommand({ name, description, needs: [...needs], options });
    }
    for (const [path, text] of registered.texts) registry.registerText(path, text);
  },

  /**
   * @param {string} _callId
   * @param {string} name
   * @param {string} args
   */
  async execute(_callId, name, args) {
    let output;
    try {
      output = toOutput(
        await registered.tools.find((tool) => tool.name === name)?.execute(JSON.parse(args)),
      );
    } catch (error) {
      output = new Output(report(error), { isError: true });
    }
    const { images = [], terminate = false } = output.extras;
    const details = toJson(output.extras.details);
    if (output.extras.isError) throw { payload: { message: output.text, details } };
    return {
      content: [{ tag: "text", val: output.text }, ...images.map((val) => ({ tag: "image", val }))],
      details,
      terminate,
    };
  },
};

export const hooks = {
  /**
   * @param {string} name
   * @param {string} json
   */
  async run(name, json) {
    try {
      const input = JSON.parse(json);
      const command = registered.commands.find((command) => `/${command.name}` === name);
      if (command === undefined)
        return toJson(
          (await registered.hooks.find((hook) => hook.name === name)?.run(input)) ?? {},
        );
      if ("complete" in input)
        return toJson({ completions: await completions(command, input.complete) });
      return toJson(await commandOutput(command, input.argument));
    } catch (error) {
      throw { payload: report(error) };
    }
  },
};
