/** Calling other tools. Needs `tool:NAME`. */

import * as host from "mortise:plugin/calls@0.1.0";
import { fromHost, toJson, using } from "./host.ts";

export interface Reply {
  text: string;
  images: { mediaType: string; data: Uint8Array }[];
  details: unknown;
  isError: boolean;
}

/** The tools on offer that this tool holds or may ask for. */
export function offers(): { name: string; description: string; parameters: object }[] {
  return host.offers().map((offer) => ({ ...offer, parameters: JSON.parse(offer.parameters) }));
}

/** Whether another tool made this call, and so should get a whole result or an error. */
export function isNested(): boolean {
  return host.isNested();
}

/** Calls a tool and waits for it. A tool that fails throws, with its text. */
export function call(name: string, args: object = {}): Reply {
  const reply = new Call(name, args).finish();
  if (reply.isError) throw new Error(reply.text);
  return reply;
}

/** A call under way, so that several can run at once. */
export class Call {
  readonly #call: host.Call;

  constructor(name: string, args: object = {}) {
    this.#call = fromHost(() => host.Call.start(name, toJson(args)));
  }

  /** Waits for the reply, which may be an error. */
  finish(): Reply {
    const reply = host.Call.finish(this.#call);
    return { ...reply, details: JSON.parse(reply.details ?? "null") };
  }

  cancel(): void {
    using(this.#call, () => {});
  }
}
