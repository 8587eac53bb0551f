/** The roster and the open questions, as a model reads them. */
import { quoteName } from "../../broker/protocol/names.ts";
import type { Sent } from "../../conversation-history.ts";
import { duration, oneLine } from "../../lib/text.ts";
import type { Incoming, Receipt, RemoteOrigin, SessionInfo } from "../../types.ts";
import type { OpenAsk } from "../asks.ts";
import { recipientOf } from "./notices.ts";
import { preview } from "./peer-text.ts";
import { questionState } from "./question-state.ts";

const MAX_ROWS = 200;
const MAX_IN_SUMMARY = 3;

export function remoteLabel({ originLabel, remoteScopeAlias, conversation, send }: RemoteOrigin): string {
  const support = conversation ? "text conversations" : send ? "text sends only" : "discovery only";
  return `remote:${oneLine(originLabel ?? remoteScopeAlias)} (${support})`;
}

/** This session first, then its repository. Each field is a session's own word, so it is kept to one line. */
export function rosterText(sessions: SessionInfo[], selfId: string): string {
  const ownRepo = sessions.find(({ id }) => id === selfId)?.repo;
  const rank = ({ id, repo, federation }: SessionInfo): number =>
    id === selfId ? 0 : ownRepo !== undefined && repo === ownRepo && !federation ? 1 : 2;
  const ordered = sessions.toSorted((a, b) => rank(a) - rank(b));
  const more = ordered.length > MAX_ROWS ? [`- ${ordered.length - MAX_ROWS} more: narrow the list with list-cwd.`] : [];
  return [...ordered.slice(0, MAX_ROWS).map((session) => rosterRow(session, selfId)), ...more].join("\n");
}

function rosterRow(session: SessionInfo, selfId: string): string {
  const awaited = session.waitingOn?.slice(0, MAX_IN_SUMMARY).map(quoteName);
  const fields = [
    `${quoteName(session)} ${oneLine(session.shortId ?? session.id)}${session.id === selfId ? " (you)" : ""}`,
    session.federation && remoteLabel(session.federation),
    session.isSubagent && "subagent",
    oneLine(session.agent ?? ""),
    oneLine(session.cwd, 200),
    session.branch && `branch ${oneLine(session.branch)}`,
    oneLine(session.model),
    session.contextPct !== undefined && `context ${Math.round(session.contextPct)}%`,
    oneLine(session.status ?? ""),
    session.wakeable === false && "cannot be woken",
    session.waitingFor && (session.waitingFor === "person" ? "waiting for a person" : "waiting on a subagent"),
    awaited?.length && `waiting on ${awaited.join(", ")}`,
    session.description && `focus: ${JSON.stringify(oneLine(session.description))}`,
  ];
  return `- ${fields.filter(Boolean).join(" | ")}`;
}

/** The mailboxes that no command is using at this moment. */
export function scriptsText(mailboxes: SessionInfo[]): string | undefined {
  if (mailboxes.length === 0) return undefined;
  return `Scripts, which read mail only when they run: ${someOf(mailboxes.map(quoteName), MAX_ROWS)}.`;
}

export function owedText(questions: Incoming[], now: number): string {
  const rows = questions.slice(0, MAX_ROWS).map(({ from, message: { id, timestamp, replyDeadline, content } }) => {
    const left = (replyDeadline ?? 0) - now;
    const blocking = left > 0 ? `waits up to ${duration(left)} more` : "no longer waiting, still open";
    const window = replyDeadline === undefined ? "not blocking" : blocking;
    return `- ${id} from ${quoteName(from)}, ${duration(now - timestamp)} ago, ${window}: ${JSON.stringify(preview(content.text))}`;
  });
  return questions.length === 0 ? "You owe no answers." : [`You owe ${questions.length}:`, ...rows].join("\n");
}

export function askedText(asks: OpenAsk[], now: number): string {
  const rows = asks.slice(0, MAX_ROWS).map((ask) => sentRow(ask, questionState(ask), now));
  return asks.length === 0 ? "You await no answers." : [`You await ${asks.length}:`, ...rows].join("\n");
}

/** The latest messages of this session's, and whether a model has read each. */
export function sentText(messages: { sent: Sent; receipt: Receipt }[], now: number): string | undefined {
  if (messages.length === 0) return undefined;
  const rows = messages.map(({ sent, receipt }) => sentRow(sent, receiptState(receipt), now));
  return ["Your latest messages:", ...rows].join("\n");
}

function receiptState({ delivery, progress, recipient }: Receipt): string {
  if (progress) return progress === "read" ? "read" : "stored, not yet read";
  const delivered = recipient?.federation ? "delivered to its machine" : "received, not yet read";
  return { delivered, queued: "queued", failed: "not delivered", unknown: "outcome unknown" }[delivery];
}

function sentRow(sent: Sent, state: string, now: number): string {
  return `- ${sent.messageId} to ${quoteName(recipientOf(sent))}, ${duration(now - sent.sentAt)} ago, ${state}: ${JSON.stringify(sent.preview)}`;
}

/** One line for the end of a result, or nothing. */
export function pendingSummary(owed: Incoming[], asked: Sent[]): string | undefined {
  const debts = owed.map(({ from, message }) => `${message.id} from ${quoteName(from)}`);
  const awaited = asked.map((ask) => `${ask.messageId} from ${quoteName(recipientOf(ask))}`);
  const parts = [
    debts.length > 0 && `you owe a reply to ${someOf(debts, MAX_IN_SUMMARY)}`,
    awaited.length > 0 && `you await an answer to ${someOf(awaited, MAX_IN_SUMMARY)}`,
  ].filter(Boolean);
  return parts.length > 0 ? `Pending: ${parts.join("; ")}.` : undefined;
}

function someOf(items: string[], most: number): string {
  return `${items.slice(0, most).join(", ")}${items.length > most ? ` and ${items.length - most} more` : ""}`;
}
