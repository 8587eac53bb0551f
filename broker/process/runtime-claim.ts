import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { tryProcessLock } from "../../lib/process-lock.ts";
import { PARTIAL_SUFFIX, replaceFile } from "../../lib/replace-file.ts";
import type { RuntimePaths } from "./paths.ts";

/** Long enough for a broker that is shutting down to finish. */
const PREDECESSOR_MS = 3000;
const RETRY_MS = 10;

/** Makes this process the one broker of the directory, until it exits. Returns the clean-up for that exit. */
export async function claimRuntime(paths: RuntimePaths): Promise<() => void> {
  const deadline = performance.now() + PREDECESSOR_MS;
  while (!tryProcessLock(paths.ownershipLock)) {
    if (performance.now() > deadline) {
      const pid = readFileSync(paths.pidFile, { encoding: "utf8", flag: "a+" }).trim() || "unknown";
      throw new Error(
        `Another broker (process ${pid}) owns ${paths.dir} and does not answer. Resume or end that process.`,
      );
    }
    await sleep(RETRY_MS);
  }
  mkdirSync(paths.state, { recursive: true, mode: 0o700 });
  chmodSync(paths.dir, 0o700);
  const removeEndpoints = (): void => {
    rmSync(paths.portFile, { force: true });
    if (process.platform !== "win32") rmSync(paths.socket, { force: true });
  };
  // What a killed broker left behind. A half-written journal copy holds mail that may since have been released.
  removeEndpoints();
  for (const name of readdirSync(paths.state)) if (name.endsWith(PARTIAL_SUFFIX)) rmSync(join(paths.state, name));
  replaceFile(paths.pidFile, [Buffer.from(`${process.pid}\n`)]);
  return () => {
    removeEndpoints();
    rmSync(paths.pidFile, { force: true });
  };
}
