import { ParleyClient } from "../broker/client.ts";
import type { Dial, Identity, OverviewRow, Presence } from "../broker/protocol/types.ts";
import type { Config } from "../config.ts";
import { ConversationHistory, type HistoryStore, type Sent } from "../conversation-history.ts";
import type { Clock } from "../lib/clock.ts";
import { randomId } from "../lib/ids.ts";
import { oneLine } from "../lib/text.ts";
import { type Cancellation, type Incoming, type Party, type Receipt, refusalOf } from "../types.ts";
import { Asks } from "./asks.ts";
import { deliver } from "./deliver.ts";
import { Inbox } from "./inbox.ts";
import type { Intent, Outcome, Report } from "./intent.ts";
import { lateVerdict, reminder, reminderId } from "./text/notices.ts";
import { WakePolicy } from "./wake-policy.ts";

export interface ConversationOptions {
  config: Config;
  clock: Clock;
  dial: Dial;
  store: HistoryStore;
  identity: Omit<Identity, "ancestors">;
  presence(): Presence;
  newId?(): string;
}

/** Of the message, as far as that is known, or with no `cancellation` of the refusal to cancel. */
export type CancelReport = Receipt & { cancellation?: Cancellation };

/** One participant: a Pi session, a command or a test. It does nothing until `start`. */
export class Conversation {
  readonly config: Config;
  readonly clock: Clock;
  readonly newId: () => string;
  readonly history: ConversationHistory;
  readonly client: ParleyClient;
  readonly wakePolicy: WakePolicy;
  readonly asks = new Asks(this);
  readonly inbox: Inbox;
  private readonly lifetime = new AbortController();
  /** Sends that an earlier runtime began and did not see through. */
  private readonly interrupted: Set<Sent>;

  constructor({ config, clock, dial, store, identity, presence, newId = randomId }: ConversationOptions) {
    this.config = config;
    this.clock = clock;
    this.newId = newId;
    this.history = new ConversationHistory(store, identity.id, clock.now());
    this.interrupted = new Set(this.history.unsettled());
    const { ancestors } = this.history;
    this.client = new ParleyClient({
      clock,
      dial,
      presence,
      scope: config.scope,
      liveness: config.liveness,
      identity: { ...identity, ancestors },
    });
    this.wakePolicy = new WakePolicy(config, this.history);
    this.inbox = new Inbox(this.client, this.history, this.wakePolicy, (incoming) => this.asks.claim(incoming));
    this.client.onMail.listen((incoming) => this.inbox.receive(incoming));
    this.client.onAskUpdate.listen((update) => this.asks.update(update));
    this.client.onConnection.listen(() => {
      if (this.client.connected) this.catchUp();
      else if (this.client.refusal?.code === "E_REPLACED") this.asks.endAll();
    });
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
    return this.history.tracker.pending(this.clock.now());
  }

  start(): void {
    // Queued ahead of any send, so that no message hides a compaction from its recipient.
    this.reportCompactions();
    this.client.connect();
  }

  deliver(intent: Intent): Promise<Report> {
    return deliver(this, intent);
  }

  /** The connected sessions, and the mailboxes of scripts, which take mail and questions between their calls too. */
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

  /** Never rejects. */
  async cancel(messageId: string): Promise<CancelReport> {
    const sent = this.history.sent(messageId);
    if (!sent) {
      const reason = `${oneLine(messageId, 200)} is not the exact ID of a message that this session sent. Copy the ID from its receipt.`;
      return { messageId, delivery: "unknown", code: "E_MESSAGE_NOT_FOUND", reason };
    }
    if (sent.delivery === "failed") return { messageId, delivery: "failed", cancellation: "not_delivered" };
    // Its question is owed again until we hear otherwise: the result may never come, and the asker would wait in vain.
    if (sent.kind === "answer" && sent.delivery !== "delivered")
      this.history.note({ type: "cancelled", messageId, cancellation: "unknown" });
    try {
      const { verdict, cancellation } = await this.client.request("cancel", { messageId, sentAt: sent.sentAt });
      if (cancellation !== "unknown" && !this.isClosed) {
        this.history.note({ type: "cancelled", messageId, cancellation });
        this.asks.end(messageId, { end: "cancelled" });
      }
      return { ...verdict, cancellation };
    } catch (error) {
      return {
        messageId,
        delivery: sent.delivery ?? "unknown",
        cancellation: "unknown",
        ...refusalOf(error, "E_NOT_CONNECTED"),
      };
    } finally {
      // With no clear result the question may be closed all the same, and then nothing else would end a wait on it.
      this.asks.end(messageId, { end: "aborted" });
    }
  }

  /** Undefined when the broker cannot be asked just now. */
  async lookUp({ messageId, sentAt }: Sent): Promise<Receipt | undefined> {
    const verdict = await this.client.request("lookup", { messageId, sentAt }).catch(() => undefined);
    return this.isClosed ? undefined : verdict;
  }

  /** After `close` nothing is recorded, so the next runtime looks these messages up. */
  recordVerdicts(all: Receipt[]): void {
    const verdicts = all.map(({ messageId, delivery, recipient, code }) => ({ messageId, delivery, recipient, code }));
    if (verdicts.length > 0 && !this.isClosed) this.history.note({ type: "outcome", verdicts });
  }

  /** The host's own record of the compaction is what makes it pending. */
  compacted(eventId: string): void {
    this.history.apply({ type: "compaction", eventId });
    this.reportCompactions();
  }

  /** Reminds once of each question left unanswered. Returns the peer for whom waking has just stopped, if any. */
  runEnded({ finished }: { finished: boolean }): Party | undefined {
    const { tracker } = this.history;
    tracker.endContext();
    this.inbox.unclaim();
    for (const ask of this.pending) {
      const reminding = finished && !tracker.get(reminderId(ask)) && this.wakePolicy.wakesFor(ask);
      if (reminding) this.inbox.post(reminder(ask, this.clock.now()), { wake: true });
      this.client.acknowledge(reminding ? "reminded" : "unanswered", ask.message.id);
    }
    return this.wakePolicy.endRound();
  }

  /** Ends every wait, and leaves the questions open. With `returning`, the same session is about to connect again. */
  close({ returning = false } = {}): Promise<void> {
    this.lifetime.abort();
    this.inbox.release({ ending: !returning });
    this.asks.endAll();
    return this.client.close({ returning });
  }

  private catchUp(): void {
    this.asks.restateAll();
    this.reportCompactions();
    for (const sent of this.interrupted) void this.resolveInterrupted(sent);
  }

  /** Only looks the message up. Sending it again is for the model to decide, since its reasons may have passed. */
  private async resolveInterrupted(sent: Sent): Promise<void> {
    const verdict = await this.lookUp(sent);
    if (!verdict || !this.interrupted.delete(sent)) return;
    this.recordVerdicts([verdict]);
    this.inbox.post(lateVerdict(sent, verdict, this.clock.now()), { wake: false });
    if (this.history.openAsks.has(sent.messageId)) this.asks.restate(sent.messageId);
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
}
