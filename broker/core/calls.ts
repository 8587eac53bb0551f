import type { Connection } from "./connection.ts";

/**
 * The commands that are using one mailbox at this moment, and the questions that each has asked.
 * A session has one connection, and leaves this empty.
 */
export class Calls {
  private readonly asks = new Map<Connection, Set<string>>();

  get areSeveral(): boolean {
    return this.asks.size > 1;
  }

  get all(): Connection[] {
    return [...this.asks.keys()];
  }

  add(call: Connection): void {
    this.asks.set(call, new Set());
  }

  /** Returns the questions that it had asked. */
  remove(call: Connection): Iterable<string> {
    const asks = this.asks.get(call) ?? [];
    this.asks.delete(call);
    return asks;
  }

  asked(call: Connection, askId: string): void {
    this.asks.get(call)?.add(askId);
  }

  /** News of a question is for the call that asked it alone. */
  askerOf(askId: string | undefined): Connection | undefined {
    for (const [call, asks] of this.asks) if (askId !== undefined && asks.has(askId)) return call;
    return undefined;
  }

  /** Mail that answers nobody here goes to all of them: the one that shows it releases it. */
  deliver(frame: string, answers: string | undefined): void {
    const asker = this.askerOf(answers);
    for (const call of asker ? [asker] : this.asks.keys()) call.sendText(frame);
  }
}
