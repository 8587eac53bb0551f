import { quoteName } from "../../broker/protocol/names.ts";
import type { Conversation } from "../../conversation/conversation.ts";
import { type Intent, isAccepted, type Outcome } from "../../conversation/intent.ts";
import { quoted } from "../../conversation/text/peer-text.ts";
import { cut } from "../../lib/text.ts";
import { type Incoming, refusalOf } from "../../types.ts";
import type { Peer } from "../../ui/session-list.ts";

const MAX_RECORDED = 2000;

/** What the person sends to one session. */
export class Correspondence {
  /** The last message, if nobody knows whether it arrived. */
  private uncertain: string | undefined;
  private endpoint: string | undefined;

  constructor(
    private readonly conversation: Conversation,
    public peer: Peer,
  ) {}

  /** Notes go to this runtime of the session: the one that the person chose. */
  pin(peer: Peer): void {
    this.peer = peer;
    this.endpoint = peer.endpointEpoch;
  }

  /** Never rejects. */
  async send(text: string, answering: Incoming | undefined): Promise<Outcome> {
    const { conversation, peer } = this;
    let address: Pick<Intent, "kind" | "to" | "replyTo"> = {
      kind: "note",
      to: { id: peer.id, endpoint: this.endpoint },
    };
    try {
      if (answering) address = conversation.replyTo({ replyTo: answering.message.id });
    } catch (error) {
      return { to: peer.id, delivery: "failed", ...refusalOf(error, "E_REPLY_TARGET") };
    }
    const intent: Intent = { ...address, text, retryOf: this.uncertain, provenance: { type: "person" } };
    const outcome = (await conversation.deliver(intent)).outcomes[0] as Outcome;
    if (outcome.delivery !== "failed") this.uncertain = isAccepted(outcome) ? undefined : outcome.messageId;
    // The refusal says that sending again reaches the new runtime.
    if (outcome.code === "E_TARGET_REBOUND") this.endpoint = undefined;
    if (isAccepted(outcome) && !conversation.isClosed) this.record(intent, outcome);
    return outcome;
  }

  /** Otherwise this session's model would answer the question again, or get a reply to a message that it never saw. */
  private record({ kind, text, replyTo }: Intent, { messageId, recipient }: Outcome): void {
    const { inbox, clock } = this.conversation;
    const { id, name, cwd, federation } = recipient ?? this.peer;
    const from = { id, name, cwd, federation };
    const did = kind === "answer" ? `answered question ${replyTo} from` : "wrote to";
    const start = text.length > MAX_RECORDED ? `${cut(text, MAX_RECORDED)}…` : text;
    const message: Incoming["message"] = {
      id: `${this.conversation.newId()}.typed`,
      timestamp: clock.now(),
      kind: "notice",
      provenance: { type: "person" },
      replyTo: kind === "answer" ? replyTo : undefined,
      content: { text: `your user ${did} ${quoteName(from)} directly, in message ${messageId}:\n${quoted(start)}` },
    };
    inbox.post({ from, message }, { wake: false });
  }
}
