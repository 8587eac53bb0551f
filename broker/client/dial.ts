/** Connects a client to the broker, and starts one if none is running. */
import { poll } from "../../lib/async.ts";
import { errorText } from "../../lib/text.ts";
import { ParleyError } from "../../types.ts";
import type { RuntimePaths } from "../process/paths.ts";
import { checkNode, loadLocks } from "../process/platform.ts";
import type { Dial } from "../protocol/types.ts";
import { Wire } from "../protocol/wire.ts";
import { type FoundBroker, locateBroker, predatesProofs } from "./find.ts";
import { type BrokerLaunch, spawnBroker } from "./spawn.ts";

/** A roster of 1,024 sessions, each with the longest fields allowed. */
const MAX_BROKER_FRAME_BYTES = 64 * 1024 * 1024;
const ANSWER_WITHIN_MS = 10_000;
export const OTHER_STARTER_MS = 10_000;

/** How a client reaches the broker of a directory. With no `launch`, it never starts one. */
export function dialer(paths: RuntimePaths, launch?: BrokerLaunch): Dial {
  return async (receiver, signal) => {
    const found = await (launch ? findOrStartBroker(paths, launch, signal) : findBroker(paths, signal));
    if (!found) throw new ParleyError("E_NOT_CONNECTED", "No broker is running.");
    const transport = new Wire(found.socket);
    transport.listen(receiver, MAX_BROKER_FRAME_BYTES);
    return { transport };
  };
}

/** Connects to the running broker, on whichever transport it chose. */
export async function findBroker(paths: RuntimePaths, signal?: AbortSignal): Promise<FoundBroker | undefined> {
  const found = await locateBroker(paths, { withinMs: ANSWER_WITHIN_MS, signal });
  if (!found || !predatesProofs(found)) return found;
  found.socket.destroy();
  throw new ParleyError(
    "E_VERSION_UNSUPPORTED",
    'The running broker is older than this package. Run "pi-parley broker restart". Mail is kept.',
  );
}

export async function findOrStartBroker(
  paths: RuntimePaths,
  launch: BrokerLaunch,
  signal: AbortSignal,
): Promise<FoundBroker> {
  checkNode();
  try {
    const first = await poll(
      async () => (await findBroker(paths, signal)) ?? (await loadLocks()).tryProcessLock(paths.startupLock),
      { withinMs: OTHER_STARTER_MS, signal },
    );
    if (typeof first === "object") return first;
    // Without the start-up lock it starts one anyway, so that a frozen starter cannot keep everyone out.
    // The ownership lock still allows only one broker.
    return await startBroker(paths, launch, signal).finally(first);
  } catch (error) {
    if (error instanceof ParleyError) throw error;
    throw new ParleyError("E_NOT_CONNECTED", `The parley broker could not start. ${errorText(error)}`);
  }
}

/** For the holder of the start-up lock. Connects to the broker that it starts, or to one that has just come up. */
export async function startBroker(
  paths: RuntimePaths,
  launch: BrokerLaunch,
  signal: AbortSignal,
): Promise<FoundBroker> {
  const justStarted = await findBroker(paths, signal);
  if (justStarted) return justStarted;
  signal.throwIfAborted();
  const failure = await spawnBroker(paths, launch, signal).catch((error: unknown) => error);
  const found = await findBroker(paths, signal);
  if (!found) throw failure ?? new Error(`It stopped at once: see ${paths.log}.`);
  return found;
}
