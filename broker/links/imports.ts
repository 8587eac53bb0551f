import type { StopCause } from "../../types.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Channel } from "./channel.ts";
import type { Binding, Endpoints } from "./endpoints.ts";
import { LinkError, type PeerFrame, type Row } from "./protocol.ts";
import { RemoteSession, type Router } from "./remote-session.ts";

type Named = Pick<Row, "scope" | "id">;

/** The remote broker's sessions, as members of the scopes that the link serves. */
export class Imports {
  /** False from a gap in the deltas until the next snapshot. */
  isInStep = true;
  private sequence = 0;
  private readonly sessions = new Map<string, RemoteSession>();

  constructor(
    private readonly channel: Channel,
    private readonly endpoints: Endpoints,
    private readonly bindings: Binding[],
    private readonly router: Router,
  ) {}

  /** Throws for a scope that the link was not given. */
  get(named: Named): RemoteSession | undefined {
    return this.sessions.get(this.keyOf(named));
  }

  replace({ epoch, sequence, rows }: PeerFrame<"peer_roster_snapshot">): void {
    if (this.isStale(epoch, sequence)) return;
    const kept = new Set(rows.map((row) => this.keyOf(row)));
    this.isInStep = true;
    this.sequence = sequence;
    this.apply(rows, new Map([...this.sessions.keys()].filter((key) => !kept.has(key)).map((key) => [key, "killed"])));
  }

  update({ epoch, sequence, rows, left }: PeerFrame<"peer_roster_delta">): void {
    if (this.isStale(epoch, sequence) || !this.isInStep) return;
    if (sequence !== this.sequence + 1 || this.sequence === 0) {
      this.isInStep = false;
      this.channel.send({ type: "peer_roster_resync" });
      return;
    }
    this.sequence = sequence;
    this.apply(rows, new Map(left.map((named) => [this.keyOf(named), named.cause ?? "killed"])));
  }

  clear(): void {
    this.apply([], new Map([...this.sessions.keys()].map((key) => [key, "link_down"])));
  }

  private isStale(epoch: string, sequence: number): boolean {
    return epoch !== this.endpoints.agreement.remoteEpoch || sequence <= this.sequence;
  }

  /** Checks every row, then changes the registry, then tells observers, so that nobody sees half an update. */
  private apply(rows: Row[], leaving: Map<string, StopCause>): void {
    const arriving = new Map(rows.map((row) => [this.keyOf(row), row]));
    const gone = [...leaving.keys()].filter((key) => this.sessions.has(key) && !arriving.has(key));
    const added = [...arriving.keys()].filter((key) => !this.sessions.has(key));
    if (this.sessions.size + added.length - gone.length > LIMITS.sessions) {
      throw new LinkError("E_FLOOD", "The remote broker lists more sessions than a broker can have.");
    }
    /** Each session that changed, and whether it came, left or restarted, which affects its questions. */
    const touched = new Map<RemoteSession, boolean>();
    for (const key of gone) {
      const session = this.sessions.get(key) as RemoteSession;
      this.sessions.delete(key);
      const { binding, member } = session;
      binding.registry.remove(member);
      // A mailbox comes back under the same endpoint, so its leaving is never final.
      const cause = leaving.get(key);
      const absence = member.rules.sharesId && cause !== "link_down" ? "killed" : cause;
      for (const question of binding.messages.owedBy(member.id)) question.absence = absence;
      binding.membership.remoteLeft(member);
      touched.set(session, true);
    }
    for (const [key, row] of arriving) {
      const known = this.sessions.get(key);
      const session = known ?? new RemoteSession(this.endpoints, this.router, this.binding(row.scope), row);
      touched.set(session, known?.endpoint.endpointEpoch !== row.endpoint);
      known?.update(row);
      this.sessions.set(key, session);
      session.binding.registry.put(session.member);
    }
    for (const [session, affectsQuestions] of touched) {
      const { binding, member } = session;
      binding.roster.changed(member);
      if (!affectsQuestions) continue;
      binding.questions.reportOwedBy(member);
      if (binding.registry.get(member.id) === member) session.resumeQuestions();
    }
  }

  private keyOf({ scope, id }: Named): string {
    return `${this.binding(scope).remoteAlias} ${id}`;
  }

  private binding(alias: string): Binding {
    const binding = this.bindings.find(({ remoteAlias }) => remoteAlias === alias);
    if (!binding)
      throw new LinkError("E_SCOPE_MISMATCH", `The remote broker named the scope "${alias}", which is not bound.`);
    return binding;
  }
}
