import { Alarm } from "../../lib/clock.ts";
import { errorText } from "../../lib/text.ts";
import type { Receipt } from "../../types.ts";
import type { AckStage, Frame } from "../protocol/types.ts";
import type { Member } from "./member.ts";
import type { Ending } from "./message-store.ts";
import { UNCONFIRMED } from "./remote.ts";
import type { Scope } from "./scope.ts";
import type { MessageRecord, Removal, StoredMessage } from "./stored-message.ts";

/** A connected recipient that has not acknowledged for this long is reported as silent. */
const SILENCE_MS = 2000;
const STORAGE_RETRY_MS = 1000;
const STAGES = [
  "resting",
  "quiet",
  "interrupted",
  "received",
  "shown",
  "reminded",
  "unanswered",
] as const satisfies AckStage[];

const REMOVED: Record<Removal, Pick<Receipt, "code" | "reason">> = {
  cancelled: { code: "E_DELIVERY_CANCELLED", reason: "It was cancelled before it was delivered." },
  superseded: { code: "E_DELIVERY_SUPERSEDED", reason: "A later message replaced it before it was delivered." },
  expired: { code: "E_DELIVERY_EXPIRED", reason: "It expired before its recipient took it." },
};

/** Moves stored mail to its recipients, takes their acknowledgements, and tells senders what is known. */
export class Dispatcher {
  /** Senders that wait for a verdict, oldest first. */
  private readonly awaited = new Map<StoredMessage, { answer: (verdict: Receipt) => void; deadline: number }>();
  private readonly silence: Alarm;
  private readonly storageRetry: Alarm;

  constructor(private readonly scope: Scope) {
    this.silence = new Alarm(scope.clock, () => this.reportSilent());
    this.storageRetry = new Alarm(scope.clock, () => {
      for (const member of scope.registry.all()) this.offer(member);
    });
  }

  /** Throws when the journal refuses. A letter that can leave at once is stored as offered, in the same append. */
  store(recipient: Member, letter: MessageRecord, body: string, ends?: Ending): void {
    if (recipient.connection && recipient.mailbox.isClear) letter.offered = true;
    this.scope.commit({ op: "letter", letter, ends }, body);
    if (ends) this.ended(ends.id);
  }

  /** Tells those who wait on a letter that it has been answered, withdrawn or removed. */
  ended(id: string): void {
    const letter = this.scope.messages.letters.get(id);
    if (!letter) return;
    if (letter.record.end) this.settle(letter);
    this.scope.waits.closed(letter);
  }

  offer(member: Member): void {
    const { connection, mailbox } = member;
    if (!connection || !mailbox.hasUnsent) return;
    const letters = mailbox.sendable();
    const ids = letters.filter((letter) => !letter.record.offered).map((letter) => letter.record.id);
    try {
      // Stored before they leave, or a cancel after a restart would wrongly say "removed".
      if (ids.length > 0) this.scope.commit({ op: "offer", ids });
    } catch (error) {
      this.scope.env.log(`Mail is waiting for the journal: ${errorText(error)}`);
      this.storageRetry.set(STORAGE_RETRY_MS);
      return;
    }
    for (const letter of letters) {
      const notice = this.scope.contacts.noticeForRecipient(letter.record);
      const extras =
        (letter.record.possibleRepeat ? ',"possibleRepeat":true' : "") +
        (notice ? `,"peerCompaction":${JSON.stringify(notice)}` : "");
      mailbox.markSent(letter, this.scope.clock.monotonic());
      const frame = `{"type":"mail","mail":${letter.body}${extras}}`;
      if (member.calls.areSeveral) member.calls.deliver(frame, letter.record.answers);
      else connection.sendText(frame);
    }
  }

  acknowledge(member: Member, ack: Frame<"ack">): void {
    const { contacts, messages, waits } = this.scope;
    const reported = new Set<StoredMessage>();
    for (const stage of STAGES) {
      for (const id of ack[stage] ?? []) {
        const letter = this.acknowledged(member, id, reported);
        if (letter) letter.stage = stage;
      }
    }
    const ids: string[] = [];
    for (const id of ack.released ?? []) {
      const letter = this.acknowledged(member, id, reported);
      if (letter?.body === undefined) continue;
      // Confirmed first: a kill between the two leaves the letter to be offered, and released, again.
      contacts.confirmRecipient(letter.record);
      if (letter.stage === "received") letter.stage = "shown";
      ids.push(id);
    }
    if (ids.length > 0) this.scope.postpone({ op: "release", ids, at: this.scope.clock.now() });
    for (const id of ack.noticed ?? []) {
      const record = messages.letters.get(id)?.record;
      if (record?.from === member.id) contacts.confirmSender(record);
    }
    for (const letter of reported) {
      this.settle(letter);
      waits.report(letter);
    }
    this.offer(member);
  }

  /** Answers as soon as there is something true and lasting to say. */
  report(letter: StoredMessage, answer: (verdict: Receipt) => void): void {
    const recipient = this.scope.registry.get(letter.record.to);
    if (letter.record.remote?.outgoing) {
      if (!recipient?.remote?.awaitResult(letter, answer)) answer(this.verdict(letter));
      return;
    }
    const now = this.scope.clock.monotonic();
    const listening = recipient?.connection
      ? now - (recipient.mailbox.waitingSince ?? now) < SILENCE_MS
      : recipient?.expected;
    if (letter.record.end || letter.stage || !listening) {
      answer(this.verdict(letter));
      return;
    }
    this.awaited.delete(letter);
    this.awaited.set(letter, { answer, deadline: now + SILENCE_MS });
    this.silence.set(SILENCE_MS);
  }

  verdict({ record, stage }: StoredMessage): Receipt {
    const member = this.scope.registry.get(record.to);
    const verdict: Receipt = { messageId: record.id, delivery: "delivered", recipient: member?.party() };
    if (record.remote?.outgoing) return { ...verdict, ...(record.remote.outcome ?? UNCONFIRMED) };
    if (record.end && record.end !== "released") {
      return { ...verdict, delivery: record.offered ? "unknown" : "failed", ...REMOVED[record.end] };
    }
    if (!record.end && !stage) {
      verdict.delivery = "queued";
      verdict.queuedBecause = member?.online ? "silent" : "offline";
    }
    if (stage === "resting") verdict.resting = true;
    if (record.peerCompaction) verdict.peerCompaction = this.scope.contacts.describe(record.peerCompaction);
    return verdict;
  }

  /** Whether a full mailbox is only a moment behind, so that a sender does better to wait. */
  isDraining({ connection, mailbox }: Member): boolean {
    const since = mailbox.waitingSince;
    return connection !== undefined && since !== undefined && this.scope.clock.monotonic() - since < SILENCE_MS;
  }

  /** The recipient's connection has gone. */
  disconnected(member: Member): void {
    member.mailbox.rewind();
    if (!member.expected) for (const letter of member.mailbox.held) this.settle(letter);
  }

  close(): void {
    this.silence.clear();
    this.storageRetry.clear();
  }

  /** The letter, if it is one that `member` can have had. */
  private acknowledged(member: Member, id: string, reported: Set<StoredMessage>): StoredMessage | undefined {
    const letter = this.scope.messages.letters.get(id);
    if (letter?.record.to !== member.id || !letter.record.offered) return undefined;
    member.mailbox.acknowledge(letter);
    reported.add(letter);
    return letter;
  }

  private settle(letter: StoredMessage): void {
    const waiting = this.awaited.get(letter);
    this.awaited.delete(letter);
    waiting?.answer(this.verdict(letter));
  }

  private reportSilent(): void {
    const now = this.scope.clock.monotonic();
    for (const [letter, { deadline }] of this.awaited) {
      if (deadline > now) {
        this.silence.set(deadline - now);
        return;
      }
      this.settle(letter);
    }
  }
}
