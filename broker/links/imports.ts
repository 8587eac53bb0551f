import { LIMITS } from "../protocol/limits.ts";
import type { Binding, Link } from "./link.ts";
import { LinkError, type PeerFrame, type Row } from "./protocol.ts";
import { RemoteSession } from "./remote-session.ts";

type Named = Pick<Row, "scope" | "id">;

/** The peer's sessions, as members of the scopes that the link serves. */
export class Imports {
  /** False from a gap in the deltas until the next snapshot. */
  isInStep = true;
  private sequence = 0;
  private readonly sessions = new Map<string, RemoteSession>();

  constructor(private readonly link: Link) {}

  /** Throws for a scope that the link was not given. */
  get(named: Named): RemoteSession | undefined {
    return this.sessions.get(this.keyOf(named));
  }

  replace({ epoch, sequence, rows }: PeerFrame<"peer_roster_snapshot">): void {
    if (this.isStale(epoch, sequence)) return;
    const kept = new Set(rows.map((row) => this.keyOf(row)));
    this.isInStep = true;
    this.sequence = sequence;
    this.apply(
      rows,
      [...this.sessions.keys()].filter((key) => !kept.has(key)),
    );
  }

  update({ epoch, sequence, rows, left }: PeerFrame<"peer_roster_delta">): void {
    if (this.isStale(epoch, sequence) || !this.isInStep) return;
    if (sequence !== this.sequence + 1 || this.sequence === 0) {
      this.isInStep = false;
      this.link.peer.send({ type: "peer_roster_resync" });
      return;
    }
    this.sequence = sequence;
    this.apply(
      rows,
      left.map((named) => this.keyOf(named)),
    );
  }

  clear(): void {
    this.apply([], [...this.sessions.keys()]);
  }

  private isStale(epoch: string, sequence: number): boolean {
    return epoch !== this.link.agreement.peerEpoch || sequence <= this.sequence;
  }

  /** Checks all before it changes any, and changes all before it tells anyone. */
  private apply(rows: Row[], leaving: string[]): void {
    const arriving = new Map(rows.map((row) => [this.keyOf(row), row]));
    const gone = [...new Set(leaving)].filter((key) => this.sessions.has(key) && !arriving.has(key));
    const added = [...arriving.keys()].filter((key) => !this.sessions.has(key));
    if (this.sessions.size + added.length - gone.length > LIMITS.sessions) {
      throw new LinkError("E_FLOOD", "The peer lists more sessions than a broker can have.");
    }
    /** Each session that changed, and whether that bears on the questions that it was asked. */
    const touched = new Map<RemoteSession, boolean>();
    for (const key of gone) {
      const session = this.sessions.get(key) as RemoteSession;
      this.sessions.delete(key);
      session.binding.scope.registry.remove(session.member);
      touched.set(session, true);
    }
    for (const [key, row] of arriving) {
      const known = this.sessions.get(key);
      const session = known ?? new RemoteSession(this.link, this.binding(row.scope), row);
      touched.set(session, known?.endpoint.endpointEpoch !== row.endpoint);
      known?.update(row);
      this.sessions.set(key, session);
      session.binding.scope.registry.put(session.member);
    }
    for (const [{ binding, member }, affectsAsks] of touched) {
      binding.scope.roster.changed(member);
      if (affectsAsks) binding.scope.waits.reportOwedBy(member);
    }
  }

  private keyOf({ scope, id }: Named): string {
    return `${this.binding(scope).remoteAlias} ${id}`;
  }

  private binding(alias: string): Binding {
    const binding = this.link.bindings.find(({ remoteAlias }) => remoteAlias === alias);
    if (!binding) throw new LinkError("E_SCOPE_MISMATCH", `The peer named the scope "${alias}", which is not bound.`);
    return binding;
  }
}
