import type { AckStage } from "../broker/protocol/types.ts";
import type { ConversationHistory } from "../conversation-history.ts";
import { Emitter } from "../lib/emitter.ts";
import type { Incoming } from "../types.ts";
import type { Host } from "./host.ts";

/** A second try covers a wake that the host lost. More would only repeat a failure. */
const WAKE_ATTEMPTS = 2;

/** How far a message has come. docs/architecture.md draws the transitions. */
export type MailStage =
  /** The host does not have it. */
  | "waiting"
  /** Given to the host in a batch, and not yet in the context. */
  | "presented"
  /** Part of a tool result that is not yet in the context. */
  | "claimed"
  /** In the context, and not yet in an answered request. */
  | "stored"
  /** Read, and held only until the history is safe from a kill. */
  | "read";

export interface Held {
  readonly incoming: Incoming;
  stage: MailStage;
  /** Set for what parley itself posts. For other mail the wake policy decides. */
  readonly wake?: boolean;
  wakesLeft: number;
  /** It is to stop the run that it finds under way. */
  interrupts?: boolean;
  /** Its share of the text that the host was given. */
  bytes: number;
}

export interface Acknowledger {
  acknowledge(stage: AckStage, messageId: string): void;
}

/** Mail from its arrival until it has been read. The broker keeps its copy that long, so nothing here is stored. */
export class Inbox {
  /** A new message is waiting. */
  readonly onArrival = new Emitter<Incoming>();
  private readonly held = new Map<string, Held>();

  constructor(
    private readonly broker: Acknowledger,
    private readonly history: Pick<ConversationHistory, "note" | "tracker" | "store">,
    private readonly host: Pick<Host, "inContext" | "hasRead" | "present">,
  ) {}

  /** What the host does not have yet, in order. */
  get waiting(): Incoming[] {
    return this.at("waiting").map(({ incoming }) => incoming);
  }

  get unread(): Held[] {
    return this.at("waiting", "presented", "claimed", "stored");
  }

  get isEmpty(): boolean {
    return this.held.size === 0;
  }

  at(...stages: MailStage[]): Held[] {
    return [...this.held.values()].filter(({ stage }) => stages.includes(stage));
  }

  get(messageId: string): Held | undefined {
    return this.held.get(messageId);
  }

  has(messageId: string): boolean {
    return this.held.has(messageId);
  }

  /** Takes mail from the broker. Returns false for mail that is here already, or that the host already has. */
  receive(incoming: Incoming): boolean {
    const { id } = incoming.message;
    const earlier = this.held.get(id);
    if (earlier && hostHas(earlier.stage)) this.broker.acknowledge("shown", id);
    return !earlier && this.add(incoming);
  }

  /** Adds a message that was made in this process, unless it is here already or the host has it. Says whether it did. */
  post(incoming: Incoming, { wake, claimed = false }: { wake: boolean; claimed?: boolean }): boolean {
    const local = { ...incoming, local: true };
    const { id } = incoming.message;
    // A host that only takes mail remembers nothing of an earlier process, so there the history decides.
    const wasTaken = !this.host.present && this.history.tracker.get(id) !== undefined;
    if (wasTaken || this.held.has(id) || !this.add(local, wake)) return false;
    if (claimed) this.claim(local);
    else this.onArrival.emit(local);
    return true;
  }

  /** Drops a posted message that has become untrue, unless the host has it. */
  retract(messageId: string): void {
    if (this.held.get(messageId)?.stage === "waiting") this.held.delete(messageId);
  }

  /** Reserves a waiting message for a tool result. */
  claim({ message }: Incoming): void {
    const held = this.held.get(message.id);
    if (held) held.stage = "claimed";
  }

  /** Asks the host where each message stands, and releases what has been read. */
  reconcile(): void {
    if (this.held.size > 0) this.update([...this.held.values()]);
  }

  /** Call when no run is under way: what the host was given and has not stored is lost, and waits again. */
  takeBack(): void {
    for (const held of this.at("presented", "claimed")) held.stage = "waiting";
  }

  /** Keeps mail from starting a run. */
  hush(mail: Held[]): void {
    for (const held of mail) held.wakesLeft = 0;
  }

  /** Lets unread mail start a run again, now that one may succeed. */
  rearm(): void {
    for (const held of this.held.values()) held.wakesLeft = WAKE_ATTEMPTS;
  }

  private add(incoming: Incoming, wake?: boolean): boolean {
    const held: Held = { incoming, stage: "waiting", wake, wakesLeft: WAKE_ATTEMPTS, bytes: 0 };
    this.held.set(incoming.message.id, held);
    this.update([held]);
    return held.stage === "waiting";
  }

  private update(mail: Held[]): void {
    const { tracker } = this.history;
    const news: Incoming[] = [];
    const shown: Incoming[] = [];
    for (const held of mail) {
      const { incoming, stage } = held;
      const { id, kind } = incoming.message;
      held.stage = this.stageOf(held);
      if (!hostHas(held.stage) || hostHas(stage)) continue;
      const isNews = !tracker.get(id);
      if (isNews) news.push(incoming);
      // A bare reply never means an answer that a call returned, so consulting a colleague does not redirect it.
      if (stage === "presented" || (isNews && stage !== "claimed")) shown.push(incoming);
      if (!incoming.local && (held.stage === "stored" || kind === "ask")) this.broker.acknowledge("shown", id);
    }
    if (news.length > 0) this.history.note({ type: "received", mail: news });
    for (const incoming of shown) tracker.bringUp(incoming);
    for (const held of mail) if (held.stage === "read") this.release(held.incoming);
  }

  private stageOf({ incoming: { message }, stage }: Held): MailStage {
    if (stage === "read" || this.host.hasRead(message.id)) return "read";
    if (this.host.inContext(message.id)) return "stored";
    // Stored mail leaves the context when the person changes branch, or when a compaction summarises it.
    return stage === "stored" ? "waiting" : stage;
  }

  private release({ message: { id }, local }: Incoming): void {
    if (!local && !this.history.store.keeps(id)) return;
    this.held.delete(id);
    if (!local) this.broker.acknowledge("released", id);
  }
}

function hostHas(stage: MailStage): boolean {
  return stage === "stored" || stage === "read";
}
