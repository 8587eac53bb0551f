import { agentFindings } from "../agents/checks.ts";
import { brokerHealth, restartBroker, stopBroker } from "../broker/client/admin.ts";
import { PlatformError } from "../broker/process/platform.ts";
import { readBuild } from "../broker/process/source-snapshot.ts";
import type { Health } from "../broker/protocol/types.ts";
import { diagnose, findingsText, healthFindings, STUCK_BROKER_CURE } from "../doctor.ts";
import { errorText } from "../lib/text.ts";
import { ParleyError } from "../types.ts";
import type { Call } from "./call.ts";
import { EXIT, Failure, usageError } from "./exit.ts";

export async function doctor(call: Call): Promise<number> {
  // Only the command checks the other coding agents, so that Pi loads none of their code.
  const findings = (await Promise.all([diagnose(call.config), agentFindings(call.config.paths)])).flat();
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
  const running = await brokerHealth(call.config.paths).catch(noBroker);
  if (running) await describe(call, running);
  else await call.print({ running: false }, "No broker is running. One starts when it is needed.");
  return running ? EXIT.ok : EXIT.noBroker;
}

async function stop(call: Call): Promise<void> {
  const stopped = await stopBroker(call.config.paths).catch(noBroker);
  if (!stopped) return call.print({ stopped: false }, "No broker is running.");
  const { pid, sessions } = stopped;
  const next = sessions > 0 ? " The sessions that were connected start another by themselves." : "";
  await call.print({ stopped: true, pid, sessions }, `Stopped the broker (process ${pid}). Its mail is kept.${next}`);
}

async function restart(call: Call): Promise<void> {
  const { config } = call;
  const { paths } = config;
  call.checkEnabled();
  const stopped = await restartBroker(paths, config).catch(noBroker);
  const running = await brokerHealth(paths).catch(noBroker);
  if (!running) return noBroker(`The new broker stopped at once: see ${paths.log}.`);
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

function noBroker(error: unknown): never {
  const isStuck = error instanceof ParleyError && !(error instanceof PlatformError);
  throw new Failure(EXIT.noBroker, "E_NOT_CONNECTED", errorText(error) + (isStuck ? ` ${STUCK_BROKER_CURE}` : ""));
}
