import { appendFileSync, existsSync, readFileSync, truncateSync } from "node:fs";
import type { HistoryEvent, HistoryStore } from "../../conversation-history.ts";

/** Leaves out a last line that a kill cut short. */
export function readHistory(path: string): HistoryEvent[] {
  const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n") : [];
  return lines.slice(0, -1).map((line) => JSON.parse(line));
}

/** One event to a line, as in a Pi session file. */
export class HistoryFile implements HistoryStore {
  constructor(private readonly path: string) {
    if (existsSync(path)) truncateSync(path, readFileSync(path).lastIndexOf("\n") + 1);
  }

  past() {
    return readHistory(this.path).map((event) => ({ event }));
  }

  append(event: HistoryEvent): void {
    appendFileSync(this.path, `${JSON.stringify(event)}\n`);
  }

  keeps(): boolean {
    return true;
  }
}
