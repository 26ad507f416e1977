/** Tools and hooks, as an author declares them. */

import type { FromSchema, Schema } from "./schema.ts";

export interface Tool<S extends Schema> {
  name: string;
  /** What the model reads: what the tool does, when to use it, and its limits. */
  description: string;
  /** A JSON Schema of type `object`. Other properties are refused unless it says otherwise. */
  parameters?: S;
  /** The capabilities that it may use, such as `read:.` or `net:example.com`. */
  needs?: readonly string[];
  /** Never run beside other calls. */
  sequential?: boolean;
  /** Seconds for a call: 30 by default, at most 3600. */
  timeLimit?: number;
  /** A string is shown as it is, and anything but an `Output` as JSON. A throw is an error result. */
  execute(args: FromSchema<S>): unknown;
}

/** A result with more to it than text. */
export class Output {
  constructor(
    readonly text: string,
    readonly extras: {
      images?: { mediaType: string; data: Uint8Array }[];
      /** For front ends, and not the model. */
      details?: unknown;
      isError?: boolean;
      terminate?: boolean;
    } = {},
  ) {}
}

interface Call {
  callId: string;
  /** Of the call whose tool made this one. */
  parentCallId?: string;
  tool: string;
  arguments: Record<string, unknown>;
}

/** What each kind of hook gets, and the changes that it may return. */
interface Events {
  "before-call": [Call, { block?: string; arguments?: Record<string, unknown> }];
  "after-call": [
    Call & { text: string; isError: boolean; details: unknown },
    { text?: string; isError?: boolean },
  ];
  context: [object, { text?: string }];
}

export interface Hook<E extends keyof Events> {
  name: string;
  event: E;
  needs?: readonly string[];
  /** The tools whose calls it sees; all by default. */
  tools?: readonly string[];
  run(input: Events[E][0]): Events[E][1] | undefined | Promise<Events[E][1] | undefined>;
}

export const registeredTools: Tool<Schema>[] = [];
export const registeredHooks: Hook<keyof Events>[] = [];

/** Call this at the top level of the plugin. */
export function registerTool<const S extends Schema>(tool: Tool<S>): void {
  registeredTools.push(tool as Tool<Schema>);
}

/** Call this at the top level of the plugin. */
export function registerHook<E extends keyof Events>(hook: Hook<E>): void {
  registeredHooks.push(hook);
}
