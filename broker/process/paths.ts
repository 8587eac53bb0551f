import { createHash } from "node:crypto";
import { homedir } from "node:os";
import { join, win32 } from "node:path";
import { expandPath } from "../../lib/user-path.ts";

export const RUNTIME_DIR_NAME = "parley";
export const SOCKET_NAME = "broker.sock";
export const PORT_FILE_NAME = "broker.port.json";

export interface RuntimePaths {
  agentDir: string;
  dir: string;
  config: string;
  /** Not used on Windows, where the port file names a pipe. */
  socket: string;
  portFile: string;
  pidFile: string;
  log: string;
  startupLock: string;
  ownershipLock: string;
  /** The journals. */
  state: string;
}

export function agentDirFor(env: NodeJS.ProcessEnv, cwd = process.cwd(), home = homedir()): string {
  return expandPath(env.PI_CODING_AGENT_DIR?.trim() || "~/.pi/agent", cwd, home);
}

/** The pipe of a broker that predates proofs, so that `broker restart` can stop it. Later brokers pick a random name. */
export function pipeName(agentDir: string): string {
  return `pi-parley-${createHash("sha256").update(win32.resolve(agentDir).toLowerCase()).digest("hex")}`;
}

export function pipePath(name: string): string {
  return `\\\\.\\pipe\\${name}`;
}

export function runtimePaths(agentDir: string): RuntimePaths {
  const dir = join(agentDir, RUNTIME_DIR_NAME);
  return {
    agentDir,
    dir,
    config: join(dir, "config.json"),
    socket: join(dir, SOCKET_NAME),
    portFile: join(dir, PORT_FILE_NAME),
    pidFile: join(dir, "broker.pid"),
    log: join(dir, "broker.log"),
    startupLock: join(dir, "broker.startup", ".process.lock"),
    ownershipLock: join(dir, "broker.ownership", ".process.lock"),
    state: join(dir, "state"),
  };
}
