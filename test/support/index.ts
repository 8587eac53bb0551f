import { delimiter } from "node:path";
import { beforeEach, onTestFinished } from "vitest";
import { findOnPath } from "../../lib/command.ts";
import { needsPosix, POSIX_PROGRAMS, skipAtPosixCalls } from "./posix.ts";
import { Sandbox } from "./sandbox.ts";

export { HOST } from "./hosts.ts";
export { after, hold, parley } from "./model.ts";
export { Gate, until } from "./wait.ts";
export { needsPosix };

/** A sandbox that is closed when the current test ends. */
export async function useSandbox(): Promise<Sandbox> {
  skipAtPosixCalls();
  const sandbox = await Sandbox.create();
  onTestFinished(() => sandbox.close());
  return sandbox;
}

/** Without this program, the tests of the enclosing file or suite are skipped, or fail under CI. Returns its path. */
export function needsProgram(name: string): string {
  const path = findOnPath(name, { PATH: [process.env.PATH, "/usr/sbin"].join(delimiter) });
  beforeEach(({ skip }) => {
    if (POSIX_PROGRAMS.includes(name)) needsPosix(name);
    if (path) return;
    if (process.env.CI === "true") throw new Error(`${name} is not installed, and CI may not skip its tests`);
    console.warn(`Skipped: ${name} is not installed`);
    skip(`${name} is not installed`);
  });
  return path ?? name;
}
