/** The SDK's types. Its code is plain JavaScript, so that any Node.js can run a plugin's tests. */

export interface Schema {
  readonly type?: "object" | "array" | "string" | "number" | "integer" | "boolean" | "null";
  readonly description?: string;
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly required?: readonly string[];
  readonly items?: Schema;
  readonly enum?: readonly unknown[];
  readonly [keyword: string]: unknown;
}

interface Scalars {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  null: null;
}

type RequiredKeys<S> = S extends { required: readonly (infer Key)[] } ? Key : never;

/** The type of the values that a JSON Schema accepts. */
export type FromSchema<S> = S extends { enum: readonly (infer Choice)[] }
  ? Choice
  : S extends { properties: infer P }
    ? { [Key in keyof P & RequiredKeys<S>]: FromSchema<P[Key]> } & {
        [Key in Exclude<keyof P, RequiredKeys<S>>]?: FromSchema<P[Key]>;
      }
    : S extends { items: infer Item }
      ? FromSchema<Item>[]
      : S extends { type: infer Kind extends keyof Scalars }
        ? Scalars[Kind]
        : unknown;

type MaybeLater<T> = T | Promise<T>;
// biome-ignore lint/suspicious/noConfusingVoidType: only void takes a function with no `return`
type Nothing = void;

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

export interface Image {
  mediaType: string;
  data: Uint8Array;
}

export interface Extras {
  images?: Image[];
  /** For front ends, and not the model. */
  details?: unknown;
  isError?: boolean;
  terminate?: boolean;
}

export interface Reply {
  text: string;
  images: Image[];
  details: unknown;
  isError: boolean;
}

interface Call {
  callId: string;
  /** Of the call whose tool made this one. */
  parentCallId?: string;
  tool: string;
  arguments: Record<string, unknown>;
}

type Switch = "new" | "resume" | "fork" | "move";
type Compaction = "manual" | "threshold" | "overflow";
type Outcome =
  "answered" | "length" | "terminated" | "max_turns" | "aborted" | "max_cost" | "error";

/** What each kind of hook gets, and the changes that it may return. */
export interface Events {
  /** `block` is a reason for the model. `ask` is one for the user, who must then allow the call. */
  "before-call": [Call, { block?: string; ask?: string; arguments?: Record<string, unknown> }];
  "after-call": [
    Call & { text: string; isError: boolean; details: unknown },
    { text?: string; isError?: boolean },
  ];
  context: [object, { text?: string }];
  /** `handled` keeps the input from the model. */
  input: [{ text: string; isRunning: boolean }, { text?: string; handled?: boolean }];
  "before-switch": [{ reason: Switch }, { block?: string }];
  "before-compact": [
    { reason: Compaction; focus: string | null; earlierSummary: string | null; transcript: string },
    { summary?: string },
  ];
  /** An undo is a `move`. */
  "session-start": [{ reason: "start" | Switch }, never];
  "model-change": [{ model: string; thinking: string | null }, never];
  prompt: [{ text: string }, never];
  "turn-start": [{ turn: number }, never];
  "turn-end": [{ turn: number; text: string; tools: string[] }, never];
  "after-compact": [
    { reason: Compaction; summary: string; tokensBefore: number; tokensAfter: number },
    never,
  ];
  /** A message that is sent now still joins the run. */
  settling: [{ text: string }, never];
  settled: [{ text: string; outcome: Outcome }, never];
  exit: [object, never];
}

export interface Hook<E extends keyof Events> {
  name: string;
  event: E;
  /** What its event needs goes without saying. */
  needs?: readonly string[];
  /** The tools whose calls it sees; all by default. */
  tools?: readonly string[];
  /** Seconds: 10 by default. */
  timeLimit?: number;
  run(input: Events[E][0]): MaybeLater<Events[E][1] | Nothing>;
}

export interface CommandOutput {
  /** Markdown for the user. */
  text?: string;
  /** For the model to run. */
  prompt?: string;
}

export interface Completion {
  label: string;
  detail?: string;
}

export interface Command {
  /** With no slash. */
  name: string;
  /** For the user. */
  description: string;
  needs?: readonly string[];
  /** Shown beside the name, such as `[BRANCH]`. */
  argumentHint?: string;
  /** Seconds: 30 by default, at most 3600. */
  timeLimit?: number;
  /** Takes the words before the one being typed. It has 1 s, can ask nothing, and can only read. */
  complete?(before: string): MaybeLater<Iterable<string | Completion>>;
  /** Takes what the user typed after the name. A string is Markdown for the user. */
  run(argument: string): MaybeLater<string | CommandOutput | Nothing>;
}

export interface AgentOptions {
  /** Each needs `tool:NAME`. By default, all that this tool holds. */
  tools?: readonly string[];
  /** Without it, the sub-agent can change nothing but `/tmp`. */
  canWrite?: boolean;
  /** The name of an agent file, whose instructions and limits it takes. */
  role?: string;
  /** More for its system prompt. */
  instructions?: string;
  /** 50 by default, and at most 500. */
  maxTurns?: number;
}

/** What is not known is `null`. */
export interface Description {
  sessionId: string | null;
  sessionName: string | null;
  /** As PROVIDER/ID. */
  model: string | null;
  thinking: string | null;
  messageCount: number;
  contextTokens: number | null;
  contextWindow: number | null;
  /** In US dollars. */
  cost: number | null;
  isRunning: boolean;
  isPlanning: boolean;
}

export type Message =
  | { role: "user"; text: string }
  | { role: "assistant"; text: string; calls: Omit<Call, "parentCallId">[] }
  | { role: "result"; text: string; callId: string; tool: string; isError: boolean };
