import type { ParleyClient } from "../broker/client.ts";
import { isStalled } from "../broker/protocol/question-status.ts";
import type { AskUpdate, QuestionStatus } from "../broker/protocol/types.ts";
import type { ConversationHistory, Sent } from "../conversation-history.ts";
import type { Clock } from "../lib/clock.ts";
import type { Incoming, Receipt, WaitingFor } from "../types.ts";
import type { Inbox } from "./inbox.ts";
import type { LoopGuard } from "./loop-guard.ts";
import { lateReceipt, stallNotice } from "./text/notices.ts";
import type { WaitEnd, WaitOptions, Waits } from "./waits.ts";

const STALL_STATES = ["unanswered", "away"];

/** The fields of `QuestionStatus` are absent until the broker has reported. */
export interface OpenAsk extends Sent, Partial<QuestionStatus> {
  /** A call is blocked on it. */
  waiting: boolean;
}

export interface AskWaitOptions extends WaitOptions {
  /** Keep waiting when the asked party stops. */
  patient?: boolean;
  onChange?(ask: OpenAsk): void;
}

export interface AsksParts {
  clock: Clock;
  client: Pick<ParleyClient, "post">;
  history: Pick<ConversationHistory, "openAsks" | "note" | "isSentAfter">;
  inbox: Pick<Inbox, "at" | "has" | "claim" | "post" | "retract">;
  waits: Waits;
  loopGuard: Pick<LoopGuard, "isSpent" | "promptedBy">;
  lookUp(sent: Sent): Promise<Receipt | undefined>;
}

/** The questions that this participant has asked: where each stands, and who is told when it changes. */
export class Asks {
  private readonly progress = new Map<string, QuestionStatus & { final?: true }>();
  private readonly waiters = new Map<string, AskWaitOptions>();

  constructor(private readonly parts: AsksParts) {}

  /** A question that has been answered or closed is left out, even before the model has read that. */
  get open(): OpenAsk[] {
    const { history, inbox } = this.parts;
    if (history.openAsks.size === 0) return [];
    const arrived = inbox.at("waiting", "presented", "claimed").map(({ incoming }) => endedQuestion(incoming));
    const ended = new Set(arrived);
    return [...history.openAsks.values()].flatMap((sent) =>
      ended.has(sent.messageId) || this.progress.get(sent.messageId)?.final ? [] : this.describe(sent),
    );
  }

  /**
   * Whom this participant waits on while it owes `question`. One that it asked earlier counts only while that one is
   * working, or two sessions that had asked each other would both count as waiting for ever.
   */
  awaitedFor(question: Incoming): WaitingFor | undefined {
    const awaited = this.open.filter(({ messageId, state = "queued" }) =>
      this.parts.history.isSentAfter(messageId, question.message.id)
        ? ![...STALL_STATES, "foreign", "ring"].includes(state)
        : ["received", "shown", "reminded"].includes(state),
    );
    if (awaited.length === 0) return undefined;
    return awaited.every(({ recipient }) => recipient?.role === "person") ? "person" : "colleague";
  }

  /** Start it before the question leaves, because the answer may come before the receipt. */
  async wait(messageId: string, options: AskWaitOptions): Promise<WaitEnd> {
    this.waiters.set(messageId, options);
    const end = await this.parts.waits.begin(messageId, options);
    this.waiters.delete(messageId);
    if (end.end === "timeout" || end.end === "yielded" || end.end === "stalled" || end.end === "ring")
      this.restate(messageId);
    const isOpenEnded = end.end === "timeout" || end.end === "closing";
    return isOpenEnded ? { ...end, ...this.progress.get(messageId) } : end;
  }

  /** Ends the wait on a question that can get no answer any more. */
  close(messageId: string, end: WaitEnd): void {
    this.progress.delete(messageId);
    this.parts.waits.end(messageId, end);
  }

  /** Says whether a blocked call takes this message as its result. */
  claim(incoming: Incoming): boolean {
    const { inbox, waits, loopGuard, history } = this.parts;
    const messageId = endedQuestion(incoming);
    if (messageId === undefined) return false;
    const ask = history.openAsks.get(messageId);
    if (ask && isStalled(this.progress.get(messageId) ?? {})) this.retractStall(ask);
    const isAnswer = incoming.message.kind === "answer";
    const claimed = isAnswer && waits.has(messageId);
    if (claimed) {
      inbox.claim(incoming);
      loopGuard.promptedBy([incoming]);
    }
    this.close(messageId, isAnswer ? { end: "answered", answer: incoming } : { end: "expired" });
    return claimed;
  }

  /** Tells the broker whether a call is blocked on a question. It answers with where the question stands. */
  restate(messageId: string): void {
    this.parts.client.post({ type: "wait", messageId, blocking: this.parts.waits.has(messageId) });
  }

  /** One with no receipt is left out, because it is being sent again or looked up. */
  restateAll(): void {
    for (const { messageId, delivery } of this.parts.history.openAsks.values()) if (delivery) this.restate(messageId);
  }

  update(update: AskUpdate): void {
    const { history, waits } = this.parts;
    const { messageId, state, cause, waitingFor, waitingOn, owed, final } = update;
    const ask = history.openAsks.get(messageId);
    if (!ask) return;
    if (state === "closed") void this.explainClosed(ask);
    else if (state === "ring") {
      // With no call to release, this participant is one of a ring of idle ones. It stops counting as waiting.
      if (!waits.endAll({ end: "ring", owed })) this.progress.set(messageId, { state });
    } else if (state === "foreign" && final) waits.end(messageId, { end: "taken" });
    else {
      const wasStalled = isStalled(this.progress.get(messageId) ?? {});
      this.progress.set(messageId, { state, cause, waitingFor, waitingOn, final });
      const waiter = waits.has(messageId) ? this.waiters.get(messageId) : undefined;
      if (state !== "away") waiter?.onChange?.(this.describe(ask));
      if (isStalled(update)) this.reportStall(ask, update, waiter);
      else if (wasStalled) this.retractStall(ask);
    }
  }

  /** The notice goes with the waiting call's result, or else as mail. Either way it is repeated until it is read. */
  private reportStall(ask: Sent, update: AskUpdate, waiter: AskWaitOptions | undefined): void {
    const { history, inbox, waits, clock, loopGuard } = this.parts;
    const { messageId, state, cause, final } = update;
    if (waiter?.patient && state === "unanswered") return;
    const notice = stallNotice(final ? `${messageId}.closed` : stallId(ask, state), ask, update, clock.now());
    const isNews = inbox.post(notice, { wake: !loopGuard.isSpent, claimed: waiter !== undefined });
    if (final && !inbox.has(notice.message.id)) history.note({ type: "closed", messageId });
    if (!waiter) return;
    const notes = waiter.patient ? [] : this.leadingNotes(ask.recipient?.id);
    for (const note of notes) inbox.claim(note);
    loopGuard.promptedBy([...notes, notice]);
    const end = state === "away" ? "away" : "stalled";
    waits.end(messageId, { end, state, cause, final, notes, notice: isNews ? { ...notice, local: true } : undefined });
  }

  private retractStall(ask: Sent): void {
    for (const state of STALL_STATES) this.parts.inbox.retract(stallId(ask, state));
  }

  /** The waiting notes from a party, up to the first of its messages that they would overtake. */
  private leadingNotes(partyId: string | undefined): Incoming[] {
    const theirs = this.parts.inbox.at("presented", "waiting").filter(({ incoming }) => incoming.from.id === partyId);
    const end = theirs.findIndex(({ stage, incoming }) => stage !== "waiting" || incoming.message.kind !== "note");
    return theirs.slice(0, end < 0 ? undefined : end).map(({ incoming }) => incoming);
  }

  /** A question that the broker holds as closed has its answer or expiry in our mail, unless it never arrived. */
  private async explainClosed(ask: Sent): Promise<void> {
    const { history, inbox, clock, waits } = this.parts;
    const { messageId } = ask;
    const receipt = await this.parts.lookUp(ask);
    if (!receipt || !history.openAsks.has(messageId)) return;
    history.note({ type: "closed", messageId });
    if (receipt.delivery === "delivered" || receipt.delivery === "queued" || receipt.code === "E_DELIVERY_EXPIRED")
      return;
    if (waits.has(messageId)) this.close(messageId, { end: receipt.delivery === "failed" ? "failed" : "lost" });
    else if (ask.delivery === "unknown") inbox.post(lateReceipt(ask, receipt, clock.now()), { wake: true });
  }

  private describe(sent: Sent): OpenAsk {
    return { ...sent, ...this.progress.get(sent.messageId), waiting: this.parts.waits.has(sent.messageId) };
  }
}

function endedQuestion({ message: { kind, replyTo } }: Incoming): string | undefined {
  return kind === "answer" || kind === "expiry" ? replyTo : undefined;
}

/** The asker hears of a stall once, and again only after it has written to that party since. */
function stallId({ messageId, followUps }: Sent, state: string): string {
  return `${messageId}.${state}${followUps ? `.${followUps}` : ""}`;
}
