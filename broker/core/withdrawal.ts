import { errorText } from "../../lib/text.ts";
import type { Message, Receipt } from "../../types.ts";
import { LIFETIMES } from "../protocol/limits.ts";
import type { Frame, Results } from "../protocol/types.ts";
import type { Member } from "./member.ts";
import type { Ending } from "./message-store.ts";
import type { Scope } from "./scope.ts";
import type { StoredMessage } from "./stored-message.ts";

type Query = Pick<Frame<"lookup" | "cancel">, "messageId" | "sentAt">;

export function lookUp(scope: Scope, sender: Member, query: Query): Receipt {
  const { messageId, sentAt } = query;
  const letter = ownLetter(scope, sender, query);
  if (letter) return scope.dispatcher.verdict(letter);
  return !scope.hasAccepted(messageId) && scope.absenceIsProof(sender, sentAt)
    ? { messageId, delivery: "failed", code: "E_DELIVERY_FAILED", reason: "The broker never accepted it." }
    : {
        messageId,
        delivery: "unknown",
        code: "E_DELIVERY_UNKNOWN",
        reason: "The broker no longer has a record of it.",
      };
}

/** Throws when the journal refuses, and then nothing has changed. */
export function cancel(scope: Scope, sender: Member, query: Query): Results["cancel"] {
  const letter = ownLetter(scope, sender, query);
  if (letter?.record.remote?.outgoing) return cancelRemote(scope, sender, letter);
  if (letter && !letter.record.withdrawn) {
    const ends: Ending = { id: letter.record.id, as: "cancelled" };
    const recipient = scope.registry.get(letter.record.to);
    if (letter.record.offered && recipient)
      notify(scope, { from: sender, to: recipient, kind: "withdrawal", text: "" }, ends);
    else if (!letter.record.end || letter.record.open) endQuietly(scope, ends);
  }
  const verdict = lookUp(scope, sender, query);
  if (letter?.record.offered)
    return { cancellation: letter.record.withdrawn ? "withdrawal_requested" : "unknown", verdict };
  if (letter?.record.end === "cancelled") return { cancellation: "removed_from_mailbox", verdict };
  return { cancellation: verdict.delivery === "failed" ? "not_delivered" : "unknown", verdict };
}

/** Asking twice is harmless, so a request that could not cross the link can be made again later. */
function cancelRemote(scope: Scope, sender: Member, letter: StoredMessage): Results["cancel"] {
  const { record } = letter;
  const verdict = scope.dispatcher.verdict(letter);
  if (verdict.delivery === "failed") return { cancellation: "not_delivered", verdict };
  if (!record.withdrawn) endQuietly(scope, { id: record.id, as: "cancelled" });
  if (scope.registry.get(record.to)?.remote?.withdraw(sender, record))
    return { cancellation: "withdrawal_requested", verdict };
  const reason = "The withdrawal could not be passed to the other machine. Cancel again when its recipient is listed.";
  return { cancellation: "unknown", verdict: { ...verdict, reason } };
}

/** Ends mail and questions that have waited a day, and mail for a one-time command that has exited. */
export function expire(scope: Scope): void {
  const now = scope.clock.now();
  for (const letter of [...scope.messages.letters.values()]) {
    const { record } = letter;
    if (record.settledAt !== undefined) continue;
    if (now - record.acceptedAt >= LIFETIMES.mailMs) expireLetter(scope, letter, "within 24 hours");
  }
}

export function expireLetter(scope: Scope, { record, body }: StoredMessage, when: string): void {
  const ends: Ending = { id: record.id, as: "expired" };
  const sender = scope.registry.get(record.from);
  const recipient = scope.registry.get(record.to);
  const worthReporting = record.kind !== "expiry" && record.kind !== "withdrawal" && !record.withdrawn;
  try {
    if (worthReporting && sender && !sender.remote && sender.role !== "transient") {
      const fate = body === undefined ? "answered" : record.offered ? "confirmed as read" : "delivered";
      notify(
        scope,
        { from: recipient ?? sender, to: sender, kind: "expiry", text: `It was not ${fate} ${when}.` },
        ends,
      );
    } else endQuietly(scope, ends);
  } catch (error) {
    scope.env.log(`Mail is kept past its expiry: ${errorText(error)}`);
  }
}

function ownLetter(scope: Scope, sender: Member, { messageId }: Query): StoredMessage | undefined {
  const letter = scope.messages.find(messageId);
  return letter && sender.continues(letter.record.from) ? letter : undefined;
}

function endQuietly(scope: Scope, ends: Ending): void {
  scope.commit({ op: "end", ends, at: scope.clock.now() });
  scope.dispatcher.ended(ends.id);
}

/** A notice is mail like any other, but a full mailbox takes it: there is at most one for each message. */
function notify(
  scope: Scope,
  { from, to, kind, text }: { from: Member; to: Member; kind: "withdrawal" | "expiry"; text: string },
  ends: Ending,
): void {
  const message: Message = {
    id: scope.env.newId(),
    timestamp: scope.clock.now(),
    kind,
    replyTo: ends.id,
    content: { text },
  };
  const record = { id: message.id, from: from.id, to: to.id, kind, checksum: 0, acceptedAt: message.timestamp };
  scope.dispatcher.store(to, record, JSON.stringify({ from: from.party(), sent: { message } }), ends);
  scope.dispatcher.offer(to);
}
