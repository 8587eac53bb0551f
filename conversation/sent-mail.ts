import type { ParleyClient } from "../broker/client.ts";
import type { ConversationHistory, Sent } from "../conversation-history.ts";
import type { Clock } from "../lib/clock.ts";
import { oneLine } from "../lib/text.ts";
import { type Cancellation, type Receipt, refusalOf } from "../types.ts";
import type { Asks } from "./asks.ts";
import type { Inbox } from "./inbox.ts";
import { lateReceipt } from "./text/notices.ts";

/** The message's receipt. `cancellation` is absent if the cancel itself was refused. */
export type CancelReport = Receipt & { cancellation?: Cancellation };

export interface SentMailParts {
  clock: Clock;
  client: Pick<ParleyClient, "request">;
  history: Pick<ConversationHistory, "sent" | "note" | "unsettled" | "openAsks">;
  inbox: Pick<Inbox, "post">;
  asks: Pick<Asks, "close" | "restate">;
  /** After it is aborted nothing is recorded, so the next process looks those messages up. */
  signal: AbortSignal;
}

/** What becomes of messages after they have left: their receipts, look-ups and cancellation. */
export class SentMail {
  /** Sends that an earlier process began and got no receipt for. */
  private readonly interrupted: Set<Sent>;

  constructor(private readonly parts: SentMailParts) {
    this.interrupted = new Set(parts.history.unsettled());
  }

  /** Never rejects. */
  async cancel(messageId: string): Promise<CancelReport> {
    const { history, client, asks, signal } = this.parts;
    const sent = history.sent(messageId);
    if (!sent) {
      const reason = `${oneLine(messageId, 200)} is not the exact ID of a message that this session sent. Copy the ID from its receipt.`;
      return { messageId, delivery: "unknown", code: "E_MESSAGE_NOT_FOUND", reason };
    }
    if (sent.delivery === "failed") return { messageId, delivery: "failed", cancellation: "not_delivered" };
    // The question is owed again at once, because the result may never come and its asker would wait in vain.
    if (sent.kind === "answer" && sent.delivery !== "delivered")
      history.note({ type: "cancelled", messageId, cancellation: "unknown" });
    try {
      const { verdict, cancellation } = await client.request("cancel", { messageId, sentAt: sent.sentAt });
      if (cancellation !== "unknown" && !signal.aborted) {
        history.note({ type: "cancelled", messageId, cancellation });
        asks.close(messageId, { end: "cancelled" });
      }
      return { ...verdict, cancellation };
    } catch (error) {
      const delivery = sent.delivery ?? "unknown";
      return { messageId, delivery, cancellation: "unknown", ...refusalOf(error, "E_NOT_CONNECTED") };
    } finally {
      // The question may have closed even with no clear result, and nothing else would then end a wait on it.
      asks.close(messageId, { end: "aborted" });
    }
  }

  /** Undefined when the broker cannot be asked just now. */
  async lookUp({ messageId, sentAt }: Sent): Promise<Receipt | undefined> {
    const receipt = await this.parts.client.request("lookup", { messageId, sentAt }).catch(() => undefined);
    return this.parts.signal.aborted ? undefined : receipt;
  }

  record(receipts: Receipt[]): void {
    const verdicts = receipts.map(({ messageId, delivery, recipient, code }) => ({
      messageId,
      delivery,
      recipient,
      code,
    }));
    if (verdicts.length > 0 && !this.parts.signal.aborted) this.parts.history.note({ type: "outcome", verdicts });
  }

  /** Tells the model what became of each interrupted send. It decides whether to send again, since time has passed. */
  async resolveInterrupted(): Promise<void> {
    const { history, inbox, asks, clock } = this.parts;
    const resolve = async (sent: Sent): Promise<void> => {
      const receipt = await this.lookUp(sent);
      if (!receipt || !this.interrupted.delete(sent)) return;
      this.record([receipt]);
      inbox.post(lateReceipt(sent, receipt, clock.now()), { wake: false });
      if (history.openAsks.has(sent.messageId)) asks.restate(sent.messageId);
    };
    await Promise.all([...this.interrupted].map(resolve));
  }
}
