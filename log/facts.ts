/** Turns the events of any history into facts. Files can be damaged or edited, so every shape is checked. */
import type { Sent } from "../conversation-history.ts";
import { isObject, type JsonObject } from "../lib/json.ts";
import type { Delivery, Incoming, Party } from "../types.ts";
import type { Content } from "./entry.ts";
import type { Body, BodySource, Fact } from "./message-index.ts";
import { readTypedRecord } from "./typed-record.ts";

/** Reads one record of a history again. */
export type RecordSource = () => JsonObject | undefined;

/** Reads one history, oldest record first. */
export interface HistoryParser {
  /** Every line that `parse` needs holds this text. */
  readonly marker: string;
  parse(record: JsonObject, again: RecordSource): Fact[];
}

/** Finds the incoming mail in one record. */
export type MailFinder = (record: JsonObject) => unknown[];

const DELIVERIES: unknown[] = ["delivered", "queued", "failed", "unknown"] satisfies Delivery[];

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function textOf(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}

export function isParty(value: unknown): value is Party {
  return isObject(value) && typeof value.id === "string" && typeof (value.name ?? "") === "string";
}

export function isContent(value: unknown): value is Content {
  if (!isObject(value) || typeof value.text !== "string") return false;
  const { attachments = [] } = value;
  const isAttachment = (item: unknown): boolean =>
    isObject(item) && [item.type, item.name, item.content].every((field) => typeof field === "string");
  return Array.isArray(attachments) && attachments.every(isAttachment);
}

function isTime(value: unknown): boolean {
  return typeof value === "number" && !Number.isNaN(new Date(value).getTime());
}

function isIncoming(value: unknown): value is Incoming {
  if (!isObject(value) || !isParty(value.from) || !isObject(value.message)) return false;
  const { id, timestamp, content } = value.message;
  return typeof id === "string" && isTime(timestamp) && isContent(content);
}

export function isSent(value: unknown): value is Sent {
  if (!isObject(value)) return false;
  const { messageId, to, preview, sentAt } = value;
  return [messageId, to, preview].every((field) => typeof field === "string") && isTime(sentAt);
}

export function receivedFacts(record: JsonObject, again: RecordSource, findMail: MailFinder, to: Party): Fact[] {
  return findMail(record).flatMap((incoming): Fact[] => {
    if (!isIncoming(incoming)) return [];
    const { content: _, ...message } = incoming.message;
    const { id, kind, replyTo } = message;
    const body = mailBody(again, findMail, id);
    if (kind === "notice")
      return (
        readTypedRecord(incoming.message)?.messageIds.map((messageId) => ({ type: "body", messageId, body })) ?? []
      );
    if (kind === "withdrawal" || kind === "expiry")
      return replyTo
        ? [{ type: "ended", messageId: replyTo, ending: kind === "expiry" ? "expired" : "withdrawn" }]
        : [];
    return [{ type: "received", from: incoming.from, to, message, body }];
  });
}

/** A function of its own, so that the closure cannot keep the parsed record alive. */
function mailBody(again: RecordSource, findMail: MailFinder, messageId: string): BodySource {
  return (): Body | undefined => {
    const found = findMail(again() ?? {})
      .filter(isIncoming)
      .find(({ message }) => message.id === messageId);
    const typed = found && readTypedRecord(found.message);
    if (typed) return { content: { text: typed.text }, partial: typed.isCut || undefined };
    return found && { content: found.message.content };
  };
}

/** `body` is the sender's full copy, if it has one. The preview stands in for it. */
export function sentFact(sent: Sent, from: Party, body: BodySource | undefined): Fact {
  const { messageId: id, sentAt: timestamp, kind, replyTo, supersedes, provenance, urgency, broadcast } = sent;
  const { preview } = sent;
  return {
    type: "sent",
    from,
    to: { id: sent.to, name: sent.to, cwd: "" },
    message: { id, timestamp, kind, replyTo, supersedes, provenance, urgency, broadcast },
    body: () => body?.() ?? { content: { text: preview }, partial: true },
  };
}

/** The facts in an `outcome`, `cancelled` or `closed` event. */
export function outcomeFacts({ type, verdicts, messageId, cancellation }: JsonObject): Fact[] {
  if (type === "outcome") {
    return listOf(verdicts).flatMap((receipt): Fact[] => {
      if (!isObject(receipt) || typeof receipt.messageId !== "string" || !DELIVERIES.includes(receipt.delivery))
        return [];
      const recipient = isParty(receipt.recipient) ? receipt.recipient : undefined;
      return [{ type: "receipt", messageId: receipt.messageId, delivery: receipt.delivery as Delivery, recipient }];
    });
  }
  if (typeof messageId !== "string") return [];
  if (type === "closed") return [{ type: "ended", messageId, ending: "closed" }];
  return type === "cancelled" && cancellation !== "unknown" ? [{ type: "ended", messageId, ending: "withdrawn" }] : [];
}
