/** What `doctor` says of other agents. It looks only at those that `pi-parley setup` was run for. */
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { errorText } from "../lib/text.ts";
import { type AgentPaths, problemsDir, readRecord, setupDir, setupRecordPath } from "./records.ts";
import type { Installer } from "./setup/installer.ts";

export interface AgentFinding {
  check: string;
  level: "ok" | "warning" | "problem";
  text: string;
  cure?: string;
}

/** Never rejects. */
export async function agentFindings(paths: AgentPaths): Promise<AgentFinding[]> {
  try {
    if (!existsSync(setupDir(paths, ""))) return [];
    const { INSTALLERS } = await import("./setup/installers.ts");
    const setups = await Promise.all([...INSTALLERS].map(([agent, installer]) => checkSetup(paths, agent, installer)));
    return [...setups.flat(), ...sessionProblems(paths)];
  } catch (error) {
    const cure = `Check the files in ${setupDir(paths, "")}.`;
    return [{ check: "agents", level: "problem", text: errorText(error), cure }];
  }
}

async function checkSetup(
  paths: AgentPaths,
  agent: string,
  { title, isInstalled }: Installer,
): Promise<AgentFinding[]> {
  const record = readRecord(setupRecordPath(paths, agent));
  if (!record) return [];
  const cure = `Run "pi-parley setup ${agent}" again, or with --remove.`;
  const problem = (text: string): AgentFinding[] => [{ check: agent, level: "problem", text, cure }];
  const missing = (record.needs as string[]).find((path) => !existsSync(path));
  if (missing) return problem(`The plugin for ${title} runs ${missing}, which is gone.`);
  try {
    if (!(await isInstalled(setupDir(paths, agent)))) return problem(`The plugin is missing or disabled in ${title}.`);
  } catch (error) {
    return problem(`${title} cannot be asked for its plugins: ${errorText(error)}`);
  }
  return [{ check: agent, level: "ok", text: `${title} has the plugin.` }];
}

function sessionProblems(paths: AgentPaths): AgentFinding[] {
  const dir = problemsDir(paths);
  return (existsSync(dir) ? readdirSync(dir) : []).flatMap((name) => {
    const record = readRecord(join(dir, name));
    if (!record || !isRunning(Number(record.pid))) return [];
    const text = `The session in ${record.cwd}: ${record.problem}`;
    const cure =
      "Unless you want it so, correct that or update parley, then start the session again. Its mail is kept.";
    return [{ check: String(record.agent), level: "warning", text, cure }];
  });
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
