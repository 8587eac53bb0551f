import type { Settings } from "../config.ts";
import type { ConversationHistory } from "../conversation-history.ts";
import type { Incoming, MessageKind, Party } from "../types.ts";

/** Decides what may start or prolong a run. Whatever it decides, the mail is shown. */
export class WakePolicy {
  /** For each peer, how many rounds in a row its notes began that did nothing but message it. */
  private readonly courtesies = new Map<string, { peer: Party; rounds: number }>();
  /** A round is a run that notes woke, or the part of a run after notes joined it. */
  private round: { peer: Party; messagedPeer: boolean } | undefined;

  constructor(
    private readonly settings: Pick<Settings, "inboundTrigger" | "courtesyLimit">,
    private readonly history: ConversationHistory,
  ) {}

  /** The peers whose notes no longer wake this session. */
  get resting(): Party[] {
    return [...this.courtesies.values()].filter(({ rounds }) => this.isOverLimit(rounds)).map(({ peer }) => peer);
  }

  wakesFor(incoming: Incoming): boolean {
    const { kind, replyTo } = incoming.message;
    const ours = replyTo === undefined ? undefined : this.history.sent(replyTo);
    // The end of a question that we asked was requested, whatever the policy.
    if ((kind === "answer" || kind === "expiry") && ours?.kind === "ask") return !ours.cancelled;
    if (this.restsFor(incoming)) return false;
    const { inboundTrigger } = this.settings;
    return inboundTrigger === "always" || (inboundTrigger === "replies" && ours !== undefined);
  }

  /** The present round counts already, because the peer's next note often comes before it has ended. */
  restsFor(incoming: Incoming): boolean {
    return isCourtesy(incoming) && this.isOverLimit(this.roundsWith(incoming.from));
  }

  /** `mail` has woken the session, or joined its run. */
  promptedBy(mail: Incoming[]): void {
    this.endRound();
    const peer = mail[0]?.from;
    if (peer && mail.every((incoming) => isCourtesy(incoming) && incoming.from.id === peer.id))
      this.round = { peer, messagedPeer: false };
  }

  messaged(kind: MessageKind, recipient: Party | undefined): void {
    if (kind === "note" && this.round && this.round.peer.id === recipient?.id) this.round.messagedPeer = true;
    else if (recipient) this.worked();
  }

  /** A person typed, or the session did something other than exchange notes. */
  worked(): void {
    if (this.courtesies.size > 0) this.courtesies.clear();
    this.round = undefined;
  }

  /** Returns the peer for whom waking has just stopped, if there is one. */
  endRound(): Party | undefined {
    if (!this.round) return undefined;
    const { peer, messagedPeer } = this.round;
    const rounds = messagedPeer ? this.roundsWith(peer) : 0;
    this.round = undefined;
    this.courtesies.set(peer.id, { peer, rounds });
    return this.isOverLimit(rounds) ? peer : undefined;
  }

  private roundsWith({ id }: Party): number {
    return (this.courtesies.get(id)?.rounds ?? 0) + (this.round?.peer.id === id && this.round.messagedPeer ? 1 : 0);
  }

  private isOverLimit(rounds: number): boolean {
    return this.settings.courtesyLimit > 0 && rounds >= this.settings.courtesyLimit;
  }
}

/** A note that a model wrote. */
function isCourtesy({ message }: Incoming): boolean {
  return message.kind === "note" && message.provenance === undefined;
}
