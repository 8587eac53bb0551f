import type { Clock } from "../../lib/clock.ts";
import type { Receipt } from "../../types.ts";
import type { Frame } from "../protocol/types.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Member } from "./member.ts";
import type { MessageStore } from "./message-store.ts";
import type { StoredMessage } from "./stored-message.ts";

export type Query = Pick<Frame<"lookup" | "cancel">, "messageId" | "sentAt">;

/** The ways in which the message store can lack a message that was accepted. */
export interface Gaps {
  /** The mail journal was damaged, or cannot be read. */
  isDamaged(): boolean;
  /** The message left over a link with no known outcome. */
  isUncertain(messageId: string): boolean;
  /** The record of a send across a link at that time may have been lost. */
  mayHaveLost(sentAt: number): boolean;
}

/** Answers what became of a message, and says "never accepted" only when that is certain. */
export class Lookups {
  constructor(
    private readonly clock: Clock,
    private readonly messages: MessageStore,
    private readonly dispatcher: Pick<Dispatcher, "receipt">,
    private readonly gaps: Gaps,
  ) {}

  /** Whether a message with this ID was, or may have been, accepted. */
  hasAccepted(messageId: string): boolean {
    const message = this.messages.find(messageId);
    return message ? message.record.remote?.outcome?.delivery !== "failed" : this.gaps.isUncertain(messageId);
  }

  /** Whether the message could have left over a link without a trace. */
  mayHaveCrossed(sender: Member, sentAt: number): boolean {
    return this.gaps.mayHaveLost(sentAt) && !this.absenceIsProof(sender, sentAt);
  }

  /** The message, if `sender` or one of its ancestors sent it. */
  own(sender: Member, messageId: string): StoredMessage | undefined {
    const message = this.messages.find(messageId);
    return message && sender.continues(message.record.from) ? message : undefined;
  }

  lookUp(sender: Member, { messageId, sentAt }: Query): Receipt {
    const message = this.own(sender, messageId);
    if (message) {
      const receipt = this.dispatcher.receipt(message);
      if (message.state === "released") receipt.progress = "read";
      if (message.state === "shown") receipt.progress = "stored";
      return receipt;
    }
    if (!this.hasAccepted(messageId) && this.absenceIsProof(sender, sentAt))
      return { messageId, delivery: "failed", code: "E_DELIVERY_FAILED", reason: "The broker never accepted it." };
    const reason = "The broker no longer has a record of it.";
    return { messageId, delivery: "unknown", code: "E_DELIVERY_UNKNOWN", reason };
  }

  private absenceIsProof(sender: Member, sentAt: number): boolean {
    const { messages } = this;
    const { ancestors = [] } = sender.record.identity;
    // The session that this one was forked from may yet send it.
    if (ancestors.some((id) => (messages.registry.get(id)?.state ?? "gone") !== "gone")) return false;
    const senders = [sender.id, ...ancestors];
    return !this.gaps.isDamaged() && senders.every((id) => messages.remembersAllSince(id, sentAt, this.clock.now()));
  }
}
