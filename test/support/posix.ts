/** Skips, on Windows, the tests that need POSIX. Most need no mark, because the call that cannot work skips them. */
import { ChildProcess } from "node:child_process";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { basename } from "node:path";
import { onTestFinished, TestRunner } from "vitest";

export const POSIX_PROGRAMS = ["sh", "bash", "tmux", "sshd", "mkfifo", "script", "ps"];

/** On Windows, skips the running test and says what it needs. A helper may call it on behalf of its tests. */
export function needsPosix(what: string): void {
  if (process.platform !== "win32") return;
  const reason = `needs POSIX: ${what}`;
  TestRunner.getCurrentTest()?.context.skip(reason);
  throw new Error(`This ${reason}.`);
}

/** Until the test ends, it is skipped when it sends a signal that is not a kill, sets a mode, makes a link or starts a POSIX program. */
export function skipAtPosixCalls(): void {
  if (process.platform !== "win32") return;
  const checkSignal = (signal: unknown): void => {
    if (typeof signal === "string" && signal !== "SIGKILL") needsPosix(signal);
  };
  before(process, "kill", (_, signal) => checkSignal(signal));
  before(ChildProcess.prototype, "kill", checkSignal);
  before(fs, "chmodSync", () => needsPosix("file modes"));
  before(fs, "symlinkSync", () => needsPosix("symbolic links"));
  before(ChildProcess.prototype, "spawn", (options) => {
    const program = basename((options as { file: string }).file);
    if (POSIX_PROGRAMS.includes(program)) needsPosix(program);
  });
  syncBuiltinESMExports();
}

/** Calls `check` ahead of each call of a method, until the test ends. */
function before(owner: object, method: string, check: (...args: unknown[]) => void): void {
  const original = Reflect.get(owner, method);
  Reflect.set(owner, method, function (this: unknown, ...args: unknown[]) {
    check(...args);
    return original.apply(this, args);
  });
  onTestFinished(() => {
    Reflect.set(owner, method, original);
    syncBuiltinESMExports();
  });
}
