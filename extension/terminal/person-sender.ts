import { quoteName } from "../../broker/protocol/names.ts";
import type { Conversation } from "../../conversation/conversation.ts";
import { type Intent, isAccepted, type Outcome } from "../../conversation/intent.ts";
import { typedRecordText } from "../../log/typed-record.ts";
import type { Message, Party, Provenance } from "../../types.ts";
import type { Withdrawal } from "../../ui/receipts.ts";

export type SenderParts = Pick<Conversation, "deliver" | "cancel" | "surfaced" | "newId" | "clock" | "isClosed"> & {
  client: Pick<Conversation["client"], "id">;
  inbox: Pick<Conversation["inbox"], "post">;
};

export type PersonIntent = Pick<Intent, "kind" | "to" | "within" | "text" | "replyTo" | "retryOf" | "urgency">;

/** Sends for the person, and tells this session's model, which would otherwise know nothing of the exchange. */
export class PersonSender {
  constructor(private readonly parts: SenderParts) {}

  /** For keys typed into the composer, and nothing else: its reader takes this text as its user's own words. */
  sendTyped(intent: PersonIntent): Promise<Outcome[]> {
    return this.send(intent, { type: "person", typedIn: "composer" });
  }

  /** For the argument of a command. Extensions and RPC clients can submit commands, so it has no such authority. */
  sendArgument(intent: PersonIntent): Promise<Outcome[]> {
    return this.send(intent, { type: "person" });
  }

  async withdraw(outcomes: Outcome[]): Promise<Withdrawal[]> {
    const withdrawals = await Promise.all(
      outcomes.map(async (outcome): Promise<Withdrawal> => {
        const { cancellation, reason } = await this.parts.cancel(outcome.messageId ?? "");
        return { outcome, cancellation, reason };
      }),
    );
    const copies = copiesOf(
      withdrawals.flatMap(({ outcome, cancellation = "unknown" }) => (cancellation === "unknown" ? [] : outcome)),
    );
    const list = copies.map(({ to, messageId }) => `${messageId} to ${quoteName(to)}`).join(", ");
    if (copies[0]) this.tellModel(copies[0].to, { content: { text: `your user withdrew message ${list}.` } });
    return withdrawals;
  }

  /** Never rejects. */
  private async send(intent: PersonIntent, provenance: Provenance & { type: "person" }): Promise<Outcome[]> {
    const { outcomes } = await this.parts.deliver({ ...intent, provenance });
    this.parts.surfaced(outcomes);
    // An answer to this session's own question reaches its model as mail.
    const copies = copiesOf(outcomes.filter(isAccepted)).filter(({ to }) => to.id !== this.parts.client.id);
    const answers = intent.kind === "answer" ? intent.replyTo : undefined;
    const text = typedRecordText({ text: intent.text, copies, answers, isTyped: provenance.typedIn !== undefined });
    if (copies[0])
      this.tellModel(copies[0].to, { provenance: { type: "person" }, replyTo: answers, content: { text } });
    return outcomes;
  }

  private tellModel(about: Party, notice: Pick<Message, "content" | "provenance" | "replyTo">): void {
    const { inbox, clock, newId, isClosed } = this.parts;
    if (isClosed) return;
    const message: Message = { id: `${newId()}.typed`, timestamp: clock.now(), kind: "notice", ...notice };
    inbox.post({ from: about, message }, { wake: false });
  }
}

function copiesOf(outcomes: Outcome[]): { to: Party; messageId: string }[] {
  return outcomes.flatMap(({ messageId, recipient, to }) =>
    messageId ? { to: recipient ?? { id: to, cwd: "" }, messageId } : [],
  );
}
