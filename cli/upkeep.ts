import { setTimeout as sleep } from "node:timers/promises";
import { findOrStartBroker, loadLocks } from "../broker/client/dial.ts";
import { spawnBroker } from "../broker/client/spawn.ts";
import type { RuntimePaths } from "../broker/process/paths.ts";
import { readBuild } from "../broker/process/source-snapshot.ts";
import type { Health } from "../broker/protocol/types.ts";
import { askBroker, diagnose, findingsText, healthFindings, runningBroker, STUCK_BROKER_CURE } from "../doctor.ts";
import { errorText } from "../lib/text.ts";
import type { Call } from "./call.ts";
import { EXIT, Failure, usageError } from "./exit.ts";

const EXIT_WITHIN_MS = 30_000;
const EXIT_POLL_MS = 10;

export async function doctor(call: Call): Promise<number> {
  const findings = await diagnose(call.config);
  await call.print(findings, findingsText(findings));
  return findings.some(({ level }) => level === "problem") ? EXIT.failed : EXIT.ok;
}

export function broker(call: Call): Promise<unknown> {
  const [action] = call.operands;
  if (action === "status") return status(call);
  if (action === "stop") return stop(call);
  if (action === "restart") return restart(call);
  throw usageError(`broker takes status, stop or restart, not "${action}".`);
}

async function status(call: Call): Promise<number> {
  const running = await health(call.config.paths);
  if (running) await describe(call, running);
  else await call.print({ running: false }, "No broker is running. One starts when it is needed.");
  return running ? EXIT.ok : EXIT.noBroker;
}

async function stop(call: Call): Promise<void> {
  const stopped = await stopRunning(call.config.paths);
  if (!stopped) return call.print({ stopped: false }, "No broker is running.");
  const { pid, sessions } = stopped;
  const next = sessions > 0 ? " The sessions that were connected start another by themselves." : "";
  await call.print({ stopped: true, pid, sessions }, `Stopped the broker (process ${pid}). Its mail is kept.${next}`);
}

async function restart(call: Call): Promise<void> {
  const { config } = call;
  const { paths } = config;
  call.checkEnabled();
  // Held, so that the next broker comes from this package and not from whichever session redials first.
  const release = (await loadLocks()).tryProcessLock(paths.startupLock);
  const stopped = await stopRunning(paths);
  const { signal } = new AbortController();
  try {
    if (release) await spawnBroker(paths, config, signal).finally(release);
    else (await findOrStartBroker(paths, config, signal)).socket.destroy();
  } catch (error) {
    throw noBroker(`The new broker could not start. Mail is kept. ${errorText(error)}`);
  }
  const running = await health(paths);
  if (!running) throw noBroker(`The new broker stopped at once: see ${paths.log}.`);
  await describe(call, running, stopped?.pid);
}

function describe(call: Call, running: Health, replacedPid?: number): Promise<void> {
  const installed = readBuild();
  const upToDate = running.sourceSnapshot === installed.sourceSnapshot;
  const replaced =
    replacedPid === undefined ? "" : `Stopped the broker (process ${replacedPid}), and started another.\n`;
  return call.print(
    { running: true, ...running, installed, upToDate, replacedPid },
    replaced + findingsText(healthFindings(running, call.config.paths)),
  );
}

/** Resolves once it has exited, which is when it lets go of its lock, or another has taken over. */
async function stopRunning(paths: RuntimePaths): Promise<Health | undefined> {
  const running = await health(paths);
  if (!running) return undefined;
  await askBroker(paths, "stop");
  const deadline = performance.now() + EXIT_WITHIN_MS;
  while (performance.now() < deadline) {
    const now = await runningBroker(paths).catch(() => running);
    if (now?.instanceId !== running.instanceId) return running;
    await sleep(EXIT_POLL_MS);
  }
  throw noBroker(`The broker (process ${running.pid}) was asked to stop, and has not. ${STUCK_BROKER_CURE}`);
}

function health(paths: RuntimePaths): Promise<Health | undefined> {
  return runningBroker(paths).catch((error) => {
    throw noBroker(`${errorText(error)} ${STUCK_BROKER_CURE}`);
  });
}

function noBroker(reason: string): Failure {
  return new Failure(EXIT.noBroker, "E_NOT_CONNECTED", reason);
}
