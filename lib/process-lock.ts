/// <reference path="./fs-native-extensions.d.ts" />
import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { tryLock } from "fs-native-extensions";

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

export function isLocked(path: string): boolean {
  const release = tryProcessLock(path);
  release?.();
  return release === undefined;
}
