/** The roster and the open questions, as a model reads them. */

import { quoteName } from "../../broker/protocol/names.ts";
import { duration, oneLine } from "../../lib/text.ts";
import { ASK_STATE_WORDS } from "../../message-results.ts";
import type { Incoming, RemoteOrigin, SessionInfo } from "../../types.ts";
import type { OpenAsk } from "../asks.ts";
import type { Conversation } from "../conversation.ts";
import { recipientOf } from "./notices.ts";
import { preview } from "./peer-text.ts";

const MAX_ROWS = 200;
const MAX_IN_SUMMARY = 3;

export function remoteLabel({ originLabel, remoteScopeAlias, conversation, send }: RemoteOrigin): string {
  const support = conversation ? "text conversations" : send ? "text sends only" : "discovery only";
  return `remote:${oneLine(originLabel ?? remoteScopeAlias)} (${support})`;
}

/** This session first. Every field is a session's own word, so each is kept to its line. */
export function rosterText(sessions: SessionInfo[], selfId: string): string {
  const byId = new Map(sessions.map((session) => [session.id, session]));
  const row = (session: SessionInfo): string => {
    const awaited = session.waitingOn?.map(({ id }) => quoteName(byId.get(id) ?? { id }));
    const fields = [
      `${quoteName(session)} ${oneLine(session.shortId ?? session.id)}${session.id === selfId ? " (you)" : ""}`,
      session.federation && remoteLabel(session.federation),
      session.isSubagent && "subagent",
      oneLine(session.cwd, 200),
      oneLine(session.model),
      session.contextPct !== undefined && `context ${Math.round(session.contextPct)}%`,
      oneLine(session.status ?? ""),
      awaited?.length && `waiting on ${awaited.slice(0, MAX_IN_SUMMARY).join(", ")}`,
      session.description && `focus: ${JSON.stringify(oneLine(session.description))}`,
    ];
    return `- ${fields.filter(Boolean).join(" | ")}`;
  };
  const ordered = sessions.toSorted((a, b) => Number(b.id === selfId) - Number(a.id === selfId));
  const more = ordered.length > MAX_ROWS ? [`- ${ordered.length - MAX_ROWS} more: narrow the list with list-cwd.`] : [];
  return [...ordered.slice(0, MAX_ROWS).map(row), ...more].join("\n");
}

/** The mailboxes that no command is using at this moment. */
export function scriptsText(mailboxes: SessionInfo[]): string | undefined {
  if (mailboxes.length === 0) return undefined;
  const more = mailboxes.length > MAX_ROWS ? ` and ${mailboxes.length - MAX_ROWS} more` : "";
  return `Scripts, which read mail only when they run: ${mailboxes.slice(0, MAX_ROWS).map(quoteName).join(", ")}${more}.`;
}

export function owedText(asks: Incoming[], now: number): string {
  const rows = asks.slice(0, MAX_ROWS).map(({ from, message: { id, timestamp, replyDeadline, content } }) => {
    const left = (replyDeadline ?? 0) - now;
    const window =
      replyDeadline === undefined
        ? "not blocking"
        : left > 0
          ? `waits up to ${duration(left)} more`
          : "no longer waiting, still open";
    return `- ${id} from ${quoteName(from)}, ${duration(now - timestamp)} ago, ${window}: ${JSON.stringify(preview(content.text))}`;
  });
  return asks.length === 0 ? "You owe no answers." : [`You owe ${asks.length}:`, ...rows].join("\n");
}

export function askedText(asks: OpenAsk[], now: number): string {
  const rows = asks.slice(0, MAX_ROWS).map((ask) => {
    const state = ASK_STATE_WORDS[ask.state ?? "sending"];
    return `- ${ask.messageId} to ${quoteName(recipientOf(ask))}, ${duration(now - ask.sentAt)} ago, ${state}: ${JSON.stringify(ask.preview)}`;
  });
  return asks.length === 0 ? "You await no answers." : [`You await ${asks.length}:`, ...rows].join("\n");
}

/** One line for the end of a result, or nothing. `except` is the question that the result is about. */
export function pendingSummary({ pending, history }: Conversation, except?: unknown): string | undefined {
  const summary = (label: string, items: string[]): string | false =>
    items.length > 0 &&
    `${label} ${items.slice(0, MAX_IN_SUMMARY).join(", ")}${items.length > MAX_IN_SUMMARY ? ` and ${items.length - MAX_IN_SUMMARY} more` : ""}`;
  const asked = [...history.openAsks.values()].filter(({ messageId }) => messageId !== except);
  const parts = [
    summary(
      "you owe a reply to",
      pending.map(({ from, message }) => `${message.id} from ${quoteName(from)}`),
    ),
    summary(
      "you await an answer to",
      asked.map((ask) => `${ask.messageId} from ${quoteName(recipientOf(ask))}`),
    ),
  ].filter(Boolean);
  return parts.length > 0 ? `Pending: ${parts.join("; ")}.` : undefined;
}
