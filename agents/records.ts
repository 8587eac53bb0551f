/** The files that parley keeps about other agents, all under `agents/` in its runtime directory. */
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { RuntimePaths } from "../broker/process/paths.ts";
import { type JsonObject, parseObject } from "../lib/json.ts";
import { replaceFile } from "../lib/replace-file.ts";

const VERSION = 1;

export type AgentPaths = Pick<RuntimePaths, "dir">;

/** Holds the plugin that `pi-parley setup` made, and its record. */
export function setupDir(paths: AgentPaths, agent: string): string {
  return join(paths.dir, "agents", agent);
}

export function setupRecordPath(paths: AgentPaths, agent: string): string {
  return join(setupDir(paths, agent), "setup.json");
}

/** Holds one record for each running session that has a problem. */
export function problemsDir(paths: AgentPaths): string {
  return join(paths.dir, "agents", "problems");
}

export function readJsonFile(path: string): JsonObject | undefined {
  return existsSync(path) ? parseObject(readFileSync(path, "utf8")) : undefined;
}

/** Undefined when the record is absent, damaged or of another version. */
export function readRecord(path: string): JsonObject | undefined {
  const record = readJsonFile(path);
  return record?.version === VERSION ? record : undefined;
}

export function writeRecord(path: string, record: JsonObject): void {
  writeFile(path, { version: VERSION, ...record });
}

/** Writes text, or anything else as JSON. */
export function writeFile(path: string, content: string | object): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  replaceFile(path, [Buffer.from(typeof content === "string" ? content : `${JSON.stringify(content, null, 2)}\n`)]);
}
