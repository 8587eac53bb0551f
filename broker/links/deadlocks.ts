import { Alarm } from "../../lib/clock.ts";
import { digest } from "../../lib/ids.ts";
import type { StoredMessage } from "../core/stored-message.ts";
import { Allowance } from "./allowance.ts";
import { LINK_LIMITS, LINK_TIMES, PROBE_RATE } from "./limits.ts";
import type { Link } from "./link.ts";
import type { PeerFrame } from "./protocol.ts";

/**
 * Finds rings of blocking asks that no one broker can see. A wait that lasts sends a probe along the waits
 * behind it. Only the probe with a ring's greatest token gets all the way round, so only one wait is ended.
 */
export class Rings {
  private readonly due: Alarm;
  private readonly passingOn: Allowance;

  constructor(private readonly link: Link) {
    this.due = new Alarm(link.clock, () => this.probeAll());
    this.passingOn = new Allowance(link.clock, PROBE_RATE);
  }

  watch(): void {
    this.due.set(LINK_TIMES.ringProbeMs);
  }

  follow({ by, messageId, token, hops }: PeerFrame<"peer_ring_probe">): void {
    const from = this.link.imports.get(by);
    const question = from?.binding.scope.messages.find(messageId);
    if (!from || !question?.record.open || question.record.from !== from.member.id) return;
    const { registry, waits } = from.binding.scope;
    for (const { asker, ask, owed } of waits.remoteWaitsBehind(question)) {
      const own = tokenOf(ask);
      if (own === token) waits.release(asker, ask, owed);
      if (own >= token || hops === LINK_LIMITS.ringHops || this.passingOn.isSpent) continue;
      this.passingOn.charge(ask.record.remote?.id ?? "");
      registry.get(ask.record.to)?.remote?.probe(ask.record, token, hops + 1);
    }
  }

  close(): void {
    this.due.clear();
  }

  private probeAll(): void {
    for (const { scope, ask } of this.link.outbound.openAsks()) {
      const { id, from, to } = ask.record;
      // Even with no wait now: an asker that reconnects takes its wait up again.
      this.watch();
      if (scope.registry.get(from)?.waits.has(id)) scope.registry.get(to)?.remote?.probe(ask.record, tokenOf(ask), 1);
    }
  }
}

/** A third broker learns nothing from it. */
function tokenOf({ record }: StoredMessage): string {
  return digest(record.remote?.id ?? record.id);
}
