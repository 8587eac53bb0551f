import { closeSync, existsSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { tryLock } from "fs-native-extensions";
import { poll, type WaitLimits } from "./async.ts";

/**
 * Takes a lock that the kernel releases when the process ends. Returns the function that releases it
 * sooner, or undefined while it is held. The file is never deleted: that would allow two holders.
 */
export function tryProcessLock(path: string): (() => void) | undefined {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  const descriptor = openSync(path, "a+", 0o600);
  let locked = false;
  try {
    locked = tryLock(descriptor);
  } finally {
    if (!locked) closeSync(descriptor);
  }
  return locked ? () => closeSync(descriptor) : undefined;
}

/** As `tryProcessLock`, but waits for the holder to let go. Undefined when a limit came first. */
export function waitForProcessLock(path: string, limits: WaitLimits): Promise<(() => void) | undefined> {
  return poll(() => tryProcessLock(path), limits);
}

/** Finds out by taking the lock for an instant, so one refusal of `tryProcessLock` does not prove a lasting holder. */
export function isLocked(path: string): boolean {
  if (!existsSync(path)) return false;
  const release = tryProcessLock(path);
  release?.();
  return release === undefined;
}
