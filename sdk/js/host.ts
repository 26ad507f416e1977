/** What the SDK's modules share. */

import { initialCwd } from "wasi:cli/environment@0.2.12";

export const encode = (text: string): Uint8Array => new TextEncoder().encode(text);

/** Throws on bytes that are not UTF-8, since writing back a lossy text would lose them. */
export const decode = (bytes: Uint8Array): string =>
  new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);

export const workspace = (): string => initialCwd() ?? "/";

export function concatenate(chunks: Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(chunks.reduce((length, chunk) => length + chunk.length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    whole.set(chunk, offset);
    offset += chunk.length;
  }
  return whole;
}

/** Turns the bindings' error into an ordinary one. */
export function fromHost<T>(call: () => T, subject?: string): T {
  try {
    return call();
  } catch (error) {
    if (!(error instanceof Object && "payload" in error)) throw error;
    throw new Error(subject === undefined ? String(error.payload) : `${subject}: ${error.payload}`);
  }
}

export function toJson(value: unknown): string {
  return JSON.stringify(value, (_, inner) => {
    if (inner instanceof Map) return Object.fromEntries(inner);
    if (inner instanceof Set) return [...inner];
    return typeof inner === "bigint" ? String(inner) : inner;
  });
}

/** Handles are few, and the collector may never come for them. */
export function using<H extends object, T>(handle: H, use: (handle: H) => T): T {
  try {
    return use(handle);
  } finally {
    const dispose = Reflect.get(handle, Symbol.dispose ?? Symbol.for("dispose")) as () => void;
    dispose.call(handle);
  }
}
