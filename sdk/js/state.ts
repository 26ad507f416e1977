/** Values that outlive the call, private to the plugin and kept as JSON. Needs `state`. */

import * as host from "mortise:plugin/state@0.1.0";
import { decode, encode, fromHost, toJson } from "./host.ts";

function parse<T>(stored: Uint8Array | undefined): T | undefined {
  return stored && JSON.parse(decode(stored));
}

function store(value: unknown): Uint8Array | undefined {
  return value === undefined ? undefined : encode(toJson(value));
}

export function get<T>(key: string): T | undefined {
  return parse(fromHost(() => host.get(key)));
}

/** `undefined` removes the key. */
export function set(key: string, value: unknown): void {
  fromHost(() => host.set(key, store(value)));
}

/** Stores `change(old)` and returns it. If another call got there first, `change` runs again. */
export function update<T>(key: string, change: (old: T | undefined) => T): T {
  for (;;) {
    const old = fromHost(() => host.get(key));
    const value = change(parse(old));
    if (fromHost(() => host.swap(key, old, store(value)))) return value;
  }
}

/** The keys that start with `prefix`, in order. */
export function keys(prefix = ""): string[] {
  return fromHost(() => host.keys(prefix));
}
