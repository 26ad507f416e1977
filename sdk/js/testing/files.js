/** The contract's and WASI's files, over real ones. Relative paths start from the workspace. */

import { Buffer } from "node:buffer";
import fs from "node:fs";
import { resolve } from "node:path";
import { handle, host } from "./running.js";

const real = (path = "") => resolve(host().workspace, path);
const fromRoot = (path = "") => resolve("/", path);
const contents = (path = "") => (fs.existsSync(path) ? fs.readFileSync(path, "latin1") : undefined);

/** @param {{ isDirectory(): boolean }} entry */
const typeOf = (entry) => (entry.isDirectory() ? "directory" : "regular-file");

export const files = {
  /** @type {(path: string, data: Uint8Array) => void} */
  replace: (path, data) => fs.writeFileSync(real(path), data),
  mode: (path = "") => fs.statSync(real(path)).mode & 0o7777,
  setMode: (path = "", mode = 0) => fs.chmodSync(real(path), mode),
};

export const permissions = {
  umask: () => 0o022,
  /** @type {(path: string, access: "read" | "write" | "execute") => boolean} */
  allows(path, access) {
    const { R_OK, W_OK, X_OK } = fs.constants;
    try {
      fs.accessSync(real(path), { read: R_OK, write: W_OK, execute: X_OK }[access]);
      return true;
    } catch {
      return false;
    }
  },
};

export const drafts = {
  Draft: {
    start(path = "") {
      const file = real(path);
      const atStart = contents(file);
      /** @type {Uint8Array[]} */
      const chunks = [];
      return handle({
        write: (data = new Uint8Array()) => chunks.push(data.slice()),
        land() {
          const isUnchanged = contents(file) === atStart;
          if (isUnchanged) fs.writeFileSync(file, Buffer.concat(chunks));
          return isUnchanged;
        },
      });
    },
    /** @param {{ land(): boolean }} draft */
    commit: (draft) => draft.land(),
  },
};

const root = handle({
  openAt(_flags = {}, path = "") {
    return handle({
      read(_length = 0n, offset = 0n) {
        const rest = fs.readFileSync(fromRoot(path)).subarray(Number(offset));
        return [rest, rest.length === 0];
      },
      readDirectory() {
        const entries = fs.readdirSync(fromRoot(path), { withFileTypes: true });
        return handle({
          readDirectoryEntry() {
            const entry = entries.shift();
            return entry && { name: entry.name, type: typeOf(entry) };
          },
        });
      },
    });
  },
  statAt({ symlinkFollow = false }, path = "") {
    const found = (symlinkFollow ? fs.statSync : fs.lstatSync)(fromRoot(path));
    return { size: BigInt(found.size), type: typeOf(found) };
  },
  createDirectoryAt: (path = "") => fs.mkdirSync(fromRoot(path)),
  removeDirectoryAt: (path = "") => fs.rmdirSync(fromRoot(path)),
  unlinkFileAt: (path = "") => fs.unlinkSync(fromRoot(path)),
  renameAt: (from = "", _root = {}, to = "") => fs.renameSync(fromRoot(from), fromRoot(to)),
});

export const preopens = { getDirectories: () => [[root, "/"]] };
