import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { brokerCommandLine } from "../../broker/client/spawn.ts";
import { readBuild } from "../../broker/process/source-snapshot.ts";
import { loadConfig } from "../../config.ts";
import { PACKAGE_DIR } from "../../lib/package-dir.ts";
import { Caller } from "../support/client.ts";
import { needsPosix, until, useSandbox } from "../support/index.ts";
import { run } from "../support/processes.ts";

const TSX = pathToFileURL(join(PACKAGE_DIR, "node_modules/tsx/dist/loader.mjs")).href;
const BROKER = join(PACKAGE_DIR, "broker/launch.cjs");

test("100 connections at once start one broker, in one process", async () => {
  const sandbox = await useSandbox();
  const callers = await Promise.all(Array.from({ length: 100 }, (_, index) => Caller.join(sandbox, `c${index}`)));
  expect(await callers[0].list()).toHaveLength(100);
  expect(sandbox.processes().map(({ pid }) => pid)).toEqual([sandbox.brokerPid()]);
  expect(await callers[0].client.request("health", {})).toMatchObject({
    pid: sandbox.brokerPid(),
    sessions: 100,
    instanceId: expect.any(String),
    ...readBuild(),
  });
});

test("the broker's files are private", async () => {
  needsPosix("file modes");
  const sandbox = await useSandbox();
  await Caller.join(sandbox, "a");
  const files = readdirSync(sandbox.runtimeDir, { recursive: true, encoding: "utf8" });
  expect(files).toEqual(
    expect.arrayContaining([
      "broker.sock",
      "broker.pid",
      "broker.startup/.process.lock",
      "broker.ownership/.process.lock",
    ]),
  );
  expect([".", ...files].filter((file) => statSync(join(sandbox.runtimeDir, file)).mode & 0o077)).toEqual([]);
});

test("20 processes that start at once all reach one broker", async () => {
  const sandbox = await useSandbox();
  const watcher = sandbox.write(
    "join.cjs",
    `const load = (file) => require(${JSON.stringify(PACKAGE_DIR)} + file);
     const config = load("/config.ts").loadConfig();
     const client = new (load("/broker/client.ts").ParleyClient)({
       clock: load("/lib/clock.ts").systemClock,
       dial: load("/broker/client/dial.ts").dialer(config.paths, config),
       liveness: config.liveness,
       identity: { id: "p" + process.pid, endpointEpoch: "e", pid: process.pid, startedAt: 1, role: "session" },
       presence: () => ({ name: "p", cwd: "/", model: "none" }),
     });
     const look = () => client.request("health", {}).then(({ instanceId, sessions }) => {
       if (sessions < 20 && !require("node:fs").existsSync("all")) return setTimeout(look, 200);
       require("node:fs").writeFileSync("all", "");
       console.log(instanceId);
       return client.close();
     });
     look();`,
  );
  const printed = await Promise.all(
    Array.from({ length: 20 }, () =>
      run(process.execPath, ["--import", TSX, watcher], { env: sandbox.env, cwd: sandbox.root }),
    ),
  );
  expect(new Set(printed).size).toBe(1);
  expect(printed[0]).toMatch(/^\w+\n$/);
});

test("a broker that nobody registers with exits, and leaves only its locks", async () => {
  const sandbox = await useSandbox();
  expect(await run(process.execPath, [BROKER], { env: sandbox.env })).toContain("ready");
  expect(readdirSync(sandbox.runtimeDir).sort()).toEqual(["broker.ownership", "state"]);
});

test("two long agent directories that differ only at the end get a broker each, and nothing outside them", async () => {
  needsPosix("Unix sockets");
  const sandbox = await useSandbox();
  const stem = join(sandbox.dir("long"), "d").padEnd(149, "d");
  const [one, two] = await Promise.all(
    ["1", "2"].map((end) => Caller.join(sandbox, end, { env: { PI_CODING_AGENT_DIR: stem + end } })),
  );
  expect([await one.list(), await two.list()]).toMatchObject([[{ name: "1" }], [{ name: "2" }]]);
  expect(readdirSync(sandbox.dir("long")).map((name) => join(sandbox.dir("long"), name))).toEqual([
    `${stem}1`,
    `${stem}2`,
  ]);
  expect(statSync(`${stem}1/parley/broker.sock`).isSocket()).toBe(true);
});

test("after a kill, and a first restart that fails, everyone rejoins with no duplicate rows", async () => {
  needsPosix("sh");
  const sandbox = await useSandbox();
  const failOnce = join(sandbox.root, "fail-once");
  sandbox.config({
    brokerCommand: "sh",
    brokerArgs: ["-c", 'rm "$0" && exit 3; exec "$1" --import "$2" "$3"', failOnce, process.execPath, TSX],
  });
  const [a] = await Promise.all(["a", "b", "c"].map((name) => Caller.join(sandbox, name)));
  sandbox.write(failOnce, "");
  const killed = await sandbox.killBroker();
  await until(async () => a.client.connected && (await a.list()).length === 3);
  expect([existsSync(failOnce), sandbox.brokerPid() === killed]).toEqual([false, false]);
});

test("a frozen broker stays the owner, and everyone rejoins it when it thaws", async () => {
  const sandbox = await useSandbox();
  const env = { PI_PARLEY_LIVENESS_INTERVAL_MS: "300" };
  const [a, b] = await Promise.all(["a", "b"].map((name) => Caller.join(sandbox, name, { env })));
  const pid = sandbox.brokerPid() as number;
  process.kill(pid, "SIGSTOP");
  await until(() => !a.client.connected && !b.client.connected);
  await expect(run(process.execPath, [BROKER], { env: sandbox.env })).rejects.toThrow(
    `Another broker (process ${pid})`,
  );
  process.kill(pid, "SIGCONT");
  expect((await a.send("b", "thawed")).delivery).not.toBe("failed");
  await b.received("thawed");
  await until(async () => (await a.list()).length === 2);
  expect(sandbox.brokerPid()).toBe(pid);
});

test("SIGTERM stops the broker cleanly, and a waiting ask carries on under the next", async () => {
  const sandbox = await useSandbox();
  const [a, b] = await Promise.all(["a", "b"].map((name) => Caller.join(sandbox, name)));
  const asking = a.ask("b", "why?");
  await b.received("why?");
  await sandbox.killBroker("SIGTERM");
  await b.reply("why?", "because");
  expect((await asking).wait?.end).toBe("answered");
  expect(
    existsSync(join(sandbox.runtimeDir, "broker.log")) && readFileSync(join(sandbox.runtimeDir, "broker.log"), "utf8"),
  ).toBe(false);
});

test.each([
  [{ brokerCommand: "no-such-program" }, /no-such-program.*brokerCommand in .*config.json/],
  [
    { brokerCommand: process.execPath, brokerArgs: ["-e", "console.error('out of cheese'); process.exit(1)"] },
    /could not start\. out of cheese/,
  ],
])("a start that fails says why: %j", async (config, cause) => {
  const sandbox = await useSandbox();
  sandbox.config(config);
  expect(await new Caller(sandbox, "a").send("b", "hello")).toMatchObject({
    delivery: "failed",
    reason: expect.stringMatching(cause),
  });
});

test("in an Electron app, the broker's executable is told to act as Node", () => {
  expect(brokerCommandLine(loadConfig(), false)).toMatchObject({
    command: process.execPath,
    env: { ELECTRON_RUN_AS_NODE: "1" },
  });
});
