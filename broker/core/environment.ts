import { createHash } from "node:crypto";
import type { Clock } from "../clock.ts";
import type { Disk } from "../store/disk.ts";

/** All that the core knows of the world outside it. */
export interface Environment {
  clock: Clock;
  disk: Disk;
  /** A fresh, unguessable ID. */
  newId(): string;
  log(text: string): void;
}

/** Stands in for a value that must not be stored in the clear. */
export function digest(value: string): string {
  return createHash("sha256").update(value).digest("hex").slice(0, 32);
}
