import type { Settings } from "../config.ts";
import type { ConversationHistory } from "../conversation-history.ts";
import type { Incoming, MessageKind, Party } from "../types.ts";

/** Decides what may start a turn. It never decides what is shown. */
export class Attention {
  /** For each peer, how many runs in a row its notes woke that did nothing but message it. */
  private readonly courtesies = new Map<string, { peer: Party; runs: number }>();
  private run: { peer: Party; messagedPeer: boolean } | undefined;

  constructor(
    private readonly settings: Pick<Settings, "inboundTrigger" | "courtesyLimit">,
    private readonly history: ConversationHistory,
  ) {}

  /** The peers whose notes no longer wake this session. */
  get resting(): Party[] {
    return [...this.courtesies.values()].filter(({ runs }) => this.isOverLimit(runs)).map(({ peer }) => peer);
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

  restsFor(incoming: Incoming): boolean {
    return isCourtesy(incoming) && this.isOverLimit(this.courtesies.get(incoming.from.id)?.runs ?? 0);
  }

  /** `mail` is what made the session wake. */
  woken(mail: Incoming[]): void {
    const peer = mail[0]?.from;
    const byOnePeer = peer && mail.every((incoming) => isCourtesy(incoming) && incoming.from.id === peer.id);
    this.run = byOnePeer ? { peer, messagedPeer: false } : undefined;
  }

  messaged(kind: MessageKind, recipient: Party | undefined): void {
    if (kind === "note" && this.run && this.run.peer.id === recipient?.id) this.run.messagedPeer = true;
    else if (recipient) this.worked();
  }

  /** A person typed, or the session did something other than exchange notes. */
  worked(): void {
    this.courtesies.clear();
    this.run = undefined;
  }

  /** Returns the peer for whom waking has just stopped, if there is one. */
  runEnded(): Party | undefined {
    const { run } = this;
    this.run = undefined;
    if (!run) return undefined;
    const runs = run.messagedPeer ? (this.courtesies.get(run.peer.id)?.runs ?? 0) + 1 : 0;
    this.courtesies.set(run.peer.id, { peer: run.peer, runs });
    return this.isOverLimit(runs) ? run.peer : undefined;
  }

  private isOverLimit(runs: number): boolean {
    return this.settings.courtesyLimit > 0 && runs >= this.settings.courtesyLimit;
  }
}

/** A note that a model wrote. */
function isCourtesy({ message }: Incoming): boolean {
  return message.kind === "note" && message.provenance === undefined;
}
