/** Files. Needs `read:` or `write:`. A relative path starts from the workspace. */

import * as drafts from "mortise:plugin/drafts@0.1.0";
import * as host from "mortise:plugin/files@0.1.0";
import * as permissions from "mortise:plugin/permissions@0.1.0";
import { getDirectories } from "wasi:filesystem/preopens@0.2.12";
import type { Descriptor } from "wasi:filesystem/types@0.2.12";
import { concatenate, decode, encode, fromHost, using, workspace } from "./host.ts";

const READ_BYTES = 262144n;
const FOLLOW = { symlinkFollow: true };

/** Runs `act` on the root directory, with the path as seen from there. */
function at<T>(path: string, act: (root: Descriptor, path: string) => T): T {
  return using(getDirectories()[0][0], (root) => fromHost(() => act(root, fromRoot(path)), path));
}

function fromRoot(path: string): string {
  if (path === "") throw new Error("the path is empty");
  return path.startsWith("/") ? `.${path}` : `.${workspace()}/${path}`;
}

export function readBytes(path: string): Uint8Array {
  return at(path, (root, path) =>
    using(root.openAt(FOLLOW, path, {}, { read: true }), (file) => {
      const chunks: Uint8Array[] = [];
      for (let offset = 0n; ; ) {
        const [chunk, isEnd] = file.read(READ_BYTES, offset);
        if (isEnd) return concatenate(chunks);
        chunks.push(chunk);
        offset += BigInt(chunk.length);
      }
    }),
  );
}

export function readText(path: string): string {
  return decode(readBytes(path));
}

/** Writes the whole file or, even after a crash or on a full disk, none of it. Keeps its mode. */
export function write(path: string, contents: string | Uint8Array): void {
  fromHost(() => host.replace(path, toBytes(contents)));
}

/**
 * A file's next contents, which land only if nobody else has changed it. Start one before you read
 * the file. A draft that is not committed leaves nothing behind.
 */
export class Draft {
  private readonly path: string;
  private readonly draft: drafts.Draft;

  constructor(path: string) {
    this.path = path;
    this.draft = fromHost(() => drafts.Draft.start(path, "contents"), path);
  }

  /** Appends all of `data`. */
  write(data: string | Uint8Array): void {
    fromHost(() => this.draft.write(toBytes(data)), this.path);
  }

  /** False, with nothing changed, if the file is no longer as it was at the start. */
  commit(): boolean {
    return fromHost(() => drafts.Draft.commit(this.draft, undefined), this.path);
  }

  /** Gives up the draft before the call ends. */
  discard(): void {
    using(this.draft, () => undefined);
  }
}

function toBytes(data: string | Uint8Array): Uint8Array {
  return typeof data === "string" ? encode(data) : data;
}

export function list(path: string): { name: string; isDirectory: boolean }[] {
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

export function stat(path: string): { size: number; isDirectory: boolean; mode: number } {
  const { size, type } = at(path, (root, path) => root.statAt(FOLLOW, path));
  return {
    size: Number(size),
    isDirectory: type === "directory",
    mode: fromHost(() => host.mode(path)),
  };
}

/** A file keeps a setuid or setgid bit that it has, and never gains one. A directory can. */
export function setMode(path: string, mode: number): void {
  fromHost(() => host.setMode(path, mode));
}

/** The bits that new files are made without, such as 0o022. */
export function umask(): number {
  return permissions.umask();
}

/** Whether `path` exists, and both the system and the tool's rights allow `access`. */
export function allows(path: string, access: "read" | "write" | "execute"): boolean {
  return permissions.allows(path, access);
}

export function makeDirectory(path: string): void {
  at(path, (root, path) => root.createDirectoryAt(path));
}

export function rename(from: string, to: string): void {
  at(from, (root, from) => root.renameAt(from, root, fromRoot(to)));
}

/** Removes a file, a link or an empty directory. */
export function remove(path: string): void {
  at(path, (root, path) =>
    root.statAt({}, path).type === "directory"
      ? root.removeDirectoryAt(path)
      : root.unlinkFileAt(path),
  );
}
