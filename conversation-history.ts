import { LIFETIMES } from "./broker/protocol/limits.ts";
import { putBounded } from "./lib/bounded-map.ts";
import { ReplyTracker } from "./reply-tracker.ts";
import type { Cancellation, Delivery, ErrorCode, Incoming, MessageKind, Party } from "./types.ts";

export const HISTORY_FORMAT_VERSION = 1;
const REMEMBERED_SENDS = 4096;
const MAX_ANCESTORS = 16;
const MAX_PENDING_COMPACTIONS = 8;

/** A message that this session wrote. Its text is already in the history, in the call that sent it. */
export interface Sent {
  messageId: string;
  kind: MessageKind;
  /** The recipient's name, or the target as it was written. */
  to: string;
  sentAt: number;
  preview: string;
  replyTo?: string;
  supersedes?: string;
  /** Absent until there is a verdict. */
  delivery?: Delivery;
  recipient?: Party;
  cancelled?: boolean;
}

export interface Profile {
  description?: string;
  /** The name that a profile set, and that a later one may therefore change. */
  managedName?: string;
}

export type HistoryEvent =
  | { type: "sent"; messages: Sent[] }
  | { type: "outcome"; verdicts: { messageId: string; delivery: Delivery; recipient?: Party; code?: ErrorCode }[] }
  | { type: "cancelled"; messageId: string; cancellation: Cancellation }
  /** The broker no longer counts this question of ours as open. */
  | { type: "closed"; messageId: string }
  | { type: "received"; mail: Incoming[] }
  | ({ type: "profile" } & Profile)
  | { type: "compaction"; eventId: string }
  | { type: "compaction_recorded"; eventId: string };

/** Where a participant's history lives: a Pi session, or nowhere for a command. */
export interface HistoryStore {
  /** Oldest first. `self` is the parley ID under which the event happened. */
  past(): Iterable<{ event: HistoryEvent; self?: string }>;
  /** May throw. */
  append(event: HistoryEvent): void;
  /** Whether this shown message would outlive the process. When `ending`, having shown it is enough if there is no file. */
  keeps(messageId: string, ending?: boolean): boolean;
}

export const NO_STORE: HistoryStore = { past: () => [], append: () => {}, keeps: () => true };

/** What a participant knows of its conversations. Live events and recovery both go through `apply`. */
export class ConversationHistory {
  readonly tracker = new ReplyTracker();
  /** Our questions that have no answer yet. */
  readonly openAsks = new Map<string, Sent>();
  /** Compactions that the broker has not confirmed. */
  readonly pendingCompactions = new Map<string, true>();
  /** The other parley IDs that wrote this history, before a fork. */
  readonly ancestors: string[];
  profile: Profile = {};
  private readonly recentSends = new Map<string, Sent>();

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

  /** Sends that have no verdict. Straight after recovery, these are the ones that were interrupted. */
  unsettled(): Sent[] {
    return [...this.recentSends.values()].filter(({ delivery }) => delivery === undefined);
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
          // A copy, because the store may keep the event and a verdict changes the record.
          const sent: Sent = { messageId, kind, to, sentAt, preview, replyTo, supersedes };
          putBounded(this.recentSends, sent.messageId, sent, REMEMBERED_SENDS);
          if (sent.kind === "ask") this.openAsks.set(sent.messageId, sent);
        }
        break;
      case "outcome":
        for (const verdict of event.verdicts) this.applyVerdict(verdict);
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
        for (const incoming of event.mail) {
          const { kind, replyTo } = incoming.message;
          this.tracker.add(incoming);
          if (replyTo && (kind === "answer" || kind === "expiry")) this.openAsks.delete(replyTo);
        }
        break;
      case "profile":
        this.profile = { description: event.description, managedName: event.managedName };
        break;
      case "compaction":
        putBounded(this.pendingCompactions, event.eventId, true, MAX_PENDING_COMPACTIONS);
        break;
      case "compaction_recorded":
        this.pendingCompactions.delete(event.eventId);
        break;
    }
  }

  private applyVerdict({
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
    if (accepted && sent.supersedes) this.openAsks.delete(sent.supersedes);
    // A question whose thread is gone can never be answered, so it is no longer pending either.
    if (sent.kind === "answer" && (accepted || code === "E_REPLY_TARGET")) this.tracker.settle(sent.replyTo);
  }
}
