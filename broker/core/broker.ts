import { Alarm } from "../../lib/clock.ts";
import { ParleyError } from "../../types.ts";
import { LIMITS } from "../protocol/limits.ts";
import { FEATURES, type Health, PROTOCOL_VERSION, type Transport } from "../protocol/types.ts";
import { COMPACTION_FILE_SUFFIX } from "./compaction-notices.ts";
import { Connection, type ConnectionHost } from "./connection.ts";
import type { Environment } from "./environment.ts";
import { MAIL_FILE_SUFFIX } from "./mail-journal.ts";
import { DISPATCH_FILE, type Federation } from "./remote.ts";
import { Scope, type ScopeHost, scopeKey } from "./scope.ts";

const IDLE_MS = 5000;
const SWEEP_MS = 60_000;
const MAX_UNREGISTERED = 2 * LIMITS.sessions;

export interface BrokerOptions {
  about: Pick<Health, "pid" | "version" | "sourceSnapshot">;
  /** Called when the broker has been idle, or was asked to stop. */
  onStop(): void;
  loadFederation?(broker: Broker): Federation;
}

/** The root of the broker core: its connections, its scopes and its lifetime. */
export class Broker implements ConnectionHost, ScopeHost {
  readonly instanceId: string;
  readonly scopes = new Map<string, Scope>();
  readonly startedAt: number;
  readonly allMail = { bytes: 0 };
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
      for (const scope of this.scopes.values()) {
        scope.sweep();
        if (!scope.isUnused) continue;
        scope.close();
        this.scopes.delete(scope.key);
      }
      this.federation?.sweep();
    });
    // Open every scope. Its mail counts towards the limit, and it has to expire even if nobody returns to it.
    for (const file of env.disk.list()) {
      const suffix = [MAIL_FILE_SUFFIX, COMPACTION_FILE_SUFFIX].find((suffix) => file.endsWith(suffix));
      if (suffix) this.scopeByKey(file.slice(0, -suffix.length));
      // This also matches the copy of a damaged dispatch journal.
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

  scope(id: string | null): Scope {
    const scope = this.scopeByKey(scopeKey(id));
    scope.id = id;
    return scope;
  }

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

  stop(): void {
    this.options.onStop();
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
    for (const scope of this.scopes.values()) {
      scope.sweep();
      scope.close();
    }
    this.idle.clear();
    this.sweep.clear();
  }

  private scopeByKey(key: string): Scope {
    const scope = this.scopes.get(key) ?? new Scope(key, this);
    this.scopes.set(key, scope);
    return scope;
  }

  private checkIdle(): void {
    if (this.sessions.size + this.holds === 0 && !this.closed) this.idle.set(IDLE_MS);
    else this.idle.clear();
  }
}
