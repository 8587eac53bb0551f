import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { unlessAborted } from "../../lib/async.ts";
import { commandFor } from "../../lib/command.ts";
import { PACKAGE_DIR } from "../../lib/package-dir.ts";
import type { RuntimePaths } from "../process/paths.ts";
import { CHECK_FLAG, INSTALL_ADVICE } from "../process/platform.ts";
import { READY_LINE } from "../protocol/types.ts";

const START_WITHIN_MS = 30_000;
const MAX_OUTPUT_KEPT = 2000;
const BROKEN_INSTALL = /Cannot find (module|package) ['"](tsx|esbuild|fs-native)|@esbuild\//;

/** The two settings that say how a broker is started. */
export interface BrokerLaunch {
  brokerCommand: string;
  brokerArgs: string[];
}

export function brokerCommandLine(
  { brokerCommand, brokerArgs }: BrokerLaunch,
  isBun: boolean,
): { command: string; args: string[]; env?: NodeJS.ProcessEnv } {
  const script = join(PACKAGE_DIR, "broker", "broker.ts");
  // The default setting names npx, but stands for this package's own tsx and is never looked up on PATH.
  if (brokerCommand !== "npx" || brokerArgs.join(" ") !== "--no-install tsx")
    return { command: brokerCommand, args: [...brokerArgs, script] };
  // A standalone Pi is its own runtime. Without this variable it would start a second Pi.
  if (isBun) return { command: process.execPath, args: [script], env: { BUN_BE_BUN: "1" } };
  return {
    command: process.execPath,
    args: [join(PACKAGE_DIR, "broker", "launch.cjs")],
    env: {
      // In an Electron app, execPath is the app. This makes it act as Node.
      ELECTRON_RUN_AS_NODE: "1",
      // Keeps out any tsconfig.json that lies above the runtime directory.
      TSX_TSCONFIG_PATH: join(PACKAGE_DIR, "tsconfig.json"),
      // With a cold cache, one compiler process for each file leaves nothing behind. On Windows that is too slow.
      ESBUILD_WORKER_THREADS: process.platform === "win32" ? undefined : "0",
      // The broker makes no TLS connection, and Node would spend tens of milliseconds reading these.
      NODE_EXTRA_CA_CERTS: undefined,
    },
  };
}

/** Starts a broker that outlives this process. Resolves when it listens, or rejects with what it said. */
export function spawnBroker(paths: RuntimePaths, launch: BrokerLaunch, signal: AbortSignal): Promise<void> {
  return runUntilReady(paths, launch, { cwd: paths.dir, flags: [], signal });
}

/** Runs the broker's command just far enough to load its code. Rejects with the reason that a real start would give. */
export function checkBrokerLoads(paths: RuntimePaths, launch: BrokerLaunch): Promise<void> {
  return runUntilReady(paths, launch, { cwd: existsSync(paths.state) ? paths.dir : PACKAGE_DIR, flags: [CHECK_FLAG] });
}

async function runUntilReady(
  paths: RuntimePaths,
  launch: BrokerLaunch,
  { cwd, flags, signal }: { cwd: string; flags: string[]; signal?: AbortSignal },
): Promise<void> {
  const { command, args, env } = brokerCommandLine(launch, process.versions.bun !== undefined);
  const run = commandFor(command, [...args, ...flags], { ...process.env, ...env, PI_CODING_AGENT_DIR: paths.agentDir });
  const child = spawn(run.file, run.args, {
    ...run.options,
    cwd,
    detached: true,
    windowsHide: true,
    stdio: ["ignore", "pipe", "pipe"],
  });
  let timer: NodeJS.Timeout | undefined;
  const ready = new Promise<void>((resolve, reject) => {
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
      const said = BROKEN_INSTALL.test(complaints) ? INSTALL_ADVICE : complaints.trim();
      reject(new Error(said || `${command} ended (${killedBy ?? code}).`));
    });
    timer = setTimeout(() => {
      child.kill("SIGKILL");
      reject(new Error(`${command} was not ready after ${START_WITHIN_MS / 1000} s.`));
    }, START_WITHIN_MS);
  });
  try {
    await unlessAborted(signal, ready);
    signal?.throwIfAborted();
  } finally {
    clearTimeout(timer);
    child.stdout?.destroy();
    child.stderr?.destroy();
    child.unref();
  }
}
