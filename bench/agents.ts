/** What it costs to join from another agent: the MCP server's start and memory, and each agent's wake. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { dialer } from "../broker/client/dial.ts";
import { loadConfig } from "../config.ts";
import { Conversation } from "../conversation/conversation.ts";
import { ScriptHost } from "../conversation/script-host.ts";
import { systemClock } from "../lib/clock.ts";
import { Agent } from "../test/agents/agent.ts";
import { isIsolated, runIsolated } from "../test/agents/isolation.ts";
import { CHECKOUT } from "../test/support/cache.ts";
import { run } from "../test/support/processes.ts";
import type { Sandbox } from "../test/support/sandbox.ts";
import { until } from "../test/support/wait.ts";
import { Bench } from "./support/bench.ts";

/** Not timed. It lets the last turn end, and keeps an Enter from being taken as part of a paste. */
const REST_MS = 1000;
const SERVER = [join(CHECKOUT, "dist/cli.js"), "mcp"];
const BARE_NODE = ["-e", "process.stdin.pipe(process.stdout)"];
const HANDSHAKE = [
  { id: 1, method: "initialize", params: { protocolVersion: "2025-06-18" } },
  { method: "notifications/initialized" },
];

export default async function suite(): Promise<void> {
  await run(process.execPath, ["scripts/build.mjs"], { cwd: CHECKOUT });
  const settings = Object.fromEntries(Object.entries(process.env).filter(([name]) => name.startsWith("BENCH_")));
  if ((await runIsolated(["--import", "tsx", "bench/agents.ts"], settings)) !== 0) throw new Error("The suite failed.");
}

/** The time to the answer to `initialize`, and the memory once the server has joined and answered a call. */
async function startServer(sandbox: Sandbox, args: string[]): Promise<{ ms: number; mib: number }> {
  const start = performance.now();
  const child = spawn(process.execPath, args, { env: sandbox.env, cwd: sandbox.root });
  const exchange = (...messages: object[]): Promise<unknown> => {
    child.stdin.write(messages.map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`).join(""));
    return once(child.stdout, "data");
  };
  await exchange(...HANDSHAKE);
  const ms = performance.now() - start;
  await exchange({ id: 2, method: "tools/call", params: { name: "parley", arguments: { action: "list" } } });
  const kib = Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))?.[1]);
  child.stdin.end();
  await once(child, "close");
  return { ms, mib: kib / 1024 };
}

async function measureServer(bench: Bench): Promise<void> {
  const sandbox = await bench.sandbox();
  for (const [name, unit, field] of [
    ["MCP server, start to its first answer", "ms", "ms"],
    ["MCP server, memory", "MiB", "mib"],
  ] as const) {
    await bench.compare({
      name,
      unit,
      ours: async () => (await startServer(sandbox, SERVER))[field],
      baselineName: "bare Node",
      baseline: async () => (await startServer(sandbox, BARE_NODE))[field],
    });
  }
}

/** Each round ends when the model has its request. */
async function measureWake(bench: Bench, name: "claude" | "codex" | "opencode"): Promise<void> {
  const sandbox = await bench.sandbox();
  const agent = await Agent.start(sandbox, name);
  const sender = await joinAsSender(sandbox, bench);
  const idle = () =>
    until(async () => (await sender.client.request("list", {})).find((row) => row.agent && row.status === "idle"));
  let round = 0;
  const timeTo = async (text: string, act: () => unknown): Promise<number> => {
    let arrivedAt = 0;
    agent.model.when(text, () => {
      arrivedAt = performance.now();
      return `Seen ${round}.`;
    });
    await sleep(REST_MS);
    const start = performance.now();
    await act();
    await agent.terminal.shows(`Seen ${round}.`);
    return arrivedAt - start;
  };
  await bench.compare({
    name: `Wake ${name}, from the send to its model's request`,
    unit: "ms",
    async ours() {
      const { id } = await idle();
      const text = `Note ${++round}.`;
      return timeTo(text, () => sender.deliver({ kind: "note", to: { to: id }, text }));
    },
    baselineName: "Enter on a typed prompt",
    async baseline() {
      await idle();
      const text = `Prompt ${++round}.`;
      agent.terminal.type(text);
      await agent.terminal.shows(text);
      return timeTo(text, () => agent.terminal.press("Enter"));
    },
  });
}

async function joinAsSender(sandbox: Sandbox, bench: Bench): Promise<Conversation> {
  const config = loadConfig(sandbox.env);
  const sender = new Conversation({
    config,
    clock: systemClock,
    dial: dialer(config.paths, config),
    host: new ScriptHost(sandbox.root, { name: "sender" }),
    identity: { id: "sender", endpointEpoch: "1", pid: process.pid, startedAt: Date.now(), role: "session" },
  });
  sender.start();
  bench.defer(() => sender.close());
  return sender;
}

// The suite runs this file again, inside the sandbox.
if (isIsolated()) {
  const bench = new Bench();
  await measureServer(bench).finally(() => bench.close());
  for (const name of ["claude", "codex", "opencode"] as const)
    if (bench.wants(name)) await measureWake(bench, name).finally(() => bench.close());
}
