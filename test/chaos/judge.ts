/** Holds the product to its promise, from what the models were sent and what their calls returned. */
import type { ModelRequest, Tokeniser } from "../support/model.ts";
import type { Json } from "../support/session-file.ts";
import type { Context } from "./context.ts";

export const FAULTS = {
  unread: "accepted, never read, and its sender was not told",
  repeated: "twice in one context",
  misaddressed: "read by a session that it was not meant for",
  refused: "read, though its sender was told that it never would be",
  overflow: "a request that mail made too large",
  stalled: "an open question at rest that was not reported to its asker",
  deaf: "a session at rest that mail did not wake",
  crashed: "Pi exited or hung, or an extension threw",
} as const;

export type Fault = keyof typeof FAULTS;

/** A notice that tells a sender that its message will not be read. */
const NOT_READ = /expired|unread|(not|never)( been)? (read|delivered)/;

export interface Draft {
  kind: "note" | "ask" | "answer";
  /** The names of those whom the sender has in mind. */
  meant: string[];
  /** The one session that it is for, if it was addressed by ID. */
  exactId?: string;
  /** The ID of the question that it answers. */
  answers?: string;
  /** It goes to several sessions, each under its own ID. */
  toMany?: boolean;
}

/** One text that a model sent, known by the marker that it starts with. */
export interface Mail extends Draft {
  marker: string;
  senderId: string;
  /** The sessions whose models answered a request that held it, by the ID that it had there. */
  readers: Map<string | undefined, Set<string>>;
}

/** What a sender was told about one recipient of a message. */
export interface Delivery {
  mail: Mail;
  messageId: string;
  recipientId: string | undefined;
  accepted: boolean;
  refused: boolean;
  receiptAt: number;
  /** The calls whose results say why the question is not being answered. */
  stallResults: string[];
}

export class Judge {
  readonly faults: { fault: Fault; detail: string }[] = [];
  readonly tally: Record<string, number> = {};
  readonly mail = new Map<string, Mail>();
  readonly deliveries = new Map<string, Delivery>();
  readonly #calls = new Map<string, Mail>();
  readonly #waits = new Map<string, string>();
  readonly #withdrawn = new Set<string>();
  readonly #reported = new Set<string>();
  /** Lines about a message that a model has read, by the message's ID. */
  readonly #notices = new Map<string, Map<string, string>>();
  readonly #resultsRead = new Set<string>();

  /** `ranBeside` says whether two sessions had run at the same time, in different terminals. */
  constructor(private readonly ranBeside: (one: string, other: string) => boolean) {}

  count(what: string, times = 1): void {
    this.tally[what] = (this.tally[what] ?? 0) + times;
  }

  /** Each subject counts once for each kind of fault. */
  found(fault: Fault, subject: string, detail: string): void {
    if (this.#reported.has(fault + subject)) return;
    this.#reported.add(fault + subject);
    this.faults.push({ fault, detail: `${subject} ${detail}` });
  }

  /** Records the call with which a model sends something, and returns the marker that its text must start with. */
  sending(callId: string, senderId: string, draft: Draft): string {
    const mail = { ...draft, marker: `mail-${this.mail.size}`, senderId, readers: new Map() };
    this.mail.set(mail.marker, mail);
    this.#calls.set(callId, mail);
    return mail.marker;
  }

  /** Records a call of `wait` for the answer to a question. */
  waiting(callId: string, messageId: string): void {
    this.#waits.set(callId, messageId);
  }

  withdrawing(messageId: string): void {
    this.#withdrawn.add(messageId);
  }

  /** Takes the `details` of a tool result. */
  returned(callId: string, details: Json | undefined): void {
    const mail = this.#calls.get(callId);
    if (!details) return;
    const cancelled = this.deliveries.get(details.messageId);
    if (cancelled && details.cancellation === "removed_from_mailbox") cancelled.refused = true;
    const awaited = this.deliveries.get(this.#waits.get(callId) ?? "");
    if (awaited && reportsStall(details.waitEnd)) awaited.stallResults.push(callId);
    if (!mail) {
      if (details.error || details.waitEnd) this.count(`other calls: ${details.code ?? details.waitEnd}`);
      return;
    }
    for (const outcome of (details.outcomes ?? [details]) as Json[]) {
      const { messageId, delivery, recipient, waitEnd = details.waitEnd } = outcome;
      const accepted = delivery === "delivered" || delivery === "queued";
      this.count(accepted ? "accepted" : `not accepted: ${outcome.code}`);
      if (outcome.interrupted) this.count("readers interrupted");
      if (outcome.quiet) this.count("accepted quietly");
      if (!messageId) continue;
      if (waitEnd === "aborted") this.#withdrawn.add(messageId);
      if (waitEnd) this.count(`wait ended: ${waitEnd}`);
      this.deliveries.set(messageId, {
        mail,
        messageId,
        recipientId: recipient?.id,
        accepted,
        refused: delivery === "failed",
        receiptAt: performance.now(),
        stallResults: reportsStall(waitEnd) ? [callId] : [],
      });
    }
  }

  /** Takes each request but a summariser's, once it has ended. `name` is that of the session that made it. */
  requested(name: string, context: Context, outcome: ModelRequest["outcome"]): void {
    const { sessionId, sightings, mentions, results } = context;
    const seen = new Set<string>();
    for (const { marker, messageId, fetched } of sightings) {
      const mail = this.mail.get(marker) as Mail;
      const key = mail.toMany ? `${marker} (${messageId})` : marker;
      if (!fetched && seen.has(key)) this.found("repeated", key, `is twice in a request of ${name} ${sessionId}`);
      if (!fetched) seen.add(key);
      if (!mail.meant.includes(name)) this.found("misaddressed", key, `was for ${mail.meant}, and reached ${name}`);
      else if (mail.exactId && this.ranBeside(mail.exactId, sessionId) && mail.readers.size === 0)
        this.found("misaddressed", key, `was for ${mail.exactId}, and reached its namesake ${sessionId}`);
      if (outcome === "answered")
        mail.readers.set(messageId, (mail.readers.get(messageId) ?? new Set()).add(sessionId));
    }
    if (outcome !== "answered") return;
    for (const callId of results) this.#resultsRead.add(callId);
    for (const { messageId, line } of mentions)
      this.#notices.set(messageId, (this.#notices.get(messageId) ?? new Map()).set(`${name}: ${line}`, sessionId));
  }

  /** An overflow is mail's doing if the request would have fitted without the mail that is new in it. */
  overflowed(name: string, { sessionId, mailText }: Context, excess: number, tokeniser: Tokeniser): void {
    const tokens = tokeniser(mailText.new);
    if (tokens < excess) this.count("overflows that new mail did not cause");
    else this.found("overflow", `${name} ${sessionId}`, `was ${excess} tokens over, with ${tokens} of new mail`);
  }

  wasRead({ mail, messageId }: Delivery): boolean {
    return mail.toMany ? mail.readers.has(messageId) : mail.readers.size > 0;
  }

  /** Accepted mail that no model has read, and whose sender has neither taken it back nor been told. */
  unread(): Delivery[] {
    return [...this.deliveries.values()].filter(
      (delivery) =>
        delivery.accepted &&
        !this.wasRead(delivery) &&
        !this.#withdrawn.has(delivery.messageId) &&
        !this.#noticesToSender(delivery).some((line) => NOT_READ.test(line)),
    );
  }

  /** Accepted questions from these sessions that are not answered, withdrawn or reported to the asker's model. */
  unsettledQuestions(askerIds: string[]): Delivery[] {
    const answered = new Set<string | undefined>();
    for (const { mail, accepted } of this.deliveries.values()) if (accepted) answered.add(mail.answers);
    for (const mail of this.mail.values()) if (mail.readers.size > 0) answered.add(mail.answers);
    return this.questionsOf(askerIds).filter(
      (question) =>
        !answered.has(question.messageId) &&
        !this.#withdrawn.has(question.messageId) &&
        !question.stallResults.some((callId) => this.#resultsRead.has(callId)) &&
        // A late receipt says nothing of whether an answer will come.
        this.#noticesToSender(question).every((line) => /interrupted message/.test(line)),
    );
  }

  questionsOf(askerIds: string[]): Delivery[] {
    return [...this.deliveries.values()].filter(
      ({ mail, accepted }) => accepted && mail.kind === "ask" && askerIds.includes(mail.senderId),
    );
  }

  /** Call once every session has had the chance to read its mail. */
  conclude(): void {
    for (const delivery of this.unread()) this.found("unread", describe(delivery), "");
    for (const delivery of this.deliveries.values()) {
      if (delivery.refused && this.wasRead(delivery)) this.found("refused", describe(delivery), "");
      if (!delivery.accepted) continue;
      if (this.wasRead(delivery)) this.count("read");
      else if (this.#withdrawn.has(delivery.messageId)) this.count("withdrawn unread");
      else if (this.#noticesToSender(delivery).some((line) => NOT_READ.test(line))) this.count("reported as unread");
    }
  }

  #noticesToSender({ mail, messageId }: Delivery): string[] {
    const notices = [...(this.#notices.get(messageId) ?? [])];
    return notices.filter(([, readerId]) => readerId === mail.senderId).map(([line]) => line);
  }
}

export function describe({ mail, messageId, recipientId }: Delivery): string {
  return `${mail.marker} (${mail.kind} ${messageId} from ${mail.senderId} to ${recipientId})`;
}

function reportsStall(waitEnd: string | undefined): boolean {
  return waitEnd === "stalled" || waitEnd === "away" || waitEnd === "lost" || waitEnd === "expired";
}
