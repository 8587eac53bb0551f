import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { errorText } from "../../lib/text.ts";
import { ParleyError } from "../../types.ts";
import type { RuntimePaths } from "../process/paths.ts";
import { withShortPath } from "../process/socket-path.ts";
import type { Dial, PortFile } from "../protocol/types.ts";
import { Wire } from "../protocol/wire.ts";
import { type BrokerLaunch, INSTALL_ADVICE, spawnBroker } from "./spawn.ts";

/** A roster of 1,024 sessions, each with the longest fields allowed. */
const MAX_BROKER_FRAME_BYTES = 64 * 1024 * 1024;
const OTHER_STARTER_MS = 10_000;
const OTHER_STARTER_POLL_MS = 15;
const NOBODY_THERE = new Set(["ENOENT", "ECONNREFUSED", "ECONNRESET", "EAGAIN"]);

export interface Endpoint {
  socket: Socket;
  secret?: string;
}

/** How a client reaches the broker of a directory. With no `launch`, it never starts one. */
export function dialer(paths: RuntimePaths, launch?: BrokerLaunch): Dial {
  return async (receiver, signal) => {
    const endpoint = await (launch ? findOrStartBroker(paths, launch, signal) : findBroker(paths));
    if (!endpoint) throw new ParleyError("E_NOT_CONNECTED", "No broker is running.");
    const transport = new Wire(endpoint.socket);
    transport.listen(receiver, MAX_BROKER_FRAME_BYTES);
    return { transport, secret: endpoint.secret };
  };
}

/** Connects to the running broker, on whichever transport it chose. */
export async function findBroker(paths: RuntimePaths): Promise<Endpoint | undefined> {
  const local = await opened(() => withShortPath(paths.socket, (path) => connect(path)));
  if (local) return { socket: local };
  // The port of a broker that was killed may be another program's by now.
  if (!existsSync(paths.portFile) || !(await loadLocks()).isLocked(paths.ownershipLock)) return undefined;
  const { port, stateId }: PortFile = JSON.parse(readFileSync(paths.portFile, "utf8"));
  const socket = await opened(() => connect({ host: "127.0.0.1", port, noDelay: true }));
  return socket && { socket, secret: stateId };
}

export async function findOrStartBroker(
  paths: RuntimePaths,
  launch: BrokerLaunch,
  signal: AbortSignal,
): Promise<Endpoint> {
  const deadline = performance.now() + OTHER_STARTER_MS;
  try {
    for (;;) {
      const running = await findBroker(paths);
      if (running) return running;
      const release = (await loadLocks()).tryProcessLock(paths.startupLock);
      // A starter that was frozen must not keep everyone out. The lifetime lock still allows only one broker.
      if (release || performance.now() > deadline) return await start(paths, launch, signal).finally(release);
      await sleep(OTHER_STARTER_POLL_MS, undefined, { signal });
    }
  } catch (error) {
    throw new ParleyError("E_NOT_CONNECTED", `The parley broker could not start. ${errorText(error)}`);
  }
}

async function start(paths: RuntimePaths, launch: BrokerLaunch, signal: AbortSignal): Promise<Endpoint> {
  const justStarted = await findBroker(paths);
  if (justStarted) return justStarted;
  signal.throwIfAborted();
  const failure = await spawnBroker(paths, launch, signal).catch((error: unknown) => error);
  const endpoint = await findBroker(paths);
  if (!endpoint) throw failure ?? new Error(`It stopped at once: see ${paths.log}.`);
  return endpoint;
}

/** The native addon is loaded only when it is needed, which spares most sessions the time. A broken one gets its cure. */
export async function loadLocks(): Promise<typeof import("../../lib/process-lock.ts")> {
  try {
    // By itself first: after a failed import, Pi's loader would hand out the half-made module of ours.
    await import("fs-native-extensions");
    return await import("../../lib/process-lock.ts");
  } catch (error) {
    throw new ParleyError("E_NOT_CONNECTED", `${INSTALL_ADVICE} (${errorText(error).split("\n")[0]})`, {
      cause: error,
    });
  }
}

async function opened(open: () => Socket): Promise<Socket | undefined> {
  try {
    const socket = open();
    await once(socket, "connect");
    return socket;
  } catch (error) {
    if (NOBODY_THERE.has((error as NodeJS.ErrnoException).code ?? "")) return undefined;
    throw error;
  }
}
