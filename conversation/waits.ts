import { addAbortListener } from "node:events";
import type { AskUpdate, QuestionStatus } from "../broker/protocol/types.ts";
import type { Clock } from "../lib/clock.ts";
import type { AskState, Incoming, StopCause } from "../types.ts";

export type WaitEnd =
  | { end: "answered"; answer: Incoming }
  /** Sessions were waiting on each other. `owed` is the question that frees the others. */
  | { end: "ring"; owed?: AskUpdate["owed"] }
  /** The asked party has stopped or left. `notes` are what it sent meanwhile. With `final`, the question is closed. The result stands for `notice`. */
  | { end: "stalled" | "away"; state: AskState; cause?: StopCause; final?: true; notes?: Incoming[]; notice?: Incoming }
  /** The question is still open. `closing` means that this session is shutting down. */
  | ({ end: "timeout" | "closing" } & Partial<QuestionStatus>)
  /** The wait gave way to something that the model has to read. The question is still open. */
  | { end: "yielded"; to: "person" | "interrupt" | "subagent" }
  /** The caller gave up. */
  | { end: "aborted" }
  /** No answer can come. */
  | { end: "cancelled" | "superseded" | "expired" | "failed" | "lost" }
  /** Another command of the same mailbox has read the answer. */
  | { end: "taken" }
  /** The end of a wait for a session rather than for an answer. */
  | { end: "idle" | "gone" };

export interface WaitOptions {
  timeoutMs: number;
  signal?: AbortSignal;
}

/** The calls that are blocked, each under the ID of its question or watch. */
export class Waits {
  private readonly blocked = new Map<string, (end: WaitEnd) => void>();

  constructor(private readonly clock: Clock) {}

  has(id: string): boolean {
    return this.blocked.has(id);
  }

  begin(id: string, { timeoutMs, signal }: WaitOptions): Promise<WaitEnd> {
    return new Promise((resolve) => {
      const cancelTimer = this.clock.after(timeoutMs, () => this.end(id, { end: "timeout" }));
      const onAbort = signal && addAbortListener(signal, () => this.end(id, { end: "aborted" }));
      this.blocked.set(id, (end) => {
        cancelTimer();
        onAbort?.[Symbol.dispose]();
        resolve(end);
      });
    });
  }

  end(id: string, end: WaitEnd): void {
    const finish = this.blocked.get(id);
    this.blocked.delete(id);
    finish?.(end);
  }

  /** A model reads nothing until all its calls have returned, so its waits give way together. Says whether any did. */
  endAll(end: WaitEnd): boolean {
    const ids = [...this.blocked.keys()];
    for (const id of ids) this.end(id, end);
    return ids.length > 0;
  }
}
