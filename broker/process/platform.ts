/** Whether this machine can run a broker, and the true cause when it cannot. */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE_DIR } from "../../lib/package-dir.ts";
import { errorText } from "../../lib/text.ts";
import { ParleyError } from "../../types.ts";

export const OLDEST_NODE = 26;
/** The desktop and server platforms for which fs-native-extensions ships its addon. */
const LOCK_PLATFORMS = /^(linux|darwin|win32)-(x64|arm64)$/;

export const INSTALL_ADVICE = `Parley's dependencies are missing or broken: run "npm install" in ${PACKAGE_DIR}.`;

/** With this argument the broker loads its code, says that it is ready, and exits without touching any file. */
export const CHECK_FLAG = "--check";

export type Locks = typeof import("../../lib/process-lock.ts");

/** The reason that parley cannot work here, and what to do about it. */
export class PlatformError extends ParleyError {
  constructor(
    readonly problem: string,
    readonly cure: string,
  ) {
    super("E_NOT_CONNECTED", `${problem} ${cure}`);
  }
}

/** Throws a PlatformError on a Node that would load parley and then fail in the middle of a send. */
export function checkNode(): void {
  const { node, bun } = process.versions;
  if (bun || Number.parseInt(node, 10) >= OLDEST_NODE) return;
  throw new PlatformError(
    `Parley needs Node ${OLDEST_NODE} or newer, and ${process.execPath} is Node ${node}.`,
    "Put a newer Node first on PATH. Cron and ssh often have a shorter PATH than your terminal.",
  );
}

/** Loads the native lock addon, or throws a PlatformError. Most sessions find a broker running and never need it. */
export async function loadLocks(): Promise<Locks> {
  // Loading the addon kills Node 20 with a segmentation fault.
  checkNode();
  try {
    // The addon is imported by itself first. After a failed import, Pi's loader would return our module half-made.
    await import("fs-native-extensions");
    return await import("../../lib/process-lock.ts");
  } catch (error) {
    throw lockFailure(error);
  }
}

function lockFailure(error: unknown): PlatformError {
  const platform = `${process.platform}-${process.arch}`;
  const noBuild = (system: string): PlatformError =>
    new PlatformError(
      `Parley's lock addon, fs-native-extensions, has no build for ${system}.`,
      `Use a system that ${join(PACKAGE_DIR, "docs", "platforms.md")} lists, such as a Debian image. Reinstalling will not help.`,
    );
  if (!LOCK_PLATFORMS.test(platform)) return noBuild(platform);
  if (process.platform === "linux" && usesMusl()) return noBuild("Linux with musl, such as Alpine");
  const { cause = error } = error as Error;
  return new PlatformError(`The native lock does not load: ${errorText(cause).split("\n")[0]}.`, INSTALL_ADVICE);
}

function usesMusl(): boolean {
  // The addon's loader goes by this file, whatever Node was linked against.
  if (existsSync("/etc/alpine-release")) return true;
  const { sharedObjects = [] } = process.report.getReport() as { sharedObjects?: string[] };
  return sharedObjects.some((library) => library.includes("ld-musl-"));
}
