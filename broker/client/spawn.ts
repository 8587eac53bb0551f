import { spawn } from "node:child_process";
import { join } from "node:path";
import { PACKAGE_DIR } from "../../lib/package-dir.ts";
import type { RuntimePaths } from "../process/paths.ts";
import { READY_LINE } from "../protocol/types.ts";

const START_WITHIN_MS = 30_000;
const MAX_OUTPUT_KEPT = 2000;

/** The two settings that say how a broker is started. */
export interface BrokerLaunch {
  brokerCommand: string;
  brokerArgs: string[];
}

export const INSTALL_ADVICE = `Parley's dependencies are missing or broken: run "npm install" in ${PACKAGE_DIR}.`;

export function brokerCommandLine(
  { brokerCommand, brokerArgs }: BrokerLaunch,
  isBun: boolean,
): { command: string; args: string[]; env?: NodeJS.ProcessEnv } {
  const script = join(PACKAGE_DIR, "broker", "broker.ts");
  // The default names npx, but is never looked up on PATH.
  if (brokerCommand !== "npx" || brokerArgs.join(" ") !== "--no-install tsx")
    return { command: brokerCommand, args: [...brokerArgs, script] };
  // A standalone Pi is its own runtime. Without this variable it would start a second Pi.
  if (isBun) return { command: process.execPath, args: [script], env: { BUN_BE_BUN: "1" } };
  return {
    command: process.execPath,
    args: [join(PACKAGE_DIR, "broker", "launch.cjs")],
    env: {
      // Keeps out any tsconfig.json that lies above the runtime directory.
      TSX_TSCONFIG_PATH: join(PACKAGE_DIR, "tsconfig.json"),
      // Without it, a cold cache leaves a thread and a process behind for the broker's whole life.
      ESBUILD_WORKER_THREADS: "0",
      // The broker makes no TLS connection, and Node would spend tens of milliseconds reading these.
      NODE_EXTRA_CA_CERTS: undefined,
    },
  };
}

/** Starts a broker that outlives this process. Resolves when it listens, or rejects with what it said. */
export function spawnBroker(paths: RuntimePaths, launch: BrokerLaunch, signal: AbortSignal): Promise<void> {
  const { command, args, env } = brokerCommandLine(launch, process.versions.bun !== undefined);
  const child = spawn(command, args, {
    cwd: paths.dir,
    env: { ...process.env, ...env, PI_CODING_AGENT_DIR: paths.agentDir },
    detached: true,
    windowsHide: true,
    stdio: ["ignore", "pipe", "pipe"],
  });
  let timer: NodeJS.Timeout | undefined;
  let onAbort = (): void => {};
  return new Promise<void>((resolve, reject) => {
    let output = "";
    let complaints = "";
    child.stdout?.on("data", (chunk) => {
      output = (output + chunk).slice(-MAX_OUTPUT_KEPT);
      if (output.includes(READY_LINE)) resolve();
    });
    child.stderr?.on("data", (chunk) => {
      complaints = (complaints + chunk).slice(0, MAX_OUTPUT_KEPT);
    });
    child.on("error", (error) => reject(new Error(`${error.message}. Check brokerCommand in ${paths.config}.`)));
    child.on("close", (code, killedBy) => {
      const missingModule = /Cannot find (module|package) ['"](tsx|esbuild|fs-native)/.test(complaints);
      reject(
        new Error(missingModule ? INSTALL_ADVICE : complaints.trim() || `${command} ended (${killedBy ?? code}).`),
      );
    });
    timer = setTimeout(() => {
      child.kill("SIGKILL");
      reject(new Error(`${command} was not ready after ${START_WITHIN_MS / 1000} s.`));
    }, START_WITHIN_MS);
    onAbort = () => reject(signal.reason);
    signal.addEventListener("abort", onAbort);
  }).finally(() => {
    clearTimeout(timer);
    signal.removeEventListener("abort", onAbort);
    child.stdout?.destroy();
    child.stderr?.destroy();
    child.unref();
  });
}
