import type { Party, Receipt, Refusal, Role, SessionInfo, StopCause } from "../../types.ts";
import { fallbackAlias } from "../protocol/names.ts";
import type { AskUpdate, Frame, Identity, Presence } from "../protocol/types.ts";
import type { Hold } from "./hold.ts";
import { Mailbox } from "./mailbox.ts";
import type { MemberConnection } from "./member-connection.ts";
import { ROLES, type RoleRules } from "./roles.ts";
import type { MessageRecord, StoredMessage } from "./stored-message.ts";

export type LeaveCause = Extract<StopCause, "quit" | "killed" | "replaced">;

/** What the journal keeps of a member, so that it can be addressed while it is away. */
export interface MemberRecord {
  identity: Omit<Identity, "role"> & { role: Role };
  name: string;
  cwd: string;
  runtimeFallbackAlias?: boolean;
  /** When it last arrived under this name. */
  since: number;
  /** When it first registered, under any name. */
  firstSeen?: number;
  leftAt?: number;
  leftBecause?: LeaveCause;
  /** The IDs of the namesakes that were connected at the same time as this member. */
  ranBeside?: string[];
  /** The ID that its mail and questions moved to, after /new or /fork. */
  succeededBy?: string;
}

/**
 * - `online`: a connection speaks for it.
 * - `expected`: it is about to reconnect, so requests that could mean it are held.
 * - `missing`: it is offline, but may only have lost its connection, so its askers go on waiting.
 * - `gone`: it has quit, or has been missing for too long.
 */
export type MemberState = "online" | "expected" | "missing" | "gone";

/** A connection of a member is blocked, on a question or on a watch. */
export interface Wait {
  connection: MemberConnection;
  since: number;
  question?: StoredMessage;
  watch?: { watchId: string; targetId: string };
}

export type Respond = (receipt: Receipt) => void;

/** The way to a session of another broker. `broker/links/` implements it. */
export interface RemoteRoute {
  readonly info: SessionInfo;
  /** A short address that is unique to this session. */
  readonly alias: string;
  send(sender: Member, frame: Frame<"send">, checksum: number, respond: Respond): Refusal | Hold | undefined;
  /** Responds when the message's result comes. False when none is on its way. */
  awaitResult(message: StoredMessage, respond: Respond): boolean;
  /** Whether both sessions and both brokers are still the ones that exchanged the message. */
  canContinue(local: Member, message: MessageRecord): boolean;
  /** Tells this session where its question stands. */
  tell(question: MessageRecord, update: AskUpdate): void;
  /** Asks the other broker to follow the waits on from this question, in search of a deadlock. */
  probe(question: MessageRecord, token: string, hops: number): void;
  /** False when the request could not be passed on. */
  withdraw(sender: Member, message: MessageRecord): boolean;
}

/** A party that a scope knows: connected, departed, or on another broker. */
export class Member {
  readonly id: string;
  readonly mailbox = new Mailbox();
  /** Keyed by the wait's question or watch. */
  readonly waits = new Map<object, Wait>();
  connections: readonly MemberConnection[] = [];
  state: MemberState;
  presence: Presence | undefined;
  advertisedName: string | undefined;
  lastActivity = 0;
  /** When `activity` last changed. */
  activitySince = 0;
  /** When the present dialog opened. */
  dialogSince: number | undefined;

  constructor(
    public record: MemberRecord,
    readonly remote?: RemoteRoute,
  ) {
    this.id = record.identity.id;
    this.state = remote ? "online" : "gone";
  }

  /** Any state to `online`, unless the connection is a guest's. */
  attach(connection: MemberConnection): void {
    this.connections = [...this.connections, connection];
    if (!connection.isGuest) this.state = "online";
  }

  /** `online` to `missing`, when no connection is left to speak for the member. Returns whether that happened. */
  detach(connection: MemberConnection): boolean {
    this.connections = this.connections.filter((other) => other !== connection);
    if (this.state !== "online" || this.holder) return false;
    this.state = "missing";
    this.presence = this.advertisedName = this.dialogSince = undefined;
    return true;
  }

  /** It announced a reload, or was connected to the previous broker. */
  expectReturn(): void {
    this.state = "expected";
  }

  /** It has not returned in time. */
  stopExpecting(): void {
    this.state = "missing";
  }

  giveUp(): void {
    this.state = "gone";
  }

  get online(): boolean {
    return this.state === "online";
  }

  get expected(): boolean {
    return this.state === "expected";
  }

  /** The connection that speaks for the member. For a mailbox, its oldest. */
  get holder(): MemberConnection | undefined {
    return this.connections.find((connection) => !connection.isGuest);
  }

  get name(): string {
    return this.advertisedName ?? this.record.name;
  }

  get alias(): string {
    return this.remote?.alias ?? fallbackAlias(this.id);
  }

  get role(): Role {
    return this.record.identity.role;
  }

  get rules(): RoleRules {
    return ROLES[this.role];
  }

  /** Its status without the configured suffix: "idle", "thinking", "tool:bash" and so on. */
  get activity(): string | undefined {
    const status = (this.remote?.info ?? this.presence)?.status;
    const suffixAt = status?.indexOf(" · ") ?? -1;
    return suffixAt < 0 ? status : status?.slice(0, suffixAt);
  }

  get isIdle(): boolean {
    return this.activity?.startsWith("idle") ?? false;
  }

  setPresence(presence: Presence, now: number): void {
    const before = this.activity;
    this.presence = presence;
    this.lastActivity = now;
    if (this.activity !== before) this.activitySince = now;
    this.dialogSince = presence.waitingFor === "person" ? (this.dialogSince ?? now) : undefined;
  }

  hasReaderFor(message: Pick<MessageRecord, "answers">): boolean {
    return this.connections.some((connection) => connection.takes(message));
  }

  /** An answer goes to the connection that waits for it. Other mail goes to all that consume mail. */
  readersOf({ answers }: Pick<MessageRecord, "answers">): readonly MemberConnection[] {
    const claimant = this.claimantOf(answers);
    return claimant ? [claimant] : this.connections.filter(({ consumes }) => consumes === "mail");
  }

  /** Where updates on one of its questions go. */
  connectionFor(questionId: string): MemberConnection | undefined {
    return this.claimantOf(questionId) ?? this.holder;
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
      role: this.role === "session" ? undefined : this.role,
      supervisorSessionId: this.record.identity.supervisorSessionId,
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
      supervisorName: identity.supervisorName,
      advertised: this.advertisedName === undefined ? undefined : true,
    };
  }

  claimantOf(questionId: string | undefined): MemberConnection | undefined {
    return this.connections.findLast((connection) => connection.hasClaimed(questionId));
  }
}

/** The record of a member that has never registered with this broker. */
export function unregisteredRecord(id: string, role: Role, cwd: string, at: number): MemberRecord {
  return { identity: { id, endpointEpoch: role, pid: 0, startedAt: 0, role }, name: id, cwd, since: at, leftAt: at };
}
