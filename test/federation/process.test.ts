import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { dialer } from "../../broker/client/dial.ts";
import { brokerCommandLine } from "../../broker/client/spawn.ts";
import { ParleyClient } from "../../broker/client.ts";
import { loadConfig } from "../../config.ts";
import { attachBrokers, createLocalBrokerAccess, inspectBroker } from "../../federation/index.ts";
import { systemClock } from "../../lib/clock.ts";
import { useSandbox } from "../support/index.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { sides } from "./hosts.ts";

// It runs the sources, since a bundle has no separate files to look for.
const SPY = `const load = require("node:module").createRequire(${JSON.stringify(import.meta.url)});
  load("tsx/cjs");
  load("../../broker/broker.ts");
  process.on("message", () => process.send(Object.keys(require.cache).filter((file) => /broker.links./.test(file))));`;

async function startBroker(sandbox: Sandbox, extraEnv = {}) {
  const { command, env } = brokerCommandLine(loadConfig(sandbox.env), false);
  const child = spawn(command, [sandbox.write("spy.cjs", SPY)], {
    cwd: sandbox.dir(join("agent", "parley")),
    env: { ...sandbox.env, ...env, ...extraEnv },
    stdio: ["ignore", "pipe", "pipe", "ipc"],
  });
  await once(child.stdout as NodeJS.ReadableStream, "data");
  child.stderr?.destroy(); // As a session that starts a broker does.
  return async () => child.send("?") && (await once(child, "message"))[0];
}

async function session(sandbox: Sandbox, name: string) {
  const { paths, liveness } = loadConfig(sandbox.env);
  const client = new ParleyClient({
    clock: systemClock,
    dial: dialer(paths),
    liveness,
    identity: { id: name, endpointEpoch: name, pid: 1, startedAt: 1, role: "session" },
    presence: () => ({ name, cwd: "/", model: "none" }),
  });
  onTestFinished(() => client.close());
  await client.request("ping", {});
  return client;
}

test("a broker loads federation on first use, and after a kill honours an unknown outcome with no link", async () => {
  const [laptop, server] = [await useSandbox(), await useSandbox()];
  const [loaded] = await Promise.all([
    startBroker(laptop),
    startBroker(server, { PI_PARLEY_TRANSPORT: "tcp", TSX_DISABLE_CACHE: "1" }),
  ]);
  const [ann, bob] = [await session(laptop, "ann"), await session(server, "bob")];
  await ann.request("list", {});
  expect(await loaded()).toEqual([]);

  const inspect = ({ agentDir }: Sandbox) => inspectBroker(createLocalBrokerAccess({ agentDir }));
  const handle = await inspect(laptop);
  const link = await attachBrokers(sides(handle, await inspect(server)));
  expect(await loaded()).not.toEqual([]);
  await expect.poll(() => ann.request("list", {})).toHaveLength(2);

  // The sender's broker dies as the message arrives, before any result can leave.
  const pid = laptop.brokerPid() as number;
  const texts: string[] = [];
  bob.onMail.listen(({ message }) => texts.push(message.content.text) && process.kill(pid, "SIGKILL"));
  const message = { id: "m1", timestamp: Date.now(), kind: "note" as const, content: { text: "once" } };
  void ann.send({ to: "bob" }, message);
  await link.completion;
  await ann.close();

  const loadedAgain = await startBroker(laptop);
  expect(await loadedAgain()).not.toEqual([]);
  expect(await (await session(laptop, "ann")).send({ to: "bob" }, message)).toMatchObject({ delivery: "unknown" });
  expect((await inspect(laptop)).origin).toEqual(handle.origin);
  expect(texts).toEqual(["once"]);
});
