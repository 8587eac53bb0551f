import { Alarm, type Clock } from "../../lib/clock.ts";
import type { Member } from "../core/member.ts";
import { isHiddenChild } from "../core/visibility.ts";
import type { Channel } from "./channel.ts";
import type { Binding, Endpoints } from "./endpoints.ts";
import { LINK_LIMITS, LINK_TIMES } from "./limits.ts";
import type { PeerFrame, Row } from "./protocol.ts";

/** Keeps the remote broker's copy of this broker's roster up to date. */
export class Exports {
  private sequence = 0;
  private needsSnapshot = true;
  private readonly shown = new Map<Member, Row>();
  private readonly changed = new Map<Member, Binding>();
  /** One-time commands that have written across the link, and so have to be known there. */
  private readonly introduced = new WeakSet<Member>();
  private readonly due: Alarm;
  private readonly unwatch: (() => void)[] = [];

  constructor(
    clock: Clock,
    private readonly channel: Channel,
    private readonly endpoints: Endpoints,
    private readonly bindings: Binding[],
  ) {
    this.due = new Alarm(clock, () => (channel.isBusy ? this.due.set(LINK_TIMES.rosterMs) : this.flush()));
  }

  start(): void {
    for (const binding of this.bindings) {
      const watcher = (member: Member): void => {
        if (!this.covers(member) && !this.shown.has(member)) return;
        this.changed.set(member, binding);
        this.due.set(LINK_TIMES.rosterMs);
      };
      this.unwatch.push(binding.roster.onChange.listen(watcher));
    }
    this.flush();
  }

  stop(): void {
    for (const unwatch of this.unwatch) unwatch();
    this.due.clear();
  }

  /** Whether a member is exported: connected here, and not a hidden subagent. An imported one has no connection. */
  covers(member: Member): boolean {
    const isKnown = member.rules.discoverable || this.introduced.has(member);
    return member.connections.length > 0 && isKnown && !isHiddenChild(member);
  }

  /** Makes sure that the remote broker knows a sender as it now is, before a frame that names it. */
  introduce(binding: Binding, sender: Member): void {
    this.introduced.add(sender);
    const row = this.shown.get(sender);
    const isCurrent =
      row?.name === sender.name &&
      row.endpoint === this.endpoints.of(binding, sender).endpointEpoch &&
      Boolean(row.conversation) === this.endpoints.canConverse(sender);
    if (isCurrent && !this.needsSnapshot) return;
    this.changed.set(sender, binding);
    this.flush();
  }

  resync(): void {
    this.needsSnapshot = true;
    this.due.set(LINK_TIMES.rosterMs);
  }

  private flush(): void {
    const { bindings, channel, endpoints } = this;
    const { epoch } = endpoints;
    if (this.needsSnapshot) {
      this.shown.clear();
      for (const binding of bindings) for (const member of binding.registry.all()) this.changed.set(member, binding);
    }
    const rows: Row[] = [];
    const left: PeerFrame<"peer_roster_delta">["left"] = [];
    for (const [member, binding] of this.changed) {
      if (this.covers(member)) {
        const row = this.row(binding, member);
        if (JSON.stringify(row) !== JSON.stringify(this.shown.get(member))) rows.push(row);
        this.shown.set(member, row);
      } else if (this.shown.delete(member)) {
        // A member that is expected back is reloading, so its runtime has been replaced.
        const cause = member.expected ? "replaced" : member.record.leftBecause;
        left.push({ scope: binding.localAlias, id: member.id, ...endpoints.ifTeamwork({ cause }) });
      }
    }
    if (this.needsSnapshot) channel.send({ type: "peer_roster_snapshot", epoch, sequence: ++this.sequence, rows });
    else if (rows.length + left.length > 0) {
      channel.send({ type: "peer_roster_delta", epoch, sequence: ++this.sequence, rows, left });
    }
    this.needsSnapshot = false;
    this.changed.clear();
    this.due.clear();
  }

  private row(binding: Binding, member: Member): Row {
    const info = member.info();
    return {
      scope: binding.localAlias,
      id: member.id,
      endpoint: this.endpoints.of(binding, member).endpointEpoch,
      name: member.name,
      cwd: info.cwd.slice(0, LINK_LIMITS.pathLength),
      model: info.model,
      pid: info.pid,
      startedAt: info.startedAt,
      lastActivity: info.lastActivity,
      runtimeFallbackAlias: info.runtimeFallbackAlias,
      description: info.description,
      status: info.status,
      contextPct: info.contextPct,
      contextTokens: info.contextTokens,
      contextWindow: info.contextWindow,
      advertised: info.advertised,
      conversation: this.endpoints.canConverse(member) || undefined,
      transient: member.role === "transient" || undefined,
      ...this.endpoints.ifTeamwork({
        mailbox: member.role === "mailbox" || undefined,
        agent: info.agent,
        branch: info.branch,
        waitingFor: info.waitingFor,
        wakeable: info.wakeable,
      }),
    };
  }
}
