/** What parley tells its own model outside a tool result. A notice's ID makes it appear once in a history. */
import { quoteName } from "../../broker/protocol/names.ts";
import type { AskUpdate } from "../../broker/protocol/types.ts";
import { type Sent, type Watch, watchNoticeId } from "../../conversation-history.ts";
import type { Incoming, Party, Receipt } from "../../types.ts";
import { page } from "./batch.ts";
import { bodyOf } from "./envelope.ts";
import { questionState } from "./question-state.ts";

const RESTATED_BYTES = 1500;
const PARLEY: Party = { id: "parley", name: "parley", cwd: "" };

export function reminder(id: string, question: Incoming, now: number): Incoming {
  const questionId = question.message.id;
  const text = `${quoteName(question.from)} has no answer to its question ${questionId}, and sees only what you send. Use parley reply, replyTo ${questionId}, to answer or to say that you cannot. If work is still under way, report progress with parley send and the same replyTo.`;
  return notice(id, question.from, questionId, text, now);
}

export function restatement(id: string, question: Incoming, now: number): Incoming {
  const { from, message } = question;
  const heading = `question ${message.id} from ${quoteName(from)} is still open, and is no longer in your context. It said:`;
  return notice(id, from, message.id, `${heading}\n${page(question, bodyOf(message), 0, RESTATED_BYTES)}`, now);
}

export function unreadMail(id: string, now: number): Incoming {
  return notice(`${id}.unread`, PARLEY, undefined, "you have not yet dealt with the mail above.", now);
}

/** What happened to a question that stalled, and what the asker can do. */
export function stallText(asked: Party, status: Pick<AskUpdate, "state" | "cause" | "final">): string {
  const { state, cause, final } = status;
  const what = `${quoteName(asked)} ${state === "away" ? "left before answering" : "has not answered"}`;
  const why = cause ? `: ${questionState(status)}` : "";
  return `${what}${why}. ${final || (asked.federation && state === "away") ? "No answer can come. Ask again once it is listed, or carry on." : adviceFor(status)}`;
}

export function stallNotice(id: string, ask: Sent, update: AskUpdate, now: number): Incoming {
  const text = `about your question ${ask.messageId}: ${stallText(recipientOf(ask), update)}`;
  return notice(id, recipientOf(ask), ask.messageId, text, now);
}

export function watchText(party: Party, end: "idle" | "gone" | "timeout"): string {
  const states = { idle: "is idle", gone: "has left", timeout: "is still working, and the wait for it has timed out" };
  return `${quoteName(party)} ${states[end]}.`;
}

export function watchNotice({ watchId, party }: Watch, end: "idle" | "gone" | "timeout", now: number): Incoming {
  return notice(watchNoticeId(watchId), party, watchId, watchText(party, end), now);
}

/** About a send whose outcome its caller never learned. */
export function lateReceipt(sent: Sent, { delivery }: Receipt, now: number): Incoming {
  const outcomes = {
    delivered: "was delivered. Do not send it again.",
    queued: "is queued. Do not send it again.",
    failed: "was not delivered. Send it again if it still matters.",
    unknown: "may or may not have been delivered.",
  };
  const text = `your interrupted message ${sent.messageId} to ${quoteName(recipientOf(sent))} (${JSON.stringify(sent.preview)}) ${outcomes[delivery]}`;
  return notice(`${sent.messageId}.${delivery}`, recipientOf(sent), sent.messageId, text, now);
}

export function recipientOf({ recipient, to }: Pick<Sent, "recipient" | "to">): Party {
  return recipient ?? { id: to, name: to, cwd: "" };
}

function adviceFor({ cause }: Pick<AskUpdate, "cause">): string {
  if (cause === "blocked_on_asker")
    return "If you are its subagent, use contact_supervisor, or put the question in your final answer. If it is yours, deal with its request first.";
  if (cause === "sent_note") return "The question stays open. Cancel it if that note is enough.";
  const next =
    cause === "ignored" ? "Send it a note, ask somebody else, or carry on." : "Ask somebody else, or carry on.";
  return `The question stays open, and a late answer will arrive as a message. ${next}`;
}

function notice(id: string, about: Party, replyTo: string | undefined, text: string, timestamp: number): Incoming {
  return { from: about, message: { id, timestamp, kind: "notice", replyTo, content: { text } } };
}
