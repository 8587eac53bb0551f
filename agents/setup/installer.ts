import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { commandFor } from "../../lib/command.ts";
import type { JsonObject } from "../../lib/json.ts";
import { PACKAGE_DIR } from "../../lib/package-dir.ts";
import { errorText, oneLine } from "../../lib/text.ts";
import { stringAt } from "../json-lines.ts";

export const MARKETPLACE = "pi-parley";
export const PLUGIN = `parley@${MARKETPLACE}`;
export const COMMAND_FILE = join(PACKAGE_DIR, "dist", "cli.js");
const COMMAND_WITHIN_MS = 180_000;

export interface Job {
  /** Where the plugin is made. */
  dir: string;
  agentDir: string;
  version: string;
  /** What is needed to undo the setup. It is saved even when a step fails. */
  record: JsonObject;
  /** Adds a line to what is printed. */
  say(line: string): void;
  /** Runs the agent's own command. */
  run(...args: string[]): Promise<void>;
}

export interface Installer {
  title: string;
  /** The files that the installed plugin runs. */
  needs: string[];
  /** Both may be run any number of times. */
  install(job: Job): Promise<void>;
  remove(job: Job): Promise<void>;
  /** Whether the agent, as it is configured now, would load the plugin. */
  isInstalled(dir: string): Promise<boolean>;
}

/** How an agent starts `pi-parley mcp`. */
export function mcpServer(agent: string, { agentDir }: Pick<Job, "agentDir">): JsonObject {
  return { command: process.execPath, args: [COMMAND_FILE, "mcp", agent], env: { PI_CODING_AGENT_DIR: agentDir } };
}

/** Resolves with what the command printed. */
export async function runAgent(agent: string, args: string[]): Promise<string> {
  const command = commandFor(agent, args, process.env);
  const running = promisify(execFile)(command.file, command.args, { ...command.options, timeout: COMMAND_WITHIN_MS });
  running.child.stdin?.end();
  try {
    return (await running).stdout;
  } catch (error) {
    const said = stringAt(error, "stderr") || stringAt(error, "stdout") || errorText(error);
    throw new Error(`"${agent} ${args.join(" ")}" failed: ${oneLine(said, 600)}`);
  }
}
