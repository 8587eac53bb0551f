import type { Broker } from "../core/broker.ts";
import type { Scope } from "../core/scope.ts";
import type { Channel } from "./channel.ts";
import { DeadlockProbes } from "./deadlocks.ts";
import type { DispatchJournal } from "./dispatch-journal.ts";
import { type Binding, Endpoints } from "./endpoints.ts";
import { Exports } from "./exports.ts";
import type { Agreement } from "./handshake.ts";
import { Imports } from "./imports.ts";
import { Inbound } from "./inbound.ts";
import { Outbound } from "./outbound.ts";
import { LinkError, type LinkTerms, type PeerFrame } from "./protocol.ts";

/** A link whose handshake is done. It builds the roster and the message stream of each direction. */
export class Link {
  private readonly scopes: Scope[] = [];
  private readonly exports: Exports;
  private readonly imports: Imports;
  private readonly inbound: Inbound;
  private readonly outbound: Outbound;
  private readonly probes: DeadlockProbes;

  constructor(
    broker: Pick<Broker, "env" | "instanceId" | "scope">,
    dispatches: DispatchJournal,
    terms: LinkTerms,
    private readonly agreement: Agreement,
    channel: Channel,
  ) {
    const { env } = broker;
    const bindings = terms.scopeBindings.map((binding): Binding => {
      const scope = broker.scope(binding.localScopeId);
      scope.links++;
      this.scopes.push(scope);
      return { ...scope, localAlias: binding.localScopeAlias, remoteAlias: binding.remoteScopeAlias };
    });
    const endpoints = new Endpoints(broker.instanceId, terms, agreement);
    this.exports = new Exports(env.clock, channel, endpoints, bindings);
    this.outbound = new Outbound(env.clock, channel, endpoints, bindings, this.exports, dispatches);
    this.imports = new Imports(channel, endpoints, bindings, this.outbound);
    this.inbound = new Inbound(env, channel, endpoints, this.imports, this.exports, this.outbound);
    this.probes = new DeadlockProbes(env.clock, this.imports, this.outbound);
    if (agreement.roster) this.exports.start();
  }

  receive(frame: PeerFrame): void {
    const { roster, send, conversation } = this.agreement;
    if (send && frame.type === "peer_send") this.inbound.receive(frame);
    else if (send && frame.type === "peer_send_result") this.outbound.conclude(frame);
    else if (conversation && frame.type === "peer_ask_state") this.inbound.progress(frame);
    else if (conversation && frame.type === "peer_withdraw") this.inbound.withdraw(frame);
    else if (conversation && frame.type === "peer_ring_probe") this.probes.follow(frame);
    else if (roster && frame.type === "peer_roster_snapshot") this.imports.replace(frame);
    else if (roster && frame.type === "peer_roster_delta") this.imports.update(frame);
    else if (roster && frame.type === "peer_roster_resync") this.exports.resync();
    else throw new LinkError("E_PROTOCOL", `${frame.type} has no place on this link.`);
  }

  close(): void {
    this.exports.stop();
    this.probes.close();
    this.outbound.close();
    this.imports.clear();
    for (const scope of this.scopes) scope.links--;
  }
}
