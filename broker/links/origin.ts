import { randomUUID } from "node:crypto";
import type { Disk } from "../store/disk.ts";
import { Journal } from "../store/journal.ts";

export const ORIGIN_FILE = "federation.origin";
const FORMAT_VERSION = 1;

/** What this installation is called by other brokers. It is chosen once, and outlives every broker. */
export class Origin {
  private id: string | undefined;
  private readonly journal: Journal<{ id: string }>;

  constructor(disk: Disk) {
    this.journal = new Journal<{ id: string }>(disk, ORIGIN_FILE, FORMAT_VERSION, {
      apply: ({ id }) => {
        this.id = id;
      },
      snapshot: () => (this.id === undefined ? [] : [[{ id: this.id }]]),
    });
    this.journal.load();
  }

  get problem(): string | undefined {
    return this.journal.problem;
  }

  /** The stored origin; when there is none yet, `proposed` becomes it. Throws rather than replace a damaged one. */
  settle(proposed = `install:${randomUUID()}`): string {
    if (this.id === undefined) {
      if (this.problem) throw new Error(this.problem);
      this.journal.commit({ id: proposed });
      this.journal.close();
    }
    return this.id ?? proposed;
  }
}
