import { LIFETIMES } from "./broker/protocol/limits.ts";
import { putBounded } from "./lib/bounded-map.ts";
import { ReplyTracker } from "./reply-tracker.ts";
import type { Cancellation, Delivery, ErrorCode, Incoming, Message, MessageKind, Party } from "./types.ts";

export const HISTORY_FORMAT_VERSION = 1;
const REMEMBERED_SENDS = 4096;
const MAX_ANCESTORS = 16;
const MAX_PENDING_COMPACTIONS = 8;

/** A message that this participant wrote. */
export interface Sent extends Pick<Message, "provenance" | "urgency" | "broadcast"> {
  messageId: string;
  kind: MessageKind;
  /** The recipient's name, or the target as it was written. */
  to: string;
  sentAt: number;
  preview: string;
  replyTo?: string;
  supersedes?: string;
  /** Absent until there is a receipt. */
  delivery?: Delivery;
  recipient?: Party;
  cancelled?: boolean;
  /** For a question: how many notes and answers have gone to the same party since. */
  followUps?: number;
}

/** A request to be told when another session is idle or gone. */
export interface Watch {
  watchId: string;
  party: Party;
  deadline: number;
}

export function watchNoticeId(watchId: string): string {
  return `${watchId}.watch`;
}

export interface Profile {
  description?: string;
  /** The name that a profile set, and that a later one may therefore change. */
  managedName?: string;
  /** The name given with `/alias` or `rename`. It stays with the terminal when a new session begins there. */
  chosenName?: string;
}

export type HistoryEvent =
  /** `content` is for a store that has no other copy of it. */
  | { type: "sent"; messages: Sent[]; content?: Message["content"] }
  | { type: "outcome"; verdicts: { messageId: string; delivery: Delivery; recipient?: Party; code?: ErrorCode }[] }
  | { type: "cancelled"; messageId: string; cancellation: Cancellation }
  /** The broker no longer counts this question of ours as open. */
  | { type: "closed"; messageId: string }
  | { type: "received"; mail: Incoming[] }
  /** Open questions that came from another session. */
  | { type: "inherited"; mail: Incoming[] }
  /** The broker no longer expects this participant to answer this question. */
  | { type: "settled"; messageId: string }
  | ({ type: "watch" } & Watch)
  | ({ type: "profile" } & Profile)
  | { type: "compaction"; eventId: string }
  | { type: "compaction_recorded"; eventId: string };

/** Where a participant's history lives: a Pi session, a file, or nowhere. */
export interface HistoryStore {
  /** Oldest first. `self` is the parley ID under which the event happened. */
  past(): Iterable<{ event: HistoryEvent; self?: string }>;
  /** May throw. */
  append(event: HistoryEvent): void;
  /** Whether the record of this received message would outlive the process. True if there is never to be a file. */
  keeps(messageId: string): boolean;
}

export const NO_STORE: HistoryStore = { past: () => [], append: () => {}, keeps: () => true };

/** What a participant knows of its conversations. Live events and recovery both go through `apply`. */
export class ConversationHistory {
  readonly tracker = new ReplyTracker();
  /** Our questions that have no answer yet. */
  readonly openAsks = new Map<string, Sent>();
  /** The watches whose notices have not come. */
  readonly watches = new Map<string, Watch>();
  /** Questions that are no longer owed only because the broker said so. It may yet pass one back. */
  readonly settled = new Map<string, true>();
  /** Compactions that the broker has not confirmed. */
  readonly pendingCompactions = new Map<string, true>();
  /** The other parley IDs that wrote this history, before a fork. */
  readonly ancestors: string[];
  profile: Profile = {};
  private readonly recentSends = new Map<string, Sent>();
  /** The place of each recent question, sent or received, in the order of events. */
  private readonly questionOrder = new Map<string, number>();
  private questionCount = 0;

  constructor(
    readonly store: HistoryStore,
    selfId: string,
    now: number,
  ) {
    const selves = new Set<string>();
    for (const { event, self } of store.past()) {
      this.apply(event);
      if (self !== undefined && self !== selfId) selves.add(self);
    }
    this.ancestors = [...selves].slice(-MAX_ANCESTORS);
    this.tracker.endContext();
    for (const [id, { sentAt }] of this.openAsks) if (now - sentAt > 2 * LIFETIMES.mailMs) this.openAsks.delete(id);
  }

  sent(messageId: string): Sent | undefined {
    return this.recentSends.get(messageId) ?? this.openAsks.get(messageId);
  }

  /** The latest sends, oldest first. */
  get recent(): Sent[] {
    return [...this.recentSends.values()];
  }

  /** Whether our question was asked after the other had been received. */
  isSentAfter(ours: string, theirs: string): boolean {
    return (this.questionOrder.get(ours) ?? 0) > (this.questionOrder.get(theirs) ?? 0);
  }

  /** Sends that have no receipt. Straight after recovery, these are the ones that were interrupted. */
  unsettled(): Sent[] {
    return this.recent.filter(({ delivery }) => delivery === undefined);
  }

  /** Throws when the store refuses, and then nothing has changed. */
  record(event: HistoryEvent): void {
    this.store.append(event);
    this.apply(event);
  }

  /** For what has happened whether or not it can be stored. Recovery asks the broker about what is missing. */
  note(event: HistoryEvent): void {
    try {
      this.record(event);
    } catch {
      this.apply(event);
    }
  }

  apply(event: HistoryEvent): void {
    switch (event.type) {
      case "sent":
        for (const { messageId, kind, to, sentAt, preview, replyTo, supersedes } of event.messages) {
          // A copy, because the store may keep the event and a receipt changes the record.
          const sent: Sent = { messageId, kind, to, sentAt, preview, replyTo, supersedes };
          putBounded(this.recentSends, sent.messageId, sent, REMEMBERED_SENDS);
          if (sent.kind !== "ask") continue;
          this.openAsks.set(sent.messageId, sent);
          this.placeQuestion(sent.messageId);
        }
        break;
      case "outcome":
        for (const receipt of event.verdicts) this.applyReceipt(receipt);
        break;
      case "cancelled": {
        const sent = this.sent(event.messageId);
        this.openAsks.delete(event.messageId);
        if (sent) sent.cancelled = true;
        if (sent?.kind !== "answer") break;
        if (event.cancellation === "withdrawal_requested") this.tracker.settle(sent.replyTo);
        else if (event.cancellation !== "not_delivered") this.tracker.reopen(sent.replyTo);
        break;
      }
      case "closed":
        this.openAsks.delete(event.messageId);
        break;
      case "received":
        for (const incoming of event.mail) this.applyReceived(incoming);
        break;
      case "inherited":
        for (const incoming of event.mail) {
          this.applyReceived(incoming);
          if (this.settled.delete(incoming.message.id)) this.tracker.reopen(incoming.message.id);
        }
        break;
      case "settled":
        putBounded(this.settled, event.messageId, true, REMEMBERED_SENDS);
        this.tracker.settle(event.messageId);
        break;
      case "watch":
        this.watches.set(event.watchId, event);
        break;
      case "profile":
        this.profile = { description: event.description, managedName: event.managedName, chosenName: event.chosenName };
        break;
      case "compaction":
        putBounded(this.pendingCompactions, event.eventId, true, MAX_PENDING_COMPACTIONS);
        break;
      case "compaction_recorded":
        this.pendingCompactions.delete(event.eventId);
        break;
    }
  }

  private applyReceived(incoming: Incoming): void {
    const { id, kind, replyTo = "" } = incoming.message;
    // Mail that left the context unread is stored again. The second copy must not reopen a question.
    if (this.tracker.get(id)) return;
    this.tracker.add(incoming);
    if (kind === "ask") this.placeQuestion(id);
    if (kind === "answer" || kind === "expiry") this.openAsks.delete(replyTo);
    if (id === watchNoticeId(replyTo)) this.watches.delete(replyTo);
  }

  private placeQuestion(messageId: string): void {
    putBounded(this.questionOrder, messageId, ++this.questionCount, REMEMBERED_SENDS);
  }

  private applyReceipt({
    messageId,
    delivery,
    recipient,
    code,
  }: Extract<HistoryEvent, { type: "outcome" }>["verdicts"][number]): void {
    const sent = this.sent(messageId);
    if (!sent) return;
    sent.delivery = delivery;
    sent.recipient = recipient;
    sent.to = recipient?.name ?? sent.to;
    const accepted = delivery === "delivered" || delivery === "queued";
    if (delivery === "failed") this.openAsks.delete(messageId);
    for (const ask of accepted && sent.kind !== "ask" ? this.openAsks.values() : [])
      if (ask.recipient?.id === recipient?.id) ask.followUps = (ask.followUps ?? 0) + 1;
    if (accepted && sent.supersedes) this.openAsks.delete(sent.supersedes);
    // A question whose thread is gone can never be answered, so it is no longer pending either.
    if (sent.kind === "answer" && (accepted || code === "E_REPLY_TARGET")) this.tracker.settle(sent.replyTo);
  }
}
