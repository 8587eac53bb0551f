import type { Party, SessionInfo } from "../../types.ts";
import { fallbackAlias } from "../protocol/names.ts";
import type { Identity, Presence } from "../protocol/types.ts";
import { Calls } from "./calls.ts";
import type { Connection } from "./connection.ts";
import { Mailbox } from "./mailbox.ts";
import type { RemoteRoute } from "./remote.ts";

/** What the journal keeps of a session, so that it can be addressed while it is away. */
export interface MemberRecord {
  identity: Identity;
  name: string;
  cwd: string;
  runtimeFallbackAlias?: boolean;
  /** When it arrived under this name. It may inherit only from sessions that had left by then. */
  since: number;
  leftAt?: number;
}

/** A session that a scope knows: connected, departed, or on another broker. */
export class Member {
  readonly id: string;
  readonly mailbox = new Mailbox();
  /** The asks that it is blocked on, each with the time that the wait began. */
  readonly waits = new Map<string, number>();
  readonly calls = new Calls();
  /** For a mailbox, any one of its calls. */
  connection: Connection | undefined;
  presence: Presence | undefined;
  advertisedName: string | undefined;
  lastActivity = 0;
  /** Offline, but about to reconnect: whatever could mean it has to wait. */
  expected = false;
  /** Offline, but not yet for so long that it counts as having quit. */
  mayReturn = false;

  constructor(
    public record: MemberRecord,
    readonly remote?: RemoteRoute,
  ) {
    this.id = record.identity.id;
  }

  get online(): boolean {
    return this.connection !== undefined || this.remote !== undefined;
  }

  get name(): string {
    return this.advertisedName ?? this.record.name;
  }

  get alias(): string {
    return this.remote?.alias ?? fallbackAlias(this.id);
  }

  get role(): Identity["role"] {
    return this.record.identity.role;
  }

  /** Where news of one of its questions goes. */
  connectionFor(askId: string): Connection | undefined {
    return this.calls.askerOf(askId) ?? this.connection;
  }

  /** True for its own ID, and for the IDs that it was forked from. */
  continues(id: string): boolean {
    return id === this.id || (this.record.identity.ancestors?.includes(id) ?? false);
  }

  party(): Party {
    return {
      id: this.id,
      name: this.name,
      cwd: this.record.cwd,
      runtimeFallbackAlias: this.advertisedName === undefined ? this.record.runtimeFallbackAlias : undefined,
      federation: this.remote?.info.federation,
    };
  }

  info(): SessionInfo {
    if (this.remote) return { ...this.remote.info, trustedLocal: false };
    const { identity } = this.record;
    return {
      model: "unknown",
      ...this.presence,
      ...this.party(),
      pid: identity.pid,
      startedAt: identity.startedAt,
      lastActivity: this.lastActivity || (this.record.leftAt ?? this.record.since),
      endpointEpoch: identity.endpointEpoch,
      trustedLocal: true,
      tmuxPane: identity.tmuxPane,
      isSubagent: identity.isSubagent,
      supervisorSessionId: identity.supervisorSessionId,
      supervisorName: identity.supervisorName,
      advertised: this.advertisedName === undefined ? undefined : true,
    };
  }
}
