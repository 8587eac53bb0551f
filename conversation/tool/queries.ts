/** The actions that only look: list, pending, status and read. */
import type { ParleyClient } from "../../broker/client.ts";
import type { OverviewRow } from "../../broker/protocol/types.ts";
import type { Config } from "../../config.ts";
import type { ConversationHistory } from "../../conversation-history.ts";
import type { Clock } from "../../lib/clock.ts";
import { cutBytes, errorText, oneLine } from "../../lib/text.ts";
import type { Result } from "../../message-results.ts";
import { type Incoming, ParleyError } from "../../types.ts";
import type { Asks } from "../asks.ts";
import type { ContextBudget } from "../context-budget.ts";
import type { SentMail } from "../sent-mail.ts";
import { page } from "../text/batch.ts";
import { bodyOf, envelope } from "../text/envelope.ts";
import { askedText, owedText, rosterText, scriptsText, sentText } from "../text/overview-text.ts";

const SENT_SHOWN = 8;
const MAX_PAGE_BYTES = 100_000;
/** A shorter page is not worth a request. */
const MIN_PAGE_BYTES = 400;
/** Covers a page's header, its hint and the line that points to the next. */
const PAGE_FRAME_BYTES = 400;

export interface Viewer {
  clock: Clock;
  config: Pick<Config, "replyHint" | "problems">;
  client: Pick<ParleyClient, "id" | "request" | "brokerProblems">;
  history: Pick<ConversationHistory, "tracker" | "recent">;
  asks: Pick<Asks, "open">;
  sentMail: Pick<SentMail, "lookUp">;
  budget: Pick<ContextBudget, "room">;
  pending: Incoming[];
  reachable(): Promise<OverviewRow[]>;
}

export async function list(viewer: Viewer, cwd?: string): Promise<Result> {
  const { id } = viewer.client;
  const rows = (await viewer.reachable()).filter(
    (row) => cwd === undefined || row.id === id || (row.cwd === cwd && !row.federation),
  );
  const sessions = rows.filter(({ online }) => online);
  const others = sessions.filter((session) => session.id !== id).length;
  const heading = `${others === 0 ? "No" : others} other session${others === 1 ? "" : "s"}${cwd === undefined ? "" : ` in ${oneLine(cwd, 200)}`}.`;
  const lines = [heading, rosterText(sessions, id), scriptsText(rows.filter(({ online }) => !online))];
  return { text: fitLines(viewer, lines), details: { sessionCount: sessions.length } };
}

export function pending(viewer: Viewer): Result {
  const { pending: owed, asks, clock } = viewer;
  return {
    text: fitLines(viewer, [owedText(owed, clock.now()), askedText(asks.open, clock.now())]),
    details: { pending: owed.map(({ message }) => message.id) },
  };
}

export async function status(viewer: Viewer): Promise<Result> {
  const { client, config, clock, asks, history, sentMail } = viewer;
  const roster = await client.request("list", {}).catch(errorText);
  const connected = typeof roster !== "string";
  const latest = history.recent.filter(({ delivery }) => connected && delivery !== "failed").slice(-SENT_SHOWN);
  const lookedUp = await Promise.all(latest.map(async (sent) => ({ sent, receipt: await sentMail.lookUp(sent) })));
  // The broker forgets a message an hour after it was read.
  const known = lookedUp.flatMap(({ sent, receipt }) => (receipt?.recipient ? { sent, receipt } : []));
  const { open } = asks;
  const lines = [
    connected
      ? `Connected as ${oneLine(client.id)}. Visible sessions, with you: ${roster.length}.`
      : `Not connected. Your ID is ${oneLine(client.id)}. ${roster}`,
    ...config.problems,
    ...client.brokerProblems,
    owedText(viewer.pending, clock.now()),
    askedText(open, clock.now()),
    sentText(known, clock.now()),
  ];
  return {
    text: fitLines(viewer, lines),
    details: {
      connected,
      sessionId: client.id,
      sessionCount: connected ? roster.length : undefined,
      outstandingAsks: open.map(({ messageId, to, sentAt, state, cause }) => ({ messageId, to, sentAt, state, cause })),
      sent: known.map(({ sent: { messageId, to }, receipt: { delivery, progress } }) => ({
        messageId,
        to,
        delivery,
        progress,
      })),
    },
  };
}

export function read({ history, clock, config, budget }: Viewer, messageId: string, offset = 0): Result {
  const incoming = history.tracker.get(messageId);
  if (!incoming) {
    throw new ParleyError(
      "E_MESSAGE_NOT_FOUND",
      `${oneLine(messageId, 200)} is not the exact ID of a message that this session received and still retains. Use pending to see the open questions.`,
    );
  }
  const body = bodyOf(incoming.message);
  if (!Number.isInteger(offset) || offset < 0 || offset >= body.length)
    throw new ParleyError(
      "E_INVALID_REQUEST",
      `offset must be a whole number below ${body.length}, this message's length.`,
    );
  const bytes = Math.min(MAX_PAGE_BYTES, budget.room() - PAGE_FRAME_BYTES);
  if (bytes < Math.min(MIN_PAGE_BYTES, body.length - offset))
    throw new ParleyError(
      "E_INVALID_REQUEST",
      "Your context has no room for this now. Read it after your next response, or once the context has been compacted.",
    );
  const replyHint = config.replyHint && history.tracker.isPending(messageId);
  const options = { now: clock.now(), replyHint, isDirect: true };
  return {
    text: envelope({ ...incoming, peerCompaction: undefined }, options, page(incoming, body, offset, bytes)),
    details: { messageId },
  };
}

/** Joins lines, and leaves out those that the context has no room for. */
function fitLines({ budget }: Pick<Viewer, "budget">, lines: (string | undefined)[]): string {
  const whole = lines.filter(Boolean).join("\n");
  const start = cutBytes(whole, Math.max(MIN_PAGE_BYTES, budget.room()));
  if (start === whole) return whole;
  const kept = start.replace(/\n[^\n]*$/, "");
  return `${kept}\n[${whole.slice(kept.length).split("\n").length - 1} more lines do not fit in your context]`;
}
