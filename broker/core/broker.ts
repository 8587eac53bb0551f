import { Alarm } from "../../lib/clock.ts";
import { digest } from "../../lib/ids.ts";
import { ParleyError } from "../../types.ts";
import { LIMITS } from "../protocol/limits.ts";
import { FEATURES, type Health, PROTOCOL_VERSION, type Transport } from "../protocol/types.ts";
import { Connection } from "./connection.ts";
import type { Environment } from "./environment.ts";
import { DISPATCH_FILE, type Federation } from "./remote.ts";
import { MAIL_FILE_SUFFIX, Scope } from "./scope.ts";

const IDLE_MS = 5000;
const SWEEP_MS = 60_000;
const MAX_UNREGISTERED = 2 * LIMITS.sessions;

export interface BrokerOptions {
  about: Pick<Health, "pid" | "version" | "sourceSnapshot">;
  /** What a connection must present first, when the transport is open to other users. */
  secret?: string;
  /** Called when the broker has been idle, or was asked to stop. */
  onStop(): void;
  loadFederation?(board: Broker): Federation;
}

/** The root of the broker core: its connections, its scopes and its lifetime. */
export class Broker {
  readonly instanceId: string;
  readonly scopes = new Map<string, Scope>();
  readonly startedAt: number;
  federation: Federation | undefined;
  private readonly unregistered = new Set<Connection>();
  private readonly sessions = new Set<Connection>();
  private registrations = 0;
  private holds = 0;
  private closed = false;
  private readonly idle: Alarm;
  private readonly sweep: Alarm;

  constructor(
    readonly env: Environment,
    readonly options: BrokerOptions,
  ) {
    this.instanceId = env.newId();
    this.startedAt = env.clock.now();
    this.idle = new Alarm(env.clock, options.onStop);
    this.sweep = new Alarm(env.clock, () => {
      this.sweep.set(SWEEP_MS);
      for (const scope of this.scopes.values()) scope.sweep();
      this.federation?.sweep();
    });
    // Every scope's mail counts towards the limit and has to expire, whether or not anyone returns to it.
    for (const file of env.disk.list()) {
      if (file.endsWith(MAIL_FILE_SUFFIX)) this.scopeByKey(file.slice(0, -MAIL_FILE_SUFFIX.length));
      // The copy of a damaged one counts too.
      if (file.startsWith(DISPATCH_FILE)) this.federate();
    }
    this.sweep.set(SWEEP_MS);
    this.checkIdle();
  }

  accept(transport: Transport): Connection {
    const connection = new Connection(this, transport);
    this.unregistered.add(connection);
    if (this.unregistered.size > MAX_UNREGISTERED) {
      this.unregistered.values().next().value?.malformed("Too many connections are waiting to register.");
    }
    return connection;
  }

  federate(): Federation | undefined {
    this.federation ??= this.options.loadFederation?.(this);
    return this.federation;
  }

  authorize(presented: unknown): void {
    const { secret } = this.options;
    // Digests are compared, so that the time taken says nothing of the secret.
    if (secret !== undefined && (typeof presented !== "string" || digest(presented) !== digest(secret))) {
      throw new ParleyError("E_UNAUTHORIZED", "The connection did not present this broker's secret.");
    }
  }

  scope(id: string | null): Scope {
    const scope = this.scopeByKey(digest(JSON.stringify(id)));
    scope.id = id;
    return scope;
  }

  /** Counts a connection as a session, and returns its place in the order of registration. */
  enrol(connection: Connection, replacesAnother: boolean): number {
    if (this.sessions.size >= LIMITS.sessions && !replacesAnother) {
      throw new ParleyError("E_TOO_MANY_SESSIONS", "The broker has 1,024 sessions, which is its limit. Close some.");
    }
    this.unregistered.delete(connection);
    this.sessions.add(connection);
    this.checkIdle();
    return ++this.registrations;
  }

  forget(connection: Connection): void {
    this.unregistered.delete(connection);
    if (this.sessions.delete(connection)) this.checkIdle();
  }

  /** Keeps the broker running until the returned function is called, once. */
  keepAlive(): () => void {
    this.holds++;
    this.checkIdle();
    return () => {
      this.holds--;
      this.checkIdle();
    };
  }

  hasRoomFor(bytes: number): boolean {
    let total = bytes;
    for (const scope of this.scopes.values()) total += scope.messages.heldBytes;
    return total <= LIMITS.allMailBytes;
  }

  health(): Health {
    return {
      ...this.options.about,
      protocol: PROTOCOL_VERSION,
      features: FEATURES,
      instanceId: this.instanceId,
      startedAt: this.startedAt,
      sessions: this.sessions.size,
      problems: [...this.scopes.values()].flatMap((scope) => scope.problems).concat(this.federation?.problems ?? []),
    };
  }

  close(): void {
    this.closed = true;
    this.federation?.close();
    for (const connection of [...this.unregistered, ...this.sessions]) connection.end();
    for (const scope of this.scopes.values()) scope.close();
    this.idle.clear();
    this.sweep.clear();
  }

  private scopeByKey(key: string): Scope {
    const scope = this.scopes.get(key) ?? new Scope(key, this.env, this);
    this.scopes.set(key, scope);
    return scope;
  }

  private checkIdle(): void {
    if (this.sessions.size + this.holds === 0 && !this.closed) this.idle.set(IDLE_MS);
    else this.idle.clear();
  }
}
