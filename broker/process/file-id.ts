import { statSync } from "node:fs";

/** Tells a file from a later one of the same name. Undefined when it is absent, or deleted and only still open. */
export function fileId(path: string): number | undefined {
  try {
    const { ino, nlink } = statSync(path);
    return nlink > 0 ? ino : undefined;
  } catch {
    return undefined;
  }
}
