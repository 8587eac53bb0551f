/** Signs that a coding agent started this process. Their absence proves nothing. */
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { quoteName } from "../broker/protocol/names.ts";
import type { SessionInfo } from "../types.ts";

/** Pi, parley, Claude Code, Codex, OpenCode and Gemini CLI set these for the commands that they run. */
const AGENT_VARIABLES = [
  "PI_CODING_AGENT",
  "PI_PARLEY_SESSION_ID",
  "CLAUDECODE",
  "CODEX_THREAD_ID",
  "OPENCODE",
  "GEMINI_CLI",
];

export function agentVariable(env: NodeJS.ProcessEnv): string | undefined {
  const name = AGENT_VARIABLES.find((variable) => env[variable]);
  return name && `${name} is set`;
}

/** This holds even when the environment has been cleared. Windows shows only the direct parent. */
export function agentAncestor(sessions: SessionInfo[]): string | undefined {
  const ancestors = new Set<number>();
  for (let pid = process.ppid; pid > 1 && !ancestors.has(pid); pid = parentOf(pid)) ancestors.add(pid);
  const session = sessions.find(({ pid, federation }) => !federation && ancestors.has(pid));
  return session && `it was started under the session ${quoteName(session)}`;
}

/** 0 when it cannot be found. */
function parentOf(pid: number): number {
  if (process.platform === "win32") return 0;
  try {
    return process.platform === "linux"
      ? Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1])
      : Number(execFileSync("/bin/ps", ["-o", "ppid=", "-p", `${pid}`], { encoding: "utf8" }));
  } catch {
    return 0;
  }
}
