import type { StoredMessage } from "./stored-message.ts";

const NONE: ReadonlySet<StoredMessage> = new Set();

/** A set of messages, grouped by the ID of their sender or their recipient. */
export class MessageIndex {
  private readonly groups = new Map<string, Set<StoredMessage>>();

  constructor(private readonly key: "from" | "to") {}

  of(memberId: string): ReadonlySet<StoredMessage> {
    return this.groups.get(memberId) ?? NONE;
  }

  all(): StoredMessage[] {
    return [...this.groups.values()].flatMap((group) => [...group]);
  }

  /** Returns the message's group. */
  add(message: StoredMessage): Set<StoredMessage> {
    const memberId = message.record[this.key];
    let group = this.groups.get(memberId);
    if (!group) {
      group = new Set();
      this.groups.set(memberId, group);
    }
    return group.add(message);
  }

  delete(message: StoredMessage): void {
    const memberId = message.record[this.key];
    const group = this.groups.get(memberId);
    if (group?.delete(message) && group.size === 0) this.groups.delete(memberId);
  }
}
