import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { beforeEach, onTestFinished } from "vitest";
import { Sandbox } from "./sandbox.ts";

export { HOST } from "./hosts.ts";
export { after, hold, parley } from "./model.ts";
export { needsPosix } from "./posix.ts";
export { Gate, until } from "./wait.ts";

/** A sandbox that is closed when the current test ends. */
export async function useSandbox(): Promise<Sandbox> {
  const sandbox = await Sandbox.create();
  onTestFinished(() => sandbox.close());
  return sandbox;
}

/** Without this program, the tests of the enclosing file or suite are skipped, or fail under CI. Returns its path. */
export function needsProgram(name: string): string {
  const dirs = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"];
  const path = dirs.map((dir) => join(dir, name)).find((candidate) => existsSync(candidate));
  beforeEach(({ skip }) => {
    if (path) return;
    if (process.env.CI === "true") throw new Error(`${name} is not installed, and CI may not skip its tests`);
    console.warn(`Skipped: ${name} is not installed`);
    skip(`${name} is not installed`);
  });
  return path ?? name;
}
