import type { ParleyClient } from "../broker/client.ts";
import type { ConversationHistory } from "../conversation-history.ts";
import { Emitter } from "../lib/emitter.ts";
import type { Incoming } from "../types.ts";
import type { WakePolicy } from "./wake-policy.ts";

interface Held {
  incoming: Incoming;
  /** For what parley itself posts. Other mail wakes by the policy of the moment. */
  wake?: boolean;
  /** A waiting call has taken it, and will put it in the history as its result. */
  claimed?: boolean;
}

/**
 * Mail between its arrival and its place in the history. The broker keeps its own copy until we
 * release it, so nothing here has to be stored.
 */
export class Inbox {
  /** There is something new in `waiting`. */
  readonly onArrival = new Emitter<Incoming>();
  private readonly held = new Map<string, Held>();
  /** Shown, but not yet known to be stored. Those in one group share one history entry. */
  private unreleased: string[][] = [];
  private readonly unreleasedIds = new Set<string>();

  constructor(
    private readonly client: ParleyClient,
    private readonly history: ConversationHistory,
    private readonly wakePolicy: WakePolicy,
    /** Says whether a waiting call takes this message. */
    private readonly claim: (incoming: Incoming) => boolean,
  ) {}

  /** What is ready to be shown, in order. */
  get waiting(): Incoming[] {
    return [...this.held.values()].flatMap(({ incoming, claimed }) => (claimed ? [] : incoming));
  }

  /** Nothing here needs showing, confirming or releasing. */
  get isEmpty(): boolean {
    return this.held.size === 0 && this.unreleased.length === 0;
  }

  has(messageId: string): boolean {
    return this.held.has(messageId);
  }

  wakesFor(incoming: Incoming): boolean {
    return this.held.get(incoming.message.id)?.wake ?? this.wakePolicy.wakesFor(incoming);
  }

  receive(incoming: Incoming): void {
    const { id } = incoming.message;
    const isRepeat = this.history.tracker.get(id) !== undefined;
    this.client.acknowledge(!isRepeat && this.wakePolicy.restsFor(incoming) ? "resting" : "received", id);
    if (isRepeat) this.releaseWhenKept([incoming]);
    else if (!this.held.has(id)) {
      const held: Held = { incoming };
      this.held.set(id, held);
      held.claimed = this.claim(incoming);
      if (!held.claimed) this.onArrival.emit(incoming);
    }
  }

  /** Adds a message that did not come through the broker, unless one with its ID has been here. Says whether it did. */
  post(incoming: Incoming, { wake }: { wake: boolean }): boolean {
    const { id } = incoming.message;
    if (this.held.has(id) || this.history.tracker.get(id)) return false;
    const local = { ...incoming, local: true };
    this.held.set(id, { incoming: local, wake });
    this.onArrival.emit(local);
    return true;
  }

  /** Call when one history entry holds this mail. */
  shown(mail: Incoming[]): void {
    this.history.apply({ type: "received", mail });
    for (const incoming of mail) {
      if (!this.held.get(incoming.message.id)?.claimed) this.history.tracker.bringUp(incoming);
      this.held.delete(incoming.message.id);
    }
    this.releaseWhenKept(mail.filter(({ local }) => !local));
  }

  /** Call when no call is waiting any more: an answer whose result was never stored is shown as mail instead. */
  unclaim(): void {
    for (const held of this.held.values()) held.claimed = false;
  }

  /** Lets the broker drop what the history now keeps. */
  release({ ending = false } = {}): void {
    this.unreleased = this.unreleased.filter((ids) => {
      if (!this.history.store.keeps(ids[0] as string, ending)) return true;
      for (const id of ids) {
        this.client.acknowledge("released", id);
        this.unreleasedIds.delete(id);
      }
      return false;
    });
  }

  private releaseWhenKept(mail: Incoming[]): void {
    for (const { message } of mail) if (message.kind === "ask") this.client.acknowledge("shown", message.id);
    const ids = mail.map(({ message }) => message.id).filter((id) => !this.unreleasedIds.has(id));
    if (ids.length === 0) return;
    if (this.history.store.keeps(ids[0] as string)) {
      for (const id of ids) this.client.acknowledge("released", id);
      return;
    }
    this.unreleased.push(ids);
    for (const id of ids) this.unreleasedIds.add(id);
  }
}
