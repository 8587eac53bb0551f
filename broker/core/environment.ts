import type { Clock } from "../../lib/clock.ts";
import type { Disk } from "../store/disk.ts";

/** All that the core knows of the world outside it. */
export interface Environment {
  clock: Clock;
  disk: Disk;
  /** A fresh, unguessable ID. */
  newId(): string;
  log(text: string): void;
}
