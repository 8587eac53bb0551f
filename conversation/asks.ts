import { addAbortListener } from "node:events";
import type { AskUpdate } from "../broker/protocol/types.ts";
import type { Sent } from "../conversation-history.ts";
import type { AskState, Incoming } from "../types.ts";
import type { Conversation } from "./conversation.ts";
import { askedSessionLeft, lateVerdict } from "./text/notices.ts";

export interface OpenAsk extends Sent {
  /** Absent until the broker has said. */
  state?: AskState;
  /** A call is blocked on it. */
  waiting: boolean;
}

export type WaitEnd =
  | { end: "answered"; answer: Incoming }
  | { end: "ring"; owed: NonNullable<AskUpdate["owed"]> }
  /** The question is still open. `closing` means that this session is shutting down. */
  | { end: "timeout" | "away" | "closing"; state?: AskState }
  /** The caller gave up, and the question is to be withdrawn. */
  | { end: "aborted" }
  /** No answer can come. */
  | { end: "cancelled" | "superseded" | "expired" | "failed" | "lost" };

export interface WaitOptions {
  timeoutMs: number;
  signal?: AbortSignal;
  onChange?(ask: OpenAsk): void;
}

/** The questions that this participant has asked: where each stands, and the calls that wait on them. */
export class Asks {
  private readonly states = new Map<string, AskState>();
  private readonly waits = new Map<string, { finish(end: WaitEnd): void; onChange: WaitOptions["onChange"] }>();

  constructor(private readonly conversation: Conversation) {}

  get open(): OpenAsk[] {
    return [...this.conversation.history.openAsks.values()].map((sent) => this.describe(sent));
  }

  /** Start it before the question leaves: the answer may come before the verdict. */
  wait(messageId: string, { timeoutMs, signal, onChange }: WaitOptions): Promise<WaitEnd> {
    return new Promise((resolve) => {
      const cancelTimer = this.conversation.clock.after(timeoutMs, () => {
        this.end(messageId, { end: "timeout", state: this.states.get(messageId) });
        this.restate(messageId);
      });
      const onAbort = signal && addAbortListener(signal, () => this.end(messageId, { end: "aborted" }));
      this.waits.set(messageId, {
        onChange,
        finish(end) {
          cancelTimer();
          onAbort?.[Symbol.dispose]();
          resolve(end);
        },
      });
    });
  }

  /** Ends the wait on a question, if there is one. */
  end(messageId: string, end: WaitEnd): void {
    const wait = this.waits.get(messageId);
    this.waits.delete(messageId);
    if (!("state" in end)) this.states.delete(messageId);
    wait?.finish(end);
  }

  endAll(): void {
    for (const id of this.waits.keys()) this.end(id, { end: "closing", state: this.states.get(id) });
  }

  /** Says whether a waiting call takes this message as its result. */
  claim(incoming: Incoming): boolean {
    const { kind, replyTo = "" } = incoming.message;
    const claimed = kind === "answer" && this.waits.has(replyTo);
    if (kind === "answer") this.end(replyTo, { end: "answered", answer: incoming });
    if (kind === "expiry") this.end(replyTo, { end: "expired" });
    return claimed;
  }

  /** Tells the broker whether we are blocked on a question. It answers with where the question stands. */
  restate(messageId: string): void {
    this.conversation.client.post({ type: "wait", messageId, blocking: this.waits.has(messageId) });
  }

  /** One with no verdict is left out: it is being sent again, or looked up. */
  restateAll(): void {
    for (const { messageId, delivery } of this.conversation.history.openAsks.values())
      if (delivery) this.restate(messageId);
  }

  update({ messageId, state, owed }: AskUpdate): void {
    const { history, inbox, clock } = this.conversation;
    const ask = history.openAsks.get(messageId);
    if (!ask) return;
    if (state === "closed") void this.explainClosed(ask);
    else if (owed) this.end(messageId, { end: "ring", owed });
    else {
      const isNews = this.states.get(messageId) !== state;
      const wait = this.waits.get(messageId);
      this.states.set(messageId, state);
      if (state !== "away") wait?.onChange?.(this.describe(ask));
      else if (wait) this.end(messageId, { end: "away", state });
      else if (isNews) inbox.post(askedSessionLeft(ask, clock.now()), { wake: true });
    }
  }

  /** A question that the broker holds as closed has its answer or expiry in our mail, unless it never arrived. */
  private async explainClosed(ask: Sent): Promise<void> {
    const { history, inbox, clock } = this.conversation;
    const { messageId } = ask;
    const verdict = await this.conversation.lookUp(ask);
    if (!verdict || !history.openAsks.has(messageId)) return;
    history.note({ type: "closed", messageId });
    if (verdict.delivery === "delivered" || verdict.delivery === "queued" || verdict.code === "E_DELIVERY_EXPIRED")
      return;
    if (this.waits.has(messageId)) this.end(messageId, { end: verdict.delivery === "failed" ? "failed" : "lost" });
    else if (ask.delivery === "unknown") inbox.post(lateVerdict(ask, verdict, clock.now()), { wake: true });
  }

  private describe(sent: Sent): OpenAsk {
    return { ...sent, state: this.states.get(sent.messageId), waiting: this.waits.has(sent.messageId) };
  }
}
