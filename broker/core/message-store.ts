import { surplus } from "../../lib/bounded-map.ts";
import { LIFETIMES, LIMITS } from "../protocol/limits.ts";
import type { JournalModel } from "../store/journal.ts";
import { Member, type MemberRecord } from "./member.ts";
import { Registry } from "./registry.ts";
import type { MessageRecord, RemoteOutcome, Removal, StoredMessage } from "./stored-message.ts";

export const MAIL_FORMAT_VERSION = 1;

/** What a new letter, or a removal, does to an earlier letter. One record holds both, so a kill cannot part them. */
export interface Ending {
  id: string;
  as: Removal | "answered";
}

export type MailRecord =
  | { op: "member"; member: MemberRecord }
  | { op: "letter"; letter: MessageRecord; ends?: Ending }
  | { op: "end"; ends: Ending; at: number }
  | { op: "offer"; ids: string[] }
  | { op: "release"; ids: string[]; at: number }
  | { op: "inherit"; ids: string[]; heir: string }
  | { op: "outcome"; id: string; outcome: RemoteOutcome; at: number };

/** The state in a scope's mail journal. Live handling and replay both change it through `apply`. */
export class MessageStore implements JournalModel<MailRecord> {
  readonly registry = new Registry();
  /** In order of acceptance. */
  readonly letters = new Map<string, StoredMessage>();
  heldBytes = 0;
  /** The journal file still has bodies that have left their mailboxes. */
  hasDeadBodies = false;
  private accepted = 0;
  private readonly byQualifiedId = new Map<string, StoredMessage>();
  private readonly openAsks = new LettersBySender();
  private readonly settled = new LettersBySender();

  apply(record: MailRecord, body?: string): void {
    switch (record.op) {
      case "member":
        this.putMember(record.member);
        break;
      case "letter":
        this.addLetter(record.letter, body);
        if (record.ends) this.end(record.ends, record.letter.acceptedAt);
        break;
      case "end":
        this.end(record.ends, record.at);
        break;
      case "offer":
        for (const letter of this.known(record.ids)) letter.record.offered = true;
        break;
      case "release":
        for (const letter of this.known(record.ids)) this.takeOut(letter, "released", record.at);
        break;
      case "inherit":
        for (const letter of this.known(record.ids)) this.moveTo(letter, record.heir);
        this.registry.get(record.heir)?.mailbox.sort();
        break;
      case "outcome":
        this.conclude(record.id, record.outcome, record.at);
        break;
    }
  }

  *snapshot(): Iterable<[MailRecord, string?]> {
    for (const member of this.registry.all()) if (!member.remote) yield [{ op: "member", member: member.record }];
    for (const letter of this.letters.values()) yield [{ op: "letter", letter: letter.record }, letter.body];
  }

  /** By its local ID or, when it crossed a link, by its qualified one. */
  find(id: string): StoredMessage | undefined {
    return this.byQualifiedId.get(id) ?? this.letters.get(id);
  }

  openAsksOf(senderId: string): ReadonlySet<StoredMessage> {
    return this.openAsks.of(senderId);
  }

  allOpenAsks(): StoredMessage[] {
    return this.openAsks.all();
  }

  /** Whether finding no letter proves that one sent at `sentAt` was never accepted. */
  remembersAllSince(senderId: string, sentAt: number, now: number): boolean {
    return sentAt <= now && now - sentAt < LIFETIMES.routeMs && this.settled.of(senderId).size < LIMITS.routesPerSender;
  }

  /** Forgetting needs no record: replay is followed by the same sweep. */
  forgetOld(now: number): void {
    for (const letter of this.letters.values()) {
      const { settledAt } = letter.record;
      if (settledAt !== undefined && now - settledAt >= LIFETIMES.routeMs) this.forget(letter);
    }
    const forgettable = [...this.registry.all()]
      .filter((member) => !member.online && member.record.leftAt !== undefined && member.mailbox.held.size === 0)
      .filter((member) => this.openAsks.of(member.id).size === 0)
      .sort((a, b) => (b.record.leftAt as number) - (a.record.leftAt as number));
    for (const [index, member] of forgettable.entries()) {
      const lifetime = member.role === "transient" ? TRANSIENT_LIFETIME_MS : LIFETIMES.mailMs;
      if (index >= LIMITS.departed || now - (member.record.leftAt as number) >= lifetime) this.registry.remove(member);
    }
  }

  private putMember(record: MemberRecord): Member {
    const member = this.registry.get(record.identity.id) ?? new Member(record);
    if (member.record.identity.piSessionId !== record.identity.piSessionId) this.leaveHistory(member);
    member.record = record;
    this.registry.put(member);
    return member;
  }

  /** A new Pi session under a stable ID has not seen what the last one was shown. */
  private leaveHistory(member: Member): void {
    for (const { record } of member.mailbox.held) record.possibleRepeat = record.offered;
    for (const ask of this.openAsks.all()) {
      if (ask.record.to !== member.id || !ask.record.end) continue;
      ask.record.leftIn ??= member.record.identity.piSessionId;
      ask.stage = undefined;
    }
  }

  private addLetter(record: MessageRecord, body: string | undefined): void {
    // Replay has no sweep between its records, so an ID that was forgotten and used again can come twice.
    const earlier = this.letters.get(record.id);
    if (earlier) {
      this.end({ id: record.id, as: "expired" }, record.acceptedAt);
      this.forget(earlier);
    }
    const bytes = body === undefined ? 0 : Buffer.byteLength(body);
    const letter: StoredMessage = { record, body, bytes, sequence: this.accepted++, stage: undefined };
    this.letters.set(record.id, letter);
    if (record.remote) this.byQualifiedId.set(record.remote.id, letter);
    if (record.open) this.openAsks.add(letter);
    if (body === undefined) {
      this.settleIfDone(letter, record.settledAt ?? record.acceptedAt);
    } else {
      this.recipientOf(letter).mailbox.add(letter);
      this.heldBytes += letter.bytes;
    }
  }

  /** When a member's own record was lost to damage, its mail still waits for its ID. */
  private recipientOf({ record }: StoredMessage): Member {
    return (
      this.registry.get(record.to) ??
      this.putMember({
        identity: { id: record.to, endpointEpoch: "lost", pid: 0, startedAt: 0, role: "transient" },
        name: record.to,
        cwd: "/",
        since: record.acceptedAt,
        leftAt: record.acceptedAt,
      })
    );
  }

  private end({ id, as }: Ending, at: number): void {
    const letter = this.letters.get(id);
    if (!letter) return;
    const { record } = letter;
    this.setOpen(letter, false);
    if (as === "cancelled") record.withdrawn = true;
    // A replaced answer still goes out, ahead of its replacement: nothing else would end the asker's wait.
    const stays = record.offered || (as === "superseded" && record.answers !== undefined);
    if (as === "expired" || (as !== "answered" && !stays)) this.takeOut(letter, as, at);
    this.settleIfDone(letter, at);
    // An answer that was taken back unseen leaves its question waiting again.
    const ask = as === "cancelled" && !record.offered ? this.letters.get(record.answers ?? "") : undefined;
    if (ask && !ask.record.withdrawn) this.setOpen(ask, true);
  }

  private conclude(id: string, outcome: RemoteOutcome, at: number): void {
    const record = this.letters.get(id)?.record;
    if (!record?.remote) return;
    record.remote.outcome = outcome;
    const closed = outcome.delivery === "failed" ? id : record.answers;
    if (closed) this.end({ id: closed, as: "answered" }, at);
  }

  private setOpen(letter: StoredMessage, open: boolean): void {
    letter.record.open = open || undefined;
    if (open) {
      letter.record.settledAt = undefined;
      this.settled.delete(letter);
      this.openAsks.add(letter);
    } else this.openAsks.delete(letter);
  }

  private takeOut(letter: StoredMessage, end: MessageRecord["end"], at: number): void {
    if (letter.body === undefined) return;
    this.recipientOf(letter).mailbox.remove(letter);
    this.heldBytes -= letter.bytes;
    this.hasDeadBodies = true;
    letter.body = undefined;
    letter.record.end = end;
    this.settleIfDone(letter, at);
  }

  private moveTo(letter: StoredMessage, heir: string): void {
    if (letter.body === undefined) return;
    this.recipientOf(letter).mailbox.remove(letter);
    letter.record.to = heir;
    letter.record.possibleRepeat = letter.record.offered;
    letter.stage = undefined;
    this.recipientOf(letter).mailbox.add(letter);
  }

  private settleIfDone(letter: StoredMessage, at: number): void {
    if (letter.body !== undefined || letter.record.open) return;
    letter.record.settledAt ??= at;
    for (const old of surplus(this.settled.add(letter), LIMITS.routesPerSender)) this.forget(old);
  }

  private forget(letter: StoredMessage): void {
    this.letters.delete(letter.record.id);
    if (letter.record.remote) this.byQualifiedId.delete(letter.record.remote.id);
    this.settled.delete(letter);
  }

  private known(ids: string[]): StoredMessage[] {
    return ids.map((id) => this.letters.get(id)).filter((letter) => letter !== undefined);
  }
}

const TRANSIENT_LIFETIME_MS = 60_000;
const NO_LETTERS: ReadonlySet<StoredMessage> = new Set();

class LettersBySender {
  private readonly bySender = new Map<string, Set<StoredMessage>>();

  of(senderId: string): ReadonlySet<StoredMessage> {
    return this.bySender.get(senderId) ?? NO_LETTERS;
  }

  all(): StoredMessage[] {
    return [...this.bySender.values()].flatMap((letters) => [...letters]);
  }

  add(letter: StoredMessage): Set<StoredMessage> {
    let letters = this.bySender.get(letter.record.from);
    if (!letters) {
      letters = new Set();
      this.bySender.set(letter.record.from, letters);
    }
    return letters.add(letter);
  }

  delete(letter: StoredMessage): void {
    const letters = this.bySender.get(letter.record.from);
    if (letters?.delete(letter) && letters.size === 0) this.bySender.delete(letter.record.from);
  }
}
