/** The contract's exports, over what the plugin registered. */

import * as registry from "mortise:plugin/registry@0.1.0";
import { followRedirects } from "./fetch.ts";
import { toJson } from "./host.ts";
import { Output, registeredHooks, registeredTools } from "./registry.ts";

globalThis.fetch = followRedirects(globalThis.fetch);

/** Prints the stack for the author, and returns the message for the model. */
function report(error: unknown): string {
  if (!(error instanceof Error)) return error instanceof Object ? toJson(error) : String(error);
  console.error(`${error}\n${error.stack}`);
  return error.name === "Error" ? error.message : String(error);
}

function toOutput(value: unknown): Output {
  if (value instanceof Output) return value;
  return new Output(typeof value === "string" ? value : (toJson(value) ?? ""));
}

// The bindings take a thrown object's `payload` for a function's error.
export const tools = {
  init(): void {
    for (const {
      name,
      description = "",
      parameters,
      needs = [],
      sequential = false,
      timeLimit,
    } of registeredTools) {
      const schema = { type: "object", properties: {}, additionalProperties: false, ...parameters };
      registry.registerTool({
        name,
        description,
        parameters: toJson(schema),
        needs: [...needs],
        options: toJson({ sequential, timeLimit }),
      });
    }
    for (const { name, event, needs = [], tools = [] } of registeredHooks) {
      registry.registerHook({ name, event, needs: [...needs], options: toJson({ tools }) });
    }
  },

  async execute(_callId: string, name: string, args: string) {
    let output: Output;
    try {
      output = toOutput(
        await registeredTools.find((tool) => tool.name === name)?.execute(JSON.parse(args)),
      );
    } catch (error) {
      output = new Output(report(error), { isError: true });
    }
    const { images = [], isError, terminate = false } = output.extras;
    const details = toJson(output.extras.details);
    if (isError) throw { payload: { message: output.text, details } };
    return {
      content: [{ tag: "text", val: output.text }, ...images.map((val) => ({ tag: "image", val }))],
      details,
      terminate,
    };
  },
};

export const hooks = {
  async run(name: string, input: string): Promise<string> {
    try {
      return toJson(
        (await registeredHooks.find((hook) => hook.name === name)?.run(JSON.parse(input))) ?? {},
      );
    } catch (error) {
      throw { payload: report(error) };
    }
  },
};
