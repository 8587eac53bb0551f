/** What parley tells its own model, outside a tool result. A notice's ID makes it appear once in a history. */
import { quoteName } from "../../broker/protocol/names.ts";
import type { Sent } from "../../conversation-history.ts";
import type { Incoming, Party, Receipt } from "../../types.ts";

export function reminderId(ask: Incoming): string {
  return `${ask.message.id}.reminder`;
}

export function reminder(ask: Incoming, now: number): Incoming {
  const { id } = ask.message;
  const text = `${quoteName(ask.from)} has no answer to its question ${id}. It sees only what you send: use parley reply, replyTo ${id}, even if only to say that you cannot answer.`;
  return notice(reminderId(ask), ask.from, id, text, now);
}

export const REMOTE_AWAY =
  "left, restarted or lost its link before answering. Ask again once it is listed, or carry on.";

export function askedSessionLeft(ask: Sent, now: number): Incoming {
  const text = ask.recipient?.federation
    ? `${quoteName(ask.recipient)}, to whom you put question ${ask.messageId}, ${REMOTE_AWAY}`
    : `${quoteName(recipientOf(ask))} left before answering your question ${ask.messageId}. It stays open in case that session returns. Ask somebody else, or carry on without it.`;
  return notice(`${ask.messageId}.away`, recipientOf(ask), ask.messageId, text, now);
}

/** About a send whose outcome its caller never learned. */
export function lateVerdict(sent: Sent, { delivery }: Receipt, now: number): Incoming {
  const outcomes = {
    delivered: "was delivered. Do not send it again.",
    queued: "is queued. Do not send it again.",
    failed: "was not delivered. Send it again if it still matters.",
    unknown: "may or may not have been delivered.",
  };
  const text = `your interrupted message ${sent.messageId} to ${quoteName(recipientOf(sent))} (${JSON.stringify(sent.preview)}) ${outcomes[delivery]}`;
  return notice(`${sent.messageId}.${delivery}`, recipientOf(sent), sent.messageId, text, now);
}

export function recipientOf({ recipient, to }: Sent): Party {
  return recipient ?? { id: to, name: to, cwd: "" };
}

function notice(id: string, about: Party, replyTo: string, text: string, timestamp: number): Incoming {
  return { from: about, message: { id, timestamp, kind: "notice", replyTo, content: { text } } };
}
