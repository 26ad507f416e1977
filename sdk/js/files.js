/** Files. Needs `read:` or `write:`. A relative path starts from the workspace. */

import { drafts, files as host, permissions, preopens } from "#bindings";
import { concatenate, decode, encode, fromHost, using, workspace } from "./host.js";

/** @import { Descriptor } from "wasi:filesystem/types@0.2.12" */

const READ_BYTES = 262144n;
const FOLLOW = { symlinkFollow: true };

/**
 * Runs `act` on the root directory, with the path as seen from there.
 * @template T
 * @param {string} path
 * @param {(root: Descriptor, path: string) => T} act
 */
function at(path, act) {
  return using(preopens.getDirectories()[0][0], (root) =>
    fromHost(() => act(root, fromRoot(path)), path),
  );
}

/** @param {string} path */
function fromRoot(path) {
  if (path === "") throw new Error("the path is empty");
  return path.startsWith("/") ? `.${path}` : `.${workspace()}/${path}`;
}

/** @param {string} path */
export function readBytes(path) {
  return at(path, (root, path) =>
    using(root.openAt(FOLLOW, path, {}, { read: true }), (file) => {
      const chunks = [];
      for (let offset = 0n; ; ) {
        const [chunk, isEnd] = file.read(READ_BYTES, offset);
        if (isEnd) return concatenate(chunks);
        chunks.push(chunk);
        offset += BigInt(chunk.length);
      }
    }),
  );
}

/** @param {string} path */
export function readText(path) {
  return decode(readBytes(path));
}

/**
 * Writes the whole file or, even after a crash or on a full disk, none of it. Keeps its mode.
 * @param {string} path
 * @param {string | Uint8Array} contents
 */
export function write(path, contents) {
  fromHost(() => host.replace(path, toBytes(contents)));
}

/**
 * A file's next contents, which land only if nobody else has changed it. Start one before you read
 * the file. A draft that is not committed leaves nothing behind.
 */
export class Draft {
  #path;
  #draft;

  /** @param {string} path */
  constructor(path) {
    this.#path = path;
    this.#draft = fromHost(() => drafts.Draft.start(path, "contents"), path);
  }

  /**
   * Appends all of `data`.
   * @param {string | Uint8Array} data
   */
  write(data) {
    fromHost(() => this.#draft.write(toBytes(data)), this.#path);
  }

  /** False, with nothing changed, if the file is no longer as it was at the start. */
  commit() {
    return fromHost(() => drafts.Draft.commit(this.#draft, undefined), this.#path);
  }

  /** Gives up the draft before the call ends. */
  discard() {
    using(this.#draft, () => undefined);
  }
}

/** @param {string | Uint8Array} data */
function toBytes(data) {
  return typeof data === "string" ? encode(data) : data;
}

/** @param {string} path */
export function list(path) {
  return at(path, (root, path) =>
    using(root.openAt(FOLLOW, path, { directory: true }, { read: true }), (directory) =>
      using(directory.readDirectory(), (entries) => {
        const found = [];
        for (
          let entry = entries.readDirectoryEntry();
          entry;
          entry = entries.readDirectoryEntry()
        ) {
          found.push({ name: entry.name, isDirectory: entry.type === "directory" });
        }
        return found;
      }),
    ),
  );
}

/** @param {string} path */
export function stat(path) {
  const { size, type } = at(path, (root, path) => root.statAt(FOLLOW, path));
  return {
    size: Number(size),
    isDirectory: type === "directory",
    mode: fromHost(() => host.mode(path)),
  };
}

/**
 * A file keeps a setuid or setgid bit that it has, and never gains one. A directory can.
 * @param {string} path
 * @param {number} mode
 */
export function setMode(path, mode) {
  fromHost(() => host.setMode(path, mode));
}

/** The bits that new files are made without, such as 0o022. */
export function umask() {
  return permissions.umask();
}

/**
 * Whether `path` exists, and both the system and the tool's rights allow `access`.
 * @param {string} path
 * @param {"read" | "write" | "execute"} access
 */
export function allows(path, access) {
  return permissions.allows(path, access);
}

/** @param {string} path */
export function makeDirectory(path) {
  at(path, (root, path) => root.createDirectoryAt(path));
}

/**
 * @param {string} from
 * @param {string} to
 */
export function rename(from, to) {
  at(from, (root, from) => root.renameAt(from, root, fromRoot(to)));
}

/**
 * Removes a file, a link or an empty directory.
 * @param {string} path
 */
export function remove(path) {
  at(path, (root, path) =>
    root.statAt({}, path).type === "directory"
      ? root.removeDirectoryAt(path)
      : root.unlinkFileAt(path),
  );
}
