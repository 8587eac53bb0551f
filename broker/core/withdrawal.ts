import type { Message } from "../../types.ts";
import { LIFETIMES } from "../protocol/limits.ts";
import type { QuestionStatus, Results } from "../protocol/types.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Environment } from "./environment.ts";
import { storageRefusal } from "./failures.ts";
import type { Lookups, Query } from "./lookups.ts";
import type { Member } from "./member.ts";
import type { Ending, MessageStore } from "./message-store.ts";
import { messageBody, messageRecord, type StoredMessage } from "./stored-message.ts";

/** Ends messages before they are read or answered, and tells the party that has to know. */
export class Withdrawal {
  constructor(
    private readonly env: Pick<Environment, "clock" | "newId" | "log">,
    private readonly messages: MessageStore,
    private readonly dispatcher: Dispatcher,
    private readonly lookups: Lookups,
  ) {}

  /** Throws when the journal refuses, and then nothing has changed. */
  cancel(sender: Member, query: Query): Results["cancel"] {
    const message = this.lookups.own(sender, query.messageId);
    const record = message?.record;
    if (message && record?.remote?.outgoing) return this.cancelRemote(sender, message);
    if (record && !record.withdrawn) {
      const ends: Ending = { id: record.id, as: "cancelled" };
      const recipient = this.messages.registry.get(record.to);
      if (record.offered && recipient) this.notify(sender, recipient, "withdrawal", "", ends);
      else if (!record.end || record.open) this.dispatcher.end(ends);
    }
    const receipt = this.lookups.lookUp(sender, query);
    if (record?.offered)
      return { cancellation: record.withdrawn ? "withdrawal_requested" : "unknown", verdict: receipt };
    if (record?.end === "cancelled") return { cancellation: "removed_from_mailbox", verdict: receipt };
    return { cancellation: receipt.delivery === "failed" ? "not_delivered" : "unknown", verdict: receipt };
  }

  /** Withdraws the open questions of a member that will never read their answers. */
  withdrawQuestionsOf(asker: Member): void {
    for (const { record } of [...this.messages.askedBy(asker.id)]) {
      try {
        this.cancel(asker, { messageId: record.id, sentAt: record.acceptedAt });
      } catch (error) {
        this.env.log(`A question outlives its asker: ${storageRefusal(error).reason}`);
      }
    }
  }

  /** Ends the mail and the questions that have waited a day. */
  expireOld(): void {
    const now = this.env.clock.now();
    const old: StoredMessage[] = [];
    for (const message of this.messages.byId.values()) {
      const age = now - message.record.acceptedAt;
      // The rest are younger. A negative age means that the clock has been set back, and says nothing of them.
      if (age >= 0 && age < LIFETIMES.mailMs) break;
      if (age > 0 && message.record.settledAt === undefined) old.push(message);
    }
    for (const message of old) this.expire(message, "within 24 hours");
  }

  /** Removes a message, and sends its sender a notice that ends with `when`. */
  expire({ record, body }: StoredMessage, when: string, final?: QuestionStatus): void {
    const ends: Ending = { id: record.id, as: "expired", final };
    const sender = this.messages.registry.get(record.from);
    const recipient = this.messages.registry.get(record.to);
    const isNotice = record.kind === "expiry" || record.kind === "withdrawal";
    const canHear = sender && !sender.remote && (sender.rules.keepsMail || sender.hasReaderFor({ answers: record.id }));
    try {
      if (canHear && !isNotice && !record.withdrawn && !record.answered) {
        const fate =
          body === undefined ? "answered" : record.offered || recipient?.role === "person" ? "read" : "delivered";
        this.notify(recipient ?? sender, sender, "expiry", `It was not ${fate} ${when}.`, ends);
      } else this.dispatcher.end(ends);
    } catch (error) {
      this.env.log(`Mail is kept past its expiry: ${storageRefusal(error).reason}`);
    }
  }

  /** Asking twice is harmless, so a request that could not cross the link can be made again later. */
  private cancelRemote(sender: Member, message: StoredMessage): Results["cancel"] {
    const { record } = message;
    const receipt = this.dispatcher.receipt(message);
    if (receipt.delivery === "failed") return { cancellation: "not_delivered", verdict: receipt };
    if (!record.withdrawn) this.dispatcher.end({ id: record.id, as: "cancelled" });
    if (this.messages.registry.get(record.to)?.remote?.withdraw(sender, record))
      return { cancellation: "withdrawal_requested", verdict: receipt };
    const reason =
      "The withdrawal could not be passed to the other machine. Cancel again when its recipient is listed.";
    return { cancellation: "unknown", verdict: { ...receipt, reason } };
  }

  /** A notice is mail, but a full mailbox still takes it: there is at most one for each message. */
  private notify(from: Member, to: Member, kind: "withdrawal" | "expiry", text: string, ends: Ending): void {
    // The person's queue shows only what needs doing.
    if (to.role === "person") {
      this.dispatcher.end(ends);
      return;
    }
    const acceptedAt = this.env.clock.now();
    const message: Message = { id: this.env.newId(), timestamp: acceptedAt, kind, replyTo: ends.id, content: { text } };
    const record = messageRecord(message, { from: from.id, to: to.id, checksum: 0, acceptedAt });
    // A notice follows the message that it is about to a successor.
    record.byName = kind === "withdrawal" ? this.messages.byId.get(ends.id)?.record.byName : undefined;
    this.dispatcher.store(to, record, messageBody(from.party(), JSON.stringify({ message })), ends);
    this.dispatcher.offer(to);
  }
}
