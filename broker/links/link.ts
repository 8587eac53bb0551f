import type { Clock } from "../../lib/clock.ts";
import { digest } from "../../lib/ids.ts";
import type { Broker } from "../core/broker.ts";
import type { Member } from "../core/member.ts";
import type { Scope } from "../core/scope.ts";
import { REMOTE_CONVERSATION } from "../protocol/types.ts";
import { Rings } from "./deadlocks.ts";
import type { DispatchJournal } from "./dispatch-journal.ts";
import { Exports } from "./exports.ts";
import type { Agreement } from "./handshake.ts";
import type { Endpoint } from "./identity.ts";
import { Imports } from "./imports.ts";
import { Inbound } from "./inbound.ts";
import type { LinkConnection } from "./link-connection.ts";
import { Outbound } from "./outbound.ts";
import { LinkError, type LinkTerms, type PeerFrame } from "./protocol.ts";

/** A local scope that the link serves, and the public names of its two halves. */
export interface Binding {
  scope: Scope;
  localAlias: string;
  remoteAlias: string;
}

/** A link whose handshake is done: a roster and a stream of messages in each direction. */
export class Link {
  readonly clock: Clock;
  readonly epoch: string;
  readonly bindings: Binding[];
  readonly exports: Exports;
  readonly imports = new Imports(this);
  readonly inbound = new Inbound(this);
  readonly outbound: Outbound;
  readonly rings: Rings;
  private readonly endpointEpochs = new WeakMap<object, string>();

  constructor(
    board: Broker,
    dispatches: DispatchJournal,
    readonly terms: LinkTerms,
    readonly agreement: Agreement,
    readonly peer: Pick<LinkConnection, "send" | "isBusy">,
  ) {
    this.clock = board.env.clock;
    this.epoch = board.instanceId;
    this.bindings = terms.scopeBindings.map((binding) => ({
      scope: board.scope(binding.localScopeId),
      localAlias: binding.localScopeAlias,
      remoteAlias: binding.remoteScopeAlias,
    }));
    this.outbound = new Outbound(this, dispatches);
    this.rings = new Rings(this);
    this.exports = new Exports(this);
    if (agreement.roster) this.exports.start();
  }

  /** How the peer knows a session of this broker. */
  endpointOf({ localAlias }: Binding, { id, record: { identity } }: Member): Endpoint {
    // A mailbox is one endpoint, however many commands use it.
    const runtime = identity.role === "mailbox" ? id : identity.endpointEpoch;
    const endpointEpoch = this.endpointEpochs.get(identity) ?? digest(runtime, 16);
    this.endpointEpochs.set(identity, endpointEpoch);
    const origin = this.terms.localOrigin.id;
    return { origin, scopeAlias: localAlias, brokerEpoch: this.epoch, sessionId: id, endpointEpoch };
  }

  canConverse(local: Member): boolean {
    return this.agreement.conversation && (local.connection?.features.includes(REMOTE_CONVERSATION) ?? false);
  }

  receive(frame: PeerFrame): void {
    const { roster, send, conversation } = this.agreement;
    if (send && frame.type === "peer_send") this.inbound.receive(frame);
    else if (send && frame.type === "peer_send_result") this.outbound.conclude(frame);
    else if (conversation && frame.type === "peer_ask_state") this.outbound.progress(frame);
    else if (conversation && frame.type === "peer_withdraw") this.inbound.withdraw(frame);
    else if (conversation && frame.type === "peer_ring_probe") this.rings.follow(frame);
    else if (roster && frame.type === "peer_roster_snapshot") this.imports.replace(frame);
    else if (roster && frame.type === "peer_roster_delta") this.imports.update(frame);
    else if (roster && frame.type === "peer_roster_resync") this.exports.resync();
    else throw new LinkError("E_PROTOCOL", `${frame.type} has no place on this link.`);
  }

  close(): void {
    this.exports.stop();
    this.rings.close();
    this.outbound.close();
    this.imports.clear();
  }
}
