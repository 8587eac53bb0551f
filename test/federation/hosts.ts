import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Duplex } from "node:stream";
import { expect, onTestFinished } from "vitest";
import { dialer } from "../../broker/client/dial.ts";
import { ParleyClient } from "../../broker/client.ts";
import { Broker } from "../../broker/core/broker.ts";
import { Links } from "../../broker/links/links.ts";
import { Listener, transportFor } from "../../broker/process/listener.ts";
import { runtimePaths } from "../../broker/process/paths.ts";
import { encodeFrames } from "../../broker/protocol/framing.ts";
import { LIMITS } from "../../broker/protocol/limits.ts";
import { Wire } from "../../broker/protocol/wire.ts";
import { type BrokerHostAccess, createLocalBrokerAccess, inspectBroker } from "../../federation/index.ts";
import { systemClock } from "../../lib/clock.ts";
import { randomId } from "../../lib/ids.ts";
import { tryProcessLock } from "../../lib/process-lock.ts";
import { MemoryDisk } from "../support/memory/disk.ts";

export function tempDir(): string {
  const dir = mkdtempSync(join(tmpdir(), "parley-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return dir;
}

/** The real core in this process, behind a real socket, pipe or TCP port. */
export async function servedBroker(transport = transportFor({}), agentDir = tempDir()) {
  const paths = runtimePaths(agentDir);
  mkdirSync(paths.dir, { recursive: true });
  const about = { pid: 1, version: "0", sourceSnapshot: "" };
  const broker = new Broker(
    { clock: systemClock, disk: new MemoryDisk(), newId: randomId, log: () => {} },
    { about, onStop: () => {}, loadFederation: (self) => new Links(self) },
  );
  const unlock = tryProcessLock(paths.ownershipLock);
  const listener = await Listener.open(paths, transport, {
    accept(socket) {
      const wire = new Wire(socket);
      wire.listen(broker.accept(wire), LIMITS.frameBytes);
    },
    error: (error) => expect.unreachable(error.message),
  });
  let isRunning = true;
  const stop = () => {
    if (!isRunning) return;
    isRunning = false;
    broker.close();
    listener.close();
    unlock();
  };
  onTestFinished(stop);

  async function session(name: string, scope?: string) {
    const client = new ParleyClient({
      clock: systemClock,
      dial: dialer(paths),
      liveness: { intervalMs: 30_000, timeoutMs: 5000 },
      scope,
      identity: { id: name, endpointEpoch: name, pid: 1, startedAt: 1, role: "session" },
      presence: () => ({ name, cwd: "/", model: "none" }),
    });
    onTestFinished(() => client.close());
    await client.request("ping", {});
    return client;
  }
  return { broker, paths, stop, session, access: createLocalBrokerAccess({ agentDir }) };
}

/** A stream whose far end is the test. */
export class ScriptedStream extends Duplex {
  readonly written: Buffer[] = [];
  /** While set, writes wait here to be completed. */
  held: (() => void)[] | undefined;

  constructor(...frames: object[]) {
    super();
    if (frames.length > 0) this.push(encodeFrames(frames.map((frame) => JSON.stringify(frame))));
  }

  override _read(): void {}

  override _write(chunk: Buffer, _: string, done: () => void): void {
    this.written.push(chunk);
    if (this.held) this.held.push(done);
    else done();
  }

  override _final(done: () => void): void {
    this.push(null);
    done();
  }
}

export function inventoryOf(name: string) {
  return { type: "broker_scopes", origin: { id: `install:${name}` }, scopes: [{ scopeId: "team", liveSessions: 2 }] };
}

export function scriptedAccess(changes: Partial<BrokerHostAccess> = {}): BrokerHostAccess {
  return {
    platform: "linux",
    agentDir: "/secret/agent",
    readAgentFile: async () => undefined,
    openLocal: () => Promise.reject(new Error("ECONNREFUSED /secret/agent")),
    ...changes,
  };
}

/** A real handle, whose next stream comes from `open`. */
export async function scriptedHandle(name: string, open: BrokerHostAccess["openLocal"]) {
  const access = scriptedAccess({ openLocal: async () => new ScriptedStream(inventoryOf(name)) });
  const handle = await inspectBroker(access);
  access.openLocal = open;
  return handle;
}

export function binding(local: string, remote: string, localScopeId: string | null = null) {
  return { localScopeId, localScopeAlias: local, remoteScopeAlias: remote };
}

export function sides(initiator, acceptor, scope: string | null = null) {
  return {
    initiator: { broker: initiator, originLabel: "Laptop", scopeBindings: [binding("laptop", "server", scope)] },
    acceptor: { broker: acceptor, originLabel: "Server", scopeBindings: [binding("server", "laptop", scope)] },
  };
}
