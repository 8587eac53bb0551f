import type { Batch, Host, HostDetails, HostState, Presentation } from "../../../conversation/host.ts";
import type { HistoryEvent, HistoryStore } from "../../../conversation-history.ts";
import type { Incoming } from "../../../types.ts";

export class MemoryStore implements HistoryStore {
  readonly events: { event: HistoryEvent; self?: string }[] = [];
  /** The model's side of the history, which a resumed session has too. */
  readonly context = new Set<string>();
  readonly read = new Set<string>();
  /** Notices that a result stood for. They are recorded, but their own text was never shown. */
  readonly unseen = new Set<string>();
  lastResponse: HostState["lastResponse"];
  self: string | undefined;
  /** False for a session that has no file yet. */
  durable = true;

  past() {
    return structuredClone(this.events);
  }

  append(event: HistoryEvent): void {
    this.events.push({ event: structuredClone(event), self: this.self });
  }

  keeps(): boolean {
    return this.durable;
  }
}

/** A host whose model does what the test says. Until `rest` is called it is in one endless run. */
export class MemoryHost implements Host {
  readonly batches: (Batch & { how: Presentation })[] = [];
  readonly notices: string[] = [];
  readonly canEndTurn = true;
  now: Omit<HostState, "lastResponse"> = { phase: "running" };
  self: HostDetails = {};
  present: Host["present"];
  interrupts = 0;

  constructor(
    readonly cwd: string,
    readonly store: MemoryStore,
  ) {}

  state(): HostState {
    return { ...this.now, lastResponse: this.store.lastResponse };
  }

  details(): HostDetails {
    return this.self;
  }

  inContext(messageId: string): boolean {
    return this.store.context.has(messageId);
  }

  hasRead(messageId: string): boolean {
    return this.store.read.has(messageId);
  }

  notify(text: string): void {
    this.notices.push(text);
  }

  interrupt(): void {
    this.interrupts++;
  }

  /** Adds mail to the context, with a response that has read it. */
  read(mail: Incoming[]): void {
    for (const { message } of mail) for (const ids of [this.store.context, this.store.read]) ids.add(message.id);
  }

  /** The model responds to its context. */
  respond(end: NonNullable<HostState["lastResponse"]>["end"]): void {
    const { store } = this;
    if (end === "finished" || end === "unfinished") for (const id of store.context) store.read.add(id);
    store.lastResponse = { id: `${store.lastResponse?.id ?? ""}.`, end };
  }

  /** From now on, mail can wake it. */
  rest(): void {
    this.now = { ...this.now, phase: "idle" };
    this.present ??= (batch, how) => {
      this.batches.push({ ...batch, how });
      for (const { message } of batch.mail) this.store.context.add(message.id);
      if (how === "wake") this.now = { ...this.now, phase: "running" };
    };
  }
}
