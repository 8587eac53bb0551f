import type { JsonObject } from "../../lib/json.ts";
import { errorText } from "../../lib/text.ts";
import type { Broker } from "../core/broker.ts";
import type { Federation } from "../core/remote.ts";
import { frameProblem } from "../protocol/frame-check.ts";
import type { Receiver, Transport } from "../protocol/types.ts";
import { CHECKS } from "./checks.generated.ts";
import { DispatchJournal } from "./dispatch-journal.ts";
import { LINK_LIMITS } from "./limits.ts";
import { LinkConnection } from "./link-connection.ts";
import { Origin } from "./origin.ts";
import { type Inventory, LinkError, type LinkTerms, type PeerFrame, termsProblem } from "./protocol.ts";

const REMEMBERED_LINK_IDS = 1024;

/** The root of federation in a broker: its origin, its dispatch journal and at most one link to each other broker. */
export class Links implements Federation {
  private readonly origin: Origin;
  private readonly dispatches: DispatchJournal;
  private readonly byOrigin = new Map<string, LinkConnection>();
  private usedLinkIds: string[] = [];

  constructor(
    private readonly broker: Pick<Broker, "env" | "instanceId" | "startedAt" | "scope" | "scopes" | "keepAlive">,
  ) {
    this.origin = new Origin(broker.env.disk);
    this.dispatches = new DispatchJournal(broker.env);
  }

  get problems(): string[] {
    return [this.origin.problem, this.dispatches.problem].flatMap((problem) => problem ?? []);
  }

  adopt(transport: Transport, opener: JsonObject): Receiver | undefined {
    let reply: PeerFrame;
    try {
      if (opener.type !== "broker_list_scopes") return this.prepare(transport, opener);
      reply = this.inventory(opener);
    } catch (error) {
      this.broker.env.log(`A federation request was refused: ${errorText(error)}`);
      reply = { type: "error", code: error instanceof LinkError ? error.code : "E_INVALID_REQUEST" };
    }
    transport.send(JSON.stringify(reply));
    transport.close();
    return undefined;
  }

  isUncertain(scopeKey: string, messageId: string): boolean {
    return this.dispatches.has(scopeKey, messageId);
  }

  mayHaveLost(sentAt: number): boolean {
    return sentAt < this.broker.startedAt && this.dispatches.isDamaged;
  }

  sweep(): void {
    this.dispatches.sweep();
  }

  close(): void {
    for (const connection of [...this.byOrigin.values()]) connection.closed();
    this.dispatches.close();
  }

  private inventory(request: JsonObject): Inventory {
    const problem = frameProblem(CHECKS, request);
    if (problem) throw new LinkError("E_INVALID_REQUEST", problem);
    const scopes = [...this.broker.scopes.values()].flatMap(({ id, registry }) => {
      const live = [...registry.all()].filter((member) => member.holder && member.rules.discoverable);
      return id === undefined || live.length === 0 ? [] : { scopeId: id, liveSessions: live.length };
    });
    scopes.sort((a, b) => b.liveSessions - a.liveSessions);
    const origin = { id: this.origin.settle() };
    return { type: "broker_scopes", origin, scopes: scopes.slice(0, LINK_LIMITS.listedScopes) };
  }

  private prepare(transport: Transport, opener: JsonObject): Receiver {
    if (opener.type === "peer_hello") throw new LinkError("E_NOT_PREPARED", "A hello came with no preparation.");
    const terms = opener as LinkTerms;
    const problem = termsProblem(terms);
    if (problem) throw new LinkError("E_INVALID_REQUEST", problem);
    const remote = terms.remoteOrigin.id;
    if (this.origin.settle(terms.localOrigin.id) !== terms.localOrigin.id) {
      throw new LinkError("E_ORIGIN_MISMATCH", "The request is meant for another installation.");
    }
    if (this.usedLinkIds.includes(terms.linkId)) throw new LinkError("E_INVALID_REQUEST", "Its link ID has been used.");
    if (this.byOrigin.has(remote)) throw new LinkError("E_ALREADY_CONNECTED", `There is a link to ${remote} already.`);
    if (this.byOrigin.size >= LINK_LIMITS.links) throw new LinkError("E_INVALID_REQUEST", "64 links is the limit.");
    this.usedLinkIds = [...this.usedLinkIds, terms.linkId].slice(-REMEMBERED_LINK_IDS);

    const release = this.broker.keepAlive();
    const connection = new LinkConnection(this.broker, this.dispatches, terms, transport, () => {
      this.byOrigin.delete(remote);
      release();
    });
    this.byOrigin.set(remote, connection);
    return connection;
  }
}
