import { partiesCalled } from "./broker/protocol/address.ts";
import { LIFETIMES } from "./broker/protocol/limits.ts";
import { quoteName } from "./broker/protocol/names.ts";
import { mailList } from "./conversation/text/peer-text.ts";
import { putBounded } from "./lib/bounded-map.ts";
import { oneLine } from "./lib/text.ts";
import { type Incoming, ParleyError } from "./types.ts";

/** Well above what a mailbox can offer again, so that every repeat is recognised. */
const RETAINED_MESSAGES = 4096;

/** The incoming messages that are in the history, and which of them a reply means. */
export class ReplyTracker {
  private readonly retained = new Map<string, Incoming>();
  private readonly unanswered = new Map<string, Incoming>();
  /** What the present run has been shown, not counting answers that a tool call waited for. */
  private readonly context = new Map<string, Incoming>();
  /** By the ID of their subject, which a fork may hold only later, or never. */
  private readonly notices = new Map<string, string[]>();

  get(messageId: string): Incoming | undefined {
    return this.retained.get(messageId) ?? this.unanswered.get(messageId);
  }

  /** The IDs of parley's notices about a question. */
  noticesAbout(questionId: string): string[] {
    return this.notices.get(questionId) ?? [];
  }

  isPending(messageId: string): boolean {
    return this.unanswered.has(messageId);
  }

  /** The questions that this session owes an answer, oldest first. */
  pending(now: number): Incoming[] {
    for (const [id, { message }] of this.unanswered)
      if (now - message.timestamp > LIFETIMES.mailMs) this.unanswered.delete(id);
    return [...this.unanswered.values()];
  }

  add(incoming: Incoming): void {
    const { id, kind, replyTo, supersedes } = incoming.message;
    putBounded(this.retained, id, incoming, RETAINED_MESSAGES);
    if (kind === "ask") this.unanswered.set(id, incoming);
    if (kind === "notice" && replyTo)
      putBounded(this.notices, replyTo, [...this.noticesAbout(replyTo), id], RETAINED_MESSAGES);
    const ended = kind === "withdrawal" ? replyTo : supersedes;
    if (ended !== undefined) this.settle(ended);
  }

  /** Makes a message one that a bare reply may mean, until the run ends. */
  bringUp({ message }: Incoming): void {
    const subject = this.get(message.kind === "notice" ? (message.replyTo ?? "") : message.id);
    if (subject && isRepliable(subject)) putBounded(this.context, subject.message.id, subject, RETAINED_MESSAGES);
  }

  endContext(): void {
    this.context.clear();
  }

  settle(messageId = ""): void {
    this.unanswered.delete(messageId);
    this.context.delete(messageId);
  }

  reopen(messageId = ""): void {
    const ask = this.retained.get(messageId);
    if (ask) this.unanswered.set(messageId, ask);
  }

  /** The one message that a reply means. Throws, with the candidates, rather than guess. */
  select({ replyTo, to }: { replyTo?: string; to?: string }, now: number): Incoming {
    const senders = to === undefined ? undefined : this.sendersCalled(to);
    if (replyTo !== undefined) return this.exact(replyTo, senders);
    const wanted = ({ from }: Incoming): boolean => senders?.has(from.id) ?? true;
    const pending = this.pending(now);
    let candidates = likelySubjects(pending.filter(wanted), [...this.context.values()].filter(wanted));
    if (candidates.length === 0 && senders)
      candidates = latestOfEach([...this.retained.values()].filter(isRepliable).filter(wanted));
    if (candidates.length === 1) return candidates[0] as Incoming;
    if (candidates.length > 1) {
      throw new ParleyError(
        "E_REPLY_TARGET",
        `This reply could mean several messages. Give replyTo:\n${listed(candidates)}`,
      );
    }
    const none =
      to === undefined
        ? "There is no message to reply to."
        : `There is no message from ${JSON.stringify(oneLine(to, 200))}.`;
    const next = pending.length > 0 ? `Pending:\n${listed(pending)}` : "Give replyTo, or use send.";
    throw new ParleyError("E_REPLY_TARGET", `${none} ${next}`);
  }

  private exact(replyTo: string, senders: Set<string> | undefined): Incoming {
    const incoming = this.get(replyTo);
    if (!incoming || !isRepliable(incoming)) {
      throw new ParleyError(
        "E_REPLY_TARGET",
        `${oneLine(replyTo, 200)} is not the ID of a message from another session. Use pending to see the open questions.`,
      );
    }
    if (senders && !senders.has(incoming.from.id)) {
      throw new ParleyError(
        "E_REPLY_TARGET",
        `Message ${replyTo} is from ${quoteName(incoming.from)}, which is not who "to" names. Drop one of the two.`,
      );
    }
    return incoming;
  }

  /** The IDs of the senders that an address fits. */
  private sendersCalled(to: string): Set<string> {
    const parties = [...this.retained.values(), ...this.unanswered.values()].map(({ from }) => from);
    const distinct = [...new Map(parties.map((party) => [`${party.id} ${party.name}`, party])).values()];
    return new Set(partiesCalled(to, distinct).map(({ id }) => id));
  }
}

/**
 * What a reply with no ID could mean. Questions shown in this run come first. A note shown in this run comes before
 * its sender's older questions, so that thanks for a note never close one. Each sender keeps one candidate at least.
 */
function likelySubjects(pending: Incoming[], context: Incoming[]): Incoming[] {
  const shownAsks = pending.filter((ask) => context.includes(ask));
  const others = latestOfEach(context.filter(({ message }) => message.kind !== "ask"));
  const sentNote = (ask: Incoming): boolean =>
    others.some(({ from, message }) => from.id === ask.from.id && message.kind === "note");
  const asks = shownAsks.length > 0 ? shownAsks : pending.filter((ask) => !sentNote(ask));
  return [...asks, ...others.filter(({ from }) => !asks.some((ask) => ask.from.id === from.id))];
}

function latestOfEach(mail: Incoming[]): Incoming[] {
  return [...new Map(mail.map((incoming) => [incoming.from.id, incoming])).values()];
}

function isRepliable({ message, local }: Incoming): boolean {
  return !local && message.kind !== "withdrawal" && message.kind !== "expiry";
}

function listed(mail: Incoming[]): string {
  return mailList(mail.map(({ from, message: { id, kind, content } }) => ({ id, kind, from, preview: content.text })));
}
