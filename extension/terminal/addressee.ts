import type { Conversation } from "../../conversation/conversation.ts";
import { isAccepted, type Outcome } from "../../conversation/intent.ts";
import { type Incoming, refusalOf } from "../../types.ts";
import type { Composed } from "../../ui/compose.ts";
import type { Peer } from "../../ui/peer.ts";
import { named } from "../../ui/receipts.ts";
import type { PersonIntent, PersonSender } from "./person-sender.ts";

type Address = Pick<PersonIntent, "kind" | "to" | "within" | "replyTo">;

export interface AddresseeParts {
  sender: Pick<PersonSender, "sendTyped">;
  replyTo: Conversation["replyTo"];
  cwd: string;
}

/** Whom one composer writes to. It turns what was typed into a message for them. */
export class Addressee {
  recipients: Peer[] | "everyone" = [];
  /** The last message, if nobody knows whether it arrived. */
  private uncertain: string | undefined;
  /** False once the broker has forgotten `personMail`. A note then starts a new thread. */
  private hasThread = true;
  /** The process that the person chose, by session ID. A note goes to no other. */
  private readonly endpoints = new Map<string, string | undefined>();

  constructor(
    private readonly parts: AddresseeParts,
    /** The mail to the person that is being answered, if that is what this is for. */
    readonly personMail?: Incoming,
  ) {}

  /** Call each time that the person chooses them. */
  choose(recipients: Peer[] | "everyone"): void {
    this.recipients = recipients;
    for (const { id, endpointEpoch } of recipients === "everyone" ? [] : recipients)
      this.endpoints.set(id, endpointEpoch);
  }

  /** Never rejects. */
  async send(composed: Composed): Promise<Outcome[]> {
    const { text, urgency, answering } = composed;
    let address: Address;
    try {
      address = this.addressOf(composed);
    } catch (error) {
      return [{ to: answering?.from.name ?? "", delivery: "failed", ...refusalOf(error, "E_REPLY_TARGET") }];
    }
    const outcomes = await this.parts.sender.sendTyped({ ...address, text, urgency, retryOf: this.uncertain });
    const [first] = outcomes;
    if (first && this.recipients.length === 1 && first.delivery !== "failed")
      this.uncertain = isAccepted(first) ? undefined : first.messageId;
    if (!answering && first?.code === "E_REPLY_TARGET") this.hasThread = false;
    // The refusal tells the person that sending again reaches the new process.
    if (outcomes.some(({ code }) => code === "E_TARGET_REBOUND")) this.endpoints.clear();
    return named(outcomes, this.recipients === "everyone" ? [] : this.recipients);
  }

  private addressOf({ answering, onlyHere }: Composed): Address {
    const { recipients, parts } = this;
    // It stays an answer when the question has closed, so that the broker refuses a second answer.
    if (answering && this.personMail) return { kind: "answer", to: {}, replyTo: answering.message.id };
    if (answering) return parts.replyTo({ replyTo: answering.message.id });
    if (this.personMail && this.hasThread) return { kind: "note", to: {}, replyTo: this.personMail.message.id };
    if (recipients === "everyone") return { kind: "note", to: recipients, within: onlyHere ? parts.cwd : undefined };
    const targets = recipients.map(({ id }) => ({ id, endpoint: this.endpoints.get(id) }));
    return { kind: "note", to: targets.length === 1 && targets[0] ? targets[0] : targets };
  }
}
