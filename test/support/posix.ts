import { getCurrentTest } from "vitest/suite";

/** On Windows, skips the running test and says what it needs. A helper may call it on behalf of its tests. */
export function needsPosix(what: string): void {
  if (process.platform !== "win32") return;
  const reason = `needs ${what}, which Windows lacks`;
  getCurrentTest()?.context.skip(reason);
  throw new Error(`This ${reason}.`);
}
