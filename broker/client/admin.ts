/** Asks the running broker for its health, stops it and replaces it, without registering. */
import { poll, within } from "../../lib/async.ts";
import { systemClock } from "../../lib/clock.ts";
import { errorText } from "../../lib/text.ts";
import { ParleyError } from "../../types.ts";
import type { RuntimePaths } from "../process/paths.ts";
import { checkNode, loadLocks } from "../process/platform.ts";
import { frameChannel } from "../protocol/proof.ts";
import type { Health, Results } from "../protocol/types.ts";
import { OTHER_STARTER_MS, startBroker } from "./dial.ts";
import { locateBroker, noAnswer, pidNote, predatesProofs } from "./find.ts";
import { type BrokerLaunch, checkBrokerLoads } from "./spawn.ts";

const ANSWER_WITHIN_MS = 3000;
const EXIT_WITHIN_MS = 30_000;

/** Undefined when there is none. Rejects when there is one that cannot be reached. */
export function brokerHealth(paths: RuntimePaths): Promise<Health | undefined> {
  return request(paths, "health");
}

/** Resolves, once it has exited or another has taken over, with its last health. Undefined when there was none. */
export async function stopBroker(paths: RuntimePaths): Promise<Health | undefined> {
  const running = await brokerHealth(paths);
  if (!running) return undefined;
  await request(paths, "stop");
  const hasGone = async (): Promise<true | undefined> =>
    (await brokerHealth(paths).catch(() => running))?.instanceId !== running.instanceId || undefined;
  if (await poll(hasGone, { withinMs: EXIT_WITHIN_MS })) return running;
  throw new ParleyError("E_NOT_CONNECTED", `The broker (process ${running.pid}) was asked to stop, and has not.`);
}

/** Leaves the running broker alone if this package cannot start another. Resolves with the one that it stopped. */
export async function restartBroker(paths: RuntimePaths, launch: BrokerLaunch): Promise<Health | undefined> {
  const couldNotStart = (error: unknown): never => {
    throw new Error(`The new broker could not start. Mail is kept. ${errorText(error)}`);
  };
  checkNode();
  const { waitForProcessLock } = await loadLocks();
  await checkBrokerLoads(paths, launch).catch(couldNotStart);
  // The lock is held so that the next broker comes from this package, and not from the session that redials first.
  const release = await waitForProcessLock(paths.startupLock, { withinMs: OTHER_STARTER_MS });
  try {
    const stopped = await stopBroker(paths);
    (await startBroker(paths, launch, new AbortController().signal).catch(couldNotStart)).socket.destroy();
    return stopped;
  } finally {
    release?.();
  }
}

async function request<T extends "health" | "stop">(paths: RuntimePaths, type: T): Promise<Results[T] | undefined> {
  const ask = async (): Promise<{ result?: Results[T] } | undefined> => {
    const found = await locateBroker(paths, { withinMs: ANSWER_WITHIN_MS });
    if (!found) return {};
    const channel = frameChannel(found.socket);
    channel.send({ type, requestId: 1, secret: predatesProofs(found) ? found.secret : undefined });
    const reply = await within(systemClock, ANSWER_WITHIN_MS, Promise.all([channel.read()]));
    found.socket.destroy();
    if (!reply) throw noAnswer(paths);
    const [frame] = reply;
    // A broker that hangs up is on its way out. It needs no second "stop", which could reach its successor.
    if (!frame) return type === "stop" ? {} : undefined;
    if (frame.result) return { result: frame.result as Results[T] };
    throw new ParleyError("E_PROTOCOL", `The broker${pidNote(paths)} refused: ${frame.reason ?? "no reason given"}`);
  };
  const answer = await poll(ask, { withinMs: ANSWER_WITHIN_MS });
  if (!answer) throw noAnswer(paths);
  return answer.result;
}
