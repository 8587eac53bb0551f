/** The wait action: for a session to be idle or gone, or for the answer to an open question. */
import type { ParleyClient } from "../../broker/client.ts";
import { LIFETIMES } from "../../broker/protocol/limits.ts";
import { quoteName } from "../../broker/protocol/names.ts";
import type { ConversationHistory } from "../../conversation-history.ts";
import type { Clock } from "../../lib/clock.ts";
import { oneLine } from "../../lib/text.ts";
import { type Result, waitResult } from "../../message-results.ts";
import { ParleyError } from "../../types.ts";
import type { Asks } from "../asks.ts";
import type { ContextBudget } from "../context-budget.ts";
import type { Inbox } from "../inbox.ts";
import type { Intent } from "../intent.ts";
import { recipientOf } from "../text/notices.ts";
import type { WaitEnd, Waits } from "../waits.ts";
import type { Watches } from "../watches.ts";
import type { ToolArguments } from "./definition.ts";
import { type Caller, timeoutMsOf, waitMsOf } from "./intent.ts";

export interface Waiter extends Pick<Caller, "host" | "config"> {
  clock: Clock;
  client: Pick<ParleyClient, "request">;
  history: Pick<ConversationHistory, "sent">;
  inbox: Pick<Inbox, "waiting" | "claim">;
  asks: Pick<Asks, "open" | "wait" | "restate">;
  waits: Pick<Waits, "has">;
  watches: Pick<Watches, "wait" | "notifyOf">;
  budget: Pick<ContextBudget, "room">;
}

type Controls = Pick<Intent, "signal" | "onAskChange">;

export function wait(waiter: Waiter, args: ToolArguments, controls: Controls): Promise<Result> {
  const messageId = args.messageId ?? args.replyTo;
  if (messageId !== undefined) return waitForAnswer(waiter, messageId, args, controls);
  if (args.to !== undefined) return waitForSession(waiter, args.to, args, controls);
  throw new ParleyError("E_INVALID_REQUEST", "wait needs a session in to, or your open question in messageId.");
}

async function waitForAnswer(
  waiter: Waiter,
  messageId: string,
  args: ToolArguments,
  controls: Controls,
): Promise<Result> {
  const { history, inbox, asks, waits, clock, budget } = waiter;
  const refuse = (why: string): ParleyError =>
    new ParleyError("E_MESSAGE_NOT_FOUND", `${oneLine(messageId, 200)} ${why}`);
  const sent = history.sent(messageId);
  if (sent?.kind !== "ask") throw refuse("is not the exact ID of a question that this session asked. Use pending.");
  const party = recipientOf(sent);
  const answer = inbox.waiting.find(({ message }) => message.kind === "answer" && message.replyTo === messageId);
  let end: WaitEnd;
  if (answer) {
    inbox.claim(answer);
    end = { end: "answered", answer };
  } else if (!asks.open.some((ask) => ask.messageId === messageId)) {
    return {
      text: `Question ${messageId} is no longer open. Its answer, if it had one, came as a message.`,
      details: { messageId },
    };
  } else if (args.blocking === false) {
    return { text: "The answer will arrive as a message.", details: { messageId, nonBlocking: true }, isRoutine: true };
  } else {
    if (waits.has(messageId)) throw refuse("is already being waited for by another call.");
    const { signal, onAskChange: onChange } = controls;
    const waiting = asks.wait(messageId, { timeoutMs: waitMsOf(waiter, args), signal, onChange });
    asks.restate(messageId);
    end = await waiting;
    // Esc ends this wait, but the question was asked by another call and stays open.
    if (end.end === "aborted") asks.restate(messageId);
  }
  const result = waitResult(end, { party, messageId }, { now: clock.now(), room: budget.room() });
  return { ...result, details: { ...result.details, messageId, recipient: party } };
}

async function waitForSession(waiter: Waiter, to: string, args: ToolArguments, { signal }: Controls): Promise<Result> {
  const { client, watches, clock } = waiter;
  const [found] = await client.request("resolve", { targets: [{ to }] });
  if (!found || "code" in found)
    throw new ParleyError(found?.code ?? "E_PROTOCOL", found?.reason ?? "Nobody was found.");
  const { id, name, cwd, role = "session" } = found.session;
  const party = { id, name, cwd };
  if (role !== "session")
    throw new ParleyError(
      "E_INVALID_TARGET",
      `${quoteName(party)} is not a session, so it is never idle. Ask it instead.`,
    );
  if (args.blocking === false && found.online) {
    watches.notifyOf(party, timeoutMsOf(args.timeout) ?? LIFETIMES.mailMs);
    const text = `You will be told when ${quoteName(party)} is idle or gone.`;
    return { text, details: { recipient: party, nonBlocking: true }, isRoutine: true };
  }
  const end: WaitEnd = found.online
    ? await watches.wait(party, { timeoutMs: waitMsOf(waiter, args), signal })
    : { end: "gone" };
  const result = waitResult(end, { party }, { now: clock.now(), room: 0 });
  return { ...result, details: { ...result.details, recipient: party } };
}
