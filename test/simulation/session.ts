import { loadConfig } from "../../config.ts";
import { Conversation } from "../../conversation/conversation.ts";
import type { Intent } from "../../conversation/intent.ts";
import type { HistoryEvent, HistoryStore } from "../../conversation-history.ts";
import type { Incoming } from "../../types.ts";
import type { Machine } from "./machine.ts";
import { Process } from "./process.ts";
import type { Referee } from "./referee.ts";
import type { Stage } from "./stage.ts";

const CONFIG = loadConfig({ PI_CODING_AGENT_DIR: "/no/such/agent" });

/** A Pi session's entries. Until it has a file they end with its process. */
export interface History {
  id: string;
  entries: { event: HistoryEvent; self: string }[];
  hasFile: boolean;
  /** It had no file when its process was killed. */
  lost?: boolean;
}

export interface Seat {
  machine: Machine;
  scope?: string;
  name: string;
  id: string;
}

/** One parley ID over all its processes. It does to the real conversation code what the Pi adapter does. */
export class Session {
  history!: History;
  runtime: Runtime | undefined;
  /** A successor has its name. */
  retired = false;
  #loadedAt = 0;

  constructor(
    readonly stage: Stage,
    readonly referee: Referee,
    readonly seat: Seat,
    forkedFrom?: History,
  ) {
    this.#beginHistory(forkedFrom);
  }

  get label(): string {
    const { id, scope } = this.seat;
    return scope ? `${id}@${scope}` : id;
  }

  /** The runtime, if it is able to act just now. */
  get awake(): Runtime | undefined {
    return this.runtime?.process.isRunning && !this.runtime.conversation.isClosed ? this.runtime : undefined;
  }

  start(): void {
    // No process starts twice in a millisecond.
    if (this.runtime || this.#loadedAt === this.stage.clock.now()) return;
    const process = new Process(this.stage, "session", this.label);
    process.onExit = () => {
      const quit = this.runtime?.hasQuit;
      this.runtime = undefined;
      if (this.history.hasFile) return;
      this.history.lost = !quit;
      this.#beginHistory();
    };
    this.#load(process);
  }

  async quit(): Promise<void> {
    const runtime = this.awake;
    if (!runtime) return;
    runtime.hasQuit = true;
    await runtime.conversation.close();
    runtime.process.exit();
  }

  async reload(): Promise<void> {
    const runtime = this.awake;
    if (!runtime) return;
    await runtime.conversation.close({ returning: true });
    runtime.process.after(this.stage.random.duration(500), () => this.#load(runtime.process));
  }

  #load(process: Process): void {
    this.stage.log(this.label, `starts with history ${this.history.id}${this.history.hasFile ? "" : " (no file)"}`);
    this.#loadedAt = process.now();
    this.runtime = new Runtime(this, process);
    this.runtime.conversation.start();
  }

  #beginHistory(copied?: History): void {
    const hasFile = copied !== undefined || this.stage.random.chance(0.7);
    this.history = { id: this.stage.newId(), entries: [...(copied?.entries ?? [])], hasFile };
    this.referee.historyBegan(this, this.history);
  }
}

/** One load of the extension. */
export class Runtime implements HistoryStore {
  readonly conversation: Conversation;
  /** The blocking asks under way. Meanwhile the session is in a tool call, and is shown nothing. */
  readonly waits = new Map<AbortController, string>();
  hasQuit = false;
  readonly #stage: Stage;
  readonly #history: History;
  #showing = false;

  constructor(
    readonly session: Session,
    readonly process: Process,
  ) {
    const { stage, seat, history } = session;
    this.#stage = stage;
    this.#history = history;
    this.conversation = new Conversation({
      config: { ...CONFIG, scope: seat.scope },
      clock: process,
      dial: seat.machine.dialer(process),
      store: this,
      identity: {
        id: seat.id,
        endpointEpoch: stage.newId(),
        pid: 1,
        startedAt: process.now(),
        role: "session",
        piSessionId: history.id,
      },
      presence: () => ({ name: seat.name, cwd: "/work", model: "none" }),
      newId: stage.newId,
    });
    const { client, inbox } = this.conversation;
    inbox.onArrival.listen(() => this.#showSoon());
    client.onConnection.listen(() => {
      const { code = "E_NOT_CONNECTED", reason } = client.refusal ?? {};
      if (process.alive && code !== "E_NOT_CONNECTED") stage.violated("exception", `${session.label}: ${reason}`);
    });
  }

  past() {
    return this.#history.entries;
  }

  append(event: HistoryEvent): void {
    const { calm, options, random } = this.#stage;
    if (!calm && !options.only && random.chance(0.01)) throw new Error("The session file cannot be written.");
    this.#write(event);
  }

  #write(event: HistoryEvent): void {
    if (!this.process.survives("before a history write")) return;
    const text = JSON.stringify(event);
    this.#stage.log(this.session.label, `writes ${text}`);
    this.#history.entries.push({ event: JSON.parse(text), self: this.session.seat.id });
    this.session.referee.written(this.session, event);
    this.process.survives("after a history write");
  }

  keeps(_messageId: string, ending = false): boolean {
    return this.#history.hasFile || ending;
  }

  getFile(): void {
    this.#history.hasFile = true;
    this.conversation.inbox.release();
  }

  compact(): void {
    const eventId = this.#stage.newId();
    this.#write({ type: "compaction", eventId });
    this.conversation.compacted(eventId);
  }

  /** `meant` is the names of those whom the sender has in mind. */
  async send(intent: Omit<Intent, "text">, meant: string[]): Promise<void> {
    const { referee } = this.session;
    const text = referee.intended(this.session, intent, meant);
    const interrupt = new AbortController();
    if (intent.waitMs) this.waits.set(interrupt, text);
    interrupt.signal.addEventListener("abort", () => referee.withdrawing(text));
    const report = await this.conversation.deliver({ ...intent, text, signal: interrupt.signal });
    this.waits.delete(interrupt);
    if (!this.process.alive || this.conversation.isClosed) return;
    referee.reported(this.session, report);
    this.conversation.surfaced(report.outcomes);
    if (report.wait?.end === "answered") this.#show([report.wait.answer]);
    this.#showSoon();
  }

  async cancel(messageId: string): Promise<void> {
    const { referee } = this.session;
    referee.cancelling(messageId);
    const report = await this.conversation.cancel(messageId);
    if (this.process.alive) referee.cancelled(messageId, report.cancellation);
  }

  reply({ from, message }: Incoming): Promise<void> {
    return this.send(this.conversation.replyTo({ replyTo: message.id }), [from.name as string]);
  }

  #showSoon(): void {
    if (this.#showing) return;
    this.#showing = true;
    this.process.after(this.#stage.random.duration(this.#stage.calm ? 5 : 1000), () => {
      this.#showing = false;
      if (this.waits.size === 0 && !this.conversation.isClosed) this.#show(this.conversation.inbox.waiting);
    });
  }

  #show(mail: Incoming[]): void {
    if (mail.length === 0) return;
    this.#write({ type: "received", mail });
    this.conversation.inbox.shown(mail);
  }
}
