import type { InboundTrigger } from "../config.ts";
import type { ConversationHistory } from "../conversation-history.ts";
import type { Incoming, StopCause } from "../types.ts";
import type { Held } from "./inbox.ts";
import type { LoopGuard } from "./loop-guard.ts";

/** Decides which mail may start or interrupt a run. Whatever it decides, the mail is shown. */
export class WakePolicy {
  constructor(
    private readonly inboundTrigger: InboundTrigger,
    private readonly history: Pick<ConversationHistory, "sent" | "tracker">,
    private readonly loopGuard: Pick<LoopGuard, "stops">,
  ) {}

  /** Why a message starts no run, or undefined if it does. */
  refusal(incoming: Incoming): StopCause | undefined {
    const { kind, replyTo, urgency } = incoming.message;
    const ours = replyTo === undefined ? undefined : this.history.sent(replyTo);
    // The end of our own question was asked for, whatever the policy or its sender's urgency.
    if ((kind === "answer" || kind === "expiry") && ours?.kind === "ask") return ours.cancelled ? "no_wake" : undefined;
    const withdrawn = kind === "withdrawal" ? this.history.tracker.get(replyTo ?? "")?.message : undefined;
    if ((withdrawn?.urgency ?? urgency) === "quiet") return "no_wake";
    if (this.loopGuard.stops(incoming)) return "loop_paused";
    const allowed = this.inboundTrigger === "always" || (this.inboundTrigger === "replies" && ours !== undefined);
    return allowed ? undefined : "no_wake";
  }

  wakesFor(incoming: Incoming): boolean {
    return this.refusal(incoming) === undefined;
  }

  wantsWake({ incoming, wake, wakesLeft }: Held): boolean {
    return wakesLeft > 0 && (wake ?? this.wakesFor(incoming));
  }

  /** A person or a script may interrupt. A model may interrupt only work on its own question. */
  interrupts(incoming: Incoming, now: number): boolean {
    const { from, message } = incoming;
    if (message.urgency !== "interrupt" || from.federation || !this.wakesFor(incoming)) return false;
    const author = message.provenance?.type;
    if (author !== undefined) return author === "person" || author === "script";
    return this.history.tracker.pending(now).some((ask) => ask.from.id === from.id);
  }
}
