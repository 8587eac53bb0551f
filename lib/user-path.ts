import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";

/** Resolves a path as a person or a model types it: perhaps relative, perhaps starting with `~`. */
export function expandPath(path: string, cwd: string, home = homedir()): string {
  return resolve(cwd, /^~($|[/\\])/.test(path) ? home + path.slice(1) : path);
}

/** The one spelling of a directory that sessions publish and targets name, so that equal ones compare equal. */
export function canonicalDirectory(path: string, cwd: string): string {
  const absolute = expandPath(path, cwd);
  return existsSync(absolute) ? realpathSync.native(absolute) : absolute;
}
