import { ParleyClient } from "../broker/client.ts";
import type { Dial, Identity, OverviewRow } from "../broker/protocol/types.ts";
import type { Config } from "../config.ts";
import { ConversationHistory } from "../conversation-history.ts";
import type { Clock } from "../lib/clock.ts";
import { Emitter } from "../lib/emitter.ts";
import { randomId } from "../lib/ids.ts";
import { errorText } from "../lib/text.ts";
import type { Incoming } from "../types.ts";
import { Asks } from "./asks.ts";
import { ContextBudget } from "./context-budget.ts";
import { deliver } from "./deliver.ts";
import type { Batch, Host } from "./host.ts";
import { Inbox } from "./inbox.ts";
import type { Intent, Outcome, Report } from "./intent.ts";
import { LoopGuard } from "./loop-guard.ts";
import { OwedQuestions } from "./owed-questions.ts";
import { PresencePublisher } from "./presence.ts";
import { Presenter } from "./presenter.ts";
import { type PassedOn, type ReceptionParts, receive } from "./reception.ts";
import { type CancelReport, SentMail } from "./sent-mail.ts";
import { Waits } from "./waits.ts";
import { WakePolicy } from "./wake-policy.ts";
import { Watches } from "./watches.ts";

/** What a session passes to the one that takes its place in the same terminal. */
export interface Handover {
  id: string;
  owed: Incoming[];
  unread: PassedOn;
}

export interface ConversationOptions {
  host: Host;
  config: Config;
  clock: Clock;
  dial: Dial;
  identity: Omit<Identity, "ancestors" | "succeeds">;
  predecessor?: Handover;
  newId?(): string;
}

/**
 * One participant, on any host. It connects the parts in this folder to each other and to the broker, and does
 * nothing until `start`. After that its methods may be called at any time, in any order.
 */
export class Conversation {
  readonly host: Host;
  readonly config: Config;
  readonly clock: Clock;
  readonly newId: () => string;
  readonly history: ConversationHistory;
  readonly client: ParleyClient;
  readonly inbox: Inbox;
  readonly waits: Waits;
  readonly asks: Asks;
  readonly watches: Watches;
  readonly sentMail: SentMail;
  readonly questions: OwedQuestions;
  readonly loopGuard: LoopGuard;
  readonly wakePolicy: WakePolicy;
  readonly budget: ContextBudget;
  readonly presence: PresencePublisher;
  /** The connection, the inbox or the open questions may have changed. */
  readonly onChange = new Emitter<void>();
  private readonly presenter: Presenter;
  private readonly lifetime = new AbortController();
  private readonly warned = new Set<string>();
  private readonly inherited: Incoming[];
  /** No other process writes this history, so a send in it that has no receipt was interrupted. */
  private readonly ownsHistory: boolean;
  private isAdvancing = false;
  /** A wait has given way to the input that is queued now. */
  private hasYielded = false;
  private model: string | undefined;

  constructor({ host, config, clock, dial, identity, predecessor, newId = randomId }: ConversationOptions) {
    const history = new ConversationHistory(host.store, identity.id, clock.now());
    const succeeds = predecessor?.id === identity.id ? undefined : predecessor?.id;
    const client = new ParleyClient({
      clock,
      dial,
      presence: () => this.presence.forRegistration(),
      scope: config.scope,
      liveness: config.liveness,
      identity: { ...identity, ancestors: history.ancestors, succeeds },
    });
    const inbox = new Inbox(client, history, host);
    const waits = new Waits(clock);
    const loopGuard = new LoopGuard(config.courtesyLimit);
    const policy = new WakePolicy(config.inboundTrigger, history, loopGuard);
    const budget = new ContextBudget(host, inbox);
    const shared = { clock, client, host, history, inbox, waits, loopGuard, policy, budget, newId };

    this.host = host;
    this.config = config;
    this.clock = clock;
    this.newId = newId;
    this.history = history;
    this.client = client;
    this.inbox = inbox;
    this.waits = waits;
    this.loopGuard = loopGuard;
    this.wakePolicy = policy;
    this.budget = budget;
    this.asks = new Asks({ ...shared, lookUp: (sent) => this.sentMail.lookUp(sent) });
    this.watches = new Watches(shared);
    this.sentMail = new SentMail({ ...shared, asks: this.asks, signal: this.signal });
    this.questions = new OwedQuestions({
      ...shared,
      awaited: (question) => this.asks.awaitedFor(question) ?? (this.watches.any ? "colleague" : undefined),
    });
    this.presenter = new Presenter({
      ...shared,
      questions: this.questions,
      replyHint: config.replyHint,
      onTimer: () => this.hostChanged(),
      warn: (error) => this.warnOnce(errorText(error)),
    });
    this.presence = new PresencePublisher({
      ...shared,
      suffix: config.status,
      isActive: () => this.presenter.isActive,
      paused: () => [...loopGuard.paused.values()],
    });
    this.inherited = predecessor?.owed ?? [];
    this.ownsHistory = identity.role === "session" && !identity.guest;
    this.listen({ ...shared, asks: this.asks, passedOn: new Map(predecessor?.unread) });
  }

  /** Aborted by `close`. */
  get signal(): AbortSignal {
    return this.lifetime.signal;
  }

  get isClosed(): boolean {
    return this.signal.aborted;
  }

  /** The questions that this participant owes an answer, oldest first. */
  get pending(): Incoming[] {
    return this.questions.pending;
  }

  start(): void {
    this.inherit(this.inherited);
    // Queued ahead of any send, so that no message hides a compaction from its recipient.
    this.reportCompactions();
    this.client.connect();
  }

  /** A hint that one of the host's answers may have changed. Never throws. */
  hostChanged(): void {
    // A host may call this from inside `present`. The step that is under way covers it.
    if (this.isAdvancing) return;
    this.isAdvancing = true;
    this.guard(() => {
      this.followHost();
      this.presenter.advance();
    });
    this.guard(() => this.presence.publish());
    this.isAdvancing = false;
    this.guard(() => this.onChange.emit());
  }

  /** The mail that waits, for a host that carries it with a prompt, a tool result or its output. */
  takeMail({ limit }: { limit?: number } = {}): Batch | undefined {
    return this.guard(() => this.presenter.take(limit));
  }

  /** The person has typed something for the model. */
  personSpoke(): void {
    this.hasYielded = this.waits.endAll({ end: "yielded", to: "person" });
    this.worked();
  }

  /** The model has used a tool other than parley. */
  worked(): void {
    this.loopGuard.worked();
  }

  /** Records a compaction that the host has in its own history, and tells the broker. */
  compacted(eventId: string): void {
    this.history.apply({ type: "compaction", eventId });
    this.reportCompactions();
  }

  deliver(intent: Intent): Promise<Report> {
    return deliver(this, intent);
  }

  /** Never rejects. */
  cancel(messageId: string): Promise<CancelReport> {
    return this.sentMail.cancel(messageId);
  }

  /** The connected sessions, and the mailboxes of scripts, which take mail between their calls too. */
  async reachable(): Promise<OverviewRow[]> {
    const rows = await this.client.request("overview", { settled: true });
    return rows.filter(({ role, online }) => (role === "session" ? online : role === "mailbox"));
  }

  /** The start of an intent that replies: an answer to an open question, or else a note in the thread. Throws. */
  replyTo(selector: { replyTo?: string; to?: string }): Pick<Intent, "kind" | "to" | "replyTo"> {
    const { tracker } = this.history;
    const { message } = tracker.select(selector, this.clock.now());
    return { kind: tracker.isPending(message.id) ? "answer" : "note", to: {}, replyTo: message.id };
  }

  /** Call when these outcomes have been put before the model or the person. Until then their notices repeat. */
  surfaced(outcomes: Outcome[]): void {
    for (const { messageId, peerCompaction } of outcomes)
      if (messageId && peerCompaction) this.client.acknowledge("noticed", messageId);
  }

  /** For work that a timer or a socket starts. It does nothing after `close`, and cannot take the host down. */
  guard<T>(work: () => T): T | undefined {
    try {
      return this.isClosed ? undefined : work();
    } catch (error) {
      this.warnOnce(errorText(error));
      return undefined;
    }
  }

  /** What the next session in this terminal takes over. Call it before `close`. */
  handover(): Handover {
    this.guard(() => this.inbox.reconcile());
    const unread = new Map(this.inbox.unread.map((held) => [held.incoming.message.id, held]));
    const owed = this.pending.filter(({ message }) => !this.inbox.has(message.id));
    return { id: this.client.id, owed, unread };
  }

  /** Ends every wait, and leaves the questions open. With `returning`, this session or its successor is about to connect. */
  close({ returning = false } = {}): Promise<void> {
    this.guard(() => this.inbox.reconcile());
    this.lifetime.abort();
    this.waits.endAll({ end: "closing" });
    this.presenter.close();
    this.watches.close();
    this.presence.close();
    return this.client.close({ returning });
  }

  private listen(reception: ReceptionParts): void {
    const { client, inbox } = this;
    client.onMail.listen((incoming) => {
      this.guard(() => receive(reception, incoming));
      if (this.history.settled.has(incoming.message.id)) this.syncQuestions(incoming);
      // An earlier process may have stored it, and never started the run that it called for.
      if (inbox.get(incoming.message.id)?.stage === "stored") this.presenter.mailArrived();
    });
    client.onAskUpdate.listen((update) => {
      this.guard(() => this.asks.update(update));
      // Whether this participant is still waiting decides what its own askers are told.
      if (this.questions.any) this.hostChanged();
      else this.guard(() => this.onChange.emit());
    });
    client.onWatchUpdate.listen((update) => this.guard(() => this.watches.update(update)));
    client.onConnection.listen(() => this.guard(() => this.connectionChanged()));
    inbox.onArrival.listen(() => {
      this.presenter.mailArrived();
      this.guard(() => this.onChange.emit());
    });
  }

  private followHost(): void {
    const state = this.host.state();
    if (!state.hasQueuedInput) this.hasYielded = false;
    else this.hasYielded ||= this.waits.endAll({ end: "yielded", to: "person" });
    if (state.phase === "running" || state.phase === "steerable") this.questions.reportRunning(state);

    const { model = "" } = this.host.details();
    if (this.model !== undefined && model !== this.model && state.lastResponse?.end !== "aborted") {
      this.inbox.rearm();
      this.questions.retry();
    }
    this.model = model;
  }

  private connectionChanged(): void {
    const { client } = this;
    if (client.refusal) this.warnOnce(client.refusal.reason);
    for (const problem of client.brokerProblems) this.warnOnce(problem);
    if (client.connected) {
      this.asks.restateAll();
      this.watches.restateAll();
      this.reportCompactions();
      if (this.ownsHistory) void this.sentMail.resolveInterrupted();
      this.syncQuestions();
    } else if (client.refusal?.code === "E_REPLACED") this.waits.endAll({ end: "closing" });
    this.hostChanged();
  }

  /** A sync that fails has lost its connection, and is made again with the next. */
  private syncQuestions(offered?: Incoming): void {
    this.questions.sync(offered).then(
      () => this.hostChanged(),
      () => {},
    );
  }

  private inherit(owed: Incoming[]): void {
    const mail = owed.filter(({ message }) => !this.history.tracker.isPending(message.id));
    if (mail.length > 0) this.history.note({ type: "inherited", mail });
    this.questions.inherit(owed);
  }

  private reportCompactions(): void {
    const { pendingCompactions } = this.history;
    for (const eventId of pendingCompactions.keys()) {
      this.client.request("compacted", { eventId }).then(
        () => {
          if (pendingCompactions.has(eventId) && !this.isClosed)
            this.history.note({ type: "compaction_recorded", eventId });
        },
        // It stays pending, and is reported again at the next connection.
        () => {},
      );
    }
  }

  private warnOnce(text: string): void {
    if (this.warned.has(text)) return;
    this.warned.add(text);
    this.host.notify?.(text, "warning");
  }
}
