import { errorText } from "../../lib/text.ts";
import type { Refusal } from "../../types.ts";
import type { Environment } from "../core/environment.ts";
import { DISPATCH_FILE } from "../core/remote.ts";
import { LIFETIMES } from "../protocol/limits.ts";
import { Journal } from "../store/journal.ts";
import { LINK_LIMITS } from "./limits.ts";

const FORMAT_VERSION = 1;

/** With `at`, the message is about to leave. Without, its outcome is known. */
interface DispatchRecord {
  key: string;
  at?: number;
}

/** The sends that have left over a link with no known outcome. While one is here, its ID is never sent again. */
export class DispatchJournal {
  private readonly uncertain = new Map<string, number>();
  private readonly journal: Journal<DispatchRecord>;
  private hasDeadRecords = true;

  constructor(private readonly env: Environment) {
    this.journal = new Journal<DispatchRecord>(env.disk, DISPATCH_FILE, FORMAT_VERSION, {
      apply: ({ key, at }) => (at === undefined ? this.uncertain.delete(key) : this.uncertain.set(key, at)),
      snapshot: () => [...this.uncertain].map(([key, at]) => [{ key, at }]),
    });
    this.journal.load();
  }

  get isDamaged(): boolean {
    return this.journal.problem !== undefined;
  }

  /** While there is one, nothing new is dispatched. */
  get problem(): string | undefined {
    if (!this.journal.tornTail || this.isDamaged) return this.journal.problem;
    return `${this.env.disk.pathOf(DISPATCH_FILE)} ends in an incomplete record. Run "pi-parley broker restart" to mend it.`;
  }

  has(scopeKey: string, messageId: string): boolean {
    return this.uncertain.has(keyOf(scopeKey, messageId));
  }

  refusal(): Refusal | undefined {
    const isFull = this.uncertain.size >= LINK_LIMITS.uncertainSends;
    const problem = isFull ? "4,096 have an unknown outcome, and each is remembered for 24 hours." : this.problem;
    return problem ? { code: "E_STORAGE", reason: `Sends to other machines are stopped: ${problem}` } : undefined;
  }

  /** Returns when the attempt is on the disk itself. If it throws, the message must not leave. */
  begin(scopeKey: string, messageId: string): void {
    this.journal.commit({ key: keyOf(scopeKey, messageId), at: this.env.clock.now() });
    this.journal.flush();
  }

  /** Losing this record costs only certainty. */
  end(scopeKey: string, messageId: string): void {
    this.journal.commitOrDefer({ key: keyOf(scopeKey, messageId) });
    this.hasDeadRecords = true;
  }

  sweep(): void {
    for (const [key, at] of this.uncertain) {
      if (this.env.clock.now() - at < LIFETIMES.mailMs) continue;
      this.uncertain.delete(key);
      this.hasDeadRecords = true;
    }
    if (!this.hasDeadRecords || this.isDamaged) return;
    try {
      this.journal.rewrite();
      this.hasDeadRecords = false;
    } catch (error) {
      this.env.log(`The dispatch journal could not be tidied: ${errorText(error)}`);
    }
  }

  close(): void {
    this.sweep();
    this.journal.close();
  }
}

function keyOf(scopeKey: string, messageId: string): string {
  return `${scopeKey} ${messageId}`;
}
