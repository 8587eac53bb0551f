import { Alarm } from "../../lib/clock.ts";
import type { Member } from "../core/member.ts";
import { isHiddenChild } from "../core/visibility.ts";
import { LINK_LIMITS, LINK_TIMES } from "./limits.ts";
import type { Binding, Link } from "./link.ts";
import type { Row } from "./protocol.ts";

/** Keeps the peer's copy of this broker's roster up to date. */
export class Exports {
  private sequence = 0;
  private needsSnapshot = true;
  private readonly shown = new Map<Member, Row>();
  private readonly changed = new Map<Member, Binding>();
  /** One-time commands that have written to the peer, which therefore has to know them. */
  private readonly introduced = new WeakSet<Member>();
  private readonly due: Alarm;
  private readonly unwatch: (() => void)[] = [];

  constructor(private readonly link: Link) {
    this.due = new Alarm(link.clock, () => (link.peer.isBusy ? this.due.set(LINK_TIMES.rosterMs) : this.flush()));
  }

  start(): void {
    for (const binding of this.link.bindings) {
      const watcher = (member: Member): void => {
        if (!this.covers(member) && !this.shown.has(member)) return;
        this.changed.set(member, binding);
        this.due.set(LINK_TIMES.rosterMs);
      };
      binding.scope.roster.watchers.add(watcher);
      this.unwatch.push(() => binding.scope.roster.watchers.delete(watcher));
    }
    this.flush();
  }

  stop(): void {
    for (const unwatch of this.unwatch) unwatch();
    this.due.clear();
  }

  /** Connected here, and not a hidden subagent. What was imported has no connection, so it never travels on. */
  covers(member: Member): boolean {
    const isKnown = member.role !== "transient" || this.introduced.has(member);
    return member.connection !== undefined && isKnown && !isHiddenChild(member);
  }

  /** Makes sure that the peer knows a sender as it now is, before a frame that names it. */
  introduce(binding: Binding, sender: Member): void {
    this.introduced.add(sender);
    const row = this.shown.get(sender);
    const isCurrent =
      row?.name === sender.name &&
      row.endpoint === this.link.endpointOf(binding, sender).endpointEpoch &&
      Boolean(row.conversation) === this.link.canConverse(sender);
    if (isCurrent && !this.needsSnapshot) return;
    this.changed.set(sender, binding);
    this.flush();
  }

  resync(): void {
    this.needsSnapshot = true;
    this.due.set(LINK_TIMES.rosterMs);
  }

  private flush(): void {
    const { bindings, epoch, peer } = this.link;
    if (this.needsSnapshot) {
      this.shown.clear();
      for (const binding of bindings)
        for (const member of binding.scope.registry.all()) this.changed.set(member, binding);
    }
    const rows: Row[] = [];
    const left: Pick<Row, "scope" | "id">[] = [];
    for (const [member, binding] of this.changed) {
      if (this.covers(member)) {
        const row = this.row(binding, member);
        if (JSON.stringify(row) !== JSON.stringify(this.shown.get(member))) rows.push(row);
        this.shown.set(member, row);
      } else if (this.shown.delete(member)) left.push({ scope: binding.localAlias, id: member.id });
    }
    if (this.needsSnapshot) peer.send({ type: "peer_roster_snapshot", epoch, sequence: ++this.sequence, rows });
    else if (rows.length + left.length > 0) {
      peer.send({ type: "peer_roster_delta", epoch, sequence: ++this.sequence, rows, left });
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
      endpoint: this.link.endpointOf(binding, member).endpointEpoch,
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
      conversation: this.link.canConverse(member) || undefined,
      transient: member.role === "transient" || undefined,
    };
  }
}
