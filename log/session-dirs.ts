/** Where Pi's session files are. A session kept outside Pi's default place leaves a pointer to its directory. */
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { RuntimePaths } from "../broker/process/paths.ts";
import { digest } from "../lib/ids.ts";
import { parseObject } from "../lib/json.ts";
import { removeFile } from "../lib/replace-file.ts";

const POINTER_VERSION = 1;

type Paths = Pick<RuntimePaths, "agentDir" | "dir">;

const defaultRoot = ({ agentDir }: Paths): string => join(agentDir, "sessions");
const pointersDir = ({ dir }: Paths): string => join(dir, "session-dirs");

/** Lets the log find this session file. Throws if the pointer cannot be written. */
export function rememberSessionDir(paths: Paths, sessionFile: string): void {
  const dir = dirname(resolve(sessionFile));
  if (dirname(dir) === defaultRoot(paths)) return;
  const pointer = join(pointersDir(paths), `${digest(dir)}.json`);
  if (pointedAt(pointer) === dir) return;
  mkdirSync(dirname(pointer), { recursive: true, mode: 0o700 });
  writeFileSync(pointer, JSON.stringify({ version: POINTER_VERSION, dir }), { mode: 0o600 });
}

/** Also removes each pointer whose directory has gone. */
export function sessionFiles(paths: Paths): string[] {
  const dirs = new Set(pathsIn(defaultRoot(paths)));
  for (const pointer of pathsIn(pointersDir(paths))) {
    const dir = pointedAt(pointer);
    if (dir === undefined) continue;
    if (existsSync(dir)) dirs.add(dir);
    else removeFile(pointer);
  }
  return [...dirs].flatMap(pathsIn).filter((path) => path.endsWith(".jsonl"));
}

/** Empty for anything but a directory that can be read. */
export function pathsIn(dir: string): string[] {
  try {
    return readdirSync(dir).map((name) => join(dir, name));
  } catch {
    return [];
  }
}

function pointedAt(pointer: string): string | undefined {
  try {
    const { version, dir } = parseObject(readFileSync(pointer, "utf8")) ?? {};
    return version === POINTER_VERSION && typeof dir === "string" ? dir : undefined;
  } catch {
    return undefined;
  }
}
