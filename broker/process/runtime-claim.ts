import { chmodSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { tryProcessLock, waitForProcessLock } from "../../lib/process-lock.ts";
import { finishReplacements, removeFile, replaceFile } from "../../lib/replace-file.ts";
import { fileId } from "./file-id.ts";
import type { RuntimePaths } from "./paths.ts";

/** Outlasts a client that is probing the lock, and a predecessor that has already stopped listening. */
const LOCK_WITHIN_MS = 1000;
const RETRY_MS = 10;

/** `renewed`: the lock or the state directory was gone and has been made again. `lost`: this broker must exit. */
export type ClaimState = "intact" | "renewed" | "lost";

/** Makes this process the one broker of a runtime directory. */
export class RuntimeClaim {
  private lockId: number | undefined;

  static async take(paths: RuntimePaths): Promise<RuntimeClaim> {
    const unlock = await waitForProcessLock(paths.ownershipLock, { withinMs: LOCK_WITHIN_MS });
    if (unlock) return new RuntimeClaim(paths, unlock);
    const pid = (existsSync(paths.pidFile) && readFileSync(paths.pidFile, "utf8").trim()) || "unknown";
    throw new Error(
      `Another broker (process ${pid}) owns ${paths.dir} and does not answer. Resume or end that process.`,
    );
  }

  private constructor(
    private readonly paths: RuntimePaths,
    private unlock: (() => void) | undefined,
  ) {
    this.lockId = fileId(paths.ownershipLock);
    // A killed broker leaves these behind. A half-written journal copy holds mail that may since have been released.
    removeFile(paths.portFile);
    if (process.platform !== "win32") removeFile(paths.socket);
    this.prepareDirectory();
    for (const dir of [paths.dir, paths.state]) finishReplacements(dir);
    this.writePid();
  }

  /** Makes again whatever part of the claim has been deleted. Synchronous, because it runs before a journal write. */
  keep(): ClaimState {
    const { agentDir, ownershipLock, state, pidFile } = this.paths;
    const hasLock = this.lockId !== undefined && fileId(ownershipLock) === this.lockId;
    // Whoever deletes the whole agent directory does not want mail to reappear in it.
    if (!hasLock && !(existsSync(agentDir) && this.lockAgain())) return "lost";
    const isIntact = hasLock && existsSync(state);
    if (!isIntact) this.prepareDirectory();
    if (!hasLock || !existsSync(pidFile)) this.writePid();
    return isIntact ? "intact" : "renewed";
  }

  /** The lock itself goes when the process exits. */
  release(): void {
    removeFile(this.paths.pidFile);
  }

  private lockAgain(): boolean {
    this.unlock?.();
    this.unlock = this.lockId = undefined;
    for (let waited = 0; waited < LOCK_WITHIN_MS; waited += RETRY_MS) {
      this.unlock = tryProcessLock(this.paths.ownershipLock);
      if (this.unlock) {
        this.lockId = fileId(this.paths.ownershipLock);
        return true;
      }
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_MS);
    }
    return false;
  }

  private prepareDirectory(): void {
    mkdirSync(this.paths.state, { recursive: true, mode: 0o700 });
    chmodSync(this.paths.dir, 0o700);
    // A process whose working directory has been deleted cannot load more code through tsx.
    process.chdir(this.paths.dir);
  }

  private writePid(): void {
    replaceFile(this.paths.pidFile, [Buffer.from(`${process.pid}\n`)]);
  }
}
