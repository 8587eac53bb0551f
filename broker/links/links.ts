import type { JsonObject } from "../../lib/json.ts";
import { errorText } from "../../lib/text.ts";
import type { Broker } from "../core/broker.ts";
import type { Federation } from "../core/remote.ts";
import type { Scope } from "../core/scope.ts";
import { frameProblem } from "../protocol/frame-check.ts";
import type { Receiver, Transport } from "../protocol/types.ts";
import { CHECKS } from "./checks.generated.ts";
import { DispatchJournal } from "./dispatch-journal.ts";
import { LINK_LIMITS } from "./limits.ts";
import { LinkConnection } from "./link-connection.ts";
import { Origin } from "./origin.ts";
import { type Inventory, LinkError, type LinkTerms, type PeerFrame, termsProblem } from "./protocol.ts";

const REMEMBERED_LINK_IDS = 1024;

/** The root of federation in a broker: its origin, its dispatch journal and at most one link to each peer. */
export class Links implements Federation {
  private readonly origin: Origin;
  private readonly dispatches: DispatchJournal;
  private readonly byOrigin = new Map<string, LinkConnection>();
  private usedLinkIds: string[] = [];

  constructor(private readonly board: Broker) {
    this.origin = new Origin(board.env.disk);
    this.dispatches = new DispatchJournal(board.env);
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
      this.board.env.log(`A federation request was refused: ${errorText(error)}`);
      reply = { type: "error", code: error instanceof LinkError ? error.code : "E_INVALID_REQUEST" };
    }
    transport.send(JSON.stringify(reply));
    transport.close();
    return undefined;
  }

  isUncertain(scope: Scope, messageId: string): boolean {
    return this.dispatches.has(scope, messageId);
  }

  mayHaveLost(sentAt: number): boolean {
    return sentAt < this.board.startedAt && this.dispatches.isDamaged;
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
    const scopes = [...this.board.scopes.values()].flatMap(({ id, registry }) => {
      const live = [...registry.all()].filter((member) => member.connection && member.role !== "transient");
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
    const peer = terms.remoteOrigin.id;
    if (this.origin.settle(terms.localOrigin.id) !== terms.localOrigin.id) {
      throw new LinkError("E_ORIGIN_MISMATCH", "The request is meant for another installation.");
    }
    if (this.usedLinkIds.includes(terms.linkId)) throw new LinkError("E_INVALID_REQUEST", "Its link ID has been used.");
    if (this.byOrigin.has(peer)) throw new LinkError("E_ALREADY_CONNECTED", `There is a link to ${peer} already.`);
    if (this.byOrigin.size >= LINK_LIMITS.links) throw new LinkError("E_INVALID_REQUEST", "64 links is the limit.");
    this.usedLinkIds = [...this.usedLinkIds, terms.linkId].slice(-REMEMBERED_LINK_IDS);

    const release = this.board.keepAlive();
    const connection = new LinkConnection(this.board, this.dispatches, terms, transport, () => {
      this.byOrigin.delete(peer);
      release();
    });
    this.byOrigin.set(peer, connection);
    return connection;
  }
}
