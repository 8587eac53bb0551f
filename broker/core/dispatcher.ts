import { Alarm } from "../../lib/clock.ts";
import { Emitter } from "../../lib/emitter.ts";
import type { Receipt } from "../../types.ts";
import type { Frame } from "../protocol/types.ts";
import type { CompactionNotices } from "./compaction-notices.ts";
import type { Environment } from "./environment.ts";
import { storageRefusal } from "./failures.ts";
import type { MailJournal } from "./mail-journal.ts";
import type { Member, Respond } from "./member.ts";
import type { MemberConnection } from "./member-connection.ts";
import type { Ending, MessageStore } from "./message-store.ts";
import { UNCONFIRMED } from "./remote.ts";
import type { MessageRecord, Removal, StoredMessage } from "./stored-message.ts";

/** A connected recipient that has not acknowledged for this long is reported as silent. */
const SILENCE_MS = 2000;
const STORAGE_RETRY_MS = 1000;
const RECEPTIONS = ["resting", "quiet", "interrupted"] as const;
/** Sessions that do not send `progress` frames report these as acknowledgements. */
const PROGRESS_STAGES = ["reminded", "unanswered"] as const;

const REMOVED: Record<Removal, Pick<Receipt, "code" | "reason">> = {
  cancelled: { code: "E_DELIVERY_CANCELLED", reason: "It was cancelled before it was delivered." },
  superseded: { code: "E_DELIVERY_SUPERSEDED", reason: "A later message replaced it before it was delivered." },
  expired: { code: "E_DELIVERY_EXPIRED", reason: "It expired before its recipient read it." },
};

/** Moves stored mail to its recipients, takes their acknowledgements, and gives senders their receipts. */
export class Dispatcher {
  readonly onAcknowledged = new Emitter<StoredMessage>();
  /** A message has been answered, withdrawn, replaced or removed. */
  readonly onEnded = new Emitter<StoredMessage>();
  /** After any change to a member's mailbox, once all that could be sent has been. */
  readonly onMailboxChanged = new Emitter<Member>();
  /** Senders that wait for a receipt, oldest first. */
  private readonly awaited = new Map<StoredMessage, { respond: Respond; deadline: number }>();
  private readonly silence: Alarm;
  private readonly storageRetry: Alarm;

  constructor(
    private readonly env: Pick<Environment, "clock" | "log">,
    private readonly messages: MessageStore,
    private readonly journal: MailJournal,
    private readonly compactions: CompactionNotices,
  ) {
    this.silence = new Alarm(env.clock, () => this.reportSilent());
    this.storageRetry = new Alarm(env.clock, () => {
      for (const member of messages.registry.all()) this.offer(member);
    });
  }

  /** Throws when the journal refuses. A message that can leave at once is stored as offered, in the same append. */
  store(recipient: Member, record: MessageRecord, body: string, ends?: Ending): StoredMessage {
    if (recipient.mailbox.isClear && recipient.hasReaderFor(record)) record.offered = true;
    this.journal.commit({ op: "letter", letter: record, ends }, body);
    const message = this.messages.byId.get(record.id) as StoredMessage;
    if (ends) this.ended(ends.id);
    return message;
  }

  /** Throws when the journal refuses. */
  end(ends: Ending): void {
    this.journal.commit({ op: "end", ends, at: this.env.clock.now() });
    this.ended(ends.id);
  }

  /** For an ending that has happened whether or not it can be stored. */
  endOrDefer(ends: Ending): void {
    this.journal.commitOrDefer({ op: "end", ends, at: this.env.clock.now() });
    this.ended(ends.id);
  }

  /** Call after committing a record that ends a message. */
  ended(id: string): void {
    const message = this.messages.byId.get(id);
    if (!message) return;
    if (message.record.end) this.settle(message);
    this.onEnded.emit(message);
    const recipient = this.messages.registry.get(message.record.to);
    if (recipient) this.onMailboxChanged.emit(recipient);
  }

  offer(member: Member): void {
    if (member.mailbox.unsent.size > 0 && member.connections.length > 0) this.sendUnsent(member);
    this.onMailboxChanged.emit(member);
  }

  acknowledge(member: Member, ack: Frame<"ack">): void {
    const acknowledged = new Set<StoredMessage>();
    const each = (ids: string[] | undefined, change: (message: StoredMessage) => void): void => {
      if (!ids) return;
      for (const id of ids) {
        const message = this.messages.byId.get(id);
        if (message?.record.to !== member.id || !message.record.offered) continue;
        member.mailbox.acknowledge(message);
        acknowledged.add(message);
        change(message);
      }
    };
    each(ack.received, (message) => message.receive());
    for (const reception of RECEPTIONS) each(ack[reception], (message) => message.receive(reception));
    each(ack.shown, (message) => message.show());
    for (const state of PROGRESS_STAGES) {
      each(ack[state], (message) => {
        message.progress = { state };
      });
    }
    const read: string[] = [];
    each(ack.released, ({ record, body }) => {
      if (body === undefined) return;
      // Confirm first. A kill between the two steps then leaves the message to be offered and released again.
      this.compactions.confirmRecipient(record);
      read.push(record.id);
    });
    if (read.length > 0) this.release(member, read);
    for (const id of ack.noticed ?? []) {
      const record = this.messages.byId.get(id)?.record;
      if (record?.from === member.id) this.compactions.confirmSender(record);
    }
    for (const message of acknowledged) {
      this.settle(message);
      this.onAcknowledged.emit(message);
    }
    this.offer(member);
  }

  /** Gives the receipt once the recipient has acknowledged, or as soon as it is clear that it will not. */
  report(message: StoredMessage, respond: Respond): void {
    const recipient = this.messages.registry.get(message.record.to);
    if (message.record.remote?.outgoing) {
      if (!recipient?.remote?.awaitResult(message, respond)) respond(this.receipt(message));
      return;
    }
    const now = this.env.clock.monotonic();
    const isListening = recipient?.hasReaderFor(message.record)
      ? now - (recipient.mailbox.waitingSince ?? now) < SILENCE_MS
      : recipient?.expected;
    if (message.state !== "queued" || !isListening) {
      respond(this.receipt(message));
      return;
    }
    this.awaited.delete(message);
    this.awaited.set(message, { respond, deadline: now + SILENCE_MS });
    this.silence.set(SILENCE_MS);
  }

  receipt({ record, state, reception }: StoredMessage): Receipt {
    const member = this.messages.registry.get(record.to);
    const receipt: Receipt = { messageId: record.id, delivery: "delivered", recipient: member?.party() };
    if (record.remote?.outgoing) return { ...receipt, ...(record.remote.outcome ?? UNCONFIRMED) };
    if (record.end && record.end !== "released") {
      return { ...receipt, delivery: record.offered ? "unknown" : "failed", ...REMOVED[record.end] };
    }
    if (state === "queued") {
      receipt.delivery = "queued";
      if (member?.role !== "person") receipt.queuedBecause = member?.hasReaderFor(record) ? "silent" : "offline";
    }
    if (reception) receipt[reception] = true;
    // Work that began after the message was accepted is probably work on the message.
    if (!record.end && member && member.activitySince < record.acceptedAt && member.activity && !member.isIdle)
      receipt.busy = { activity: member.activity, forMs: Math.max(0, this.env.clock.now() - member.activitySince) };
    if (record.peerCompaction) receipt.peerCompaction = this.compactions.describe(record.peerCompaction);
    return receipt;
  }

  /** Whether a full mailbox is likely to have room in a moment, so that a sender does better to wait. */
  isDraining({ mailbox }: Member): boolean {
    const movedAt = Math.max(mailbox.waitingSince ?? Number.NEGATIVE_INFINITY, mailbox.releasedAt);
    return this.env.clock.monotonic() - movedAt < SILENCE_MS;
  }

  /** Call when a connection has joined or left. The mail that it takes is offered again, to whoever takes it now. */
  reroute(member: Member, connection: MemberConnection): void {
    member.mailbox.rewind(({ record }) => connection.takes(record));
    if (member.expected) return;
    for (const message of member.mailbox.held) if (!member.hasReaderFor(message.record)) this.settle(message);
  }

  /** Gives a connection the answer to a question that it waits on, even if another has been sent it. */
  claimAnswer(member: Member, connection: MemberConnection, questionId: string): void {
    const hadReader = member.readersOf({ answers: questionId }).includes(connection);
    if (!connection.claim(questionId) || hadReader) return;
    member.mailbox.rewind(({ record }) => record.answers === questionId);
    this.offer(member);
  }

  close(): void {
    this.silence.clear();
    this.storageRetry.clear();
  }

  private release(member: Member, ids: string[]): void {
    member.mailbox.releasedAt = this.env.clock.monotonic();
    this.journal.postpone({ op: "release", ids, at: this.env.clock.now() });
  }

  private sendUnsent(member: Member): void {
    const { mailbox } = member;
    const sendable = mailbox.sendable(({ record }) => member.hasReaderFor(record));
    const ids = sendable.filter(({ record }) => !record.offered).map(({ record }) => record.id);
    try {
      // The offer is stored before the mail leaves, or a cancel after a restart would wrongly say "removed".
      if (ids.length > 0) this.journal.commit({ op: "offer", ids });
    } catch (error) {
      this.env.log(`Mail is waiting for the journal: ${storageRefusal(error).reason}`);
      this.storageRetry.set(STORAGE_RETRY_MS);
      return;
    }
    for (const message of sendable) {
      const notice = this.compactions.noticeForRecipient(message.record);
      const extras =
        (message.record.possibleRepeat ? ',"possibleRepeat":true' : "") +
        (notice ? `,"peerCompaction":${JSON.stringify(notice)}` : "");
      mailbox.markSent(message, this.env.clock.monotonic());
      const frame = `{"type":"mail","mail":${message.body}${extras}}`;
      for (const reader of member.readersOf(message.record)) reader.sendText(frame);
    }
  }

  private settle(message: StoredMessage): void {
    const waiting = this.awaited.get(message);
    this.awaited.delete(message);
    waiting?.respond(this.receipt(message));
  }

  private reportSilent(): void {
    const now = this.env.clock.monotonic();
    for (const [message, { deadline }] of this.awaited) {
      if (deadline > now) {
        this.silence.set(deadline - now);
        return;
      }
      this.settle(message);
    }
  }
}
