import { Alarm, type Clock } from "../../lib/clock.ts";
import { digest } from "../../lib/ids.ts";
import { TokenBucket } from "../../lib/token-bucket.ts";
import type { StoredMessage } from "../core/stored-message.ts";
import type { Imports } from "./imports.ts";
import { FRAME_COST, LINK_LIMITS, LINK_TIMES, PROBE_RATE } from "./limits.ts";
import type { Outbound } from "./outbound.ts";
import type { PeerFrame } from "./protocol.ts";

/**
 * Finds deadlocks that no one broker can see. Each second, every blocking wait on a remote session sends a probe
 * along the waits behind it. A blocking wait passes on only tokens greater than its own, so one probe gets all the
 * way round a cycle and one wait is ended.
 */
export class DeadlockProbes {
  private readonly due: Alarm;
  private readonly passingOn: TokenBucket;

  constructor(
    clock: Clock,
    private readonly imports: Pick<Imports, "get">,
    private readonly outbound: Pick<Outbound, "openQuestions" | "onQuestion">,
  ) {
    this.due = new Alarm(clock, () => this.probeAll());
    this.passingOn = new TokenBucket(clock, PROBE_RATE);
    outbound.onQuestion.listen(() => this.due.set(LINK_TIMES.deadlockProbeMs));
  }

  follow({ by, messageId, token, hops }: PeerFrame<"peer_ring_probe">): void {
    const from = this.imports.get(by);
    const start = from?.binding.messages.find(messageId);
    if (!from || !start?.record.open || start.record.from !== from.member.id) return;
    const { registry, waits } = from.binding;
    for (const { edge, question, owed } of waits.remoteEdgesBehind(start.record.to, start)) {
      const own = tokenOf(question);
      if (own === token && edge.wait) waits.release(edge, owed);
      const outranks = edge.wait ? own >= token : own === token;
      if (outranks || hops === LINK_LIMITS.deadlockHops || this.passingOn.isEmpty) continue;
      this.passingOn.take((question.record.remote?.id.length ?? 0) + FRAME_COST);
      registry.get(question.record.to)?.remote?.probe(question.record, token, hops + 1);
    }
  }

  close(): void {
    this.due.clear();
  }

  private probeAll(): void {
    for (const { binding, question } of this.outbound.openQuestions()) {
      const { registry } = binding;
      const { from, to } = question.record;
      // Keep going even with no wait now, because an asker that reconnects takes its wait up again.
      this.due.set(LINK_TIMES.deadlockProbeMs);
      if (registry.get(from)?.waits.has(question))
        registry.get(to)?.remote?.probe(question.record, tokenOf(question), 1);
    }
  }
}

/** A digest, so that a third broker learns nothing of the question. */
function tokenOf({ record }: StoredMessage): string {
  return digest(record.remote?.id ?? record.id);
}
