/** `pi-parley mcp`. */
import { readBuild } from "../../broker/process/source-snapshot.ts";
import { nameProblem } from "../../broker/protocol/names.ts";
import type { Config } from "../../config.ts";
import { unlessAborted } from "../../lib/async.ts";
import { ParleyError } from "../../types.ts";
import { checkEnabled, refusal } from "../participant.ts";
import { type McpAdapter, McpServer } from "./server.ts";

export interface McpOptions {
  /** The agent that started the server. Its plugin gives this. */
  agent?: string;
  name?: string;
  signal?: AbortSignal;
}

/** Serves until standard input ends or `signal` aborts. It needs no broker to start. */
export async function serveMcp(config: Config, options: McpOptions): Promise<void> {
  const adapter = await adapterFor(config, options);
  const server = new McpServer(adapter, readBuild().version, process.stdout);
  await unlessAborted(options.signal, server.serve(process.stdin)).finally(() => adapter.close());
}

async function adapterFor(config: Config, { agent, name }: McpOptions): Promise<McpAdapter> {
  const problem = name !== undefined && (agent ? "An agent's sessions name themselves." : nameProblem(name.trim()));
  if (problem) throw new ParleyError("E_INVALID_NAME", `--as: ${problem}`);
  try {
    checkEnabled(config);
  } catch (error) {
    return { start: () => {}, call: async () => refusal(error), close: async () => {} };
  }
  if (agent === undefined) return (await import("./any-client.ts")).anyClient(config, name?.trim());
  if (agent === "claude") return (await import("../claude/adapter.ts")).claudeAdapter(config, process.env);
  if (agent === "codex") return (await import("../codex/adapter.ts")).codexAdapter(config, process.env);
  throw new ParleyError("E_INVALID_REQUEST", `mcp takes claude, codex or nothing, not "${agent}".`);
}
