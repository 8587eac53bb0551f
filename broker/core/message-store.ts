import { surplus } from "../../lib/bounded-map.ts";
import { LIFETIMES, LIMITS } from "../protocol/limits.ts";
import type { QuestionStatus } from "../protocol/types.ts";
import { type JournalModel, type Place, type SnapshotLine, TYPICAL_RECORD_BYTES } from "../store/journal.ts";
import { DeadBodies } from "./dead-bodies.ts";
import { Member, type MemberRecord, unregisteredRecord } from "./member.ts";
import { MessageIndex } from "./message-index.ts";
import { Registry } from "./registry.ts";
import { type MessageRecord, type RemoteOutcome, type Removal, StoredMessage } from "./stored-message.ts";

/** What a new message, or a removal, does to an earlier message. One record holds both, so a kill cannot part them. */
export interface Ending {
  id: string;
  /** `answered` and `closed` end a question, and leave it in its mailbox. */
  as: Removal | "answered" | "closed";
  final?: QuestionStatus;
}

/** The records of a mail journal. The stored keys `letter` and `heir` mean a message and a successor. */
export type MailRecord =
  | { op: "member"; member: MemberRecord }
  | { op: "forget"; id: string }
  | { op: "letter"; letter: MessageRecord; ends?: Ending }
  /** Its body is the preview of an open question whose own body is not on the disk. */
  | { op: "preview"; id: string }
  | { op: "end"; ends: Ending; at: number }
  | { op: "offer"; ids: string[] }
  | { op: "release"; ids: string[]; at: number }
  | { op: "inherit"; ids: string[]; heir: string }
  | { op: "outcome"; id: string; outcome: RemoteOutcome; at: number };

/** The state in a scope's mail journal. Live handling and replay both change it through `apply`. */
export class MessageStore implements JournalModel<MailRecord> {
  readonly registry = new Registry();
  /** In order of acceptance. */
  readonly byId = new Map<string, StoredMessage>();
  heldBytes = 0;
  readonly deadBodies: DeadBodies = new DeadBodies(this);
  private accepted = 0;
  private readonly byQualifiedId = new Map<string, StoredMessage>();
  private readonly openBySender = new MessageIndex("from");
  private readonly openByRecipient = new MessageIndex("to");
  private readonly settled = new MessageIndex("from");

  /** `allMail` counts the bytes that all scopes hold together. */
  constructor(private readonly allMail: { bytes: number }) {}

  apply(record: MailRecord, body?: string, place?: Place): void {
    switch (record.op) {
      case "member":
        this.putMember(record.member);
        break;
      case "forget":
        this.registry.remove(this.registry.get(record.id));
        break;
      case "letter":
        this.add(record.letter, body, place);
        if (record.ends) this.end(record.ends, record.letter.acceptedAt);
        break;
      case "preview":
        this.putPreview(record.id, body, place);
        break;
      case "end":
        this.end(record.ends, record.at);
        break;
      case "offer":
        for (const message of this.known(record.ids)) message.record.offered = true;
        break;
      case "release":
        for (const message of this.known(record.ids)) this.takeOut(message, "released", record.at);
        break;
      case "inherit":
        for (const message of this.known(record.ids)) this.moveTo(message, record.heir);
        this.registry.get(record.heir)?.mailbox.sort();
        break;
      case "outcome":
        this.conclude(record.id, record.outcome, record.at);
        break;
    }
  }

  *snapshot(): Iterable<SnapshotLine<MailRecord>> {
    for (const member of this.registry.all()) if (!member.remote) yield [{ op: "member", member: member.record }];
    for (const message of this.byId.values()) {
      const { record, body, place, preview } = message;
      yield [{ op: "letter", letter: record }, body, place];
      if (!record.open || body !== undefined || !preview) continue;
      message.previewPlace ??= { offset: -1, json: "", bodyBytes: Buffer.byteLength(preview) };
      yield [{ op: "preview", id: record.id }, preview, message.previewPlace];
    }
  }

  get liveBytes(): number {
    return this.heldBytes + TYPICAL_RECORD_BYTES * (this.byId.size + this.registry.size);
  }

  rewritten(): void {
    this.deadBodies.clear();
  }

  /** By its local ID or, when it crossed a link, by its qualified one. */
  find(id: string): StoredMessage | undefined {
    return this.byQualifiedId.get(id) ?? this.byId.get(id);
  }

  askedBy(senderId: string): ReadonlySet<StoredMessage> {
    return this.openBySender.of(senderId);
  }

  owedBy(recipientId: string): ReadonlySet<StoredMessage> {
    return this.openByRecipient.of(recipientId);
  }

  /** Oldest first. */
  openQuestions(): StoredMessage[] {
    return this.openBySender.all().sort((a, b) => a.sequence - b.sequence);
  }

  /** Whether the mail of all scopes together leaves room for this much more. */
  hasRoomFor(bytes: number): boolean {
    return this.allMail.bytes + bytes <= LIMITS.allMailBytes;
  }

  /** Whether finding no message proves that one sent at `sentAt` was never accepted. */
  remembersAllSince(senderId: string, sentAt: number, now: number): boolean {
    return sentAt <= now && now - sentAt < LIFETIMES.routeMs && this.settled.of(senderId).size < LIMITS.routesPerSender;
  }

  /** Drops old settled messages and departed members. This needs no record, because replay is followed by it too. */
  forgetOld(now: number): void {
    for (const message of this.settled.all())
      if (now - (message.record.settledAt as number) >= LIFETIMES.routeMs) this.forget(message);
    const forgettable = [...this.registry.all()]
      .filter((member) => !member.online && member.connections.length === 0 && member.record.leftAt !== undefined)
      .filter(({ id, mailbox }) => mailbox.held.size + this.askedBy(id).size + this.owedBy(id).size === 0)
      .sort((a, b) => (b.record.leftAt as number) - (a.record.leftAt as number));
    for (const [index, member] of forgettable.entries()) {
      const isOld = now - (member.record.leftAt as number) >= member.rules.rememberedMs;
      if (isOld || index >= LIMITS.departed) this.registry.remove(member);
    }
  }

  private putMember(record: MemberRecord): Member {
    const member = this.registry.get(record.identity.id) ?? new Member(record);
    // Earlier releases let a session have the person's ID. Its mail now waits for the person.
    if (member === this.registry.person) return member;
    if (member.record.identity.piSessionId !== record.identity.piSessionId)
      this.leaveHistory(member, record.identity.succeeds === member.id);
    member.record = record;
    this.registry.put(member);
    return member;
  }

  /** A new Pi session under a stable ID has not seen what the last one was shown. */
  private leaveHistory(member: Member, takesQuestions: boolean): void {
    for (const { record } of member.mailbox.held) record.possibleRepeat = record.offered;
    if (takesQuestions) return;
    for (const { record } of this.owedBy(member.id))
      if (record.end) record.leftIn ??= member.record.identity.piSessionId;
  }

  private add(record: MessageRecord, body: string | undefined, place: Place | undefined): void {
    // Replay has no sweep between its records, so an ID that was forgotten and used again can come twice.
    const earlier = this.byId.get(record.id);
    if (earlier) {
      this.end({ id: record.id, as: "expired" }, record.acceptedAt);
      this.forget(earlier);
    }
    const message = new StoredMessage(record, body, place, this.accepted++);
    this.byId.set(record.id, message);
    if (record.remote) this.byQualifiedId.set(record.remote.id, message);
    if (record.open) this.open(message);
    if (body === undefined) {
      this.settleIfDone(message, record.settledAt ?? record.acceptedAt);
    } else {
      this.recipientOf(message).mailbox.add(message);
      this.count(message.bytes);
    }
  }

  private putPreview(id: string, preview: string | undefined, place: Place | undefined): void {
    const question = this.byId.get(id);
    if (question?.record.open && preview && !question.hasStoredPreview) {
      question.preview = preview;
      question.previewPlace = place;
    } else if (place) this.deadBodies.add(place);
  }

  /** When a member's own record was lost to damage, its mail still waits for its ID. */
  private recipientOf({ record }: StoredMessage): Member {
    return (
      this.registry.get(record.to) ?? this.putMember(unregisteredRecord(record.to, "transient", "/", record.acceptedAt))
    );
  }

  private end({ id, as, final }: Ending, at: number): void {
    const message = this.byId.get(id);
    if (!message) return;
    const { record } = message;
    this.close(message);
    if (final) record.final = final;
    if (as === "answered") record.answered = true;
    if (as === "cancelled") record.withdrawn = true;
    // A replaced answer still goes out, ahead of its replacement: nothing else would end the asker's wait.
    const stays = record.offered || (as === "superseded" && record.kind === "answer");
    if (as === "expired" || ((as === "cancelled" || as === "superseded") && !stays)) this.takeOut(message, as, at);
    // The person has no connection to release a question, so the answer does it.
    if (as === "answered" && record.to === this.registry.person.id) this.takeOut(message, "released", at);
    this.settleIfDone(message, at);
    // An answer that was taken back unseen leaves its question waiting again.
    const wasTakenBack = as === "cancelled" && record.kind === "answer" && !record.offered;
    const question = wasTakenBack ? this.byId.get(record.answers ?? "") : undefined;
    if (question && !question.record.withdrawn && !question.record.final) this.open(question);
  }

  private conclude(id: string, outcome: RemoteOutcome, at: number): void {
    const record = this.byId.get(id)?.record;
    if (!record?.remote) return;
    record.remote.outcome = outcome;
    if (outcome.delivery === "failed") this.end({ id, as: "closed" }, at);
    else if (record.answers) this.end({ id: record.answers, as: "answered" }, at);
  }

  private open(question: StoredMessage): void {
    const { record } = question;
    record.open = true;
    record.settledAt = record.answered = question.reported = undefined;
    this.settled.delete(question);
    this.openBySender.add(question);
    this.openByRecipient.add(question);
  }

  private close(question: StoredMessage): void {
    question.record.open = undefined;
    this.openBySender.delete(question);
    this.openByRecipient.delete(question);
    if (question.hasStoredPreview) this.deadBodies.add(question.previewPlace as Place);
    question.previewPlace = undefined;
  }

  private takeOut(message: StoredMessage, end: NonNullable<MessageRecord["end"]>, at: number): void {
    if (message.body === undefined) return;
    this.recipientOf(message).mailbox.remove(message);
    this.count(-message.bytes);
    if (message.place) this.deadBodies.add(message.place);
    if (end === "released") message.record.offered = true;
    message.finish(end);
    this.settleIfDone(message, at);
  }

  /** Moves unread mail, or an open question that has been read, to a successor. */
  private moveTo(message: StoredMessage, successorId: string): void {
    const { record } = message;
    const isHeld = message.body !== undefined;
    if (!isHeld && !record.open) return;
    if (isHeld) this.recipientOf(message).mailbox.remove(message);
    this.openByRecipient.delete(message);
    record.to = successorId;
    record.possibleRepeat = record.offered;
    record.leftIn = message.progress = undefined;
    message.requeue();
    if (record.open) this.openByRecipient.add(message);
    if (isHeld) this.recipientOf(message).mailbox.add(message);
  }

  private settleIfDone(message: StoredMessage, at: number): void {
    if (message.body !== undefined || message.record.open) return;
    message.record.settledAt ??= at;
    for (const old of surplus(this.settled.add(message), LIMITS.routesPerSender)) this.forget(old);
  }

  private forget(message: StoredMessage): void {
    this.byId.delete(message.record.id);
    if (message.record.remote) this.byQualifiedId.delete(message.record.remote.id);
    this.settled.delete(message);
  }

  private count(bytes: number): void {
    this.heldBytes += bytes;
    this.allMail.bytes += bytes;
  }

  private known(ids: string[]): StoredMessage[] {
    return ids.map((id) => this.byId.get(id)).filter((message) => message !== undefined);
  }
}
