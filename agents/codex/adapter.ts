/** Codex starts one MCP server for each thread, and names the thread only in tool calls. */
import { lstatSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Config } from "../../config.ts";
import { numberAt, stringAt, valueAt } from "../json-lines.ts";
import type { McpAdapter } from "../mcp/server.ts";
import { Participant, refusal } from "../participant.ts";
import { readRecord, setupRecordPath } from "../records.ts";
import { AppServer, UNLOAD_DELAY } from "./app-server.ts";
import { CodexThread, type Daemon } from "./thread.ts";

/** An unlisted tool that does nothing. Calling it through the daemon tells a thread's server which thread it has. */
const IDENTIFY = "identify";
/** A new thread may be listed some time after its server has started. */
const IDENTIFY_DELAYS_MS = [0, 100, 200, 400, 800, 1500, 3000, 6000, 12_000];
const REFRESH_MS = 2000;

export function codexAdapter(config: Config, env: NodeJS.ProcessEnv): McpAdapter {
  const codexHome = env.CODEX_HOME || join(homedir(), ".codex");
  const daemon = findDaemon(config, codexHome).catch(() => undefined);
  let joined: Promise<Participant | undefined> | undefined;
  let timer: NodeJS.Timeout | undefined;

  const joinAs = async (threadId: string): Promise<Participant | undefined> => {
    const found = await daemon;
    const owner = found && (await loadedThreads(found.server)).includes(threadId) ? found : undefined;
    const info = valueAt(await owner?.server.request("thread/read", { threadId }), "thread");
    // Codex runs these for its own ends, such as writing a title.
    if (valueAt(info, "ephemeral")) return undefined;
    const thread = new CodexThread(threadId, codexHome, owner, info);
    timer = setInterval(() => thread.refresh().catch(() => {}), REFRESH_MS).unref();
    return new Participant(config, thread);
  };

  const identify = async (): Promise<void> => {
    const server = (await daemon)?.server;
    for (const delay of IDENTIFY_DELAYS_MS) {
      await sleep(delay, undefined, { ref: false });
      if (!server || joined) return;
      for (const threadId of await loadedThreads(server).catch(() => []))
        server.request("mcpServer/tool/call", { threadId, server: "parley", tool: IDENTIFY }).catch(() => {});
    }
  };

  return {
    // With its tools cached, Codex would start the server only at the first call. Marking it as required has the same
    // effect as this, but then a broken parley would keep Codex from starting.
    experimental: { "codex/tool-catalog-cache": { cacheable: false } },
    start: () => void identify(),
    async call(call) {
      if (call.name !== "parley" && call.name !== IDENTIFY) return undefined;
      const threadId = stringAt(call.meta, "threadId");
      if (!threadId) return refusal('Codex named no thread. For any other client, use "pi-parley mcp" alone.');
      try {
        joined ??= joinAs(threadId);
        const participant = await joined;
        if (call.name === IDENTIFY) return { text: "", isError: false };
        if (participant?.session.id !== threadId) return refusal("This thread cannot use parley.");
        return await participant.call(call.args, call);
      } catch (error) {
        joined = undefined;
        return refusal(error);
      }
    },
    async close() {
      clearInterval(timer);
      await (await joined?.catch(() => undefined))?.close();
    },
  };
}

async function findDaemon({ paths }: Config, codexHome: string): Promise<Daemon> {
  const socketPath = join(codexHome, "app-server-control", "app-server-control.sock");
  const server = await AppServer.ofDaemon(socketPath);
  const delay = numberAt(await server.request("config/read", {}), "config", UNLOAD_DELAY);
  // The daemon reports the setting that is on disk, but keeps to the one that it started with.
  const setAt = numberAt(readRecord(setupRecordPath(paths, "codex")), "unloadDelaySetAt");
  return { server, unloadsAtOnce: delay === 0 && setAt !== undefined && lstatSync(socketPath).mtimeMs > setAt };
}

async function loadedThreads(server: AppServer): Promise<string[]> {
  const ids = valueAt(await server.request("thread/loaded/list", {}), "data");
  return Array.isArray(ids) ? ids : [];
}
